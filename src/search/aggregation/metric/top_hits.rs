//! `top_hits`: the best documents of each bucket. A shard fetches its own, in the query phase.

use serde::Deserialize;

use crate::error::Result;
use crate::search::aggregation::collector::{
    Batch, BoxedCollector, BucketNumber, Collector, Place,
};
use crate::search::aggregation::partial::Partial;
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::Schema;
use crate::search::aggregation::{Aggregations, Kind, Outcome, Shape};
use crate::search::hit_options::HitMaker;
use crate::search::leaders::Leaders;
use crate::search::view::SegmentView;
use crate::search::{HitOptions, Hits, Job};

#[derive(Deserialize)]
pub(super) struct TopHits(HitOptions);

impl Kind for TopHits {
    fn shape(&self) -> Shape {
        Shape::Metric
    }

    fn needs_scores(&self) -> bool {
        self.0.needs_scores()
    }

    fn collector<'a>(&'a self, Place { job, level, .. }: Place<'a>) -> Result<BoxedCollector<'a>> {
        let (leaders, maker) = (self.0.leaders(job, level)?, self.0.maker(job, level)?);
        Ok(Box::new(Choosing { job, leaders, maker, segment: None }))
    }

    fn merge(&self, into: &mut Partial, other: Partial, _children: &Aggregations) {
        if let (Partial::Hits(into), Partial::Hits(other)) = (into, other) {
            into.merge(other, &self.0.sort, self.0.depth());
        }
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, _: Reporters<'a>) -> Result<Reporter<'a>> {
        Reporter::new("top_hits", |partial| {
            let mut hits = if let Partial::Hits(hits) = partial { hits } else { Hits::default() };
            self.0.cut_page(&mut hits)?;
            Ok(Outcome::Hits(hits))
        })
    }
}

struct Choosing<'a> {
    job: &'a Job<'a>,
    leaders: Leaders<'a>,
    maker: HitMaker<'a>,
    segment: Option<&'a SegmentView>,
}

impl<'a> Collector<'a> for Choosing<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.segment = Some(segment);
        Ok(())
    }

    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        let segment = self.segment.expect("a segment is entered before its batches");
        self.leaders.offer(segment, batch.docs, batch.owners, batch.scores)
    }

    fn finish(&mut self, owners: &[BucketNumber]) -> Result<Vec<Partial>> {
        let groups = owners.iter().map(|&owner| self.leaders.group(owner));
        let hits = self.maker.hits(self.job, groups.collect::<Result<_>>()?)?;
        Ok(hits.into_iter().map(Partial::Hits).collect())
    }
}
