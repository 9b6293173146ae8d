//! The calling end of a connection.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::frame::{CallId, Frame, Kind, Payload};
use super::link::{Link, Outbox};
use super::{Endpoint, Lane, NodeId, handshake};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;

/// A call beyond these is refused. If it waited, it could wait for calls that wait for it.
pub(super) const MAX_CALLS: usize = 32_768;
/// A connection to another cluster closes once it has been unused for this long.
const IDLE_VISIT: Duration = Duration::from_secs(600);

pub(super) enum Callee {
    /// At the first of these addresses where it answers.
    Node(NodeId, Vec<SocketAddr>),
    Anyone(SocketAddr),
}

impl fmt::Display for Callee {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Callee::Node(node, _) => write!(formatter, "node [{node}]"),
            Callee::Anyone(address) => write!(formatter, "the node at {address}"),
        }
    }
}

/// Takes calls from the moment that it is made, and sends them once the handshake is through.
pub(super) struct Connection {
    callee: Callee,
    calls: Mutex<Calls>,
    outbox: Outbox,
    closed: CancellationToken,
}

#[derive(Default)]
struct Calls {
    last: CallId,
    waiting: BTreeMap<CallId, oneshot::Sender<Bytes>>,
    /// Why the connection has closed.
    failure: Option<Error>,
}

impl Connection {
    pub fn open(endpoint: &Arc<Endpoint>, callee: Callee, lane: Lane) -> Arc<Connection> {
        let connection = Arc::new(Connection {
            callee,
            calls: Mutex::default(),
            outbox: Outbox::default(),
            closed: CancellationToken::new(),
        });
        let (owner, shared) = (CloseOnDrop(connection.clone()), endpoint.clone());
        endpoint.background.spawn(async move {
            let connection = owner.connection();
            tokio::select! {
                biased;
                () = connection.closed() => {}
                cause = connection.run(&shared, lane) => connection.close(cause),
                () = connection.falls_idle(), if lane == Lane::Visit => {
                    connection.close(ErrorKind::Io.because("it was not used"));
                }
            }
        });
        connection
    }

    async fn run(&self, endpoint: &Endpoint, lane: Lane) -> Error {
        let (meant, addresses) = match &self.callee {
            Callee::Node(node, addresses) => (Some(node), &addresses[..]),
            Callee::Anyone(address) => (None, std::slice::from_ref(address)),
        };
        let mut first_failure = None;
        for &address in addresses {
            match handshake::open(endpoint, address, meant, lane).await {
                Ok((stream, peer)) => {
                    endpoint.count(|traffic| traffic.total_outbound_connections += 1);
                    let link = Link { endpoint, peer: &peer, lane, outbox: &self.outbox };
                    return link.run(stream, |frame| self.receive(frame)).await;
                }
                Err(cause) => {
                    let failure = ErrorKind::Io.because(format!("cannot connect to {address}"));
                    first_failure.get_or_insert(failure.caused_by(cause));
                }
            }
        }
        first_failure.expect("a peer has an address")
    }

    async fn falls_idle(&self) {
        loop {
            let before = self.calls().last;
            clock::sleep(IDLE_VISIT).await;
            let calls = self.calls();
            if calls.last == before && calls.waiting.is_empty() {
                return;
            }
        }
    }

    fn receive(&self, frame: Frame) -> Result<()> {
        if frame.kind != Kind::Reply {
            return Err(frame.out_of_place());
        }
        // Nobody waits for a reply that has crossed its call's cancellation.
        let caller = self.calls().waiting.remove(&frame.call);
        if let Some(caller) = caller {
            let _ = caller.send(frame.payload.bytes);
        }
        Ok(())
    }

    /// Sends an encoded request, and returns the encoded reply.
    pub async fn call(&self, request: Payload) -> Result<Bytes> {
        let (caller, reply) = oneshot::channel();
        let _cancel = CancelOnDrop { connection: self, call: self.start(request, caller)? };
        reply.await.map_err(|_| self.calls().failure.clone().expect("only a close drops a caller"))
    }

    fn start(&self, request: Payload, caller: oneshot::Sender<Bytes>) -> Result<CallId> {
        let mut calls = self.calls();
        if let Some(failure) = &calls.failure {
            return Err(failure.clone());
        }
        if calls.waiting.len() >= MAX_CALLS {
            let reason = format!("{MAX_CALLS} requests are waiting for {}", self.callee);
            return Err(ErrorKind::Overloaded.because(reason));
        }
        calls.last += 1;
        let call = calls.last;
        calls.waiting.insert(call, caller);
        // Under the lock, so that no later call gets ahead.
        self.outbox.push(Kind::Request, call, request);
        Ok(call)
    }

    fn cancel(&self, call: CallId) {
        let mut calls = self.calls();
        if calls.waiting.remove(&call).is_some() && !self.outbox.withdraw(call) {
            self.outbox.push(Kind::Cancel, call, Payload::default());
        }
    }

    /// Fails the calls in flight, and all later ones.
    pub fn close(&self, cause: Error) {
        let reason = format!("no connection to {}", self.callee);
        let mut calls = self.calls();
        calls.failure.get_or_insert(ErrorKind::NodeUnreachable.because(reason).caused_by(cause));
        // Before the callers hear of it, so that a retry opens a new connection.
        self.closed.cancel();
        for call in std::mem::take(&mut calls.waiting).into_keys() {
            self.outbox.withdraw(call);
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().expect("no holder panics")
    }

    #[cfg(all(test, not(madsim)))]
    pub fn is_idle(&self) -> bool {
        self.calls().waiting.is_empty() && self.outbox.len() == 0
    }
}

struct CancelOnDrop<'a> {
    connection: &'a Connection,
    call: CallId,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.connection.cancel(self.call);
    }
}

/// A stopping node drops a connection's task wherever it is, even before its first step.
struct CloseOnDrop(Arc<Connection>);

impl CloseOnDrop {
    fn connection(&self) -> &Connection {
        &self.0
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close(ErrorKind::NodeClosed.because("this node is stopping"));
    }
}
