//! `sampler`: one bucket with each shard's best-scoring documents. Its children see them once all
//! have been scored.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Deserialize;
use tantivy::f64_to_u64;

use super::{Divider, divide, report_one};
use crate::error::Result;
use crate::search::aggregation::collector::{Batch, BoxedCollector, Place, Router, grow};
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::Schema;
use crate::search::aggregation::{Kind, Shape};
use crate::search::view::SegmentView;
use crate::search::{DocNumber, Loose, ShardView};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sampler {
    shard_size: Option<Loose<usize>>,
}

impl Kind for Sampler {
    fn shape(&self) -> Shape {
        Shape::OneBucket
    }

    fn needs_scores(&self) -> bool {
        true
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let size = self.shard_size.map_or(100, |size| size.0);
        divide(Sampling { size, shard: place.job.shard, segment: None, samples: Vec::new() }, place)
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        report_one("sampler", children)
    }
}

/// The worst is the greatest: the lowest score, as an integer of the same order, and then the last.
type Sampled = (Reverse<u64>, DocNumber);

struct Sampling<'a> {
    size: usize,
    shard: &'a ShardView,
    segment: Option<&'a SegmentView>,
    /// By owner.
    samples: Vec<BinaryHeap<Sampled>>,
}

impl<'a> Divider<'a> for Sampling<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.segment = Some(segment);
        Ok(())
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let segment = self.segment.expect("a segment is entered before its batches");
        grow(&mut self.samples, batch.last_owner, router.budget)?;
        for ((&doc, &owner), &score) in batch.docs.iter().zip(batch.owners).zip(batch.scores) {
            let sample = &mut self.samples[owner as usize];
            let offered = (Reverse(f64_to_u64(score.into())), segment.number_of(doc));
            if sample.len() < self.size {
                router.budget.spend(3 * size_of::<Sampled>())?;
                sample.push(offered);
            } else if let Some(mut worst) = sample.peek_mut().filter(|worst| offered < **worst) {
                *worst = offered;
            }
        }
        Ok(())
    }

    fn settle(&mut self, router: &mut Router<'a>) -> Result<()> {
        let mut kept = Vec::new();
        for (owner, sample) in (0..).zip(std::mem::take(&mut self.samples)) {
            kept.extend(sample.into_iter().map(|(Reverse(score), number)| (number, owner, score)));
        }
        kept.sort_unstable();
        let mut current = None;
        for (number, owner, score) in kept {
            let (segment, doc) = self.shard.locate(number);
            if current.replace(segment.position) != Some(segment.position) {
                router.flush()?;
                router.enter(segment)?;
            }
            let scores = &[tantivy::u64_to_f64(score) as f32];
            router.send(
                Batch { docs: &[doc], owners: &[owner], last_owner: owner, scores },
                0,
                owner,
            )?;
        }
        router.flush()
    }
}
