//! Opening a copy of a shard from its folder. Every call here blocks.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::commit::CommitPoint;
use super::segment::{self, Segment, Workspace};
use super::tombstones::Tombstones;
use super::{
    Engine, History, LiveSegment, Manifest, Operation, SeqNo, Snapshot, Translog, translog,
};
use crate::error::{ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::platform::{Background, Folder};

/// What a copy has, for its primary to decide how it catches up.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Holdings {
    pub history: History,
    /// It can be opened at any operation from this one on.
    pub committed: SeqNo,
}

impl Holdings {
    /// Changes nothing, and reads no segment.
    pub fn on_disk(folder: &Folder) -> Result<Holdings> {
        let CommitPoint { mut history, translog_generation, .. } = CommitPoint::load(folder)?;
        let committed = history.max_seq_no();
        replay_after(folder, translog_generation, committed, |operation| {
            history.record(operation.stamp);
            Ok(())
        })?;
        Ok(Holdings { history, committed })
    }
}

/// What an engine was opened from.
#[derive(Clone, Default)]
pub(crate) struct Replay {
    /// The size of each.
    pub segments: Vec<u64>,
    pub operations: u64,
    pub time: Duration,
}

impl Engine {
    pub fn replay(&self) -> &Replay {
        &self.replay
    }

    /// An empty shard, in place of whatever the folder held.
    pub fn create(folder: &Folder) -> Result<(Engine, Translog)> {
        Manifest::clear(folder)?;
        Engine::default().restart_translog(folder, 0)
    }

    /// The last commit, and the operations that the translog holds beyond it: all, or exactly those
    /// up to `limit`. The others are then gone for good.
    pub fn recover(
        folder: &Folder,
        limit: Option<SeqNo>,
        background: &Background,
    ) -> Result<(Engine, Translog)> {
        let commit = CommitPoint::load(folder)?;
        // A killed process may have left this commit's name unsynced, and files go on its word.
        folder.sync()?;
        let names = folder.list()?;
        for name in &names {
            let uncommitted = segment::generation_of(name)
                .is_some_and(|generation| !commit.has_segment(generation));
            if uncommitted || segment::is_scratch(name) {
                folder.remove_file(name)?;
            }
        }

        let first_translog = commit.translog_generation;
        let mut engine = Engine::from_commit(folder, commit)?;
        engine.next_generation = next_after(&names, segment::generation_of);
        let segments = engine.indexed.segments.iter().map(|live| live.segment.bytes()).collect();
        let (now, committed) = (Instant::now(), engine.max_seq_no());
        replay_after(folder, first_translog, engine.max_seq_no(), |operation| {
            if limit.is_none_or(|limit| operation.stamp.seq_no <= limit) {
                engine.apply(operation, now);
            }
            if engine.is_batch_full() {
                engine.index_now(folder, background)?;
            }
            Ok(())
        })?;
        if let Some(limit) = limit.filter(|&limit| limit != engine.max_seq_no()) {
            let folder = folder.describe("");
            return Err(ErrorKind::Corruption
                .because(format!("the copy in [{folder}] can't be opened at operation {limit}")));
        }
        engine.index_now(folder, background)?;
        let operations = engine.max_seq_no().0.abs_diff(committed.0);
        engine.replay = Replay { segments, operations, time: now.elapsed() };
        // What was replayed may never have been synced, so it is committed before anyone sees it.
        engine.restart_translog(folder, next_after(&names, translog::generation_of))
    }

    fn from_commit(folder: &Folder, commit: CommitPoint) -> Result<Engine> {
        let CommitPoint { history, segments, tombstones, receipts, .. } = commit;
        let max_seq_no = history.max_seq_no();
        let committed = segments.iter().map(|(generation, _)| *generation).collect();
        let segments = segments
            .into_iter()
            .map(|(generation, deleted)| {
                Ok(LiveSegment { segment: Arc::new(Segment::open(folder, generation)?), deleted })
            })
            .collect::<Result<_>>()?;
        Ok(Engine {
            history,
            indexed: Arc::new(Snapshot { segments, max_seq_no }),
            tombstones: Tombstones::from_stored(tombstones),
            receipts,
            committed,
            ..Engine::default()
        })
    }

    pub(super) fn index_now(&mut self, folder: &Folder, background: &Background) -> Result<()> {
        let Some((batch, generation)) = self.cut() else {
            return Ok(());
        };
        let segment =
            batch.build(&Workspace::new(folder.clone(), generation, background.clone()))?;
        self.install(segment);
        Ok(())
    }

    fn restart_translog(mut self, folder: &Folder, generation: u64) -> Result<(Engine, Translog)> {
        let translog = Translog::create(folder, generation)?;
        self.begin_commit(generation).write(folder, generation)?;
        self.confirm_commit(self.max_seq_no());
        self.finish_commit();
        self.take_garbage().remove(folder)?;
        Ok((self, translog))
    }
}

/// Hands `visit` the operations that follow `last`, which must have no gap.
fn replay_after(
    folder: &Folder,
    generation: u64,
    mut last: SeqNo,
    mut visit: impl FnMut(Operation) -> Result<()>,
) -> Result<()> {
    translog::replay(folder, generation, |operation| match operation.stamp.seq_no {
        seq_no if seq_no <= last => Ok(()),
        seq_no if seq_no == last.next() => {
            last = seq_no;
            visit(operation)
        }
        _ => {
            let (folder, missing) = (folder.describe(""), last.next());
            Err(ErrorKind::Corruption
                .because(format!("the translog in [{folder}] lacks operation {missing}")))
        }
    })
}

/// A generation that no file has, not even one whose removal a power cut could still undo.
fn next_after(names: &[String], generation_of: fn(&str) -> Option<u64>) -> u64 {
    names.iter().filter_map(|name| generation_of(name)).max().map_or(0, |highest| highest + 1)
}
