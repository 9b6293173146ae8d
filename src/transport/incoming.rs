//! The serving end of a connection. Each request runs in a task of its own, until it is answered,
//! its caller cancels it, or the connection ends.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};

use super::frame::{self, CallId, Frame, Kind, Payload};
use super::link::{self, Link, Outbox};
use super::outgoing::MAX_CALLS;
use super::{Endpoint, Lane, codec, handshake};
use crate::error::{ErrorKind, Result};
use crate::platform::{self, Socket, clock, fault_point, random};

/// Further peers wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 4096;
/// An accept fails when the process is out of file descriptors, which takes a while to change.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const MAX_LATENESS_MILLIS: u64 = 1000;

pub(super) async fn accept(endpoint: Arc<Endpoint>, listener: TcpListener) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match platform::accept(&listener).await {
            Ok((stream, from)) => {
                let connection = serve(endpoint.clone(), stream, from);
                endpoint.background.spawn(async move {
                    connection.await;
                    drop(slot);
                });
            }
            Err(error) => {
                endpoint.complaints.warn("failed to accept a node's connection", "unknown", error);
                clock::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn serve(endpoint: Arc<Endpoint>, socket: Socket, from: SocketAddr) {
    let (stream, peer, lane) = match handshake::answer(&endpoint, socket).await {
        Ok(introduced) => introduced,
        // A check whether the port is open connects and hangs up.
        Err(error) if error.kind() == ErrorKind::Io => {
            return tracing::debug!(%from, %error, "a connection ended in its handshake");
        }
        Err(error) => {
            let what = "refused a connection to the transport port";
            return endpoint.complaints.warn(what, from.ip(), error);
        }
    };
    let session =
        Arc::new(Session { endpoint, lane, running: Mutex::default(), outbox: Outbox::default() });
    let link = Link { endpoint: &session.endpoint, peer: &peer, lane, outbox: &session.outbox };
    let mut last_call = 0;
    let receive = |frame: Frame| match frame.kind {
        Kind::Request if frame.call > last_call => {
            last_call = frame.call;
            session.start(frame.call, frame.payload.bytes)
        }
        Kind::Cancel => {
            session.cancel(frame.call);
            Ok(())
        }
        _ => Err(frame.out_of_place()),
    };
    session.endpoint.count(|traffic| traffic.server_open += 1);
    link.run(stream, receive).await;
    session.endpoint.count(|traffic| traffic.server_open -= 1);
    session.running().clear();
}

struct Session {
    endpoint: Arc<Endpoint>,
    lane: Lane,
    /// Dropping a call's entry cancels its handler.
    running: Mutex<BTreeMap<CallId, oneshot::Sender<()>>>,
    outbox: Outbox,
}

impl Session {
    fn start(self: &Arc<Self>, call: CallId, request: Bytes) -> Result<()> {
        let (name, request) = codec::split_request(request)
            .ok_or_else(|| frame::violation("a request without a name"))?;
        let (wanted, cancelled) = oneshot::channel();
        let mut running = self.running();
        // The caller counts every one of these against its limit. The one more is a ping.
        if running.len() + self.outbox.len() > MAX_CALLS {
            return Err(frame::violation(format!("more than {MAX_CALLS} requests at once")));
        }
        running.insert(call, wanted);
        drop(running);

        let is_late = self.lane != Lane::Control && fault_point("late request") && link::is_rare();
        let session = self.clone();
        self.endpoint.background.spawn(async move {
            tokio::select! {
                biased;
                () = async { delay(is_late).await; let _ = cancelled.await; delay(is_late).await } => {}
                reply = async { delay(is_late).await; session.answer(&name, request).await } => {
                    session.finish(call, reply);
                }
            }
        });
        Ok(())
    }

    async fn answer(&self, name: &[u8], request: Bytes) -> Payload {
        let name = String::from_utf8_lossy(name);
        let handler = self.endpoint.handlers.named(&name);
        match handler.filter(|it| self.lane != Lane::Visit || it.lane() == Lane::Visit) {
            Some(handler) => handler.answer(request, self.endpoint.codec(self.lane)).await,
            None => codec::encode_plain(&Err::<(), _>(self.endpoint.not_served(&name))),
        }
    }

    fn finish(&self, call: CallId, reply: Payload) {
        let mut running = self.running();
        if running.remove(&call).is_some() {
            self.outbox.push(Kind::Reply, call, reply);
        }
    }

    fn cancel(&self, call: CallId) {
        self.running().remove(&call);
        self.outbox.withdraw(call);
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<CallId, oneshot::Sender<()>>> {
        self.running.lock().expect("no holder panics")
    }
}

/// In a simulation, holds up a request and the news of its cancellation, each by its own time. So
/// a handler may run after its caller has given up and tried again.
async fn delay(is_late: bool) {
    if is_late {
        clock::sleep(Duration::from_millis(random::below(MAX_LATENESS_MILLIS))).await;
    }
}
