//! The values of the settings that say how many copies a shard has, and where they may be.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::str::FromStr;

use crate::error::{Error, Result};

/// How many copies of each shard must be active: the value of `wait_for_active_shards`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ActiveShardCount {
    AtLeast(usize),
    All,
}

impl ActiveShardCount {
    pub(crate) fn out_of(self, copies: usize) -> Result<usize> {
        match self {
            ActiveShardCount::All => Ok(copies),
            ActiveShardCount::AtLeast(count) if count <= copies => Ok(count),
            ActiveShardCount::AtLeast(count) => Err(Error::illegal_argument(format!(
                "[wait_for_active_shards] is [{count}], but each shard has only [{copies}] copies"
            ))),
        }
    }
}

/// The primary alone.
impl Default for ActiveShardCount {
    fn default() -> ActiveShardCount {
        ActiveShardCount::AtLeast(1)
    }
}

impl FromStr for ActiveShardCount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ActiveShardCount, Self::Err> {
        match text {
            "all" => Ok(ActiveShardCount::All),
            _ => text.parse().map(ActiveShardCount::AtLeast).or(Err("expected a count or [all]")),
        }
    }
}

/// The bounds within which the number of replicas follows the number of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReplicaRange {
    pub fewest: u32,
    pub most: u32,
}

impl ReplicaRange {
    /// Reads `0-5`, `1-all`, or `false` for none.
    pub(super) fn parse(text: &str) -> Result<Option<ReplicaRange>> {
        if text == "false" {
            return Ok(None);
        }
        let range = text.split_once('-').and_then(|(fewest, most)| {
            let most = if most == "all" { u32::MAX } else { most.parse().ok()? };
            Some(ReplicaRange { fewest: fewest.parse().ok()?, most })
        });
        range.filter(|range| range.fewest <= range.most).map(Some).ok_or_else(|| {
            Error::illegal_argument("write [false], or a rising range such as [0-2] or [1-all]")
        })
    }
}

/// Which nodes may hold copies: for each property of a node, patterns of its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeFilters {
    /// A node must match one of these, if there are any.
    pub include: NodePatterns,
    /// A node must match none of these.
    pub exclude: NodePatterns,
    /// A node must match for each of these properties.
    pub require: NodePatterns,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodePatterns(pub BTreeMap<String, Vec<String>>);

impl NodePatterns {
    const BUILT_IN: [&str; 6] = ["_name", "_id", "_ip", "_host", "_host_ip", "_publish_ip"];

    pub(super) fn set(&mut self, property: &str, patterns: Vec<String>) -> Result<()> {
        if property.starts_with('_') && !Self::BUILT_IN.contains(&property) {
            return Err(Error::illegal_argument(format!(
                "a filter takes an attribute of nodes, or one of [{}]",
                Self::BUILT_IN.join(", ")
            )));
        }
        // Host names are not known, so one would silently match no node.
        let is_address = |text: &String| text.contains('*') || text.parse::<IpAddr>().is_ok();
        if Self::BUILT_IN[2..].contains(&property) && !patterns.iter().all(is_address) {
            return Err(Error::illegal_argument("it takes IP addresses, or patterns of them"));
        }
        if !patterns.is_empty() {
            self.0.insert(property.to_owned(), patterns);
        }
        Ok(())
    }
}
