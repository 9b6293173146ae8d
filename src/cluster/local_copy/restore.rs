//! Filling a new primary's folder from a snapshot.

use super::keeper::Keeper;
use crate::cluster::Kind;
use crate::engine::{Manifest, SeqNo};
use crate::error::Result;
use crate::platform::CopyFact;
use crate::repository::{Backup, RepositorySettings};

impl Keeper {
    pub async fn restore(&mut self, backup: &Backup) -> Result<()> {
        self.close().await;
        let (cluster, Backup { repository: name, shard, .. }) = (&self.cluster, backup);
        // The keeper may be ahead of the state that the node shows.
        let state = cluster.until(|state| state.index_by_uuid(&self.id.index).is_some()).await;
        let settings = state.definitions.get::<RepositorySettings>(name);
        let settings = settings.ok_or_else(|| Kind::Repository.missing(name))?;
        let _turn = cluster.copies.restores.acquire().await;
        self.with_entry(|copy| copy.recovery.start_from_backup(backup));
        let repository = cluster.repositories.open(name, settings).await?;

        self.id.observe(|| CopyFact::DroppingAfter(SeqNo::NONE.0));
        self.in_folder(Manifest::clear).await?;
        let _room = cluster.reserve_room(shard.total().bytes).await?;
        for &(generation, ref stored) in &shard.segments {
            let mut file =
                self.in_folder(move |folder| Manifest::create_segment(folder, generation)).await?;
            for number in 0..stored.parts() {
                let part = repository.part(stored, number).await?;
                file = self.append(file, part, settings.restore_rate).await?;
            }
        }
        let mut commit_point = Vec::new();
        for number in 0..shard.commit_point.parts() {
            commit_point.extend(repository.part(&shard.commit_point, number).await?);
        }
        self.with_entry(|copy| copy.recovery.count_bytes(commit_point.len() as u64));
        let segments = shard.segments.iter().map(|(generation, file)| (*generation, file.length));
        let manifest = Manifest { segments: segments.collect(), commit_point: commit_point.into() };
        self.in_folder(move |folder| manifest.commit(folder)).await
    }
}
