//! The bytes of one translog file.
//!
//! ```text
//! page 0    the usual envelope around the file's salt
//! page 1    a checkpoint: synced length (u64) | sealed (u8) | CRC
//! page 2    another checkpoint
//! then      records: length (u32) | CRC of length and operation (u32) | operation (postcard)
//! ```
//!
//! The checkpoints tell a torn tail from damage: a bad record before the synced length is
//! corruption, and one after it is where the log ends. They take turns and have a page each, so a
//! torn write spoils at most one. Every CRC starts from the salt, so that what the disk shows of
//! some deleted file never passes for a record.

use crate::engine::Operation;
use crate::error::{ErrorKind, Result};
use crate::platform::Format;

const FORMAT: Format = Format { magic: b"KEELTLOG", version: 1 };
const PAGE_BYTES: usize = 4096;
const ENVELOPE_BYTES: usize = 64;
pub(super) const HEADER_BYTES: usize = 3 * PAGE_BYTES;
pub(super) const RECORD_HEADER_BYTES: usize = 8;

/// Later checkpoints compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Checkpoint {
    pub synced_length: u64,
    /// The log goes on in the next generation's file, which therefore has to exist.
    pub sealed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Salt(pub u32);

impl Salt {
    /// All of a file without records.
    pub fn header(self) -> Vec<u8> {
        let mut content = self.0.to_le_bytes().to_vec();
        content.resize(ENVELOPE_BYTES - Format::HEADER_BYTES - Format::CHECKSUM_BYTES, 0);
        let mut header = FORMAT.wrap(&content);
        for turn in 0..2 {
            let (offset, bytes) = self
                .checkpoint(turn, Checkpoint { synced_length: HEADER_BYTES as u64, sealed: false });
            header.resize(offset as usize, 0);
            header.extend(bytes);
        }
        header.resize(HEADER_BYTES, 0);
        header
    }

    /// Where the checkpoint of this turn goes, and its bytes.
    pub fn checkpoint(self, turn: u64, checkpoint: Checkpoint) -> (u64, Vec<u8>) {
        let mut bytes = checkpoint.synced_length.to_le_bytes().to_vec();
        bytes.push(checkpoint.sealed.into());
        bytes.extend(self.checksum(&[&bytes]));
        ((1 + turn % 2) * PAGE_BYTES as u64, bytes)
    }

    pub fn append_record(self, operation: &Operation, output: &mut Vec<u8>) {
        let start = output.len();
        output.extend([0; RECORD_HEADER_BYTES]);
        postcard::to_io(operation, &mut *output).expect("memory takes every write");
        let (header, payload) = output[start..].split_at_mut(RECORD_HEADER_BYTES);
        let length = u32::try_from(payload.len()).expect("documents are bounded").to_le_bytes();
        header[..4].copy_from_slice(&length);
        header[4..].copy_from_slice(&self.checksum(&[&length, payload]));
    }

    fn read_checkpoint(self, page: &[u8]) -> Option<Checkpoint> {
        let (length, rest) = page.split_first_chunk()?;
        let (sealed, rest) = rest.split_first()?;
        (*rest.first_chunk()? == self.checksum(&[length, &[*sealed]])).then(|| Checkpoint {
            synced_length: u64::from_le_bytes(*length),
            sealed: *sealed != 0,
        })
    }

    /// The payload of the intact record at the start of `bytes`.
    pub fn read_record(self, bytes: &[u8]) -> Option<&[u8]> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
        (!payload.is_empty() && *checksum == self.checksum(&[length, payload])).then_some(payload)
    }

    fn checksum(self, parts: &[&[u8]]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        parts.iter().for_each(|part| hasher.update(part));
        hasher.finalize().to_le_bytes()
    }
}

/// The operations in a file: all that were synced, and then as many as are intact.
pub(super) struct Records<'a> {
    pub checkpoint: Checkpoint,
    bytes: &'a [u8],
    path: &'a str,
    salt: Salt,
    position: usize,
}

