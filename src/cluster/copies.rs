//! The copies of one shard in the cluster state: where each is, or why it is nowhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::platform::clock;
use crate::repository::Backup;
use crate::shard::CopyId;
use crate::transport::NodeId;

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
    /// What the first primary is to start from, until it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Arc<Backup>>,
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
            (true, true) if self.backup.is_some() => "SNAPSHOT",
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

    /// Whether its index has just come to be.
    pub fn is_new(&self) -> bool {
        matches!(self.reason, VacancyReason::IndexCreated | VacancyReason::Restored)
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
    Restored,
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
            VacancyReason::Restored => "NEW_INDEX_RESTORED",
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
