//! Every way in which the copies of a shard change. The rules that keep acknowledged writes safe
//! are all here; the rest of allocation only chooses among these steps.
//!
//! - Only an in-sync copy becomes primary, and each new primary has a higher term.
//! - Every started copy is in sync. One that fails or leaves stays in sync, until the primary has
//!   had a write that it missed, its folder is given to a recovery, or it is no longer needed.
//! - Replicas exist only beside a started primary, whose own entry is never removed.

use std::mem;

use crate::cluster::{Placement, ShardCopy, ShardRouting, Vacancy, VacancyReason};
use crate::shard::CopyId;
use crate::transport::NodeId;

impl ShardRouting {
    /// Gives the unassigned primary to `node`, which is in sync unless no copy is.
    pub(super) fn assign_primary(&mut self, node: &NodeId) {
        let placement = Placement::on(node);
        if !self.in_sync.is_empty() {
            assert!(self.is_in_sync_on(node), "a stale copy must not become primary");
            self.forget_copy_on(node);
            self.in_sync.insert(placement.copy.clone(), node.clone());
        }
        let ShardCopy::Unassigned(vacancy) = &mut self.primary else {
            panic!("the primary is assigned already");
        };
        // The replica that waited for this node now waits for the former primary's.
        let waited = self.replicas.iter_mut().find_map(|replica| match replica {
            ShardCopy::Unassigned(waited) if waited.is_left_by(node) => Some(waited),
            _ => None,
        });
        if let Some(waited) = waited.filter(|_| vacancy.reason == VacancyReason::NodeLeft) {
            mem::swap(vacancy, waited);
        }
        self.primary = ShardCopy::Initializing(placement, vacancy.clone());
        self.primary_term += 1;
    }

    /// Gives the unassigned replica at `position` to `node`.
    pub(super) fn assign_replica(&mut self, position: usize, node: &NodeId) {
        let ShardCopy::Unassigned(vacancy) = self.replicas[position].clone() else {
            panic!("the replica is assigned already");
        };
        let placement = self.place_recovery(node);
        self.replicas[position] = ShardCopy::Initializing(placement, vacancy);
    }

    /// Adds a copy on `node`, which takes the place of `source` once it has started.
    pub(super) fn relocate(&mut self, source: &CopyId, node: &NodeId) {
        let placement = Placement { replaces: Some(source.clone()), ..self.place_recovery(node) };
        let failures = self.failed_move.as_ref().map_or(0, |failed| failed.failures);
        let vacancy = Vacancy { failures, ..Vacancy::new(VacancyReason::Relocation) };
        self.replicas.push(ShardCopy::Initializing(placement, vacancy));
    }

    fn place_recovery(&mut self, node: &NodeId) -> Placement {
        assert!(self.active_primary().is_some(), "a replica recovers from a started primary");
        assert!(self.copy_on(node).is_none(), "a node holds one copy of a shard at most");
        // The recovery may rewrite what the node has on its disk.
        self.forget_copy_on(node);
        Placement::on(node)
    }

    /// Starts `copy`, if it is initializing.
    pub(in crate::cluster) fn start(&mut self, copy: &CopyId) {
        let Some(ShardCopy::Initializing(placement, _)) = self.copy(copy).cloned() else {
            return;
        };
        self.in_sync.insert(copy.clone(), placement.node.clone());
        self.backup = None;
        let started = ShardCopy::Started(Placement { replaces: None, ..placement });
        let Some(source) = placement.replaces else {
            *self.slot_of(copy) = started;
            return;
        };
        self.replicas.retain(|replica| !replica.is(copy));
        if self.primary.is(&source) {
            self.primary_term += 1;
        }
        *self.slot_of(&source) = started;
        self.in_sync.remove(&source);
        self.failed_move = None;
    }

    /// Ends the assignment `copy` after a failure.
    pub(in crate::cluster) fn fail(&mut self, copy: &CopyId, reason: &str) {
        let earlier = self.copy(copy).and_then(ShardCopy::vacancy);
        let vacancy = Vacancy {
            failures: earlier.map_or(0, |earlier| earlier.failures).saturating_add(1),
            details: Some(reason.to_owned()),
            ..Vacancy::new(VacancyReason::Failed)
        };
        self.vacate(copy, vacancy);
    }

