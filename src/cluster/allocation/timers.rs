//! How long copies wait: after a failure, and for a node to return.
//!
//! The master keeps this to itself, since a pause can only be measured on one node's clock. A new
//! master starts every pause anew.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::cluster::backoff;
use crate::cluster::{ClusterState, Placement, ShardCopy, Vacancy, VacancyReason};
use crate::platform::clock::Instant;
use crate::shard::{CopyId, ShardId};
use crate::transport::NodeId;

const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(20);
/// Nothing is missing while a move waits, and each attempt may copy the whole shard.
const LONGEST_MOVE_PAUSE: Duration = Duration::from_secs(120);
/// A copy that starts, but fails again this soon after its retry, has not recovered.
const PROBATION: Duration = Duration::from_secs(5);
/// By then a new master has removed the nodes that died before its election.
const DETECTION_TIME: Duration = Duration::from_secs(6);

#[derive(Clone, Default)]
pub(in crate::cluster) struct Retries {
    /// By the assignment that ended.
    waits: BTreeMap<CopyId, Wait>,
    /// The failures that are still held against a node.
    probations: BTreeMap<(ShardId, NodeId), Wait>,
    election: Option<Election>,
}

#[derive(Clone, Copy)]
struct Wait {
    since: Instant,
    due: Instant,
    /// Failures in a row.
    streak: u32,
}

#[derive(Clone)]
struct Election {
    at: Instant,
    incarnations: BTreeMap<NodeId, String>,
}

impl Retries {
    /// Starts the waits that are new in `state`, and forgets the settled ones.
    pub fn update(&mut self, state: &ClusterState, now: Instant) {
        self.election.get_or_insert_with(|| {
            let nodes = state.nodes.iter().map(|(id, node)| (id.clone(), node.incarnation.clone()));
            Election { at: now, incarnations: nodes.collect() }
        });
        self.probations.retain(|_, wait| now < wait.due + PROBATION);
        let known = std::mem::take(&mut self.waits);
        for index in state.indices.values() {
            for (number, shard) in (0..).zip(&index.shards) {
                let copies = shard.copies().filter_map(ShardCopy::unassigned);
                let copies = copies.map(|vacancy| (vacancy, LONGEST_RETRY_PAUSE));
                let moves = shard.failed_move.iter().map(|vacancy| (vacancy, LONGEST_MOVE_PAUSE));
                for (vacancy, longest) in copies.chain(moves) {
                    let Some(Placement { node, copy, .. }) = &vacancy.last else { continue };
                    let wait = match (vacancy.reason, known.get(copy)) {
                        (VacancyReason::Failed, Some(wait)) => *wait,
                        (VacancyReason::Failed, None) => {
                            let culprit = (index.shard_id(number), node.clone());
                            self.start_pause(culprit, vacancy.failures, longest, now)
                        }
                        (VacancyReason::NodeLeft, wait) if vacancy.delayed => {
                            let since = wait.map_or(now, |wait| wait.since);
                            Wait { since, due: since + index.settings.node_left_delay, streak: 0 }
                        }
                        _ => continue,
                    };
                    self.waits.insert(copy.clone(), wait);
                }
            }
        }
    }

    fn start_pause(
        &mut self,
        culprit: (ShardId, NodeId),
        failures: u32,
        longest: Duration,
        now: Instant,
    ) -> Wait {
        let earlier = self.probations.get(&culprit).map_or(0, |wait| wait.streak);
        let streak = failures.max(earlier.saturating_add(1));
        let wait = Wait { since: now, due: now + backoff::pause_after(streak, longest), streak };
        self.probations.insert(culprit, wait);
        wait
    }

    /// When the first wait ends that is still running at the time `now`.
    pub fn next_due(&self, now: Instant) -> Option<Instant> {
        let detected = self.election.iter().map(|election| election.at + DETECTION_TIME);
        self.waits.values().map(|wait| wait.due).chain(detected).filter(|due| *due > now).min()
    }

    /// Whether the copy has failed too recently to be tried again.
    pub(super) fn is_pausing(&self, vacancy: &Vacancy, now: Instant) -> bool {
        vacancy.failures > 0 && self.wait(vacancy).is_none_or(|wait| now < wait.due)
    }

    /// How often in a row the copy has failed, even if it started in between.
    pub(super) fn streak(&self, vacancy: &Vacancy) -> u32 {
        self.wait(vacancy).map_or(0, |wait| wait.streak)
    }

    pub(super) fn time_waited(&self, vacancy: &Vacancy, now: Instant) -> Duration {
        self.wait(vacancy).map_or(Duration::ZERO, |wait| now - wait.since)
    }

    /// The nodes that a new master knows only from its predecessor. After a power cut the state
    /// still calls their primaries started, though they may never be back.
    pub(super) fn unproven_nodes(&self, state: &ClusterState, now: Instant) -> BTreeSet<NodeId> {
        let inherited = state.nodes.iter().filter(|(id, node)| {
            state.master.as_ref() != Some(id)
                && self.election.as_ref().is_none_or(|election| {
                    now < election.at + DETECTION_TIME
                        && election.incarnations.get(id) == Some(&node.incarnation)
                })
        });
        inherited.map(|(id, _)| id.clone()).collect()
    }

    fn wait(&self, vacancy: &Vacancy) -> Option<&Wait> {
        self.waits.get(&vacancy.last.as_ref()?.copy)
    }
}
