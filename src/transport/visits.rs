//! Connections to the nodes of other clusters, which are known by their addresses alone.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use super::outgoing::Connection;

/// Each closes by itself once it is idle, so the addresses in the settings bound them.
#[derive(Default)]
pub(super) struct Visits(Mutex<BTreeMap<SocketAddr, Arc<Connection>>>);

impl Visits {
    /// The connection that is open, or else the one that `open` makes.
    pub fn connection(
        &self,
        address: SocketAddr,
        open: impl FnOnce() -> Arc<Connection>,
    ) -> Arc<Connection> {
        let mut connections = self.0.lock().expect("no holder panics");
        connections.retain(|_, connection| !connection.is_closed());
        connections.entry(address).or_insert_with(open).clone()
    }
}
