//! What a node has sent to others and received from them.

use serde::{Deserialize, Serialize};

/// Under the names that the REST API gives them. Counts are of frames, and sizes of their payloads.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub server_open: u64,
    pub total_outbound_connections: u64,
    pub rx_count: u64,
    pub rx_size_in_bytes: u64,
    pub tx_count: u64,
    pub tx_size_in_bytes: u64,
}

impl super::Endpoint {
    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut self.traffic.lock().expect("no holder panics"));
    }
}

impl super::Transport {
    pub fn traffic(&self) -> Traffic {
        *self.0.traffic.lock().expect("no holder panics")
    }
}
