//! Keelson is a search store that speaks Elasticsearch's REST API.
//!
//! The REST API and the command line are its interfaces. This library exists so that the binary
//! and the simulator can start the same node. `docs/architecture.md` is the map of its modules.

mod analysis;
mod error;
mod mapping;
mod platform;
mod search;
mod settings;
mod transport;
mod wildcard;

pub use error::Error;
#[doc(hidden)]
pub use platform::{Disk, DiskFile, DiskLock};
pub use settings::NodeSettings as Settings;
