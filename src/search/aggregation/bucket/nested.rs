//! `nested` and `reverse_nested`: from documents down to their nested objects, and back up.

use serde::Deserialize;

use super::{Divider, divide, report_one};
use crate::error::{Error, Result};
use crate::mapping::Mapping;
use crate::search::DocNumber;
use crate::search::aggregation::collector::{Batch, BoxedCollector, Place, Router, grow};
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::Schema;
use crate::search::aggregation::{Kind, Shape};
use crate::search::view::{Level, SegmentView};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nested {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReverseNested {
    path: Option<String>,
}

/// Whether `inner` is `outer`, or lies inside it.
fn is_within(mapping: &Mapping, inner: Level, outer: Level) -> bool {
    let above = |level: &Level| level.map(|id| mapping.field_by_id(id).scope);
    std::iter::successors(Some(inner), above).any(|level| level == outer)
}

impl Kind for Nested {
    fn shape(&self) -> Shape {
        Shape::OneBucket
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let mapping = place.job.mapping();
        let Some(nested) = mapping.nested(&self.path) else {
            return divide(Nowhere, place);
        };
        if !is_within(mapping, nested.scope, place.level) {
            return Err(Error::illegal_argument(format!(
                "[nested] path [{}] is not inside the path of the aggregation around it",
                self.path
            )));
        }
        let level = Some(nested.id);
        divide(Descent { from: place.level, to: level, segment: None }, Place { level, ..place })
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        report_one("nested", children)
    }
}

impl Kind for ReverseNested {
    fn shape(&self) -> Shape {
        Shape::OneBucket
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let mapping = place.job.mapping();
        let level = match self.path.as_deref().map(|path| mapping.nested(path)) {
            None => None,
            Some(None) => return divide(Nowhere, place),
            Some(Some(nested)) => Some(nested.id),
        };
        // At no level, the `nested` above is not mapped here, and sends nothing.
        if place.level.is_some() && !is_within(mapping, place.level, level) {
            return Err(Error::illegal_argument(
                "the [path] of [reverse_nested] must hold the path of the aggregation around it",
            ));
        }
        divide(Ascent { to: level, segment: None, last_sent: Vec::new() }, Place { level, ..place })
    }

    fn reporter<'a>(&'a self, _: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        report_one("reverse_nested", children)
    }
}

/// For a path that this index does not have.
struct Nowhere;

impl<'a> Divider<'a> for Nowhere {
    fn enter(&mut self, _segment: &'a SegmentView) -> Result<()> {
        Ok(())
    }

    fn divide(&mut self, _batch: Batch<'_>, _router: &mut Router<'a>) -> Result<()> {
        Ok(())
    }
}

struct Descent<'a> {
    from: Level,
    to: Level,
    segment: Option<&'a SegmentView>,
}

impl<'a> Divider<'a> for Descent<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.segment = Some(segment);
        Ok(())
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let segment = self.segment.expect("a segment is entered before its batches");
        let mut entries = 0..0;
        for same_doc in batch.docs.chunk_by(|left, right| left == right) {
            entries = entries.end..entries.end + same_doc.len();
            for row in segment.rows_inside(self.from, same_doc[0])? {
                if segment.is_at(self.to, row)? {
                    entries
                        .clone()
                        .try_for_each(|at| router.send_as(row, batch, at, batch.owners[at]))?;
                }
            }
        }
        Ok(())
    }
}

struct Ascent<'a> {
    to: Level,
    segment: Option<&'a SegmentView>,
    /// By owner. The rows of one bucket rise, so those of one holder come together.
    last_sent: Vec<Option<DocNumber>>,
}

impl<'a> Divider<'a> for Ascent<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.segment = Some(segment);
        Ok(())
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let segment = self.segment.expect("a segment is entered before its batches");
        grow(&mut self.last_sent, batch.last_owner, router.budget)?;
        let mut holder = segment.holder_at(self.to, batch.docs[0])?;
        for (entry, (&row, &owner)) in batch.docs.iter().zip(batch.owners).enumerate() {
            if row > holder {
                holder = segment.holder_at(self.to, row)?;
            }
            let number = segment.number_of(holder);
            if self.last_sent[owner as usize].replace(number) != Some(number) {
                router.send_as(holder, batch, entry, owner)?;
            }
        }
        Ok(())
    }
}
