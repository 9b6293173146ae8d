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
use super::{Aliases, Definitions};
use crate::error::{ErrorKind, Result};
use crate::mapping::Mapping;
use crate::platform::{Fact, ShardOutline, clock, random};
use crate::settings::{ClusterSettings, Durability, Fullness, IndexSettings, Roles};
use crate::shard::{CopyId, ShardId};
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

/// The copies of one shard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShardRouting {
    /// Rises each time that a primary is assigned or promoted. The first has term 1.
    pub primary_term: u64,
    /// The copies that hold every acknowledged write, running or not, and whose disk each is on.
    /// Empty only until the shard's first primary has started.
    pub in_sync: BTreeMap<CopyId, NodeId>,
    pub primary: ShardCopy,
    /// Includes the targets of relocations, even the primary's.
    pub replicas: Vec<ShardCopy>,
    /// The last relocation, if it failed.
    pub failed_move: Option<Vacancy>,
}

impl ShardRouting {
    /// The primary, and then the replicas.
    pub fn copies(&self) -> impl DoubleEndedIterator<Item = &ShardCopy> {
        std::iter::once(&self.primary).chain(&self.replicas)
    }

    /// [`ShardRouting::copies`] without the targets of relocations: the copies as users count them.
    pub fn listed_copies(&self) -> impl Iterator<Item = &ShardCopy> {
        self.copies().filter(|copy| copy.replaces().is_none())
    }

    /// The primary and the number of replicas.
    pub fn wanted_copies(&self) -> usize {
        self.listed_copies().count()
    }

    pub fn copy(&self, id: &CopyId) -> Option<&ShardCopy> {
        self.copies().find(|copy| copy.is(id))
    }

    pub fn copy_on(&self, node: &NodeId) -> Option<&ShardCopy> {
        self.copies().find(|copy| copy.node() == Some(node))
    }

    /// Where `source` is moving to.
    pub fn relocation_of(&self, source: &CopyId) -> Option<&Placement> {
        self.replicas.iter().find(|copy| copy.replaces() == Some(source))?.placement()
    }

    /// Where `copy` is moving to.
    pub fn relocating_node(&self, copy: &ShardCopy) -> Option<&NodeId> {
        Some(&self.relocation_of(&copy.placement()?.copy)?.node)
    }

    /// The state of `copy`, as the REST API spells it.
    pub fn state_name(&self, copy: &ShardCopy) -> &'static str {
        match copy {
            ShardCopy::Unassigned(_) => "UNASSIGNED",
            ShardCopy::Initializing(..) => "INITIALIZING",
            ShardCopy::Started(_) if self.relocating_node(copy).is_some() => "RELOCATING",
            ShardCopy::Started(_) => "STARTED",
        }
    }

    /// Whether `copy` is a replica that waits for its node to return.
    pub fn is_delayed(&self, copy: &ShardCopy) -> bool {
        copy.unassigned().is_some_and(|vacancy| vacancy.delayed) && *copy != self.primary
    }

    pub fn is_in_sync_on(&self, node: &NodeId) -> bool {
        self.in_sync.values().any(|holder| holder == node)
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

    pub fn node(&self) -> Option<&NodeId> {
        self.placement().map(|placement| &placement.node)
    }

    pub fn is(&self, id: &CopyId) -> bool {
        self.placement().is_some_and(|placement| placement.copy == *id)
    }

    /// The source, if this is the target of a relocation.
    pub fn replaces(&self) -> Option<&CopyId> {
        self.placement()?.replaces.as_ref()
    }

    pub fn unassigned(&self) -> Option<&Vacancy> {
        self.vacancy().filter(|_| self.placement().is_none())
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub node: NodeId,
    pub copy: CopyId,
    /// In the target of a relocation, its source.
    pub replaces: Option<CopyId>,
}

/// Why a copy is not started, and since when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vacancy {
    pub reason: VacancyReason,
    pub since_millis: i64,
    /// How often in a row the copy has failed.
    pub failures: u32,
    pub details: Option<String>,
    /// The assignment that ended.
    pub last: Option<Placement>,
    /// Whether, as a replica, it still waits for its node to return.
    pub delayed: bool,
}

impl Vacancy {
    pub(super) fn new(reason: VacancyReason) -> Vacancy {
        Vacancy {
            reason,
            since_millis: clock::now_millis(),
            failures: 0,
            details: None,
            last: None,
            delayed: false,
        }
    }

    pub fn last_node(&self) -> Option<&NodeId> {
        self.last.as_ref().map(|placement| &placement.node)
    }

    pub(super) fn is_left_by(&self, node: &NodeId) -> bool {
        self.reason == VacancyReason::NodeLeft && self.last_node() == Some(node)
    }

    pub(super) fn has_failed_on(&self, node: &NodeId) -> bool {
        self.reason == VacancyReason::Failed && self.last_node() == Some(node)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum VacancyReason {
    IndexCreated,
    ReplicaAdded,
    NodeLeft,
    Failed,
    /// It was recovering from a primary that failed.
    PrimaryFailed,
    Cancelled,
    Relocation,
    ForcedStalePrimary,
    ForcedEmptyPrimary,
}

impl VacancyReason {
    /// As the REST API spells it.
    pub fn name(self) -> &'static str {
        match self {
            VacancyReason::IndexCreated => "INDEX_CREATED",
            VacancyReason::ReplicaAdded => "REPLICA_ADDED",
            VacancyReason::NodeLeft => "NODE_LEFT",
            VacancyReason::Failed => "ALLOCATION_FAILED",
            VacancyReason::PrimaryFailed => "PRIMARY_FAILED",
            VacancyReason::Cancelled => "REROUTE_CANCELLED",
            VacancyReason::Relocation => "REALLOCATED_REPLICA",
            VacancyReason::ForcedStalePrimary => "MANUAL_ALLOCATION",
            VacancyReason::ForcedEmptyPrimary => "FORCED_EMPTY_PRIMARY",
        }
    }
}
