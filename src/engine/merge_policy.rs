//! Which segments to merge.
//!
//! Segments fall into tiers, each ten times the size of the one below, and a shard may hold about
//! ten in each. Beyond that, the merge that buys most for its cost is chosen: segments of like size,
//! with many deleted documents. Only neighbours merge, so documents stay in the order of their
//! writes, and a range of timestamps stays in few blocks.

use std::ops::Range;

const SEGMENTS_PER_TIER: usize = 10;
/// Smaller segments count as this size, so that a trickle of writes doesn't grow tiny tiers.
const FLOOR_BYTES: f64 = (256 << 10) as f64;
pub(crate) const MAX_MERGED_BYTES: u64 = 5 << 30;
/// The share of a shard's documents that may be deleted ones.
const DELETES_ALLOWED: f64 = 0.2;
/// The share from which `only_expunge_deletes` rewrites a segment.
const DELETES_WORTH_EXPUNGING: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub bytes: u64,
    pub docs: u32,
    pub deleted: u32,
    /// Already part of a running merge.
    pub busy: bool,
}

impl Candidate {
    fn deleted_share(&self) -> f64 {
        f64::from(self.deleted) / f64::from(self.docs)
    }

    fn live_bytes(&self) -> f64 {
        self.bytes as f64 * (1.0 - self.deleted_share())
    }

    fn weight(&self) -> f64 {
        self.live_bytes().max(FLOOR_BYTES)
    }
}

/// The next background merge, if one is due that writes at most `max_bytes`.
pub(super) fn background(segments: &[Candidate], max_bytes: u64) -> Option<Range<usize>> {
    let is_possible = |run: &Range<usize>| {
        let run = &segments[run.clone()];
        run.iter().all(|segment| !segment.busy)
            && run.iter().map(Candidate::live_bytes).sum::<f64>() <= max_bytes as f64
    };
    let open: Vec<&Candidate> = segments
        .iter()
        .filter(|segment| !segment.busy && segment.live_bytes() < MAX_MERGED_BYTES as f64 / 2.0)
        .collect();
    if open.len() > budget(&open) {
        let runs = (0..segments.len()).flat_map(|start| {
            (start + 2..=segments.len().min(start + SEGMENTS_PER_TIER)).map(move |end| start..end)
        });
        let cheapest = runs
            .filter(is_possible)
            .min_by(|a, b| cost(&segments[a.clone()]).total_cmp(&cost(&segments[b.clone()])));
        if cheapest.is_some() {
            return cheapest;
        }
    }

    let sum = |count: fn(&Candidate) -> u32| {
        segments.iter().map(|segment| f64::from(count(segment))).sum::<f64>()
    };
    if sum(|segment| if segment.busy { 0 } else { segment.deleted })
        <= DELETES_ALLOWED * sum(|segment| segment.docs)
    {
        return None;
    }
    let wasteful =
        (0..segments.len()).filter(|&place| segments[place].deleted_share() > DELETES_ALLOWED);
    wasteful
        .map(|place| place..place + 1)
        .filter(is_possible)
        .max_by_key(|run| segments[run.start].deleted)
}

/// How many segments the tiers hold for this much data.
fn budget(segments: &[&Candidate]) -> usize {
    let mut tier = segments.iter().map(|segment| segment.weight()).fold(f64::INFINITY, f64::min);
    let mut left: f64 = segments.iter().map(|segment| segment.live_bytes()).sum();
    let mut allowed = 0;
    while left > tier * SEGMENTS_PER_TIER as f64 {
        allowed += SEGMENTS_PER_TIER;
        left -= tier * SEGMENTS_PER_TIER as f64;
        tier *= SEGMENTS_PER_TIER as f64;
    }
    SEGMENTS_PER_TIER.max(allowed + (left / tier).ceil() as usize)
}

fn cost(run: &[Candidate]) -> f64 {
    let total: f64 = run.iter().map(Candidate::weight).sum();
    let lopsidedness = run.iter().map(Candidate::weight).fold(0.0, f64::max) / total;
    let kept = run.iter().map(Candidate::live_bytes).sum::<f64>()
        / run.iter().map(|segment| segment.bytes as f64).sum::<f64>();
    // The fourth root is a mild preference for small merges, and rounds alike on every machine.
    lopsidedness * kept * kept * total.sqrt().sqrt()
}

/// The merges that leave at most `max_segments`, none with deleted documents.
pub(super) fn down_to(segments: &[Candidate], max_segments: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<(Range<usize>, f64)> = segments
        .iter()
        .enumerate()
        .map(|(place, segment)| (place..place + 1, segment.live_bytes()))
        .collect();
    while runs.len() > max_segments.max(1) {
        let joined = |&right: &usize| runs[right - 1].1 + runs[right].1;
        let right = (1..runs.len())
            .min_by(|a, b| joined(a).total_cmp(&joined(b)))
            .expect("there are two runs");
        let (run, bytes) = runs.remove(right);
        runs[right - 1].0.end = run.end;
        runs[right - 1].1 += bytes;
    }
    runs.into_iter()
        .map(|(run, _)| run)
        .filter(|run| run.len() > 1 || segments[run.start].deleted > 0)
        .collect()
}

pub(super) fn expunging(segments: &[Candidate]) -> Vec<Range<usize>> {
    let places = (0..segments.len())
        .filter(|&place| segments[place].deleted_share() > DELETES_WORTH_EXPUNGING);
    places.map(|place| place..place + 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(bytes: u64) -> Candidate {
        Candidate { bytes, docs: 100, deleted: 0, busy: false }
    }

    #[test]
    fn steady_writes_keep_few_segments_and_rewrite_each_byte_a_few_times() {
        for size in [10 << 10, 5 << 20] {
            let (mut segments, mut rewritten) = (Vec::new(), 0);
            for _ in 0..5000 {
                segments.push(segment(size));
                while let Some(run) = background(&segments, MAX_MERGED_BYTES) {
                    let bytes = segments[run.clone()].iter().map(|segment| segment.bytes).sum();
                    assert!(bytes <= MAX_MERGED_BYTES);
                    rewritten += bytes;
                    segments.splice(run, [segment(bytes)]);
                }
                assert!(segments.len() <= 45, "{} segments", segments.len());
            }
            assert!(rewritten <= 8 * 5000 * size, "each byte {} times", rewritten / (5000 * size));
        }
    }

    #[test]
    fn busy_segments_are_left_alone() {
        let mut segments = vec![segment(1000); 22];
        segments[..10].iter_mut().for_each(|segment| segment.busy = true);
        assert_eq!(background(&segments, MAX_MERGED_BYTES), Some(10..20));
        assert_eq!(background(&segments[..20], MAX_MERGED_BYTES), None);
    }

    #[test]
    fn a_segment_is_rewritten_for_its_deletes() {
        let with_deletes = |deleted| [segment(1000), Candidate { deleted, ..segment(1000) }];
        assert_eq!(background(&with_deletes(30), MAX_MERGED_BYTES), None);
        assert_eq!(background(&with_deletes(50), MAX_MERGED_BYTES), Some(1..2));
    }

    #[test]
    fn a_forced_merge_joins_the_small_ones() {
        let segments = [900, 10, 20, 800].map(segment);
        assert_eq!(down_to(&segments, 3), vec![1..3]);
        assert_eq!(down_to(&segments, 1), vec![0..4]);
        assert!(down_to(&segments, 4).is_empty());
    }
}
