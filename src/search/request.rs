//! What a search asks of each shard.

use serde::{Deserialize, Serialize};

use super::{FetchOptions, Literal, Query, Sort};
use crate::error::{Error, Result};
use crate::settings::IndexSettings;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ShardSearch {
    pub query: Query,
    pub sort: Sort,
    pub from: usize,
    pub size: usize,
    /// One value for each key of the sort.
    pub search_after: Option<Vec<Literal>>,
    /// Up to where the number of matches must be exact. `None` if it is not wanted.
    pub count_up_to: Option<u64>,
    /// Scores every match, even if the sort has no use for scores.
    pub track_scores: bool,
    pub fetch: FetchOptions,
    pub is_scroll: bool,
    /// Kept with the rest so that each page of a scroll follows it.
    pub allows_partial_results: bool,
    /// What `now` means in dates, so that all shards and pages agree. In milliseconds.
    pub now: i64,
}

impl ShardSearch {
    /// Finds nothing but the exact number of matches.
    pub fn count(query: Query, now: i64) -> ShardSearch {
        ShardSearch {
            query,
            sort: Sort::default(),
            from: 0,
            size: 0,
            search_after: None,
            count_up_to: Some(u64::MAX),
            track_scores: false,
            fetch: FetchOptions::default(),
            is_scroll: false,
            allows_partial_results: true,
            now,
        }
    }

    /// Whether hits have a score.
    pub fn is_scored(&self) -> bool {
        self.size > 0 && (self.track_scores || self.sort.uses_scores())
    }

    /// How many documents a shard must rank, since the whole page may be its own.
    pub fn depth(&self) -> usize {
        if self.size == 0 { 0 } else { self.from.saturating_add(self.size) }
    }

    pub(super) fn check_window(&self, settings: &IndexSettings) -> Result<()> {
        let (window, limit) = (self.from.saturating_add(self.size), settings.max_result_window);
        if window <= limit {
            return Ok(());
        }
        let (problem, advice) = match self.is_scroll {
            true => ("Batch size is too large, size", "Ask for smaller batches"),
            false => (
                "Result window is too large, from + size",
                "Use search_after or a scroll to go deeper",
            ),
        };
        Err(Error::illegal_argument(format!(
            "{problem} must be less than or equal to: [{limit}] but was [{window}]. \
             {advice}, or raise [index.max_result_window]."
        )))
    }
}
