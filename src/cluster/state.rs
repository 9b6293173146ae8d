//! What the nodes of a cluster agree on: who they are, which indices exist, and where the copies
//! of each shard live.
//!
//! A state never changes once it is shared. Its successor shares every index that stayed the same.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::data_streams::Backing;
use super::membership::Voting;
use super::{Aliases, Definitions, ShardCopy, ShardRouting, Vacancy, VacancyReason};
use crate::error::{ErrorKind, Result};
use crate::mapping::Mapping;
use crate::platform::{Fact, ShardOutline, clock, random};
use crate::settings::{ClusterSettings, Durability, Fullness, IndexSettings, Roles};
use crate::shard::ShardId;
use crate::transport::NodeId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterState {
    /// Chosen by the first master.
    pub uuid: Option<Arc<str>>,
    /// Rises by one with each change, so two states of one version are the same state.
    pub version: u64,
    pub master: Option<NodeId>,
    pub nodes: BTreeMap<NodeId, NodeInfo>,
    pub voting: Voting,
    /// How often this cluster has set out to remove files from a repository.
    #[serde(default)]
    pub sweeps: u64,
    /// The ids of the last tasks that changed the state, oldest first.
    pub recent_tasks: Arc<VecDeque<u64>>,
    pub settings: Arc<ClusterSettings>,
    pub definitions: Arc<Definitions>,
    /// By name. Removing an index from here deletes it: its UUID then enters the graveyard.
    pub indices: BTreeMap<Arc<str>, Arc<IndexState>>,
    /// The indices that were deleted last, oldest first. Nothing else lets a node delete the
    /// folder of an index.
    pub graveyard: Arc<VecDeque<Tombstone>>,
}

impl ClusterState {
    /// Whether this very run of `node` is a member.
    pub(super) fn has_run(&self, node: &NodeId, incarnation: &str) -> bool {
        self.nodes.get(node).is_some_and(|known| known.incarnation == incarnation)
    }

    pub(super) fn put_index(&mut self, index: IndexState) {
        self.indices.insert(index.name.clone(), Arc::new(index));
    }

    pub fn index_by_uuid(&self, uuid: &str) -> Option<&Arc<IndexState>> {
        self.indices.values().find(|index| *index.uuid == *uuid)
    }

    pub(super) fn shard(&self, id: &ShardId) -> Option<&ShardRouting> {
        self.index_by_uuid(&id.index)?.shards.get(id.number as usize)
    }

    pub(super) fn shard_mut(&mut self, id: &ShardId) -> Option<&mut ShardRouting> {
        let index = self.indices.values_mut().find(|index| index.uuid == id.index)?;
        Arc::make_mut(index).shards.get_mut(id.number as usize)
    }

    pub(super) fn as_fact(&self) -> Fact {
        let shards = self.indices.values().flat_map(|index| {
            (0..).zip(&index.shards).map(|(number, shard)| ShardOutline {
                name: (index.uuid.clone(), number),
                in_sync: shard.in_sync.values().map(NodeId::to_string).collect(),
                syncs_each_write: index.settings.durability == Durability::Request,
            })
        });
        Fact::Committed {
            cluster: self.uuid.clone(),
            version: self.version,
            digest: xxh3_64(&serde_json::to_vec(self).expect("a state is plain data")),
            shards: shards.collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeInfo {
    pub name: String,
    /// New at each start of the node, so that what an earlier run did is not credited to this one.
    pub incarnation: String,
    pub transport_address: SocketAddr,
    pub http_address: SocketAddr,
    pub roles: Roles,
    pub attributes: BTreeMap<String, String>,
    /// Of its disk, as it has last reported.
    #[serde(default)]
    pub fullness: Fullness,
}

impl NodeInfo {
    pub fn holds_data(&self) -> bool {
        self.roles.data
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub name: Arc<str>,
    pub uuid: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct IndexState {
    pub name: Arc<str>,
    /// As it was written, with any date math.
    pub provided_name: Arc<str>,
    pub uuid: Arc<str>,
    pub created_millis: i64,
    pub settings: Arc<IndexSettings>,
    pub mapping: Arc<Mapping>,
    pub aliases: Arc<Aliases>,
    /// Its place in a data stream.
    pub backing: Option<Backing>,
    /// Refuses reads and writes. Its shards stay allocated.
    pub is_closed: bool,
    /// By shard number.
    pub shards: Vec<ShardRouting>,
}

impl IndexState {
    /// An index whose shards wait to be allocated.
    pub fn new(name: &str, settings: IndexSettings, mapping: Mapping) -> IndexState {
        let unassigned = ShardCopy::Unassigned(Vacancy::new(VacancyReason::IndexCreated));
        let shard = ShardRouting {
            primary_term: 0,
            in_sync: BTreeMap::new(),
            replicas: vec![unassigned.clone(); settings.number_of_replicas as usize],
            primary: unassigned,
            failed_move: None,
            backup: None,
        };
        IndexState {
            name: name.into(),
            provided_name: name.into(),
            uuid: random::uuid().into(),
            created_millis: clock::now_millis(),
            shards: vec![shard; settings.number_of_shards as usize],
            settings: Arc::new(settings),
            mapping: Arc::new(mapping),
            aliases: Arc::default(),
            backing: None,
            is_closed: false,
        }
    }

    /// As the REST API spells it.
    pub fn status_name(&self) -> &'static str {
        if self.is_closed { "close" } else { "open" }
    }

    pub fn require_open(&self) -> Result<()> {
        if self.is_closed {
            return Err(ErrorKind::IndexClosed.because("closed").in_index(&self.name));
        }
        Ok(())
    }

    pub fn shard_id(&self, number: u32) -> ShardId {
        ShardId { index: self.uuid.clone(), number }
    }
}
