//! What the nodes of a cluster agree on: who they are, which indices exist, and where the copies
//! of each shard live.
//!
//! A state never changes once it is shared. Its successor shares every index that stayed the same.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::mapping::Mapping;
use crate::platform::{clock, random};
use crate::settings::{IndexSettings, Roles};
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
    /// By name. Removing an index from here deletes it: its UUID then enters the graveyard.
    pub indices: BTreeMap<Arc<str>, Arc<IndexState>>,
    /// The indices that were deleted last, oldest first. Nothing else lets a node delete the
    /// folder of an index.
    pub graveyard: Arc<VecDeque<Tombstone>>,
}

impl ClusterState {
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

    pub(super) fn shards(&self) -> impl Iterator<Item = (ShardId, &ShardRouting)> {
        self.indices.values().flat_map(|index| {
            (0..).zip(&index.shards).map(|(number, shard)| (index.shard_id(number), shard))
        })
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
    pub uuid: Arc<str>,
    pub created_millis: i64,
    pub settings: Arc<IndexSettings>,
    pub mapping: Arc<Mapping>,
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
        };
        IndexState {
            name: name.into(),
            uuid: random::uuid().into(),
            created_millis: clock::now_millis(),
            shards: vec![shard; settings.number_of_shards as usize],
            settings: Arc::new(settings),
            mapping: Arc::new(mapping),
        }
    }

    pub fn shard_id(&self, number: u32) -> ShardId {
        ShardId { index: self.uuid.clone(), number }
    }
}

/// The copies of one shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShardRouting {
    /// Rises each time that a primary is assigned. The first has term 1.
    pub primary_term: u64,
    /// The copies that hold every acknowledged write, running or not, and whose disk each is on.
    /// Empty only until the shard's first primary has started.
    pub in_sync: BTreeMap<CopyId, NodeId>,
    pub primary: ShardCopy,
    pub replicas: Vec<ShardCopy>,
}

impl ShardRouting {
    /// The primary, and then the replicas.
    pub fn copies(&self) -> impl Iterator<Item = &ShardCopy> {
        std::iter::once(&self.primary).chain(&self.replicas)
    }

    /// Whether the primary is being created or recovered. One that has failed before is retried
    /// without end, so it is not worth waiting for.
    pub fn is_opening(&self) -> bool {
        matches!(&self.primary, ShardCopy::Initializing(_, vacancy) if vacancy.failures == 0)
    }

    pub fn active_primary(&self) -> Option<&NodeId> {
        self.primary.active_node()
    }

    /// What a copy that is not started will start from, as the REST API spells it.
    pub fn recovery_source(&self, is_primary: bool) -> &'static str {
        match (is_primary, self.in_sync.is_empty()) {
            (true, true) => "EMPTY_STORE",
            (true, false) => "EXISTING_STORE",
            (false, _) => "PEER",
        }
    }

    /// The nodes that can answer a read, the primary's first.
    pub fn active_copies(&self) -> impl Iterator<Item = &NodeId> {
        self.copies().filter_map(ShardCopy::active_node)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ShardCopy {
    Unassigned(Vacancy),
    /// Its node is creating or recovering it.
    Initializing(Placement, Vacancy),
    Started(Placement),
}

impl ShardCopy {
    pub fn placement(&self) -> Option<&Placement> {
        match self {
            ShardCopy::Unassigned(_) => None,
            ShardCopy::Initializing(placement, _) | ShardCopy::Started(placement) => {
                Some(placement)
            }
        }
    }

    pub fn vacancy(&self) -> Option<&Vacancy> {
        match self {
            ShardCopy::Unassigned(vacancy) | ShardCopy::Initializing(_, vacancy) => Some(vacancy),
            ShardCopy::Started(_) => None,
        }
    }

    pub fn active_node(&self) -> Option<&NodeId> {
        match self {
            ShardCopy::Started(placement) => Some(&placement.node),
            _ => None,
        }
    }

    /// As the REST API spells it.
    pub fn state_name(&self) -> &'static str {
        match self {
            ShardCopy::Unassigned(_) => "UNASSIGNED",
            ShardCopy::Initializing(..) => "INITIALIZING",
            ShardCopy::Started(_) => "STARTED",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub node: NodeId,
    pub copy: CopyId,
}

/// Names the files of one copy, from their creation on and across restarts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CopyId(Arc<str>);

impl CopyId {
    pub(super) fn generate() -> CopyId {
        CopyId(random::uuid().into())
    }
}

/// Why a copy is not started, and since when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vacancy {
    pub reason: VacancyReason,
    pub since_millis: i64,
    /// How often in a row the copy has failed.
    pub failures: u32,
    /// The last failure.
    pub details: Option<String>,
}

impl Vacancy {
    pub(super) fn new(reason: VacancyReason) -> Vacancy {
        Vacancy { reason, since_millis: clock::now_millis(), failures: 0, details: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum VacancyReason {
    IndexCreated,
    ReplicaAdded,
    NodeRestarted,
    Failed,
}

impl VacancyReason {
    /// As the REST API spells it.
    pub fn name(self) -> &'static str {
        match self {
            VacancyReason::IndexCreated => "INDEX_CREATED",
            VacancyReason::ReplicaAdded => "REPLICA_ADDED",
            VacancyReason::NodeRestarted => "CLUSTER_RECOVERED",
            VacancyReason::Failed => "ALLOCATION_FAILED",
        }
    }
}