    /// Ends the assignment `copy`, if it still exists. Its entry in `in_sync` stays.
    pub(super) fn vacate(&mut self, copy: &CopyId, vacancy: Vacancy) {
        let Some(placement) = self.copy(copy).and_then(ShardCopy::placement).cloned() else {
            return;
        };
        let is_relocation_target = placement.replaces.is_some();
        let vacancy = Vacancy { last: Some(placement), ..vacancy };
        if is_relocation_target {
            self.replicas.retain(|replica| !replica.is(copy));
            self.failed_move = Some(vacancy).filter(|vacancy| vacancy.failures > 0);
            return;
        }
        if self.primary.is(copy) && !self.promote() {
            self.abandon_recoveries();
        }
        // A copy that was moving away has a successor under way already.
        let target = self.replicas.iter().position(|replica| replica.replaces() == Some(copy));
        *self.slot_of(copy) = match target.map(|position| self.replicas.remove(position)) {
            Some(ShardCopy::Initializing(target, _)) => {
                ShardCopy::Initializing(Placement { replaces: None, ..target }, vacancy)
            }
            _ => ShardCopy::Unassigned(vacancy),
        };
    }

    /// Has a started replica trade places with the primary, if there is one.
    fn promote(&mut self) -> bool {
        let started = (0..self.replicas.len()).filter_map(|position| {
            let ShardCopy::Started(placement) = &self.replicas[position] else { return None };
            assert!(self.in_sync.contains_key(&placement.copy), "a started copy is in sync");
            Some((self.relocation_of(&placement.copy).is_some(), position))
        });
        // One that is moving away would soon have to hand over again.
        let Some((_, position)) = started.min() else {
            return false;
        };
        mem::swap(&mut self.primary, &mut self.replicas[position]);
        self.primary_term += 1;
        true
    }

    fn abandon_recoveries(&mut self) {
        self.replicas.retain(|replica| replica.replaces().is_none());
        for replica in &mut self.replicas {
            if let Some(placement) = replica.placement() {
                let last = Some(placement.clone());
                let vacancy = Vacancy { last, ..Vacancy::new(VacancyReason::PrimaryFailed) };
                *replica = ShardCopy::Unassigned(vacancy);
            }
        }
    }

    /// Adds or drops replicas. Those with the least to lose are dropped first.
    pub(super) fn set_replica_count(&mut self, wanted: usize) {
        let added = ShardCopy::Unassigned(Vacancy::new(VacancyReason::ReplicaAdded));
        let missing = (wanted + 1).saturating_sub(self.wanted_copies());
        self.replicas.extend(std::iter::repeat_n(added, missing));
        let surplus = self.wanted_copies() - (wanted + 1);
        let mut replicas = mem::take(&mut self.replicas);
        let targets: Vec<_> = replicas.extract_if(.., |copy| copy.replaces().is_some()).collect();
        let is_moving =
            |source: &CopyId| targets.iter().any(|copy| copy.replaces() == Some(source));
        replicas.sort_by_key(|replica| match replica {
            ShardCopy::Started(placement) => (0, is_moving(&placement.copy)),
            ShardCopy::Initializing(..) => (1, false),
            ShardCopy::Unassigned(vacancy) => (2, vacancy.last.is_none()),
        });
        for dropped in replicas.split_off(replicas.len() - surplus) {
            if let ShardCopy::Started(dropped) = dropped {
                self.in_sync.remove(&dropped.copy);
            }
        }
        self.replicas = replicas;
        for target in targets {
            if target.replaces().is_some_and(|source| self.copy(source).is_some()) {
                self.replicas.push(target);
            }
        }
    }

    /// Whether copies are listed as in sync that the shard has no more use for.
    pub(super) fn has_spare_entries(&self) -> bool {
        let started = self.active_copies().count();
        started == self.wanted_copies() && self.in_sync.len() > started
    }

    pub(super) fn prune_spare_entries(&mut self) {
        let mut in_sync = mem::take(&mut self.in_sync);
        in_sync.retain(|copy, _| self.copy(copy).is_some());
        self.in_sync = in_sync;
    }

    /// Gives up the acknowledged writes: the unassigned primary opens whatever `node` has on its
    /// disk, or else starts empty there.
    pub(super) fn force_primary(&mut self, node: &NodeId, from_disk: bool) {
        self.in_sync.clear();
        self.backup = None;
        if from_disk {
            self.in_sync.insert(CopyId::generate(), node.clone());
        }
        self.primary = ShardCopy::Unassigned(Vacancy::new(match from_disk {
            true => VacancyReason::ForcedStalePrimary,
            false => VacancyReason::ForcedEmptyPrimary,
        }));
        self.assign_primary(node);
    }

    fn forget_copy_on(&mut self, node: &NodeId) {
        self.in_sync.retain(|_, holder| holder != node);
    }

    fn slot_of(&mut self, copy: &CopyId) -> &mut ShardCopy {
        self.copies_mut().find(|slot| slot.is(copy)).expect("the copy is assigned")
    }

    pub(super) fn copies_mut(&mut self) -> impl Iterator<Item = &mut ShardCopy> {
        std::iter::once(&mut self.primary).chain(&mut self.replicas)
    }
}

impl Placement {
    fn on(node: &NodeId) -> Placement {
        Placement { node: node.clone(), copy: CopyId::generate(), replaces: None }
    }
}
