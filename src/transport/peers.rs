//! Where other nodes are, and the connections to them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use super::outgoing::Connection;
use super::{Lane, NodeId};

/// Beyond this many, a handshake alone does not make a node known.
const MAX_PEERS: usize = 4096;

#[derive(Default)]
pub(super) struct Peers(Mutex<BTreeMap<NodeId, Peer>>);

/// A node may come back at another address, and either of these may be the outdated one.
#[derive(Default)]
struct Peer {
    /// From the last handshake, unless a suggestion has agreed with it since.
    confirmed: Option<SocketAddr>,
    /// From the cluster state.
    suggested: Option<SocketAddr>,
    connections: [Option<Arc<Connection>>; Lane::COUNT],
}

impl Peers {
    pub fn confirm(&self, node: &NodeId, address: SocketAddr) {
        let mut peers = self.peers();
        if peers.len() < MAX_PEERS || peers.contains_key(node) {
            let peer = peers.entry(node.clone()).or_default();
            peer.confirmed = Some(address).filter(|_| peer.suggested != Some(address));
        }
    }

    pub fn suggest(&self, node: &NodeId, address: SocketAddr) {
        let mut peers = self.peers();
        let peer = peers.entry(node.clone()).or_default();
        peer.confirmed.take_if(|confirmed| *confirmed == address);
        peer.suggested = Some(address);
    }

    /// The connection that is open, or else the one that `open` makes from the node's addresses.
    pub fn connection(
        &self,
        node: &NodeId,
        lane: Lane,
        open: impl FnOnce(Vec<SocketAddr>) -> Arc<Connection>,
    ) -> Option<Arc<Connection>> {
        let mut peers = self.peers();
        let Peer { confirmed, suggested, connections } = peers.get_mut(node)?;
        let connection = &mut connections[lane as usize];
        connection.take_if(|connection| connection.is_closed());
        let open = || open(confirmed.iter().chain(&*suggested).copied().collect());
        Some(connection.get_or_insert_with(open).clone())
    }

    pub fn take_connections(&self, node: &NodeId) -> Vec<Arc<Connection>> {
        let mut peers = self.peers();
        let slots = peers.get_mut(node).into_iter().flat_map(|peer| &mut peer.connections);
        slots.filter_map(Option::take).collect()
    }

    fn peers(&self) -> MutexGuard<'_, BTreeMap<NodeId, Peer>> {
        self.0.lock().expect("no holder panics")
    }
}
