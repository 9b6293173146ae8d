//! The choice of a cluster's first voters, from `cluster.initial_master_nodes`.
//!
//! Each founder decides by itself, once it has met a majority of them and no node that has ever had
//! a master. It writes the ids of those that it has met, and an id that nobody has for each of the
//! others. Founders may thus write different sets, but a majority of any set is a majority of the
//! names, so any two majorities share a node, and Raft lets only one set prevail. The first master
//! replaces the unused ids as the remaining founders join.
//!
//! A node whose folder was wiped meets one that has had a master, and joins like any newcomer. Only
//! a majority of founders with empty folders, cut off from all that remember, would start afresh.

use std::collections::BTreeSet;
use std::time::Duration;

use super::discovery::Introduction;
use crate::cluster::NodeInfo;
use crate::platform::clock::Instant;
use crate::settings::DiscoverySettings;
use crate::transport::NodeId;

/// How long a mere majority waits for the rest, who may know of a cluster.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) fn is_founder(settings: &DiscoverySettings, node: &NodeInfo) -> bool {
    settings.founders.iter().flatten().any(|name| answers_to(node, name))
}

fn answers_to(node: &NodeInfo, name: &str) -> bool {
    let address = node.transport_address;
    node.roles.master
        && (node.name == name || address.to_string() == name || address.ip().to_string() == name)
}

/// The founders that are there, and the names of the others.
pub(super) struct Census {
    present: BTreeSet<NodeId>,
    missing: Vec<String>,
}

/// Fails with the reason why no cluster may be founded.
pub(super) fn census<'a>(
    names: impl Iterator<Item = &'a String>,
    local: (&NodeId, &NodeInfo),
    met: &[Introduction],
) -> Result<Census, String> {
    if let Some(veteran) = met.iter().find(|peer| peer.has_history) {
        return Err(format!("[{}] belongs to a cluster already", veteran.info.name));
    }
    let nodes = || met.iter().map(|peer| (&peer.node, &peer.info)).chain([local]);
    let mut census = Census { present: BTreeSet::new(), missing: Vec::new() };
    for name in names {
        let named = nodes().filter(|(_, info)| answers_to(info, name));
        let mut named: BTreeSet<&NodeId> = named.map(|(id, _)| id).collect();
        match named.pop_first() {
            None => census.missing.push(name.clone()),
            Some(id) if named.is_empty() && census.present.insert(id.clone()) => {}
            Some(_) => return Err(format!("[{name}] does not stand for one founder of its own")),
        }
    }
    Ok(census)
}

#[derive(Default)]
pub(super) struct Founding {
    majority_since: Option<Instant>,
}

impl Founding {
    /// The first voters, or what they are waiting for.
    pub fn decide(
        &mut self,
        census: Result<Census, String>,
        now: Instant,
    ) -> Result<BTreeSet<NodeId>, String> {
        let majority_since = self.majority_since.take();
        let Census { mut present, missing } = census?;
        if present.len() > missing.len() {
            let since = *self.majority_since.insert(majority_since.unwrap_or(now));
            if missing.is_empty() || now >= since + PATIENCE {
                present.extend(missing.iter().map(|_| NodeId::generate()));
                return Ok(present);
            }
        }
        Err(format!("the founders [{}] are missing", missing.join(", ")))
    }
}

#[cfg(all(test, not(madsim)))]
mod tests {
    use super::*;

    fn census_of(present: usize, missing: usize) -> Result<Census, String> {
        let present = (0..present).map(|_| NodeId::generate()).collect();
        Ok(Census { present, missing: vec!["absent".to_owned(); missing] })
    }

    #[test]
    fn all_founders_start_at_once_a_majority_after_a_wait_and_half_never() {
        let now = Instant::now();
        assert_eq!(Founding::default().decide(census_of(3, 0), now).unwrap().len(), 3);

        let mut majority = Founding::default();
        assert!(majority.decide(census_of(2, 1), now).unwrap_err().contains("absent"));
        assert_eq!(majority.decide(census_of(2, 1), now + PATIENCE).unwrap().len(), 3);

        let mut half = Founding::default();
        assert!(half.decide(census_of(2, 2), now).is_err());
        assert!(half.decide(census_of(2, 2), now + 100 * PATIENCE).is_err());
    }

    #[test]
    fn news_of_a_cluster_starts_the_wait_anew() {
        let (mut founding, now) = (Founding::default(), Instant::now());
        assert!(founding.decide(census_of(2, 1), now).is_err());
        assert!(founding.decide(Err("there is one".to_owned()), now + PATIENCE).is_err());
        assert!(founding.decide(census_of(2, 1), now + PATIENCE).is_err());
    }
}
