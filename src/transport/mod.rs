//! Requests between nodes.
//!
//! A part of the node registers a handler for each type of request that it serves, and callers
//! address a node by its id. A request to the local node takes the same way as any other, but is
//! not serialised.
//!
//! A node opens a connection to a peer for each [`Lane`] when it first needs one, and keeps it.
//! Requests go from the node that opened a connection to the one that accepted it, and replies
//! come back in any order.
//!
//! ```text
//! send -> codec -> outgoing -> link ~~ frames ~~> link -> incoming -> codec -> handler
//! ```
//!
//! A request is delivered once or not at all, and may overtake an earlier one. When a call fails
//! with `NodeUnreachable`, its handler may have run, or may even be yet to run.

mod codec;
mod complaints;
mod frame;
mod handlers;
mod handshake;
mod incoming;
mod link;
mod outgoing;
mod peers;
#[cfg(all(test, not(madsim)))]
mod tests;
mod traffic;
mod visits;

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::watch;

use self::codec::Codec;
use self::complaints::Complaints;
use self::handlers::Handlers;
use self::outgoing::{Callee, Connection};
use self::peers::Peers;
pub(crate) use self::traffic::Traffic;
use self::visits::Visits;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Background, clock, random};
use crate::tls::Tls;

/// How often a node that keeps a caller waiting is asked for an [`Echo`], and how long that may take.
const ECHO_INTERVAL: Duration = Duration::from_millis(500);

/// Names a node for as long as its data folder lasts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId(Arc<str>);

