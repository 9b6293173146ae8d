//! Opening a copy of a shard from its folder. Every call here blocks.

use std::sync::Arc;

use tokio::time::Instant;

use super::commit::CommitPoint;
use super::segment::{self, Segment, Workspace};
use super::tombstones::Tombstones;
use super::{Engine, LiveSegment, Snapshot, Translog, translog};
use crate::error::{ErrorKind, Result};
use crate::platform::{Background, Folder};

impl Engine {
    /// An empty shard, in place of whatever the folder held.
    pub fn create(folder: &Folder) -> Result<(Engine, Translog)> {
        folder.remove()?;
        folder.ensure_exists()?;
        Engine::default().restart_translog(folder, 0)
    }

    /// The last commit, and every operation that the translog holds beyond it.
    pub fn recover(folder: &Folder, background: &Background) -> Result<(Engine, Translog)> {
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
        let now = Instant::now();
        translog::replay(folder, first_translog, |operation| {
            let (seq_no, expected) = (operation.stamp.seq_no, engine.max_seq_no.next());
            if seq_no > expected {
                let folder = folder.describe("");
                return Err(ErrorKind::Corruption
                    .because(format!("the translog in [{folder}] lacks operation {expected}")));
            }
            if seq_no == expected {
                engine.apply(operation, now);
            }
            if engine.is_batch_full() {
                engine.index_now(folder, background)?;
            }
            Ok(())
        })?;
        engine.index_now(folder, background)?;
        // What was replayed may never have been synced, so it is committed before anyone sees it.
        engine.restart_translog(folder, next_after(&names, translog::generation_of))
    }

    fn from_commit(folder: &Folder, commit: CommitPoint) -> Result<Engine> {
        let CommitPoint { max_seq_no, segments, tombstones, receipts, .. } = commit;
        let committed = segments.iter().map(|(generation, _)| *generation).collect();
        let segments = segments
            .into_iter()
            .map(|(generation, deleted)| {
                Ok(LiveSegment { segment: Arc::new(Segment::open(folder, generation)?), deleted })
            })
            .collect::<Result<_>>()?;
        Ok(Engine {
            max_seq_no,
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
        self.install(segment)
    }

    fn restart_translog(mut self, folder: &Folder, generation: u64) -> Result<(Engine, Translog)> {
        let translog = Translog::create(folder, generation)?;
        self.begin_commit(generation).write(folder)?;
        self.finish_commit();
        self.take_garbage().remove(folder)?;
        Ok((self, translog))
    }
}

/// A generation that no file has, not even one whose removal a power cut could still undo.
fn next_after(names: &[String], generation_of: fn(&str) -> Option<u64>) -> u64 {
    names.iter().filter_map(|name| generation_of(name)).max().map_or(0, |highest| highest + 1)
}
