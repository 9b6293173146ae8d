//! The log of operations that makes a write durable long before its segment is.
//!
//! It is a chain of files, `<generation>.translog`. A flush starts a new one, and the commit point
//! names the first that a start has to replay. No file is written again after an error or a restart:
//! what a failed sync covered may be gone from the disk although it can still be read.

mod format;
mod reader;

use std::io::Write;

use self::format::{Checkpoint, HEADER_BYTES, Records, Salt};
use self::reader::Stretch;
pub(crate) use self::reader::{Shipment, TranslogReader};
use super::Operation;
use crate::error::{ErrorKind, Result};
use crate::platform::{FileWriter, Folder, random};

const WRITE_BYTES: usize = 256 << 10;

pub(super) fn generation_of(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".translog")?.parse().ok()
}

fn file_name(generation: u64) -> String {
    format!("{generation}.translog")
}

/// The end of the log. Calls block, and after an error it must be dropped.
pub(crate) struct Translog {
    folder: Folder,
    generation: u64,
    file: FileWriter,
    salt: Salt,
    synced_length: u64,
    checkpoints_written: u64,
    reader: TranslogReader,
}

impl Translog {
    pub(super) fn create(folder: &Folder, generation: u64) -> Result<Translog> {
        let salt = Salt(random::below(1 << 32) as u32);
        let mut file = folder.create_file(&file_name(generation))?;
        file.write_all(&salt.header())?;
        file.sync()?;
        folder.sync()?;
        let synced_length = file.length();
        Ok(Translog {
            folder: folder.clone(),
            generation,
            file,
            salt,
            synced_length,
            checkpoints_written: 0,
            reader: TranslogReader::new(folder.clone()),
        })
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn reader(&self) -> TranslogReader {
        self.reader.clone()
    }

    /// The bytes of records in this generation.
    pub fn bytes(&self) -> u64 {
        self.file.length() - HEADER_BYTES as u64
    }

    pub fn append<'a>(
        &mut self,
        operations: impl IntoIterator<Item = &'a Operation>,
    ) -> Result<()> {
        let (mut records, mut places) = (Vec::new(), Vec::new());
        let (generation, salt) = (self.generation, self.salt);
        for operation in operations {
            let start = self.file.length() + records.len() as u64;
            salt.append_record(operation, &mut records);
            let end = self.file.length() + records.len() as u64;
            places.push(Stretch { generation, salt, start, end, last: operation.stamp.seq_no });
            if records.len() >= WRITE_BYTES {
                self.file.write_all(&records)?;
                records.clear();
            }
        }
        self.file.write_all(&records)?;
        self.reader.extend(places);
        Ok(())
    }

    /// Makes every record durable, and then the fact that it is.
    ///
    /// One sync can't do both: a checkpoint that reached the disk before its records would turn a
    /// power cut into corruption. And without the second, damage to the last acknowledged records
    /// would pass for a torn tail.
    pub fn sync(&mut self) -> Result<()> {
        if self.synced_length == self.file.length() {
            return Ok(());
        }
        self.file.sync()?;
        self.synced_length = self.file.length();
        self.write_checkpoint(false)
    }

    /// Syncs this generation and goes on in a new one.
    pub fn roll(&mut self) -> Result<()> {
        self.sync()?;
        let next = Translog::create(&self.folder, self.generation + 1)?;
        self.write_checkpoint(true)?;
        *self = Translog { reader: self.reader(), ..next };
        Ok(())
    }

    fn write_checkpoint(&mut self, sealed: bool) -> Result<()> {
        let checkpoint = Checkpoint { synced_length: self.synced_length, sealed };
        let (offset, bytes) = self.salt.checkpoint(self.checkpoints_written, checkpoint);
        self.checkpoints_written += 1;
        self.file.overwrite(offset, &bytes)?;
        Ok(self.file.sync()?)
    }
}

/// Reads all of one file, even what a replay can do without.
pub(super) fn verify(folder: &Folder, generation: u64) -> Result<()> {
    let name = file_name(generation);
    let (bytes, path) = (folder.map_existing(&name)?, folder.describe(&name));
    let mut records = Records::open(&bytes, &path)?;
    while records.next()?.is_some() {}
    records.check_header()
}

/// Hands `visit` every operation from generation `first` on, in order.
pub(super) fn replay(
    folder: &Folder,
    first: u64,
    mut visit: impl FnMut(Operation) -> Result<()>,
) -> Result<()> {
    let mut promised = true;
    for generation in first.. {
        let name = file_name(generation);
        let (bytes, path) = (folder.map(&name)?, folder.describe(&name));
        let missing = || ErrorKind::Corruption.because(format!("[{path}] is missing"));
        let mut records = match bytes
            .as_ref()
            .ok_or_else(missing)
            .and_then(|bytes| Records::open(bytes, &path))
        {
            // A crash cut its creation short, or came before it.
            Err(error) if !promised && error.kind() == ErrorKind::Corruption => break,
            records => records?,
        };
        while let Some(operation) = records.next()? {
            visit(operation)?;
        }
        promised = records.checkpoint.sealed;
    }
    Ok(())
}
