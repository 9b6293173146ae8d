//! The settings of a node, a cluster and an index, under Elasticsearch's names.
//!
//! Settings arrive as text and are checked here, once. The rest of the node reads typed fields.

mod auto_create;
mod blocks;
mod cluster;
mod copies;
mod definition;
mod discovery;
mod given;
mod index;
mod index_definitions;
mod node;
mod remote;
mod roles;
mod s3;
mod security;
mod slow_log;
mod texts;
pub(crate) mod units;
mod watermarks;
mod yaml;

pub(crate) use blocks::{Block, Blocks, Level};
pub(crate) use cluster::{Allocatable, ClusterSettings, ClusterSettingsUpdate, Layers};
pub(crate) use copies::{ActiveShardCount, NodeFilters, NodePatterns, ReplicaRange};
pub(crate) use discovery::{DiscoverySettings, SeedHost};
pub(crate) use index::{Durability, GivenSettings, IndexSettings, SettingsUpdate};
pub(crate) use index_definitions::NO_PIPELINE;
pub use node::NodeSettings;
pub(crate) use remote::RemoteCluster;
pub(crate) use roles::Roles;
pub(crate) use s3::S3Client;
pub(crate) use security::{MIN_PASSWORD_CHARS, SecuritySettings, TlsSettings};
pub(crate) use slow_log::Thresholds;
pub(crate) use texts::{Texts, settings_json};
pub(crate) use watermarks::{Fullness, Watermarks};