impl NodeId {
    pub fn generate() -> NodeId {
        NodeId(random::uuid().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for NodeId {
    fn from(id: &str) -> NodeId {
        NodeId(id.into())
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// What a node says of itself in a handshake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub node: NodeId,
    pub name: String,
    pub cluster_name: String,
    /// Where its peers reach it.
    pub address: SocketAddr,
}

/// A kind of traffic. Each has a connection of its own, so that none waits behind another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Lane {
    /// Elections, heartbeats and the cluster state.
    Control,
    /// Reads, and whatever else is small.
    Requests,
    /// Documents on their way to a primary.
    Bulk,
    /// Operations and files for replicas. Writes wait for these, so these must not wait for writes.
    Replication,
    /// Between clusters. The other one's nodes are served no request of another lane.
    Visit,
}

impl Lane {
    const COUNT: usize = 5;
}

/// A message that one node sends to another, or to itself. See [`codec`] for what it may hold.
pub(crate) trait Request: Serialize + DeserializeOwned + Send + 'static {
    /// Tells the receiver which handler to call.
    const NAME: &'static str;
    const LANE: Lane = Lane::Requests;
    type Response: Serialize + DeserializeOwned + Send + 'static;
}

#[derive(Serialize, Deserialize)]
struct Echo;

impl Request for Echo {
    const NAME: &'static str = "transport/echo";
    const LANE: Lane = Lane::Control;
    type Response = ();
}

pub(crate) struct Transport(Arc<Endpoint>);

/// The state that a transport shares with the tasks of its connections.
struct Endpoint {
    identity: Identity,
    cluster_uuid: watch::Sender<Option<Arc<str>>>,
    handlers: Handlers,
    peers: Peers,
    visits: Visits,
    tls: Tls,
    codecs: [Codec; Lane::COUNT],
    complaints: Complaints,
    traffic: Mutex<Traffic>,
    background: Background,
}

impl Transport {
    pub fn new(identity: Identity, tls: Tls) -> Transport {
        let transport = Transport(Arc::new(Endpoint {
            identity,
            cluster_uuid: watch::Sender::default(),
            handlers: Handlers::default(),
            peers: Peers::default(),
            visits: Visits::default(),
            tls,
            codecs: std::array::from_fn(|_| Codec::new()),
            complaints: Complaints::default(),
            traffic: Mutex::default(),
            background: Background::default(),
        }));
        transport.register(&(), |(), Echo| async { Ok(()) });
        transport
    }

    pub fn local_node(&self) -> &NodeId {
        &self.0.identity.node
    }

    /// Accepts other nodes' connections until the transport is closed.
    pub fn serve(&self, listener: TcpListener) {
        self.0.background.spawn(incoming::accept(self.0.clone(), listener));
    }

    /// From now on, refuses the nodes that have joined a cluster with another UUID.
    pub fn set_cluster_uuid(&self, uuid: impl AsRef<str>) {
        let uuid = Some(Arc::from(uuid.as_ref()));
        self.0
            .cluster_uuid
            .send_if_modified(|known| std::mem::replace(known, uuid.clone()) != uuid);
    }

    /// Serves requests of type `R` with `handler`, which also gets a clone of `state`.
    pub fn register<R, S, F>(&self, state: &S, handler: impl Fn(S, R) -> F + Send + Sync + 'static)
    where
        R: Request,
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<R::Response>> + Send + 'static,
    {
        let state = state.clone();
        self.0.handlers.insert(Box::new(move |request| handler(state.clone(), request).boxed()));
    }

    /// Waits for as long as the peer shows signs of life, so a caller sets its own time limit.
    /// Dropping the future cancels the handler at its next `await`.
    pub async fn send<R: Request>(&self, to: &NodeId, request: R) -> Result<R::Response> {
        if to == self.local_node() {
            let handler = self.0.handlers.local::<R>().ok_or_else(|| self.0.not_served(R::NAME))?;
            return handler.call(request).await;
        }
        self.call(&*self.connection(to, R::LANE)?, request).await
    }

    /// As [`Transport::send`], to whichever node listens at `address`, of whichever cluster.
    pub async fn visit<R: Request>(&self, address: SocketAddr, request: R) -> Result<R::Response> {
        const { assert!(matches!(R::LANE, Lane::Visit)) };
        let open = || Connection::open(&self.0, Callee::Anyone(address), Lane::Visit);
        self.call(&self.0.visits.connection(address, open), request).await
    }

    async fn call<R: Request>(&self, connection: &Connection, request: R) -> Result<R::Response> {
        let codec = self.0.codec(R::LANE);
        let reply = connection.call(codec.encode_request(request).await?).await?;
        codec.decode::<Result<R::Response>>(reply).await?
    }

    /// Finds out who listens at `address`, which may be this node, and remembers it.
    pub async fn probe(&self, address: SocketAddr) -> Result<Identity> {
        match handshake::open(&self.0, address, None, Lane::Control).await {
            Ok((_, identity)) => Ok(identity),
            Err(cause) => Err(ErrorKind::NodeUnreachable
                .because(format!("cannot connect to {address}"))
                .caused_by(cause)),
        }
    }

    /// Tells where to look for `node` the next time that a connection is opened.
    pub fn add_peer(&self, node: &NodeId, address: SocketAddr) {
        self.0.peers.suggest(node, address);
    }

    /// Closes this node's connections to `node`, which fails their calls. A later call connects
    /// again.
    pub fn disconnect(&self, node: &NodeId) {
        for connection in self.0.peers.take_connections(node) {
            connection.close(ErrorKind::NodeUnreachable.because("it left or restarted"));
        }
    }

    /// Resolves when the [`Lane::Control`] connection to `node` ends. If there is none it opens
    /// one, so it also resolves, and quickly, for a node that is not there.
    pub async fn connection_lost(&self, node: &NodeId) {
        if node == self.local_node() {
            return std::future::pending().await;
        }
        if let Ok(connection) = self.connection(node, Lane::Control) {
            connection.closed().await;
        }
    }

    /// Resolves when `node` is slow to answer even a request that takes no work. That is a reason
    /// to look elsewhere too, but proves nothing.
    pub async fn falls_silent(&self, node: &NodeId) {
        loop {
            clock::sleep(ECHO_INTERVAL).await;
            let echo = clock::timeout(ECHO_INTERVAL, self.send(node, Echo)).await;
            if !matches!(echo, Ok(Ok(()))) {
                return;
            }
        }
    }

    fn connection(&self, node: &NodeId, lane: Lane) -> Result<Arc<Connection>> {
        let open =
            |addresses| Connection::open(&self.0, Callee::Node(node.clone(), addresses), lane);
        self.0.peers.connection(node, lane, open).ok_or_else(|| {
            ErrorKind::NodeUnreachable.because(format!("the address of node [{node}] is not known"))
        })
    }

    /// [`Transport::close`], and waits until the port is free and no handler runs.
    pub async fn stop(&self) {
        self.close();
        self.0.background.join().await;
    }

    /// Closes all connections and drops the handlers, and with them their hold on the node.
    pub fn close(&self) {
        self.0.background.cancel();
        self.0.handlers.clear();
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.close();
    }
}

impl Endpoint {
    fn codec(&self, lane: Lane) -> &Codec {
        &self.codecs[lane as usize]
    }

    fn not_served(&self, request: &str) -> Error {
        let name = &self.identity.name;
        ErrorKind::NodeClosed.because(format!("node [{name}] does not serve [{request}] now"))
    }
}
