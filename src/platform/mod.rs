//! Everything that the simulator replaces: disk, clocks, sockets, randomness and worker threads.
//!
//! `clippy.toml` bans the ways around.

mod background;
mod bucket;
pub(crate) mod clock;
mod disk;
mod eager;
mod erased;
mod fact;
mod folder;
mod format;
#[cfg_attr(not(madsim), path = "real.rs")]
#[cfg_attr(madsim, path = "simulated.rs")]
mod host;
mod os_disk;
mod pool;
pub mod process;
pub(crate) mod random;
#[cfg(not(madsim))]
mod s3;
mod throttle;
mod usage;

pub(crate) use background::Background;
pub(crate) use bucket::{BucketAddress, BucketKeys};
pub use disk::{Disk, DiskFile, DiskLock, DiskSpace};
pub(crate) use eager::share_thread;
pub(crate) use fact::{CopyFact, Fact, Moment, ShardOutline};
pub(crate) use folder::{FileWriter, Folder};
pub(crate) use format::Format;
pub(crate) use host::{Bucket, Socket, accept, connect, fault_point, observe, usage};
pub(crate) use os_disk::OsDisk;
pub(crate) use pool::{Pool, PoolStats, Pools};
pub(crate) use throttle::Throttle;
pub(crate) use usage::Usage;

/// The simulator's side of this module, which no other build has.
#[cfg(madsim)]
pub mod simulator {
    pub use super::fact::*;
    pub use super::host::{Simulator, Socket, Stream, install};
}

/// Lets the simulator aim a fault at this moment.
pub(crate) fn reach(moment: Moment) {
    observe(|| Fact::Reached(moment));
}
