//! Reading the translog while it is being written, which is how replicas get their operations.
//!
//! It reaches back to the copy's opening at most: older files may hold what was never synced.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::file_name;
use super::format::{RECORD_HEADER_BYTES, Salt};
use crate::engine::{Operation, SeqNo};
use crate::error::{ErrorKind, Result};
use crate::platform::Folder;

/// A read begins at most about this far before the record that it wants.
const STRETCH_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub(crate) struct TranslogReader {
    folder: Folder,
    /// By their first operations.
    stretches: Arc<Mutex<BTreeMap<SeqNo, Stretch>>>,
}

/// Consecutive records of one file.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub generation: u64,
    pub salt: Salt,
    pub start: u64,
    pub end: u64,
    pub last: SeqNo,
}

/// Consecutive operations, as they stand in a translog.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shipment {
    salt: u32,
    records: Bytes,
    pub last: SeqNo,
}

impl TranslogReader {
    pub(super) fn new(folder: Folder) -> TranslogReader {
        TranslogReader { folder, stretches: Arc::default() }
    }

    /// Takes note of single records that have been written.
    pub(super) fn extend(&self, records: impl IntoIterator<Item = Stretch>) {
        let mut stretches = self.stretches();
        for record in records {
            match stretches.values_mut().next_back() {
                Some(open)
                    if open.generation == record.generation
                        && open.end - open.start < STRETCH_BYTES =>
                {
                    (open.end, open.last) = (record.end, record.last);
                }
                _ => drop(stretches.insert(record.last, record)),
            }
        }
    }

    pub fn reaches_back_to(&self, seq_no: SeqNo) -> bool {
        self.stretches().keys().next().is_some_and(|&first| first <= seq_no)
    }

    /// Forgets the generations before `generation`, but for those with an operation after
    /// `still_needed`, and returns the first whose file has to stay.
    ///
    /// `still_needed` is asked under the lock, so whoever registers a need and then finds that the
    /// reader reaches back to it can rely on that.
    pub fn trim(&self, generation: u64, still_needed: impl FnOnce() -> Option<SeqNo>) -> u64 {
        let mut stretches = self.stretches();
        let needed = still_needed()
            .and_then(|after| stretches.values().find(|stretch| stretch.last > after));
        let kept = needed.map_or(generation, |stretch| stretch.generation.min(generation));
        stretches.retain(|_, stretch| stretch.generation >= kept);
        kept
    }

    /// Blocks. Operation `from` and about `max_bytes` after it, or `None` if the log lacks it.
    pub fn read(&self, from: SeqNo, max_bytes: u64) -> Result<Option<Shipment>> {
        let Some((first, run)) = self.locate(from, max_bytes) else {
            return Ok(None);
        };
        let name = file_name(run.generation);
        let bytes = match self.folder.read_range(&name, run.start..run.end) {
            Err(_) if !self.reaches_back_to(from) => return Ok(None),
            bytes => bytes?,
        };
        // Checked here, so that damage fails the copy that has it, and not the one that gets it.
        let (mut start, mut position) = (0, 0);
        for seq_no in first.0..=run.last.0 {
            if seq_no == from.0 {
                start = position;
            }
            let payload = run.salt.read_record(&bytes[position..]).ok_or_else(|| {
                let path = self.folder.describe(&name);
                ErrorKind::Corruption
                    .because(format!("[{path}] is damaged: operation {seq_no} is not intact"))
            })?;
            position += RECORD_HEADER_BYTES + payload.len();
        }
        Ok(Some(Shipment { salt: run.salt.0, records: bytes.slice(start..), last: run.last }))
    }

    fn locate(&self, from: SeqNo, max_bytes: u64) -> Option<(SeqNo, Stretch)> {
        let stretches = self.stretches();
        let (&first, &(mut run)) =
            stretches.range(..=from).next_back().filter(|(_, stretch)| stretch.last >= from)?;
        for (_, next) in stretches.range(first.next()..) {
            if next.generation != run.generation || next.end - run.start > max_bytes {
                break;
            }
            (run.end, run.last) = (next.end, next.last);
        }
        Some((first, run))
    }

    fn stretches(&self) -> MutexGuard<'_, BTreeMap<SeqNo, Stretch>> {
        self.stretches.lock().expect("no holder panics")
    }
}

impl Shipment {
    pub fn bytes(&self) -> u64 {
        self.records.len() as u64
    }

    pub fn operations(&self) -> impl Iterator<Item = Result<Operation>> {
        let mut rest = &self.records[..];
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let payload = Salt(self.salt).read_record(rest);
            rest = payload.map_or(&[], |payload| &rest[RECORD_HEADER_BYTES + payload.len()..]);
            let operation = payload.and_then(|payload| postcard::from_bytes(payload).ok());
            Some(operation.ok_or_else(|| {
                ErrorKind::Corruption.because("an operation from the primary is damaged")
            }))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::{Translog, testing};

    /// Operations 0 to 299, a hundred in each of the generations 0 to 2.
    fn written(folder: &Folder) -> TranslogReader {
        let mut translog = Translog::create(folder, 0).unwrap();
        for seq_no in 0..300 {
            translog
                .append([&testing::operation(seq_no, "id", Some(json!({"text": "x".repeat(500)})))])
                .unwrap();
            if seq_no % 100 == 99 {
                translog.roll().unwrap();
            }
        }
        translog.reader()
    }

    #[test]
    fn reads_go_on_from_any_operation_across_generations() {
        let (_root, folder) = testing::temporary_folder();
        let reader = written(&folder);
        for from in [0, 1, 57, 99, 100, 299, 300] {
            let mut read = Vec::new();
            while let Some(shipment) =
                reader.read(SeqNo(from + read.len() as i64), 40 << 10).unwrap()
            {
                read.extend(
                    shipment.operations().map(|operation| operation.unwrap().stamp.seq_no.0),
                );
                assert_eq!(read.last(), Some(&shipment.last.0));
            }
            assert_eq!(read, (from..300).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_trim_spares_what_a_replica_still_needs() {
        let (_root, folder) = testing::temporary_folder();
        let reader = written(&folder);
        assert_eq!(reader.trim(3, || Some(SeqNo(99))), 1);
        assert!(reader.reaches_back_to(SeqNo(100)) && !reader.reaches_back_to(SeqNo(99)));
        assert_eq!(reader.trim(3, || None), 3);
        assert!(reader.read(SeqNo(299), 1).unwrap().is_none());
    }
}
