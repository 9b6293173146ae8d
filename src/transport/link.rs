//! What both ends of a connection do after the handshake: read frames, write what is queued, and
//! watch for silence.
//!
//! Each end pings by itself and expects no answer. A large frame in one direction therefore never
//! holds up the signs of life in the other.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::Notify;

use super::frame::{CallId, Frame, Kind, MAX_PAYLOAD_BYTES, Payload};
use super::{Endpoint, Identity, Lane, codec, handshake};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{clock, fault_point, random};
use crate::tls::Channel;

const PING_INTERVAL: Duration = Duration::from_secs(4);
/// Silence is counted in this node's own intervals, so that its own pause is not held against a
/// peer. The limit is generous, as failure detection deals with the cluster's members much sooner.
const MAX_SILENT_INTERVALS: u32 = 5;
const BUFFER_BYTES: usize = 64 << 10;

/// The frames that wait to be written. It holds at most one for each call, and a ping.
#[derive(Default)]
pub(super) struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
}

/// The lowest call goes first. So requests leave in the order of their ids, a call's cancellation
/// before any later request, and a ping before everything.
type Queue = BTreeMap<CallId, Frame>;

impl Outbox {
    pub fn push(&self, kind: Kind, call: CallId, payload: Payload) {
        self.queue().insert(call, Frame { kind, call, payload });
        self.filled.notify_one();
    }

    /// Returns whether the call's frame was still waiting.
    pub fn withdraw(&self, call: CallId) -> bool {
        let withdrawn = self.queue().remove(&call);
        withdrawn.is_some()
    }

    pub fn len(&self) -> usize {
        self.queue().len()
    }

    fn pop(&self) -> Option<Frame> {
        self.queue().pop_first().map(|(_, frame)| frame)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no holder panics")
    }
}

pub(super) struct Link<'a> {
    pub endpoint: &'a Endpoint,
    pub peer: &'a Identity,
    pub lane: Lane,
    pub outbox: &'a Outbox,
}

impl Link<'_> {
    /// Hands each frame of a call to `receive`, until the connection ends. Returns why it did.
    pub async fn run(&self, stream: Channel, receive: impl FnMut(Frame) -> Result<()>) -> Error {
        let (input, output) = tokio::io::split(stream);
        let heard = AtomicBool::new(true);
        // Writing comes first, or a steady flow of input could use up the task's every turn.
        let Err(error) = tokio::select! {
            biased;
            ended = self.keep_alive(&heard) => ended,
            ended = self.write(output) => ended,
            ended = self.read(input, &heard, receive) => ended,
        };
        if error.kind() == ErrorKind::Io {
            tracing::debug!(peer = self.peer.name, lane = ?self.lane, %error, "a connection ended");
        } else {
            self.endpoint.complaints.warn("closed a connection to a node", &self.peer.name, &error);
        }
        error
    }

    async fn read(
        &self,
        input: tokio::io::ReadHalf<Channel>,
        heard: &AtomicBool,
        mut receive: impl FnMut(Frame) -> Result<()>,
    ) -> Result<Never> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        loop {
            let frame = Frame::read(&mut input, MAX_PAYLOAD_BYTES, heard).await?;
            self.endpoint.count(|traffic| {
                traffic.rx_count += 1;
                traffic.rx_size_in_bytes += frame.payload.bytes.len() as u64;
            });
            if frame.kind == Kind::Ping {
                self.check_cluster(codec::decode(&frame.payload.bytes)?)?;
                continue;
            }
            if self.lane != Lane::Control && fault_point("connection drops") && is_rare() {
                tracing::debug!("dropping a connection on purpose");
                return Err(ErrorKind::Io.because("the connection was reset"));
            }
            receive(frame)?;
        }
    }

    /// Two nodes may have met before they joined different clusters.
    fn check_cluster(&self, theirs: Option<Arc<str>>) -> Result<()> {
        if self.lane == Lane::Visit {
            return Ok(());
        }
        let ours = self.endpoint.cluster_uuid.borrow();
        handshake::check_cluster_uuids(
            (&self.endpoint.identity.name, ours.as_deref()),
            (&self.peer.name, theirs.as_deref()),
        )
    }

    /// Frames that are queued together leave in one write.
    async fn write(&self, output: impl AsyncWrite + Unpin) -> Result<Never> {
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
        loop {
            self.outbox.filled.notified().await;
            let mut written = false;
            while let Some(frame) = self.outbox.pop() {
                self.endpoint.count(|traffic| {
                    traffic.tx_count += 1;
                    traffic.tx_size_in_bytes += frame.payload.bytes.len() as u64;
                });
                frame.write(&mut output).await?;
                written = true;
            }
            if written {
                output.flush().await?;
            }
        }
    }

    async fn keep_alive(&self, heard: &AtomicBool) -> Result<Never> {
        let mut cluster_uuid = self.endpoint.cluster_uuid.subscribe();
        let mut silent_intervals = 0;
        while silent_intervals < MAX_SILENT_INTERVALS {
            let ping = codec::encode_plain(&*cluster_uuid.borrow_and_update());
            self.outbox.push(Kind::Ping, 0, ping);
            if clock::timeout(PING_INTERVAL, cluster_uuid.changed()).await.is_err() {
                let was_heard = heard.swap(false, Ordering::Relaxed);
                silent_intervals = if was_heard { 0 } else { silent_intervals + 1 };
            }
        }
        let silence = PING_INTERVAL * MAX_SILENT_INTERVALS;
        Err(ErrorKind::NodeUnreachable.because(format!("it has been silent for {silence:?}")))
    }
}

type Never = std::convert::Infallible;

/// Thins out a fault point that every frame passes, or hardly any call would get through.
pub(super) fn is_rare() -> bool {
    random::below(16) == 0
}
