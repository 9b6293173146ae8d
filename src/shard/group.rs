//! What a primary knows of its replicas, and what follows from it. No I/O.
//!
//! A write is answered once every *required* copy has it: those that the cluster state calls in
//! sync, and those that are about to be. A recovering copy becomes required when it has nearly
//! caught up, and may call itself in sync once it has all that was written before that moment. So no
//! acknowledged write is missing from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::CopyId;
use crate::engine::{Export, SeqNo};
use crate::transport::NodeId;

/// A primary's part of the cluster state. It lists the other copies only.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Leadership {
    pub term: u64,
    pub in_sync: BTreeMap<CopyId, NodeId>,
    /// The copies that are running or recovering.
    pub assigned: BTreeMap<CopyId, NodeId>,
}

/// How far a replica has come, or has to.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Position {
    pub seq_no: SeqNo,
    /// A primary with nothing to replicate raises the round to learn that it is still the primary.
    pub round: u64,
}

impl Position {
    fn reaches(self, goal: Position) -> bool {
        self.seq_no >= goal.seq_no && self.round >= goal.round
    }

    fn advance(&mut self, other: Position) {
        *self =
            Position { seq_no: self.seq_no.max(other.seq_no), round: self.round.max(other.round) };
    }
}

#[derive(Default)]
pub(super) struct Group {
    /// `None` on a replica.
    pub leadership: Option<Leadership>,
    /// Every in-sync copy has the history up to here. Never moves back.
    pub global_checkpoint: SeqNo,
    /// The furthest that anyone has waited for.
    pub demand: Position,
    pub followers: BTreeMap<CopyId, Follower>,
    /// How far the in-sync copies had come that no longer run. Each stays until it misses a write.
    departed: BTreeMap<CopyId, Position>,
}

#[derive(Default)]
pub(super) struct Follower {
    pub position: Position,
    /// The end of the log when the copy became required.
    pub barrier: Option<SeqNo>,
    /// It has to reopen its engine before it can follow, which may take long.
    pub is_rewinding: bool,
    pub export: Option<Arc<Export>>,
}

impl Group {
    pub fn term(&self) -> Option<u64> {
        self.leadership.as_ref().map(|leadership| leadership.term)
    }

    pub fn lead(&mut self, leadership: Leadership) {
        let gone = self.followers.extract_if(.., |copy, _| !leadership.assigned.contains_key(copy));
        self.departed.extend(gone.map(|(copy, follower)| (copy, follower.position)));
        self.departed.retain(|copy, _| leadership.in_sync.contains_key(copy));
        self.leadership = Some(leadership);
    }

    pub fn is_assigned(&self, copy: &CopyId) -> bool {
        self.leadership.as_ref().is_some_and(|leadership| leadership.assigned.contains_key(copy))
    }

    pub fn acknowledge(&mut self, copy: &CopyId, position: Position) {
        if let Some(follower) = self.followers.get_mut(copy) {
            follower.position.advance(position);
            (follower.is_rewinding, follower.export) = (false, None);
        }
    }

    pub fn want(&mut self, goal: Position) {
        self.demand.advance(goal);
    }

    pub fn is_caught_up(&self, copy: &CopyId) -> bool {
        self.followers.get(copy).is_some_and(|follower| {
            follower.barrier.is_some_and(|barrier| follower.position.seq_no >= barrier)
        })
    }

    pub fn required(&self) -> impl Iterator<Item = (&CopyId, &NodeId)> {
        self.leadership.iter().flat_map(|Leadership { in_sync, assigned, .. }| {
            let has_barrier = |copy| {
                self.followers
                    .get(copy)
                    .is_some_and(|follower: &Follower| follower.barrier.is_some())
            };
            in_sync.iter().chain(
                assigned
                    .iter()
                    .filter(move |(copy, _)| !in_sync.contains_key(*copy) && has_barrier(*copy)),
            )
        })
    }

    /// The required copies that have not reached `goal`.
    pub fn behind(&self, goal: Position) -> impl Iterator<Item = &CopyId> {
        self.required().map(|(copy, _)| copy).filter(move |copy| !self.position(copy).reaches(goal))
    }

    pub fn position(&self, copy: &CopyId) -> Position {
        let running = self.followers.get(copy).map(|follower| &follower.position);
        running.or(self.departed.get(copy)).copied().unwrap_or_default()
    }

    /// `local` is how far the primary's own log has come.
    pub fn advance_global_checkpoint(&mut self, local: SeqNo) {
        let lowest =
            self.required().map(|(copy, _)| self.position(copy).seq_no).fold(local, SeqNo::min);
        self.global_checkpoint = self.global_checkpoint.max(lowest);
    }

    /// The translog has to keep what follows this.
    pub fn slowest_follower(&self) -> Option<SeqNo> {
        self.followers.values().map(|follower| follower.position.seq_no).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seq_no: i64) -> Position {
        Position { seq_no: SeqNo(seq_no), round: 0 }
    }

    #[test]
    fn a_recovering_copy_holds_writes_up_before_it_is_called_in_sync() {
        let (copy, mut group) = (CopyId::generate(), Group::default());
        group.lead(Leadership {
            term: 1,
            assigned: [(copy.clone(), NodeId::generate())].into(),
            ..Leadership::default()
        });
        group.followers.entry(copy.clone()).or_default();
        group.acknowledge(&copy, at(5));
        assert_eq!(group.behind(at(9)).count(), 0);

        group.followers.get_mut(&copy).unwrap().barrier = Some(SeqNo(9));
        assert_eq!(group.behind(at(10)).count(), 1);
        assert!(!group.is_caught_up(&copy));
        group.acknowledge(&copy, at(9));
        assert!(group.is_caught_up(&copy));
    }

    #[test]
    fn a_copy_that_leaves_stays_in_sync_until_it_misses_a_write() {
        let (copy, mut group) = (CopyId::generate(), Group::default());
        let in_sync = BTreeMap::from([(copy.clone(), NodeId::generate())]);
        group.lead(Leadership { term: 1, in_sync: in_sync.clone(), assigned: in_sync.clone() });
        group.followers.entry(copy.clone()).or_default();
        group.acknowledge(&copy, at(5));

        group.lead(Leadership { term: 1, in_sync, assigned: BTreeMap::new() });
        assert_eq!((group.behind(at(5)).count(), group.behind(at(6)).count()), (0, 1));
        assert_eq!(group.slowest_follower(), None);
    }

    #[test]
    fn a_copy_that_is_gone_holds_writes_up_until_the_master_has_removed_it() {
        let (copy, mut group) = (CopyId::generate(), Group::default());
        group.lead(Leadership {
            term: 2,
            in_sync: [(copy, NodeId::generate())].into(),
            ..Leadership::default()
        });
        group.advance_global_checkpoint(SeqNo(3));
        assert_eq!((group.behind(at(3)).count(), group.global_checkpoint), (1, SeqNo::NONE));

        group.lead(Leadership { term: 2, ..Leadership::default() });
        group.advance_global_checkpoint(SeqNo(3));
        assert_eq!((group.behind(at(3)).count(), group.global_checkpoint), (0, SeqNo(3)));
    }
}
