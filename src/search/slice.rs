//! `slice`: one of several searches that share out the documents between them.
//!
//! Slices are dealt to an index's shards in turn. A shard with several cuts its documents by their
//! ids, so slices that start at different times still agree on whose a document is.

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::query::Loose;
use super::{Budget, ShardView};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Spelling")]
pub(crate) struct Slice {
    id: u32,
    max: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with an [id] and a [max]")]
struct Spelling {
    id: Loose<u32>,
    max: Loose<u32>,
    field: Option<String>,
}

impl TryFrom<Spelling> for Slice {
    type Error = String;

    fn try_from(
        Spelling { id: Loose(id), max: Loose(max), field }: Spelling,
    ) -> Result<Slice, String> {
        match field.filter(|field| field != "_id") {
            Some(field) => Err(format!("Keelson does not support slicing by [{field}]")),
            None if max < 2 => Err("[max] must be greater than 1".to_owned()),
            None if id >= max => Err("[max] must be greater than [id]".to_owned()),
            None => Ok(Slice { id, max }),
        }
    }
}

impl Slice {
    /// The part of `view` that belongs to this slice.
    pub fn of(self, view: &ShardView, budget: &Budget) -> Result<ShardView> {
        let (Slice { id, max }, settings) = (self, &view.config.settings);
        let (shards, limit) = (settings.number_of_shards, settings.max_slices_per_scroll);
        if max as usize > limit {
            return Err(Error::illegal_argument(format!(
                "The number of slices [{max}] is too large: [index.max_slices_per_scroll] allows \
                 [{limit}]"
            )));
        }
        let mut sliced = view.clone();
        if id % shards != view.number % max {
            sliced.segments.clear();
        }
        let parts = max.saturating_sub(view.number).div_ceil(shards);
        for segment in sliced.segments.iter_mut().filter(|_| parts > 1) {
            for doc in 0..segment.max_doc() {
                budget.check()?;
                if xxh3_64(segment.id(doc)) % u64::from(parts) != u64::from(id / shards) {
                    segment.hide(doc);
                }
            }
        }
        Ok(sliced)
    }
}