impl<'a> Records<'a> {
    pub fn open(bytes: &'a [u8], path: &'a str) -> Result<Records<'a>> {
        let header = bytes.get(..HEADER_BYTES).ok_or_else(|| damaged(path, "it is cut short"))?;
        let content = FORMAT.unwrap(&header[..ENVELOPE_BYTES], path)?;
        let salt = Salt(u32::from_le_bytes(
            *content.first_chunk().expect("the envelope has a fixed size"),
        ));
        let checkpoints =
            header.chunks(PAGE_BYTES).skip(1).filter_map(|page| salt.read_checkpoint(page));
        let checkpoint =
            checkpoints.max().ok_or_else(|| damaged(path, "neither checkpoint is intact"))?;
        Ok(Records { checkpoint, bytes, path, salt, position: HEADER_BYTES })
    }

    /// Both checkpoints and the padding, where one checkpoint is all that reading takes.
    pub fn check_header(&self) -> Result<()> {
        let mut expected = self.salt.header();
        for (turn, page) in (0..2).zip(self.bytes.chunks(PAGE_BYTES).skip(1)) {
            let checkpoint = self.salt.read_checkpoint(page).unwrap_or(self.checkpoint);
            let (offset, bytes) = self.salt.checkpoint(turn, checkpoint);
            expected[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        match self.bytes.starts_with(&expected) {
            true => Ok(()),
            false => {
                Err(damaged(self.path, "its header is not intact, but a node can still read it"))
            }
        }
    }

    pub fn next(&mut self) -> Result<Option<Operation>> {
        let position = self.position;
        let Some(payload) = self.salt.read_record(&self.bytes[position..]) else {
            if (position as u64) < self.checkpoint.synced_length {
                return Err(damaged(
                    self.path,
                    &format!("the synced record at byte {position} is not intact"),
                ));
            }
            if position < self.bytes.len() {
                tracing::info!(file = self.path, position, "dropped the torn tail of a translog");
            }
            return Ok(None);
        };
        self.position += RECORD_HEADER_BYTES + payload.len();
        postcard::from_bytes(payload).map(Some).map_err(|_| {
            damaged(self.path, &format!("the record at byte {position} is no operation"))
        })
    }
}

fn damaged(path: &str, why: &str) -> crate::Error {
    ErrorKind::Corruption.because(format!("[{path}] is damaged: {why}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::engine::testing;

    /// A file as the writer leaves it, with where each record ends.
    #[derive(Debug)]
    struct Log {
        bytes: Vec<u8>,
        ids: Vec<String>,
        ends: Vec<usize>,
        synced_records: usize,
    }

    impl Log {
        fn synced_length(&self) -> usize {
            self.ends[..self.synced_records].last().copied().unwrap_or(HEADER_BYTES)
        }
    }

    fn logs() -> impl Strategy<Value = Log> {
        let entries =
            prop::collection::vec((".{1,40}", prop::option::of(".{0,200}"), any::<bool>()), 0..12);
        (any::<u32>(), entries).prop_map(|(salt, entries)| {
            let salt = Salt(salt);
            let mut log =
                Log { bytes: salt.header(), ids: Vec::new(), ends: Vec::new(), synced_records: 0 };
            let mut turn = 0;
            for (id, text, sync) in entries {
                let source = text.map(|text| serde_json::json!({"text": text}));
                salt.append_record(
                    &testing::operation(log.ids.len() as i64, &id, source),
                    &mut log.bytes,
                );
                log.ids.push(id);
                log.ends.push(log.bytes.len());
                if sync {
                    let checkpoint =
                        Checkpoint { synced_length: log.bytes.len() as u64, sealed: false };
                    let (offset, bytes) = salt.checkpoint(turn, checkpoint);
                    log.bytes[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
                    (turn, log.synced_records) = (turn + 1, log.ids.len());
                }
            }
            log
        })
    }

    fn read(bytes: &[u8]) -> Result<Vec<String>> {
        let mut records = Records::open(bytes, "log")?;
        std::iter::from_fn(|| records.next().transpose())
            .map(|operation| Ok(operation?.id.into()))
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_whole_file_reads_back(log in logs()) {
            prop_assert_eq!(read(&log.bytes).unwrap(), log.ids);
        }

        #[test]
        fn a_torn_tail_is_dropped(log in logs(), cut: Index, garbage: Vec<u8>) {
            let cut = log.synced_length() + cut.index(log.bytes.len() - log.synced_length() + 1);
            let ids = read(&[&log.bytes[..cut], &garbage].concat()).unwrap();
            prop_assert!(ids.len() >= log.ends.partition_point(|&end| end <= cut));
            prop_assert!(log.ids.starts_with(&ids));
        }

        #[test]
        fn a_cut_before_the_last_sync_is_corruption(log in logs(), from_end: Index) {
            let cut = log.synced_length() - 1 - from_end.index(log.synced_length() - HEADER_BYTES + 100);
            prop_assert_eq!(read(&log.bytes[..cut]).unwrap_err().kind(), ErrorKind::Corruption);
        }

        #[test]
        fn a_flipped_bit_in_a_synced_record_is_corruption(mut log in logs(), place: Index, bit in 0..8u8) {
            prop_assume!(log.synced_records > 0);
            let place = HEADER_BYTES + place.index(log.synced_length() - HEADER_BYTES);
            log.bytes[place] ^= 1 << bit;
            prop_assert_eq!(read(&log.bytes).unwrap_err().kind(), ErrorKind::Corruption);
        }

        #[test]
        fn one_spoilt_checkpoint_loses_nothing(mut log in logs(), page in 1..3usize, place in 0..13usize, bit in 0..8u8) {
            log.bytes[page * PAGE_BYTES + place] ^= 1 << bit;
            prop_assert_eq!(read(&log.bytes).unwrap(), log.ids);
        }
    }

    #[test]
    fn another_files_record_is_not_taken() {
        let mut bytes = Salt(1).header();
        Salt(2).append_record(&testing::operation(0, "stale", None), &mut bytes);
        assert!(read(&bytes).unwrap().is_empty());
    }
}
