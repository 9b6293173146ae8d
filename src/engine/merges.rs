//! Starting a merge, and putting its result in place of its sources.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::merge_policy::{self, Candidate};
use super::segment::{self, Segment, Workspace};
use super::{Engine, LiveSegment};
use crate::error::Result;

/// Neighbouring segments, as they were when their merge began.
pub(crate) struct Merge {
    pub generation: u64,
    sources: Vec<LiveSegment>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ForceMerge {
    pub max_segments: Option<usize>,
    pub only_deletes: bool,
}

impl Merge {
    pub fn bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.segment.bytes()).sum()
    }

    /// Blocks.
    pub fn run(&self, workspace: &Workspace) -> Result<Segment> {
        segment::merge(workspace, &self.sources)
    }
}

impl Engine {
    /// The next background merge, if one is due that writes at most `max_bytes`.
    pub fn begin_merge(&mut self, max_bytes: u64) -> Option<Merge> {
        let run = merge_policy::background(&self.candidates(), max_bytes)?;
        Some(self.reserve(run))
    }

    /// No other merge may be running.
    pub fn begin_forced_merges(&mut self, request: ForceMerge) -> Vec<Merge> {
        let candidates = self.candidates();
        let runs = match request.max_segments {
            _ if request.only_deletes => merge_policy::expunging(&candidates),
            Some(max_segments) => merge_policy::down_to(&candidates, max_segments),
            None => merge_policy::background(&candidates, merge_policy::MAX_MERGED_BYTES)
                .into_iter()
                .collect(),
        };
        runs.into_iter().map(|run| self.reserve(run)).collect()
    }

    pub fn finish_merge(&mut self, merge: Merge, merged: Segment) {
        let mut merged = LiveSegment::new(merged);
        let segments = &mut Arc::make_mut(&mut self.indexed).segments;
        let mut first_doc = 0;
        let mut place = segments.len();
        for before in &merge.sources {
            let generation = before.segment.generation();
            self.merging.remove(&generation);
            // A source that has lost its last document meanwhile is gone already.
            let found = segments.iter().position(|live| live.segment.generation() == generation);
            let now = found.map(|found| segments.remove(found));
            if let Some(found) = found {
                place = found;
                self.retired.push(before.segment.clone());
            }
            if now.as_ref().is_none_or(|now| now.deleted_docs() > before.deleted_docs()) {
                for (new_doc, old_doc) in (first_doc..).zip(before.survivors()) {
                    if now.as_ref().is_none_or(|now| now.is_deleted(old_doc)) {
                        merged.delete(new_doc);
                    }
                }
            }
            first_doc += before.live_docs();
        }
        segments.insert(place, merged);
        self.retire_empty_segments();
    }

    fn candidates(&self) -> Vec<Candidate> {
        let candidate = |live: &LiveSegment| Candidate {
            bytes: live.segment.bytes(),
            docs: live.segment.max_doc(),
            deleted: live.deleted_docs(),
            busy: self.merging.contains(&live.segment.generation()),
        };
        self.indexed.segments.iter().map(candidate).collect()
    }

    fn reserve(&mut self, run: Range<usize>) -> Merge {
        let sources = self.indexed.segments[run].to_vec();
        self.merging.extend(sources.iter().map(|source| source.segment.generation()));
        Merge { generation: self.new_generation(), sources }
    }
}
