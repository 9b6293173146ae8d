//! Checks what the nodes say of their insides, at the moment that they say it.
//!
//! The `model` sees only what reaches a client, which may be long after the damage, or never. The
//! monitor knows each copy's history and each committed state, and so sees an acknowledged write
//! that is not safe even if no crash comes to take it.

mod shard;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use keelson::simulator::{CopyFact, Fact, ShardName, ShardOutline};

use shard::Shard;

/// An invariant's name, a colon, and what broke it.
type Verdict = Result<(), String>;

#[derive(Default)]
pub struct Monitor {
    /// By machine. A wiped disk makes a new node.
    node_ids: BTreeMap<String, String>,
    /// The digests of each cluster's states, by version.
    states: BTreeMap<Arc<str>, BTreeMap<u64, u64>>,
    shards: BTreeMap<ShardName, Shard>,
    /// The nodes in whose files a bit has been flipped. No other fault may cost a synced operation.
    damaged: BTreeSet<String>,
}

impl Monitor {
    pub fn expect_damage(&mut self, machine: &str) {
        self.damaged.insert(self.node_ids[machine].clone());
    }

    pub fn observe(&mut self, machine: &str, fact: Fact) -> Verdict {
        let verdict = match fact {
            Fact::Started { node_id } => {
                self.node_ids.insert(machine.to_owned(), node_id);
                Ok(())
            }
            Fact::Committed { cluster: Some(cluster), version, digest, shards } => {
                self.commit(cluster, version, digest, shards)
            }
            Fact::Copy(_, CopyFact::Found(None))
                if self.damaged.contains(&self.node_ids[machine]) =>
            {
                Ok(())
            }
            Fact::Copy(name, fact) => {
                let shard = self.shards.entry(name.clone()).or_default();
                shard.observe(&self.node_ids[machine], fact).map_err(|it| about(&name, it))
            }
            Fact::Committed { .. } | Fact::OpenSearchContexts(_) | Fact::Reached(_) => Ok(()),
        };
        verdict.map_err(|violation| self.with_names(format!("{violation}, as {machine} shows")))
    }

    fn commit(
        &mut self,
        cluster: Arc<str>,
        version: u64,
        digest: u64,
        outlines: Vec<ShardOutline>,
    ) -> Verdict {
        let states = self.states.entry(cluster).or_default();
        let is_news = states.last_key_value().is_none_or(|(newest, _)| *newest < version);
        if *states.entry(version).or_insert(digest) != digest {
            return Err(format!("META: two states were committed as version {version}"));
        }
        for ShardOutline { name, in_sync, syncs_each_write } in
            outlines.into_iter().filter(|_| is_news)
        {
            let shard = self.shards.entry(name.clone()).or_default();
            shard.configure(in_sync, syncs_each_write).map_err(|it| about(&name, it))?;
        }
        Ok(())
    }

    fn with_names(&self, violation: String) -> String {
        self.node_ids.iter().fold(violation, |text, (machine, id)| text.replace(id, machine))
    }
}

fn about((index, number): &ShardName, violation: String) -> String {
    format!("{violation}, in [{index}][{number}]")
}
