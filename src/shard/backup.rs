//! A primary's files, for a snapshot.

use std::collections::BTreeSet;

use super::Shard;
use crate::engine::Files;
use crate::error::Result;

impl Shard {
    /// They hold every write that was acknowledged before this call, and none that a promotion could
    /// undo. All are verified, but for the segments with the digests that are `stored` already.
    pub async fn files_to_back_up(&self, term: u64, stored: BTreeSet<String>) -> Result<Files> {
        self.require_term(term).await?;
        self.index_everything().await?;
        let export = self.work(|core| Ok(core.engine.export())).await?;
        self.log_up_to(export.max_seq_no(), true).await?;
        // A deposed primary would else give a history that lacks its successor's writes.
        self.replicate_up_to(export.max_seq_no(), true).await?;
        self.read_own_files(move || export.files(&stored)).await
    }
}
