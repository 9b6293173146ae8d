//! The `preference` of a read: which shards it visits, and which of their copies it asks first.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::NodeFilter;
use crate::cluster::{ClusterState, Placement, ShardCopy, ShardRouting};
use crate::error::{Error, Result};
use crate::transport::NodeId;

/// The default visits every shard and takes turns over its copies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preference {
    shards: Option<Vec<u32>>,
    copies: Copies,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Copies {
    #[default]
    Any,
    /// The hash of a custom string, which always leads to the same copy.
    Sticky(u64),
    Prefer(Selector),
    Only(Selector),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Selector {
    Local,
    Primary,
    Replica,
    Nodes(NodeFilter),
}

impl Preference {
    pub fn includes_shard(&self, number: u32) -> bool {
        self.shards.as_ref().is_none_or(|shards| shards.contains(&number))
    }

    /// The copies of `shard` to ask, in order. Empty if none is active, and an error if some are
    /// but this preference allows none of them. Each `turn` begins with the next of equals.
    pub fn copies<'a>(
        &self,
        state: &ClusterState,
        shard: &'a ShardRouting,
        local: &NodeId,
        turn: u64,
    ) -> Result<Vec<&'a Placement>> {
        let active = shard.copies().filter(|copy| copy.active_node().is_some());
        let (mut chosen, mut others): (Vec<_>, Vec<_>) =
            active.filter_map(ShardCopy::placement).partition(|copy| match &self.copies {
                Copies::Any | Copies::Sticky(_) => true,
                Copies::Prefer(selector) | Copies::Only(selector) => {
                    selector.matches(&copy.node, state, shard, local)
                }
            });
        let turn = match self.copies {
            Copies::Sticky(hash) => hash,
            _ => turn,
        };
        for equals in [&mut chosen, &mut others] {
            let first = turn.checked_rem(equals.len() as u64).unwrap_or(0);
            equals.rotate_left(first as usize);
        }
        if !matches!(self.copies, Copies::Only(_)) {
            chosen.append(&mut others);
        } else if chosen.is_empty() && !others.is_empty() {
            let reason = "no active copy of the shard fits the [preference]";
            return Err(Error::illegal_argument(reason));
        }
        Ok(chosen)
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
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            _ if text.is_empty() => Copies::Any,
            _ if !text.starts_with('_') => Copies::Sticky(xxh3_64(text.as_bytes())),
            ("_local", "") => Copies::Prefer(Selector::Local),
            ("_only_local", "") => Copies::Only(Selector::Local),
            ("_primary_first", "") => Copies::Prefer(Selector::Primary),
            ("_primary", "") => Copies::Only(Selector::Primary),
            ("_replica_first", "") => Copies::Prefer(Selector::Replica),
            ("_replica", "") => Copies::Only(Selector::Replica),
            ("_prefer_nodes", list) => Copies::Prefer(Selector::Nodes(list.parse()?)),
            ("_only_nodes", list) => Copies::Only(Selector::Nodes(list.parse()?)),
            _ => return Err(Error::illegal_argument(format!("no Preference for [{text}]"))),
        })
    }
}

impl Selector {
    fn matches(
        &self,
        node: &NodeId,
        state: &ClusterState,
        shard: &ShardRouting,
        local: &NodeId,
    ) -> bool {
        match self {
            Selector::Local => node == local,
            Selector::Primary => shard.active_primary() == Some(node),
            Selector::Replica => shard.active_primary() != Some(node),
            Selector::Nodes(filter) => filter.includes(node, state, local),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::IndexState;
    use crate::shard::CopyId;

    #[test]
    fn shards_combine_with_a_choice_of_copies() {
        let preference: Preference = "_shards:0,2|_only_nodes:node-*,zone:a".parse().unwrap();
        let included = [0, 1, 2].map(|number| preference.includes_shard(number));
        assert_eq!(included, [true, false, true]);
        let nodes = Selector::Nodes("node-*,zone:a".parse().unwrap());
        assert_eq!(preference.copies, Copies::Only(nodes));
    }

    #[test]
    fn reads_take_turns_among_the_copies_that_are_preferred_alike() {
        let nodes: Vec<NodeId> = (0..3).map(|_| NodeId::generate()).collect();
        let started = |node: &NodeId| {
            let copy = CopyId::generate();
            ShardCopy::Started(Placement { node: node.clone(), copy, replaces: None })
        };
        let mut shard =
            IndexState::new("logs", Default::default(), Default::default()).shards.remove(0);
        shard.primary = started(&nodes[0]);
        shard.replicas.extend(nodes[1..].iter().map(started));
        let orders = |preference: &str| {
            let preference: Preference = preference.parse().unwrap();
            [0, 1, 2].map(|turn| {
                let copies = preference.copies(&ClusterState::default(), &shard, &nodes[1], turn);
                let number = |copy: &Placement| nodes.iter().position(|node| *node == copy.node);
                copies.unwrap().into_iter().flat_map(number).collect::<Vec<_>>()
            })
        };
        assert_eq!(orders(""), [[0, 1, 2], [1, 2, 0], [2, 0, 1]]);
        assert_eq!(orders("_local"), [[1, 0, 2], [1, 2, 0], [1, 0, 2]]);
        assert_eq!(orders("_replica"), [[1, 2], [2, 1], [1, 2]]);
        let [first, second, third] = orders("user-17");
        assert!(first.len() == 3 && first == second && first == third);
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
