//! What a copy holds, for the statistics APIs.

use serde::{Deserialize, Serialize};

use super::{Core, Shard};
use crate::engine::SeqNo;
use crate::error::Result;

/// Of the segments that are built, which is at least all that searches see.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ShardStats {
    pub docs: u64,
    pub deleted_docs: u64,
    pub bytes: u64,
    pub segments: usize,
    pub max_seq_no: SeqNo,
    pub global_checkpoint: SeqNo,
    pub uncommitted_operations: u64,
    pub uncommitted_bytes: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SegmentStats {
    pub generation: u64,
    pub docs: u32,
    pub deleted_docs: u32,
    pub bytes: u64,
    pub is_committed: bool,
    pub is_searchable: bool,
}

impl Shard {
    pub async fn stats(&self) -> Result<ShardStats> {
        let (snapshot, max_seq_no, uncommitted_operations) = self
            .inspect(|Core { engine, .. }| {
                (engine.indexed().clone(), engine.max_seq_no(), engine.uncommitted_operations())
            })
            .await?;
        Ok(ShardStats {
            docs: snapshot.live_docs(),
            deleted_docs: snapshot.deleted_docs(),
            bytes: snapshot.bytes(),
            segments: snapshot.segments.len(),
            max_seq_no,
            global_checkpoint: self.global_checkpoint(),
            uncommitted_operations,
            uncommitted_bytes: self.log.progress.borrow().bytes,
        })
    }

    /// Those that searches see, and then those that wait for a refresh.
    pub async fn segments(&self) -> Result<Vec<SegmentStats>> {
        let published = self.snapshot()?;
        self.inspect(move |core| {
            let mut all: Vec<SegmentStats> = Vec::new();
            for (snapshot, is_searchable) in [(&published, true), (core.engine.indexed(), false)] {
                for live in &snapshot.segments {
                    let generation = live.segment.generation();
                    if all.iter().all(|listed| listed.generation != generation) {
                        all.push(SegmentStats {
                            generation,
                            docs: live.live_docs(),
                            deleted_docs: live.deleted_docs(),
                            bytes: live.segment.bytes(),
                            is_committed: core.engine.is_committed(generation),
                            is_searchable,
                        });
                    }
                }
            }
            all
        })
        .await
    }
}
