//! Sorting by a field of nested objects: a document has the values of those that a filter keeps.

use std::sync::Arc;

use serde::Deserialize;
use tantivy::DocId;

use crate::error::{ErrorKind, Result};
use crate::search::Job;
use crate::search::query::{Loose, Query};
use crate::search::view::Level;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a [path]")]
pub(super) struct NestedSort {
    path: String,
    #[serde(default)]
    filter: Query,
    max_children: Option<Loose<usize>>,
    nested: Option<Box<NestedSort>>,
}

/// By segment: rising pairs of a row that is sorted, and an object that gives it values.
pub(super) type Joins = Vec<Arc<[(DocId, DocId)]>>;

impl NestedSort {
    pub fn joins<'a>(&'a self, job: &Job<'a>, sorted: Level) -> Result<Joins> {
        let nested = job.mapping().nested(&self.path).ok_or_else(|| {
            ErrorKind::QueryShard.because(format!("[{}] is not a nested field", self.path))
        })?;
        let level = Some(nested.id);
        let (mut joins, mut rows) = (vec![Vec::new(); job.shard.segments.len()], Vec::new());
        job.scan(&self.filter.plan(job, level, false)?, level, &mut |matches| {
            matches.docs.list(matches.window, &mut rows);
            job.budget.spend(rows.len() * size_of::<(DocId, DocId)>())?;
            let pairs: &mut Vec<(DocId, DocId)> = &mut joins[matches.segment.position];
            for &row in &rows {
                let known = pairs.last().map(|&(holder, _)| holder).filter(|&holder| holder > row);
                let holder = known.map_or_else(|| matches.segment.holder_at(sorted, row), Ok)?;
                pairs.push((holder, row));
            }
            Ok(())
        })?;

        if let Some(deeper) = &self.nested {
            for (pairs, deeper) in joins.iter_mut().zip(deeper.joins(job, level)?) {
                let lift = |&(object, row): &(DocId, DocId)| {
                    let found = pairs.binary_search_by_key(&object, |&(_, kept)| kept).ok()?;
                    Some((pairs[found].0, row))
                };
                *pairs = deeper.iter().filter_map(lift).collect();
            }
        }
        let most = self.max_children.map_or(usize::MAX, |most| most.0);
        let first_few = |pairs: &Vec<(DocId, DocId)>| {
            let by_holder = pairs.chunk_by(|left, right| left.0 == right.0);
            by_holder.flat_map(|pairs| pairs.iter().take(most).copied()).collect()
        };
        Ok(joins.iter().map(first_few).collect())
    }
}
