//! The documents that have any value in a field.

use tantivy::columnar::ColumnIndex;

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Window, listed};
use crate::error::Result;
use crate::mapping::{MappedField, Storage};
use crate::search::Job;
use crate::search::view::SegmentView;

pub(crate) fn has_value(job: &Job, field: &MappedField) -> Result<BoxedPlan> {
    let id = field.id;
    if field.storage() == Storage::Text {
        return listed(job, &|segment, list| {
            segment.docs_with_text(id)?.into_iter().for_each(|docs| list.add_all(docs));
            Ok(())
        });
    }
    let column_index = |segment: &SegmentView| {
        let index = match field.storage() {
            Storage::Number => segment.numbers(id)?.map(|column| &column.index),
            Storage::Address => segment.addresses(id)?.map(|column| &column.index),
            _ => segment.keywords(id)?.map(|column| &column.ords().index),
        };
        Ok(index.cloned().unwrap_or(ColumnIndex::Empty { num_docs: segment.max_doc() }))
    };
    Ok(Box::new(Presence(job.shard.segments.iter().map(column_index).collect::<Result<_>>()?)))
}

/// By segment.
struct Presence(Vec<ColumnIndex>);

impl Plan for Presence {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        match &self.0[segment.position] {
            ColumnIndex::Empty { .. } => Estimate::exactly(0),
            ColumnIndex::Full => Estimate::exactly(segment.max_doc()),
            ColumnIndex::Optional(index) => Estimate::exactly(index.num_non_nulls()),
            ColumnIndex::Multivalued(_) => Estimate { least: 0, most: segment.max_doc() },
        }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(Box::new(&self.0[segment.position]))
    }
}

impl Matcher for &ColumnIndex {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        if !matches!(self, ColumnIndex::Full) {
            docs.retain(|offset| self.has_value(window.doc(offset)));
        }
    }
}
