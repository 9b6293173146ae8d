//! The unit in which bytes cross a connection.
//!
//! ```text
//! kind (u8) | call (u64) | length (u32) | CRC-32 of the payload | CRC-32 of all that | payload
//! ```
//!
//! Numbers are little-endian. The header has a checksum of its own, so that a length is known to
//! be the sender's before any memory is set aside for it.

use std::sync::atomic::{AtomicBool, Ordering};

use bytes::{Buf, BufMut, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::error::{Error, ErrorKind, Result};

/// Ten times the largest body of an HTTP request.
pub(super) const MAX_PAYLOAD_BYTES: usize = 1 << 30;
const HEADER_BYTES: usize = 21;
const CHECKED_HEADER_BYTES: usize = HEADER_BYTES - 4;
/// A payload is read and checked in steps, between which the thread can serve others.
const STEP_BYTES: usize = 256 << 10;

/// Numbers the calls on one connection, from 1 upwards. Frames that belong to no call have 0.
pub(super) type CallId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Hello = 1,
    Request = 2,
    Reply = 3,
    /// The caller has stopped waiting.
    Cancel = 4,
    /// A sign of life, with the UUID of the sender's cluster.
    Ping = 5,
}

impl Kind {
    const ALL: [Kind; 5] = [Kind::Hello, Kind::Request, Kind::Reply, Kind::Cancel, Kind::Ping];
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Payload {
    pub bytes: Bytes,
    checksum: u32,
}

impl Payload {
    pub fn new(bytes: Vec<u8>) -> Payload {
        Payload { checksum: crc32fast::hash(&bytes), bytes: bytes.into() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame {
    pub kind: Kind,
    pub call: CallId,
    pub payload: Payload,
}

impl Frame {
    pub async fn write(&self, output: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
        let mut header = [0; HEADER_BYTES];
        let (checked, checksum) = header.split_at_mut(CHECKED_HEADER_BYTES);
        let mut fields = &mut *checked;
        fields.put_u8(self.kind as u8);
        fields.put_u64_le(self.call);
        fields.put_u32_le(self.payload.bytes.len() as u32);
        fields.put_u32_le(self.payload.checksum);
        checksum.copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
        output.write_all(&header).await?;
        Ok(output.write_all(&self.payload.bytes).await?)
    }

    /// Sets `heard` whenever bytes arrive, since a large frame may take long on a sound connection.
    pub async fn read(
        input: &mut (impl AsyncRead + Unpin),
        max_payload_bytes: usize,
        heard: &AtomicBool,
    ) -> Result<Frame> {
        let mut header = [0; HEADER_BYTES];
        read_exact(input, &mut header).await?;
        heard.store(true, Ordering::Relaxed);
        let mut fields = header.as_slice();
        let (kind, call) = (fields.get_u8(), fields.get_u64_le());
        let (length, checksum) = (fields.get_u32_le() as usize, fields.get_u32_le());
        if fields.get_u32_le() != crc32fast::hash(&header[..CHECKED_HEADER_BYTES]) {
            return Err(violation("a frame whose header does not match its checksum"));
        }
        let Some(kind) = Kind::ALL.into_iter().find(|known| *known as u8 == kind) else {
            return Err(violation(format!("a frame of the unknown kind {kind}")));
        };
        if length > max_payload_bytes {
            return Err(violation(format!("a frame of more than {max_payload_bytes} bytes")));
        }

        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).map_err(|_| violation("more than fits in memory"))?;
        let mut hasher = crc32fast::Hasher::new();
        while bytes.len() < length {
            let filled = bytes.len();
            let mut step = (&mut bytes).limit(STEP_BYTES.min(length - filled));
            if input.read_buf(&mut step).await? == 0 {
                return Err(hung_up());
            }
            heard.store(true, Ordering::Relaxed);
            hasher.update(&bytes[filled..]);
        }
        if hasher.finalize() != checksum {
            return Err(violation("a frame that does not match its checksum"));
        }
        Ok(Frame { kind, call, payload: Payload { bytes: bytes.into(), checksum } })
    }

    pub fn out_of_place(&self) -> Error {
        violation(format!("a frame of the kind {:?} out of place", self.kind))
    }
}

pub(super) async fn read_exact(
    input: &mut (impl AsyncRead + Unpin),
    bytes: &mut [u8],
) -> Result<()> {
    match input.read_exact(bytes).await {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(hung_up()),
        Err(error) => Err(error.into()),
    }
}

/// The other end broke the protocol by sending `what`.
pub(super) fn violation(what: impl std::fmt::Display) -> Error {
    ErrorKind::NodeUnreachable.because(format!("it sent {what}"))
}

fn hung_up() -> Error {
    ErrorKind::Io.because("it closed the connection")
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;

    use super::*;

    fn read(mut bytes: &[u8], limit: usize) -> Result<Frame> {
        Frame::read(&mut bytes, limit, &AtomicBool::default()).now_or_never().unwrap()
    }

    #[test]
    fn any_flipped_bit_cut_or_excess_is_refused() {
        let frame = Frame { kind: Kind::Reply, call: 7, payload: Payload::new(b"content".into()) };
        let mut bytes = Vec::new();
        frame.write(&mut bytes).now_or_never().unwrap().unwrap();
        assert_eq!(read(&bytes, 7), Ok(frame));
        assert_eq!(read(&bytes, 6), Err(violation("a frame of more than 6 bytes")));
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(read(&flipped, MAX_PAYLOAD_BYTES).unwrap_err().reason().contains("checksum"));
            assert_eq!(read(&bytes[..bit / 8], MAX_PAYLOAD_BYTES), Err(hung_up()));
        }
    }

    proptest! {
        #[test]
        fn frames_read_back_in_turn(parts: Vec<(prop::sample::Index, CallId, Vec<u8>)>) {
            let frames = Vec::from_iter(parts.into_iter().map(|(kind, call, bytes)| {
                Frame { kind: *kind.get(&Kind::ALL), call, payload: Payload::new(bytes) }
            }));
            let mut bytes = Vec::new();
            frames.iter().for_each(|frame| frame.write(&mut bytes).now_or_never().unwrap().unwrap());
            let (mut input, heard) = (bytes.as_slice(), AtomicBool::default());
            for frame in frames {
                let next = Frame::read(&mut input, MAX_PAYLOAD_BYTES, &heard).now_or_never();
                prop_assert_eq!(next, Some(Ok(frame)));
            }
            prop_assert!(input.is_empty());
        }

        #[test]
        fn noise_is_refused_even_behind_a_sound_header(fields: [u8; CHECKED_HEADER_BYTES], rest: Vec<u8>) {
            let bytes = [&fields[..], &crc32fast::hash(&fields).to_le_bytes(), &rest].concat();
            prop_assert!(read(&bytes, 1 << 20).is_err() && read(&rest, 1 << 20).is_err());
        }
    }
}
