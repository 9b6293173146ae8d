//! The health of the cluster or of some indices, and waiting for it to improve.

use std::ops::{Bound, RangeBounds};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::{
    ClusterState, Health, HealthStatus, IndexExpression, IndexState, PendingTask,
};
use crate::error::{ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::settings::ActiveShardCount;

pub(crate) struct ClusterHealth {
    pub indices: IndexExpression,
    pub conditions: Conditions,
    /// First waits for the tasks that the master has now.
    pub after_tasks: bool,
    /// Answers from what this node knows, with or without a master.
    pub local: bool,
    pub timeout: Duration,
    pub master_timeout: Duration,
}

/// What to wait for, besides that the named indices exist.
#[derive(Default)]
pub(crate) struct Conditions {
    /// This or better.
    pub status: Option<HealthStatus>,
    /// Counted over all the indices together.
    pub active_copies: Option<ActiveShardCount>,
    pub nodes: Option<NodeCount>,
    pub none_initializing: bool,
    pub none_relocating: bool,
}

pub(crate) struct HealthReport {
    pub cluster_name: String,
    pub timed_out: bool,
    pub nodes: usize,
    pub data_nodes: usize,
    pub total: Health,
    pub indices: Vec<Arc<IndexState>>,
    pub backlog: Vec<PendingTask>,
}

impl Action for ClusterHealth {
    const NAME: &'static str = "cluster:monitor/health";
    const ACCESS: Access = Access::Monitor;
    type Response = HealthReport;

    async fn run(self, context: &Context) -> Result<HealthReport> {
        let cluster = &context.cluster;
        let started = Instant::now();
        let remaining = || self.timeout.saturating_sub(started.elapsed());
        cluster.state_to_report(self.local, self.master_timeout).await?;

        let tasks_done = match self.after_tasks {
            true => cluster.wait_for_tasks(remaining()).await,
            false => Ok(()),
        };
        let tasks_timed_out = match tasks_done {
            Err(error) if error.kind() == ErrorKind::MasterTimeout => true,
            done => done.map(|()| false)?,
        };
        let is_stale = |state: &ClusterState| state.master.is_none() && !self.local;
        let settled = cluster.wait_for(remaining(), |state| match self.assess(state) {
            _ if is_stale(state) => None,
            Ok(assessment) if !assessment.is_satisfying => None,
            settled => Some(settled),
        });
        let assessment = settled.await.unwrap_or_else(|| match cluster.state() {
            state if is_stale(&state) => Err(cluster.no_master()),
            state => self.assess(&state),
        })?;
        Ok(HealthReport {
            cluster_name: context.settings.cluster_name.clone(),
            timed_out: tasks_timed_out || !assessment.is_satisfying,
            nodes: assessment.nodes,
            data_nodes: assessment.data_nodes,
            total: assessment.total,
            indices: assessment.indices,
            backlog: cluster.backlog(),
        })
    }
}

struct Assessment {
    is_satisfying: bool,
    nodes: usize,
    data_nodes: usize,
    total: Health,
    indices: Vec<Arc<IndexState>>,
}

impl ClusterHealth {
    fn assess(&self, state: &ClusterState) -> Result<Assessment> {
        let nodes = state.nodes.len();
        let data_nodes = state.nodes.values().filter(|node| node.holds_data()).count();
        let indices = match self.indices.resolve_with_closed(state) {
            // It may be about to be created, and until then its data is out of reach.
            Err(error) if error.kind() == ErrorKind::IndexNotFound => {
                let total = Health { status: HealthStatus::Red, ..Health::default() };
                return Ok(Assessment {
                    is_satisfying: false,
                    nodes,
                    data_nodes,
                    total,
                    indices: Vec::new(),
                });
            }
            resolved => resolved?,
        };
        let total = state.health_of(&indices);
        Ok(Assessment {
            is_satisfying: self.conditions.hold(&total, nodes),
            nodes,
            data_nodes,
            total,
            indices,
        })
    }
}

impl Conditions {
    fn hold(&self, health: &Health, nodes: usize) -> bool {
        let active_copies = match self.active_copies {
            Some(ActiveShardCount::All) => health.copies(),
            Some(ActiveShardCount::AtLeast(count)) => count,
            None => 0,
        };
        health.active >= active_copies
            && self.status.is_none_or(|status| health.status <= status)
            && self.nodes.is_none_or(|wanted| wanted.0.contains(&nodes))
            && !(self.none_initializing && health.initializing > 0)
            && !(self.none_relocating && health.relocating > 0)
    }
}

/// A number of nodes such as `3`, `>=3` or `ge(3)`.
#[derive(Clone, Copy)]
pub(crate) struct NodeCount((Bound<usize>, Bound<usize>));

impl FromStr for NodeCount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<NodeCount, Self::Err> {
        const EXPECTED: &str =
            "write a number, alone or as in >=3, <=3, >3, <3, ge(3), le(3), gt(3) or lt(3)";
        let (comparison, number) = match text.strip_suffix(')') {
            Some(call) => call.split_once('(').ok_or(EXPECTED)?,
            None => {
                text.split_at(text.find(|symbol: char| symbol.is_ascii_digit()).ok_or(EXPECTED)?)
            }
        };
        let count = number.parse().map_err(|_| EXPECTED)?;
        Ok(NodeCount(match comparison {
            "" => (Bound::Included(count), Bound::Included(count)),
            ">=" | "ge" => (Bound::Included(count), Bound::Unbounded),
            ">" | "gt" => (Bound::Excluded(count), Bound::Unbounded),
            "<=" | "le" => (Bound::Unbounded, Bound::Included(count)),
            "<" | "lt" => (Bound::Unbounded, Bound::Excluded(count)),
            _ => return Err(EXPECTED),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_nodes_takes_both_spellings_of_each_comparison() {
        let cases: [(&[&str], &[usize]); 5] = [
            (&["2"], &[2]),
            (&[">=2", "ge(2)"], &[2, 3]),
            (&[">2", "gt(2)"], &[3]),
            (&["<=2", "le(2)"], &[1, 2]),
            (&["<2", "lt(2)"], &[1]),
        ];
        for (spellings, expected) in cases {
            for text in spellings {
                let conditions = Conditions { nodes: text.parse().ok(), ..Conditions::default() };
                let met = (1..=3).filter(|nodes| conditions.hold(&Health::default(), *nodes));
                assert_eq!(met.collect::<Vec<_>>(), expected, "{text}");
            }
        }
        for text in ["", "-1", "=2", "ge(2", "ge()", "2é", "99999999999999999999999"] {
            assert!(text.parse::<NodeCount>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_better_status_will_do_but_all_copies_means_replicas_too() {
        let yellow =
            Health { status: HealthStatus::Yellow, active: 2, unassigned: 2, ..Health::default() };
        let status = |status| Conditions { status: Some(status), ..Conditions::default() };
        assert!(status(HealthStatus::Red).hold(&yellow, 1));
        assert!(!status(HealthStatus::Green).hold(&yellow, 1));
        let copies = |count| Conditions { active_copies: Some(count), ..Conditions::default() };
        assert!(copies(ActiveShardCount::AtLeast(2)).hold(&yellow, 1));
        assert!(!copies(ActiveShardCount::All).hold(&yellow, 1));
    }
}
