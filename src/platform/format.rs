//! The envelope of every stored file: what it is, which format version it has, and a checksum.
//!
//! ```text
//! magic (8 bytes) | version (u32) | content | CRC-32 of all that (u32)
//! ```
//!
//! The envelope itself never changes, so any release can tell a newer file from a damaged one.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{ErrorKind, Result};

/// One kind of stored file. Numbers in all formats are little-endian.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub magic: &'static [u8; 8],
    pub version: u32,
}

impl Format {
    pub const HEADER_BYTES: usize = 12;
    pub const CHECKSUM_BYTES: usize = 4;

    pub fn header(self) -> Vec<u8> {
        [self.magic.as_slice(), &self.version.to_le_bytes()].concat()
    }

    pub fn wrap(self, content: &[u8]) -> Vec<u8> {
        let mut bytes = self.header();
        bytes.extend_from_slice(content);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn wrap_json(self, value: &impl Serialize) -> Result<Vec<u8>> {
        Ok(self.wrap(&serde_json::to_vec(value).map_err(io::Error::from)?))
    }

    pub fn unwrap_json<T: DeserializeOwned>(self, bytes: &[u8], file: &str) -> Result<T> {
        serde_json::from_slice(self.unwrap(bytes, file)?)
            .map_err(|error| ErrorKind::Corruption.because(format!("[{file}] is damaged: {error}")))
    }

    /// The content of a whole envelope. `file` names it in an error.
    pub fn unwrap<'a>(self, bytes: &'a [u8], file: &str) -> Result<&'a [u8]> {
        let damaged = |why| ErrorKind::Corruption.because(format!("[{file}] is damaged: {why}"));
        let too_short = || damaged("it is cut short");
        let (checked, checksum) = bytes.split_last_chunk().ok_or_else(too_short)?;
        let (magic, rest) = checked.split_first_chunk().ok_or_else(too_short)?;
        let (version, content) = rest.split_first_chunk().ok_or_else(too_short)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum does not match"));
        }
        if magic != self.magic {
            return Err(damaged("it is another kind of file"));
        }
        let version = u32::from_le_bytes(*version);
        if version > self.version {
            return Err(ErrorKind::NewerFormat.because(format!(
                "[{file}] was written by a newer Keelson: its format is {version}, and this release reads up to {}",
                self.version
            )));
        }
        Ok(content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { magic: b"KEELTEST", version: 2 };

    #[test]
    fn any_flipped_bit_or_cut_is_damage() {
        let file = FORMAT.wrap(b"content");
        assert_eq!(FORMAT.unwrap(&file, "f").unwrap(), b"content");
        for bit in 0..file.len() * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for damaged in [&flipped[..], &file[..bit / 8]] {
                assert_eq!(FORMAT.unwrap(damaged, "f").unwrap_err().kind(), ErrorKind::Corruption);
            }
        }
    }

    #[test]
    fn a_newer_version_is_not_damage() {
        let file = Format { version: 3, ..FORMAT }.wrap(b"content");
        assert_eq!(FORMAT.unwrap(&file, "f").unwrap_err().kind(), ErrorKind::NewerFormat);
    }
}
