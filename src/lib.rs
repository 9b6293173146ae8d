//! Keelson is a search store that speaks Elasticsearch's REST API.
//!
//! The REST API and the command line are its interfaces. This library exists so that the binary
//! and the simulator can start the same node. `docs/architecture.md` is the map of its modules.

mod action;
mod analysis;
mod cluster;
mod data_folder;
mod digest;
mod engine;
mod error;
mod ingest;
mod inspection;
mod json;
mod mapping;
mod node;
mod pattern;
mod platform;
mod repository;
mod rest;
#[cfg(all(test, not(madsim)))]
mod route_walk;
mod script;
mod search;
mod security;
mod settings;
mod shard;
mod tls;
mod transport;
mod varint;
mod wildcard;

pub use error::Error;
#[doc(hidden)]
pub use inspection::Inspection;
pub use node::Node;
#[cfg(madsim)]
#[doc(hidden)]
pub use platform::simulator;
#[doc(hidden)]
pub use platform::{Disk, DiskFile, DiskLock, DiskSpace, process};
pub use settings::NodeSettings as Settings;
