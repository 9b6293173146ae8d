//! What the process takes of its machine.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub pid: u32,
    pub resident_bytes: u64,
    pub virtual_bytes: u64,
    pub cpu_millis: u64,
    pub open_files: Option<usize>,
    pub max_open_files: Option<usize>,
    pub uptime_seconds: u64,
    pub cores: usize,
    pub machine_bytes: u64,
    pub machine_free_bytes: u64,
    /// Of the machine, over 1, 5 and 15 minutes.
    pub load: [f64; 3],
}
