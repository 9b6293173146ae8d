//! A shard's files in a repository. Each is cut into parts, so that none has to be held in memory.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Repository;
use super::store::Shelf;
use crate::error::{ErrorKind, Result};
use crate::platform::{Format, Throttle, fault_point, random};

const FORMAT: Format = Format { magic: b"KEELPART", version: 1 };
const PART_BYTES: usize = 16 << 20;
pub(super) const SUFFIX: &str = ".part";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredFile {
    id: String,
    pub length: u64,
    /// Of all but the last.
    part_bytes: u64,
    /// Of a segment. By this a later snapshot sees that it need not store the file again.
    pub digest: Option<String>,
}

/// The length of each part that a repository had at one moment.
pub(crate) struct Inventory(BTreeMap<String, u64>);

impl StoredFile {
    pub fn parts(&self) -> u64 {
        self.length.div_ceil(self.part_bytes.max(1))
    }

    pub(super) fn part_names(&self) -> impl Iterator<Item = String> {
        (0..self.parts()).map(|number| self.part_name(number))
    }

    fn part_name(&self, number: u64) -> String {
        format!("{}-{number}{SUFFIX}", self.id)
    }

    fn part_length(&self, number: u64) -> u64 {
        self.part_bytes.min(self.length - number * self.part_bytes)
    }
}

impl Inventory {
    /// The path of a part of `file` that is missing, or has not its length.
    pub fn lack_of(&self, file: &StoredFile) -> Option<String> {
        let envelope = (Format::HEADER_BYTES + Format::CHECKSUM_BYTES) as u64;
        let lacking = (0..file.parts()).find(|&number| {
            self.0.get(&file.part_name(number)) != Some(&(file.part_length(number) + envelope))
        });
        lacking.map(|number| Shelf::Data.path_of(&file.part_name(number)))
    }
}

impl Repository {
    /// It is durable after [`Repository::sync_files`].
    pub async fn put_file(
        &self,
        bytes: &Bytes,
        digest: Option<String>,
        throttle: &Throttle,
    ) -> Result<StoredFile> {
        let part_bytes = if fault_point("small file parts") { 500 } else { PART_BYTES };
        let (id, length) = (random::uuid(), bytes.len() as u64);
        let file = StoredFile { id, length, part_bytes: part_bytes as u64, digest };
        for (number, part) in (0..).zip(bytes.chunks(part_bytes)) {
            throttle.pass(part.len() as u64, self.settings.snapshot_rate).await;
            let part = bytes.slice_ref(part);
            let wrapped = self.pool.run(move || Ok(FORMAT.wrap(&part))).await?;
            self.store.put(Shelf::Data, file.part_name(number), wrapped).await?;
        }
        Ok(file)
    }

    pub async fn sync_files(&self) -> Result<()> {
        self.store.sync(Shelf::Data).await
    }

    pub async fn part(&self, file: &StoredFile, number: u64) -> Result<Bytes> {
        let (bytes, name) = self.get_existing(Shelf::Data, file.part_name(number)).await?;
        self.pool.run(move || Ok(bytes.slice_ref(FORMAT.unwrap(&bytes, &name)?))).await
    }

    /// Reads all of it.
    pub async fn verify_file(&self, file: &StoredFile) -> Result<()> {
        for number in 0..file.parts() {
            self.part(file, number).await?;
        }
        Ok(())
    }

    pub async fn inventory(&self) -> Result<Inventory> {
        self.store.list(Shelf::Data).await.map(Inventory)
    }

    /// With what a message should call it.
    pub(super) async fn get_existing(&self, shelf: Shelf, name: String) -> Result<(Bytes, String)> {
        let file = self.describe(shelf, &name);
        match self.store.get(shelf, name).await? {
            Some(bytes) => Ok((bytes, file)),
            None => Err(ErrorKind::Corruption.because(format!("[{file}] is missing"))),
        }
    }

    pub(super) fn describe(&self, shelf: Shelf, name: &str) -> String {
        format!("{}:{}", self.name, shelf.path_of(name))
    }
}
