//! Everything that the simulator replaces: disk, clock, randomness and worker threads.
//!
//! Sockets and timers are tokio's, which madsim stands in for. `clippy.toml` bans the ways around.

mod background;
pub(crate) mod clock;
mod disk;
mod folder;
mod format;
mod os_disk;
mod pool;
pub mod process;
pub(crate) mod random;

pub(crate) use background::Background;
pub use disk::{Disk, DiskFile, DiskLock};
pub(crate) use folder::{FileWriter, Folder};
pub(crate) use format::Format;
pub(crate) use os_disk::OsDisk;
pub(crate) use pool::{Pool, Pools};

/// Offers the simulator a rare but legal turn, such as a buffer that counts as full. It takes the
/// turn at some of these points in each run. Always false in production.
#[cfg(not(madsim))]
pub(crate) fn fault_point(_name: &'static str) -> bool {
    false
}

/// Each point is enabled for a quarter of the runs, and then fires a quarter of the time.
#[cfg(madsim)]
pub(crate) fn fault_point(name: &'static str) -> bool {
    let seed = tokio::madsim::runtime::Handle::current().seed();
    let enabled = xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), seed).is_multiple_of(4);
    let fires = enabled && random::below(4) == 0;
    if fires {
        tracing::debug!(name, "fault point");
    }
    fires
}
