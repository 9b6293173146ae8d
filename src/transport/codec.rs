//! Messages as MessagePack, with the names of their fields.
//!
//! The encoding describes itself, so a message may hold a `serde_json::Value` and use `flatten`,
//! `untagged`, `default` and `skip_serializing_if`. Three things to keep out of a message:
//! - `Vec<u8>`, which is written number by number. `Bytes` is copied in one piece.
//! - `RawValue`, which only JSON can read.
//! - An `Option` of something that may be null itself: `Some(Value::Null)` arrives as `None`.

use std::io::{self, Write};

use bytes::{Buf, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Request;
use super::frame::{MAX_PAYLOAD_BYTES, Payload};
use crate::error::{ErrorKind, Result};
use crate::platform::Pool;

/// Up to this size, handing a message to another thread would take longer than the work.
const SMALL_BYTES: usize = 128 << 10;
/// Twice the depth of the JSON that a client may send, which leaves room for what wraps it.
const MAX_DEPTH: usize = 256;
const INITIAL_BYTES: usize = 512;

/// Keeps the work on large messages off the threads that serve sockets and timers.
#[derive(Clone)]
pub(super) struct Codec(Pool);

impl Codec {
    pub fn new() -> Codec {
        Codec(Pool::per_core())
    }

    /// The request's name after its length in one byte, and then the request.
    pub async fn encode_request<R: Request>(&self, request: R) -> Result<Payload> {
        const { assert!(R::NAME.len() <= u8::MAX as usize) };
        let mut prefix = Vec::with_capacity(INITIAL_BYTES);
        prefix.push(R::NAME.len() as u8);
        prefix.extend_from_slice(R::NAME.as_bytes());
        self.encode(prefix, request).await
    }

    /// A reply that cannot be sent is replaced by the error that says why.
    pub async fn encode_reply<T: Serialize + Send + 'static>(&self, reply: Result<T>) -> Payload {
        match self.encode(Vec::with_capacity(INITIAL_BYTES), reply).await {
            Ok(payload) => payload,
            Err(error) => encode_plain(&Err::<(), _>(error)),
        }
    }

    async fn encode(
        &self,
        mut bytes: Vec<u8>,
        message: impl Serialize + Send + 'static,
    ) -> Result<Payload> {
        // Only writing a message shows how large it is.
        let prefix_length = bytes.len();
        if append(&mut bytes, &message, SMALL_BYTES).is_ok() {
            return Ok(Payload::new(bytes));
        }
        bytes.truncate(prefix_length);
        let job = move || {
            append(&mut bytes, &message, MAX_PAYLOAD_BYTES)?;
            Ok(Payload::new(bytes))
        };
        self.0.run(job).await
    }

    pub async fn decode<T: DeserializeOwned + Send + 'static>(&self, bytes: Bytes) -> Result<T> {
        self.0.run_unless(bytes.len() <= SMALL_BYTES, move || decode(&bytes)).await
    }
}

/// Takes apart what [`Codec::encode_request`] has put together.
pub(super) fn split_request(mut payload: Bytes) -> Option<(Bytes, Bytes)> {
    let name_length = usize::from(payload.try_get_u8().ok()?);
    (name_length <= payload.len()).then(|| (payload.split_to(name_length), payload))
}

/// For the transport's own messages, which are small and made of strings and numbers.
pub(super) fn encode_plain(message: &impl Serialize) -> Payload {
    Payload::new(rmp_serde::to_vec_named(message).expect("plain data has an encoding"))
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
    deserializer.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut deserializer).map_err(|error| {
        ErrorKind::Internal.because(format!("cannot read a message from another node: {error}"))
    })
}

fn append(bytes: &mut Vec<u8>, message: &impl Serialize, limit: usize) -> Result<()> {
    let mut output = Limited { bytes, limit, overflowed: false };
    rmp_serde::encode::write_named(&mut output, message).map_err(|error| {
        if output.overflowed {
            return ErrorKind::BodyTooLarge.because(format!(
                "a message between nodes may have {limit} bytes: send, or ask for, less at a time"
            ));
        }
        ErrorKind::Internal.because(format!("cannot write a message to another node: {error}"))
    })
}

struct Limited<'a> {
    bytes: &'a mut Vec<u8>,
    limit: usize,
    overflowed: bool,
}

impl Write for Limited<'_> {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.write_all(more).map(|()| more.len())
    }

    #[inline]
    fn write_all(&mut self, more: &[u8]) -> io::Result<()> {
        if self.bytes.len() + more.len() > self.limit {
            self.overflowed = true;
            return Err(io::ErrorKind::WriteZero.into());
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
