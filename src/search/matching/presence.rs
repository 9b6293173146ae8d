//! The documents that have any value in a field.

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Window};
use crate::engine::{Column, ColumnValue};
use crate::error::Result;
use crate::mapping::{FieldId, MappedField};
use crate::search::Job;
use crate::search::view::SegmentView;

pub(crate) fn has_value(job: &Job, field: &MappedField) -> Result<BoxedPlan> {
    let count = |segment: &SegmentView| {
        let docs = segment.column(field.id)?.map(Column::docs);
        Ok(docs.or(segment.addresses(field.id)?.map(Column::docs)).unwrap_or(0))
    };
    let counts = job.shard.segments.iter().map(count).collect::<Result<_>>()?;
    Ok(Box::new(Presence { field: field.id, counts }))
}

struct Presence {
    field: FieldId,
    /// By segment.
    counts: Vec<u32>,
}

impl Plan for Presence {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        Estimate::exactly(self.counts[segment.position])
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(match (segment.column(self.field)?, segment.addresses(self.field)?) {
            (Some(column), _) => Box::new(column),
            (_, column) => {
                Box::new(column.expect("no matcher is opened where the estimate is zero"))
            }
        })
    }
}

impl<T: ColumnValue> Matcher for &Column<T> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        *docs &= self.present(window);
    }
}
