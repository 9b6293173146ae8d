//! The settings of a node and of an index, under Elasticsearch's names.
//!
//! Settings arrive as text and are checked here, once. The rest of the node reads typed fields.

mod index;
mod index_definitions;
mod node;
mod roles;
pub(crate) mod units;
mod yaml;

pub(crate) use index::{Durability, IndexSettings, SettingsUpdate};
pub use node::NodeSettings;
pub(crate) use roles::Roles;
