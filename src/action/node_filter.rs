//! Choosing nodes, as in `_nodes/data:true,zone:a` or `preference=_only_nodes:node-*`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::cluster::{ClusterState, NodeInfo};
use crate::error::{Error, Result};
use crate::settings::Roles;
use crate::transport::NodeId;
use crate::wildcard;

/// Each step adds nodes to those before it, or takes some away. Without steps it has all nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeFilter(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Step {
    Local,
    Master,
    /// An id, or a pattern for a name or an IP address.
    Named(String),
    /// Adds the nodes with this role, or takes them away.
    Role(String, bool),
    /// Patterns for an attribute's name and for its value.
    Attribute(String, String),
}

const COORDINATING_ONLY: &str = "coordinating_only";
/// No node has the last of these, which all the same is no attribute.
const ROLES: [&str; 5] = ["master", "voting_only", "data", COORDINATING_ONLY, "ingest"];

impl NodeFilter {
    pub(super) fn only(id: &NodeId) -> NodeFilter {
        NodeFilter(vec![Step::Named(id.to_string())])
    }

    pub fn includes(&self, id: &NodeId, state: &ClusterState, local: &NodeId) -> bool {
        let Some(node) = state.nodes.get(id) else { return false };
        let verdict = self.0.iter().rev().find_map(|step| match step {
            Step::Local => (id == local).then_some(true),
            Step::Master => (state.master.as_ref() == Some(id)).then_some(true),
            Step::Named(pattern) => {
                (id.as_str() == pattern || is_named(node, pattern)).then_some(true)
            }
            Step::Role(role, adds) => has_role(node.roles, role).then_some(*adds),
            Step::Attribute(name, value) => has_attribute(node, name, value).then_some(true),
        });
        verdict.unwrap_or(self.0.is_empty())
    }
}

fn is_named(node: &NodeInfo, pattern: &str) -> bool {
    wildcard::matches(pattern, &node.name)
        || wildcard::matches(pattern, &node.transport_address.ip().to_string())
}

fn has_role(roles: Roles, role: &str) -> bool {
    let names = roles.names();
    names.contains(&role) || (role == COORDINATING_ONLY && names.is_empty())
}

fn has_attribute(node: &NodeInfo, name_pattern: &str, value_pattern: &str) -> bool {
    node.attributes.iter().any(|(name, value)| {
        wildcard::matches(name_pattern, name) && wildcard::matches(value_pattern, value)
    })
}

impl FromStr for NodeFilter {
    type Err = Error;

    fn from_str(list: &str) -> Result<NodeFilter> {
        list.split(',').map(|step| Step::parse(step.trim())).collect::<Result<_>>().map(NodeFilter)
    }
}

impl Step {
    fn parse(text: &str) -> Result<Step> {
        let is_address = text.parse::<std::net::Ipv6Addr>().is_ok();
        let Some((name, value)) = text.split_once(':').filter(|_| !is_address) else {
            return Ok(match text {
                "_local" => Step::Local,
                "_master" | "_cluster_manager" => Step::Master,
                "_all" => Step::Named("*".to_owned()),
                _ => Step::Named(text.to_owned()),
            });
        };
        let role = if name == "cluster_manager" { "master" } else { name };
        if !ROLES.contains(&role) {
            return Ok(Step::Attribute(name.to_owned(), value.to_owned()));
        }
        let adds = value.parse().map_err(|_| {
            Error::illegal_argument(format!("the node filter [{text}] must end in true or false"))
        })?;
        Ok(Step::Role(role.to_owned(), adds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_steps_overrule_earlier_ones() {
        let mut state = ClusterState::default();
        let ids: Vec<NodeId> = (0..3).map(|_| NodeId::generate()).collect();
        for (number, (name, master, data)) in
            [("both", true, true), ("data", false, true), ("bare", false, false)]
                .into_iter()
                .enumerate()
        {
            let address = format!("10.0.0.{number}:9300").parse().unwrap();
            let node = NodeInfo {
                name: name.to_owned(),
                incarnation: String::new(),
                transport_address: address,
                http_address: address,
                roles: Roles { master, data, voting_only: false },
                attributes: [("zone".to_owned(), format!("z{}", number % 2))].into(),
                fullness: Default::default(),
            };
            state.nodes.insert(ids[number].clone(), node);
        }
        state.master = Some(ids[0].clone());

        for (filter, expected) in [
            ("_all", "both data bare"),
            ("_local,_master", "both bare"),
            ("b*", "both bare"),
            ("10.0.0.1", "data"),
            (ids[1].as_str(), "data"),
            ("data:true,master:false", "data"),
            ("master:false,data:true", "both data"),
            ("coordinating_only:true", "bare"),
            ("zo*:z1,ingest:true", "data"),
            ("nobody", ""),
        ] {
            let parsed: NodeFilter = filter.parse().unwrap();
            let chosen = ids.iter().filter(|id| parsed.includes(id, &state, &ids[2]));
            let names: Vec<&str> = chosen.map(|id| state.nodes[id].name.as_str()).collect();
            assert_eq!(names.join(" "), expected, "{filter}");
        }
        assert_eq!("data:yes".parse::<NodeFilter>().unwrap_err().status(), 400);
    }
}
