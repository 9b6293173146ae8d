//! The `preference` of a read: which shards it visits, and which of their copies it asks first.

use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::{ClusterState, ShardRouting};
use crate::error::{Error, Result};
use crate::platform::random;
use crate::transport::NodeId;
use crate::wildcard;

/// The default visits every shard and spreads reads over its copies.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Preference {
    shards: Option<Vec<u32>>,
    copies: Copies,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Copies {
    #[default]
    Any,
    /// The hash of a custom string, which always leads to the same copy.
    Sticky(u64),
    Prefer(Vec<Selector>),
    Only(Vec<Selector>),
}

#[derive(Clone, Debug, PartialEq)]
enum Selector {
    Local,
    Master,
    Primary,
    Replica,
    /// A node's id, or a pattern for its name.
    Node(String),
    /// An attribute's name, and a pattern for its value.
    Attribute(String, String),
}

impl Preference {
    pub fn includes_shard(&self, number: u32) -> bool {
        self.shards.as_ref().is_none_or(|shards| shards.contains(&number))
    }

    /// The nodes to ask for `shard`, in order. Empty if it has no active copy, and an error if it
    /// has some but this preference allows none of them.
    pub fn copies(
        &self,
        state: &ClusterState,
        shard: &ShardRouting,
        local: &NodeId,
    ) -> Result<Vec<NodeId>> {
        let mut nodes: Vec<NodeId> = shard.active_copies().cloned().collect();
        if nodes.is_empty() {
            return Ok(nodes);
        }
        let count = nodes.len() as u64;
        let first = match self.copies {
            Copies::Sticky(hash) => hash % count,
            _ => random::below(count),
        };
        nodes.rotate_left(first as usize);

        let selected = |selectors: &[Selector], node: &NodeId| {
            selectors.iter().any(|selector| selector.matches(node, state, shard, local))
        };
        match &self.copies {
            Copies::Any | Copies::Sticky(_) => {}
            Copies::Prefer(selectors) => nodes.sort_by_key(|node| !selected(selectors, node)),
            Copies::Only(selectors) => nodes.retain(|node| selected(selectors, node)),
        }
        if nodes.is_empty() {
            return Err(Error::illegal_argument(
                "no active copy of the shard fits the [preference]",
            ));
        }
        Ok(nodes)
    }
}

impl FromStr for Preference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Preference> {
        let Some(rest) = text.strip_prefix("_shards:") else {
            return Ok(Preference { shards: None, copies: Copies::parse(text)? });
        };
        let (numbers, copies) = rest.split_once('|').unwrap_or((rest, ""));
        let shards: Result<_, _> = numbers.split(',').map(|number| number.trim().parse()).collect();
        let shards = shards.map_err(|_| {
            Error::illegal_argument(format!("[_shards:] takes shard numbers, but got [{numbers}]"))
        })?;
        Ok(Preference { shards: Some(shards), copies: Copies::parse(copies)? })
    }
}

impl Copies {
    fn parse(text: &str) -> Result<Copies> {
        let selectors = |list: &str| list.split(',').map(Selector::parse).collect();
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            _ if text.is_empty() => Copies::Any,
            _ if !text.starts_with('_') => Copies::Sticky(xxh3_64(text.as_bytes())),
            ("_local", "") => Copies::Prefer(vec![Selector::Local]),
            ("_only_local", "") => Copies::Only(vec![Selector::Local]),
            ("_primary_first", "") => Copies::Prefer(vec![Selector::Primary]),
            ("_primary", "") => Copies::Only(vec![Selector::Primary]),
            ("_replica_first", "") => Copies::Prefer(vec![Selector::Replica]),
            ("_replica", "") => Copies::Only(vec![Selector::Replica]),
            ("_prefer_nodes", list) => Copies::Prefer(selectors(list)),
            ("_only_nodes", list) => Copies::Only(selectors(list)),
            _ => return Err(Error::illegal_argument(format!("no Preference for [{text}]"))),
        })
    }
}

impl Selector {
    fn parse(text: &str) -> Selector {
        match (text, text.split_once(':')) {
            ("_local", _) => Selector::Local,
            ("_master", _) => Selector::Master,
            ("_all", _) => Selector::Node("*".to_owned()),
            (_, Some((name, value))) => Selector::Attribute(name.to_owned(), value.to_owned()),
            (_, None) => Selector::Node(text.to_owned()),
        }
    }

    fn matches(
        &self,
        node: &NodeId,
        state: &ClusterState,
        shard: &ShardRouting,
        local: &NodeId,
    ) -> bool {
        let info = state.nodes.get(node);
        match self {
            Selector::Local => node == local,
            Selector::Master => state.master.as_ref() == Some(node),
            Selector::Primary => shard.active_primary() == Some(node),
            Selector::Replica => shard.active_primary() != Some(node),
            Selector::Node(pattern) => {
                node.as_str() == pattern
                    || info.is_some_and(|info| wildcard::matches(pattern, &info.name))
            }
            Selector::Attribute(name, pattern) => info
                .and_then(|info| info.attributes.get(name))
                .is_some_and(|value| wildcard::matches(pattern, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_combine_with_a_choice_of_copies() {
        let preference: Preference = "_shards:0,2|_only_nodes:node-*,zone:a".parse().unwrap();
        let included = [0, 1, 2].map(|number| preference.includes_shard(number));
        assert_eq!(included, [true, false, true]);
        let selectors =
            vec![Selector::Node("node-*".into()), Selector::Attribute("zone".into(), "a".into())];
        assert_eq!(preference.copies, Copies::Only(selectors));
    }

    #[test]
    fn only_a_leading_underscore_makes_a_string_special() {
        let custom: Preference = "user:17".parse().unwrap();
        assert!(matches!(custom.copies, Copies::Sticky(_)));
        for bad in ["_nearest", "_shards:", "_shards:one", "_shards:0|_shards:1", "_local:x"] {
            assert_eq!(bad.parse::<Preference>().unwrap_err().status(), 400, "{bad}");
        }
    }
}
