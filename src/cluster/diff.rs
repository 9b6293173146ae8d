//! The difference between a cluster state and its successor, which is what Raft's log holds.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::definitions::Revision;
use super::membership::Voting;
use super::state::Tombstone;
use super::{ClusterState, IndexState, NodeInfo, ShardRouting};
use crate::error::{ErrorKind, Result};
use crate::settings::ClusterSettings;
use crate::transport::NodeId;

/// A node that misses more deletions than this keeps the folders of the oldest.
pub(super) const MAX_TOMBSTONES: usize = 5_000;
/// A task is sent again as soon as there is a new master, long before this many others follow it.
const MAX_RECENT_TASKS: usize = 4_096;
const MAX_SMALL_SHARDS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Diff {
    base_version: u64,
    cluster: Option<ClusterChange>,
    settings: Option<Arc<ClusterSettings>>,
    definitions: Vec<Revision>,
    indices: BTreeMap<Arc<str>, IndexChange>,
    /// The ids of the tasks that made the change.
    tasks: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ClusterChange {
    uuid: Option<Arc<str>>,
    master: Option<NodeId>,
    nodes: BTreeMap<NodeId, NodeInfo>,
    voting: Voting,
    #[serde(default)]
    sweeps: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum IndexChange {
    Removed,
    Replaced(Arc<IndexState>),
    /// The commonest change, which need not repeat the mapping.
    Rerouted(Vec<(usize, ShardRouting)>),
}

impl Diff {
    pub fn between(base: &ClusterState, next: &ClusterState) -> Diff {
        // Names every field, so that a new one can't be left out by mistake.
        let ClusterState {
            uuid,
            master,
            nodes,
            voting,
            sweeps,
            settings,
            definitions,
            indices,
            recent_tasks,
            version: _,
            graveyard: _,
        } = next;
        let is_same = (uuid, master, nodes, voting, sweeps)
            == (&base.uuid, &base.master, &base.nodes, &base.voting, &base.sweeps);
        let cluster = (!is_same).then(|| ClusterChange {
            uuid: uuid.clone(),
            master: master.clone(),
            nodes: nodes.clone(),
            voting: voting.clone(),
            sweeps: *sweeps,
        });
        let settings = (*settings != base.settings).then(|| settings.clone());
        let removed = base.indices.keys().filter(|name| !indices.contains_key(*name));
        let removed = removed.map(|name| (name.clone(), IndexChange::Removed));
        let changed = indices.iter().filter_map(|(name, index)| {
            Some((name.clone(), IndexChange::between(base.indices.get(name), index)?))
        });
        Diff {
            base_version: base.version,
            cluster,
            settings,
            definitions: match Arc::ptr_eq(definitions, &base.definitions) {
                true => Vec::new(),
                false => definitions.revisions_since(&base.definitions),
            },
            indices: removed.chain(changed).collect(),
            tasks: recent_tasks.iter().skip(base.recent_tasks.len()).copied().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cluster.is_none()
            && self.settings.is_none()
            && self.definitions.is_empty()
            && self.indices.is_empty()
            && self.tasks.is_empty()
    }

    /// Whether sending this could hold up other messages for long.
    pub fn is_large(&self) -> bool {
        let mut shards = 0;
        for change in self.indices.values() {
            match change {
                IndexChange::Removed => {}
                IndexChange::Replaced(_) => return true,
                IndexChange::Rerouted(rerouted) => shards += rerouted.len(),
            }
        }
        shards > MAX_SMALL_SHARDS || !self.definitions.is_empty()
    }

    /// Catches a value that could be stored but not read again. Once committed, it would keep
    /// every node from starting.
    pub fn check_readable(&self) -> Result<()> {
        let read = serde_json::to_vec(self).and_then(|json| serde_json::from_slice::<Diff>(&json));
        read.map(drop).map_err(|error| {
            ErrorKind::Internal.because(format!("the cluster state cannot hold this: {error}"))
        })
    }

    /// The successor of `base`, or `None` if this diff was made from another state.
    pub fn apply(self, base: &ClusterState) -> Option<ClusterState> {
        if base.version != self.base_version {
            return None;
        }
        let mut next = ClusterState { version: base.version + 1, ..base.clone() };
        if let Some(ClusterChange { uuid, master, nodes, voting, sweeps }) = self.cluster {
            next = ClusterState { uuid, master, nodes, voting, sweeps, ..next };
        }
        next.settings = self.settings.unwrap_or(next.settings);
        for revision in self.definitions {
            Arc::make_mut(&mut next.definitions).revise(revision);
        }
        if !self.tasks.is_empty() {
            let recent = Arc::make_mut(&mut next.recent_tasks);
            recent.extend(self.tasks);
            recent.drain(..recent.len().saturating_sub(MAX_RECENT_TASKS));
        }
        for (name, change) in self.indices {
            let deleted = match change {
                IndexChange::Removed => next.indices.remove(&name),
                IndexChange::Replaced(index) => {
                    next.indices.insert(name, index.clone()).filter(|old| old.uuid != index.uuid)
                }
                IndexChange::Rerouted(shards) => {
                    let index = Arc::make_mut(next.indices.get_mut(&name)?);
                    for (number, shard) in shards {
                        *index.shards.get_mut(number)? = shard;
                    }
                    None
                }
            };
            if let Some(index) = deleted {
                bury(&mut next, &index);
            }
        }
        Some(next)
    }
}

impl IndexChange {
    fn between(old: Option<&Arc<IndexState>>, new: &Arc<IndexState>) -> Option<IndexChange> {
        let replaced = || Some(IndexChange::Replaced(new.clone()));
        let Some(old) = old else {
            return replaced();
        };
        if Arc::ptr_eq(old, new) {
            return None;
        }
        let rerouted = IndexState { shards: new.shards.clone(), ..IndexState::clone(old) };
        if rerouted != **new {
            return replaced();
        }
        let shards = old.shards.iter().zip(rerouted.shards).enumerate();
        let changed: Vec<_> = shards
            .filter_map(|(number, (old, new))| (*old != new).then_some((number, new)))
            .collect();
        (!changed.is_empty()).then_some(IndexChange::Rerouted(changed))
    }
}

fn bury(state: &mut ClusterState, index: &IndexState) {
    let graveyard = Arc::make_mut(&mut state.graveyard);
    if graveyard.len() == MAX_TOMBSTONES {
        graveyard.pop_front();
    }
    graveyard.push_back(Tombstone { name: index.name.clone(), uuid: index.uuid.clone() });
}

impl fmt::Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the change to version {}", self.base_version)
    }
}
