//! Which nodes vote.
//!
//! The voters are the largest odd number of master-eligible nodes, since one more would tolerate no
//! more failures. Once there are three, nodes that are gone stay voters until others can replace
//! them: with a single voter, the loss of one disk would be the end of the cluster.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cluster::ClusterState;
use crate::transport::NodeId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Voting {
    /// A record of what Raft has committed, made just afterwards.
    pub voters: BTreeSet<NodeId>,
    pub exclusions: BTreeSet<Exclusion>,
}

/// A node that should not vote. One that was absent is known only by what the user called it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Exclusion {
    pub id: Option<String>,
    pub name: Option<String>,
}

impl Exclusion {
    pub fn covers(&self, node: &NodeId, state: &ClusterState) -> bool {
        match &self.id {
            Some(id) => id == node.as_str(),
            None => {
                state.nodes.get(node).is_some_and(|info| Some(&info.name) == self.name.as_ref())
            }
        }
    }
}

impl ClusterState {
    pub fn is_excluded_from_voting(&self, node: &NodeId) -> bool {
        self.voting.exclusions.iter().any(|exclusion| exclusion.covers(node, self))
    }
}

/// The voters that should follow the `current` ones.
pub(super) fn choose(
    state: &ClusterState,
    current: &BTreeSet<NodeId>,
    leader: &NodeId,
) -> BTreeSet<NodeId> {
    let roles = |node: &NodeId| state.nodes.get(node).map(|info| info.roles);
    let is_live = |node: &NodeId| roles(node).is_some_and(|roles| roles.master);
    let eligible = state.nodes.keys().filter(|node| is_live(node) && !current.contains(node));
    let mut candidates: Vec<&NodeId> = current.iter().chain(eligible).collect();
    candidates.retain(|node| !state.is_excluded_from_voting(node));

    let live = candidates.iter().filter(|node| is_live(node)).count();
    let staying = candidates.iter().filter(|node| current.contains(node)).count();
    let largest_odd = live.saturating_sub(1) | 1;
    let size = largest_odd.max(if staying >= 3 { 3 } else { 1 });
    if 2 * live <= size {
        return current.clone();
    }
    candidates.sort_by_key(|node| {
        let may_stay_master = roles(node).is_some_and(|roles| roles.may_stay_master());
        Reverse((is_live(node), may_stay_master, *node == leader, current.contains(node)))
    });
    candidates.into_iter().take(size).cloned().collect()
}

#[cfg(all(test, not(madsim)))]
mod tests {
    use super::*;
    use crate::cluster::NodeInfo;
    use crate::settings::Roles;

    fn id(letter: char) -> NodeId {
        serde_json::from_value(letter.to_string().into()).unwrap()
    }

    /// Each letter is a node, and the first present one leads. `v` only votes; `x` only holds data.
    fn chosen(current: &str, present: &str, excluded: &str) -> String {
        let mut state = ClusterState::default();
        for letter in present.chars() {
            let address = "127.0.0.1:9300".parse().unwrap();
            let info = NodeInfo {
                name: letter.to_string(),
                incarnation: String::new(),
                transport_address: address,
                http_address: address,
                roles: Roles { master: letter != 'x', voting_only: letter == 'v', data: true },
                attributes: Default::default(),
                fullness: Default::default(),
            };
            state.nodes.insert(id(letter), info);
        }
        let exclude = |letter: char| Exclusion { id: Some(letter.to_string()), name: None };
        state.voting.exclusions = excluded.chars().map(exclude).collect();
        let leader = id(present.chars().next().unwrap());
        let voters = choose(&state, &current.chars().map(id).collect(), &leader);
        voters.iter().map(NodeId::as_str).collect()
    }

    #[test]
    fn the_voters_are_an_odd_number_of_eligible_nodes() {
        assert_eq!(chosen("b", "bax", ""), "b");
        assert_eq!(chosen("a", "abv", ""), "abv");
        assert_eq!(chosen("bcd", "dabc", ""), "bcd");
        assert_eq!(chosen("abc", "abcde", ""), "abcde");
        assert_eq!(chosen("abcde", "eabc", ""), "abe");
        assert_eq!(chosen("v", "va", ""), "a");
    }

    #[test]
    fn of_three_voters_a_missing_one_stays_until_it_can_be_replaced() {
        assert_eq!(chosen("abc", "abx", ""), "abc");
        assert_eq!(chosen("abc", "abd", ""), "abd");
    }

    #[test]
    fn exclusions_shrink_the_voters_but_never_below_a_live_majority() {
        assert_eq!(chosen("abc", "abc", "a"), "b");
        assert_eq!(chosen("abc", "abcd", "a"), "bcd");
        assert_eq!(chosen("abc", "ab", "ab"), "abc");
        assert_eq!(chosen("a", "a", "a"), "a");
    }
}
