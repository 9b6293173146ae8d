//! Counts a shard's matches, with as little work as `track_total_hits` allows.

use super::matching::{DocMask, Estimate};
use super::view::SegmentView;

pub(super) struct Counter {
    /// Once the count is above this, its exact value no longer matters.
    limit: u64,
    count: u64,
    /// By segment: whether its matches have to be counted one window at a time.
    uncounted: Vec<bool>,
}

impl Counter {
    /// Starts with all that the segments' estimates tell.
    pub fn new(limit: Option<u64>, segments: &[SegmentView], estimates: &[Estimate]) -> Counter {
        let mut counter =
            Counter { limit: limit.unwrap_or(0), count: 0, uncounted: vec![false; segments.len()] };
        if limit.is_none() {
            return counter;
        }
        let mut sure = 0;
        for (segment, &Estimate { least, most }) in segments.iter().zip(estimates) {
            let least_alive = least.saturating_sub(segment.hidden_docs());
            sure += u64::from(least_alive);
            if least_alive == most || least == segment.max_doc() {
                counter.count += u64::from(least_alive);
            } else {
                counter.uncounted[segment.position] = true;
            }
        }
        if sure > counter.limit {
            counter.count = sure;
        }
        counter
    }

    /// Whether every match in the segment's next window must be found.
    pub fn needs(&self, segment: &SegmentView) -> bool {
        self.count <= self.limit && self.uncounted[segment.position]
    }

    pub fn add(&mut self, matches: &DocMask) {
        self.count += matches.len() as u64;
    }

    /// Exact unless it is above the limit.
    pub fn total(&self) -> u64 {
        self.count
    }
}
