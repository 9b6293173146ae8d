//! Removing the files that no snapshot has.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::store::Shelf;
use super::{Catalog, Repository, State, StoredFile, Tally, contents, files};
use crate::error::Result;

const CONCURRENT_REMOVALS: usize = 16;

pub(crate) enum Freed {
    Now(Tally),
    /// When the snapshot of this name, which is in progress, has ended.
    After(String),
}

impl Repository {
    /// `restoring` gives the files that restores still need. It is awaited once the catalog is read.
    pub async fn sweep(
        &self,
        restoring: impl Future<Output = Result<Vec<StoredFile>>>,
    ) -> Result<Freed> {
        self.require_writable()?;
        let mut parts = self.store.list(Shelf::Data).await?;
        let mut descriptions = self.store.list(Shelf::Snapshots).await?;
        let mut catalog = self.catalog().await?;
        let needed = loop {
            if let Some(busy) = catalog.snapshots.iter().find(|entry| entry.runner().is_some()) {
                return Ok(Freed::After(busy.name.clone()));
            }
            let error = match self.needed_by(&catalog).await {
                Ok(needed) => break needed,
                Err(error) => error,
            };
            // Another deletion may have swept what was about to be read.
            let before = std::mem::replace(&mut catalog, self.catalog().await?);
            if catalog.litterings == before.litterings {
                return Err(error);
            }
        };

        let is_ours = |name: &str| {
            contents::SUFFIXES.iter().chain([&files::SUFFIX]).any(|suffix| name.ends_with(suffix))
        };
        for listed in [&mut parts, &mut descriptions] {
            listed.retain(|name, _| is_ours(name) && !needed.contains(name));
        }
        let (mut freed, unwanted) = (Tally::default(), parts.len());
        if unwanted > 0 {
            for name in restoring.await?.iter().flat_map(StoredFile::part_names) {
                parts.remove(&name);
            }
        }
        let is_thorough = parts.len() == unwanted;
        for (shelf, listed) in [(Shelf::Data, parts), (Shelf::Snapshots, descriptions)] {
            freed += Tally { files: listed.len() as u64, bytes: listed.values().sum() };
            let removals = stream::iter(listed.into_keys()).map(|it| self.store.remove(shelf, it));
            removals.buffer_unordered(CONCURRENT_REMOVALS).try_collect::<()>().await?;
        }
        if catalog.has_litter() && is_thorough {
            let note = |latest: &mut Catalog| {
                latest.swept = latest.swept.max(catalog.litterings);
                Ok(())
            };
            self.change(note).await?;
        }
        Ok(Freed::Now(freed))
    }

    /// Fails if any snapshot's contents are not known.
    async fn needed_by(&self, catalog: &Catalog) -> Result<BTreeSet<String>> {
        let mut needed = BTreeSet::new();
        for entry in catalog.snapshots.iter().filter(|entry| entry.state == State::Stored) {
            needed.extend(contents::SUFFIXES.map(|suffix| format!("{}{suffix}", entry.uuid)));
            needed
                .extend(self.contents(&entry.uuid).await?.files().flat_map(StoredFile::part_names));
        }
        Ok(needed)
    }
}
