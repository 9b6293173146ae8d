//! The master's decisions, without Raft or shards.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::allocation::Retries;
use super::diff::{Diff, MAX_TOMBSTONES};
use super::master::{self, Change};
use super::tasks::{CopyFailed, CopyStarted};
use super::{AddIndex, ClusterState, HealthStatus, MasterTask, NodeInfo, ShardRouting};
use crate::error::{Error, Result};
use crate::platform::clock::Instant;
use crate::platform::random;
use crate::settings::IndexSettings;
use crate::transport::NodeId;

struct Story {
    node: NodeId,
    state: ClusterState,
    retries: Retries,
    now: Instant,
}

impl Story {
    /// One node, on which the only shard of `logs` has been assigned.
    fn new() -> Story {
        let (state, retries) = Default::default();
        let mut story = Story { node: NodeId::generate(), state, retries, now: Instant::now() };
        story.restart();
        story.run(add_index("logs", json!({"number_of_replicas": 0})));
        story
    }

    fn batch(&mut self, changes: Vec<Change>) -> Vec<Result<()>> {
        let (diff, outcomes) = master::plan(&self.state, changes, &self.retries, self.now);
        if !diff.is_empty() {
            let stored: Diff = serde_json::from_value(json!(diff)).unwrap();
            self.state = stored.apply(&self.state).unwrap();
        }
        self.retries.update(&self.state, self.now);
        outcomes
    }

    fn run(&mut self, change: Change) {
        assert_eq!(self.batch(vec![change]), [Ok(())]);
    }

    fn restart(&mut self) {
        let node = self.node.clone();
        let info = NodeInfo {
            name: "one".to_owned(),
            incarnation: random::uuid(),
            transport_address: "127.0.0.1:9300".parse().unwrap(),
            http_address: "127.0.0.1:9300".parse().unwrap(),
            roles: Default::default(),
            attributes: Default::default(),
            fullness: Default::default(),
        };
        self.run(Box::new(move |state| {
            super::membership::take_office(state, &node, &info);
            Ok(())
        }));
    }

    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.batch(Vec::new());
    }

    fn shard(&self) -> &ShardRouting {
        &self.state.indices["logs"].shards[0]
    }

    /// The report that the primary has started.
    fn assignment(&self) -> CopyStarted {
        CopyStarted {
            shard: self.state.indices["logs"].shard_id(0),
            copy: self.shard().primary.placement().unwrap().copy.clone(),
            primary_term: self.shard().primary_term,
        }
    }

    fn summary(&self) -> (&str, u64, HealthStatus) {
        let shard = self.shard();
        (shard.state_name(&shard.primary), shard.primary_term, shard.health().status)
    }
}

fn change(task: impl MasterTask) -> Change {
    Box::new(|state| task.apply(state))
}

fn add_index(name: &str, settings: Value) -> Change {
    change(AddIndex::with_settings(name, settings))
}

fn remove_logs() -> Change {
    Box::new(|state| {
        state.indices.remove("logs");
        Ok(())
    })
}

fn failure(CopyStarted { shard, copy, .. }: CopyStarted) -> Change {
    change(CopyFailed { shard, copy, reason: "disk full".to_owned() })
}

#[test]
fn a_restart_reopens_the_same_copy_in_a_new_term_and_is_red_until_then() {
    let mut story = Story::new();
    assert_eq!(story.summary(), ("INITIALIZING", 1, HealthStatus::Yellow));
    let first = story.assignment();
    story.run(change(first.clone()));
    assert_eq!(story.summary(), ("STARTED", 1, HealthStatus::Green));

    story.restart();
    assert_eq!(story.summary(), ("INITIALIZING", 2, HealthStatus::Red));
    assert!(story.shard().in_sync.keys().eq([&story.assignment().copy]));
    assert_ne!(story.assignment().copy, first.copy);
    assert_eq!(story.shard().recovery_source(true), "EXISTING_STORE");
}

#[test]
fn a_late_report_changes_nothing() {
    let mut story = Story::new();
    let old = story.assignment();
    story.run(change(old.clone()));
    story.restart();
    let before = story.state.clone();
    story.run(change(old.clone()));
    story.run(failure(old));
    assert_eq!(story.state, before);
}

#[test]
fn a_failed_copy_is_retried_ever_more_slowly_and_never_replaced() {
    let mut story = Story::new();
    let first = story.assignment();
    story.run(change(first.clone()));
    let pauses = [100, 200, 400, 800, 1600, 3200, 6400, 12_800].into_iter().chain([20_000; 50]);
    for (term, pause) in (1..).zip(pauses) {
        story.run(failure(story.assignment()));
        story.wait(pause - 1);
        assert_eq!(story.summary(), ("UNASSIGNED", term, HealthStatus::Red));
        story.wait(1);
        assert_eq!(story.summary(), ("INITIALIZING", term + 1, HealthStatus::Red));
        assert!(story.shard().in_sync.keys().eq([&story.assignment().copy]));
        assert_ne!(story.assignment().copy, first.copy);
    }
    assert_eq!(story.shard().primary.vacancy().unwrap().details.as_deref(), Some("disk full"));
}

#[test]
fn a_copy_that_starts_only_to_fail_again_is_slowed_down_too() {
    let mut story = Story::new();
    for (uptime, pause) in [(0, 100), (10, 200), (10, 400), (60_000, 100)] {
        story.run(change(story.assignment()));
        story.wait(uptime);
        story.run(failure(story.assignment()));
        story.wait(pause - 1);
        assert_eq!(story.summary().0, "UNASSIGNED");
        story.wait(1);
        assert_eq!(story.summary().0, "INITIALIZING");
    }
}

#[test]
fn a_task_that_fails_leaves_no_trace_in_its_batch() {
    let mut story = Story::new();
    let half_done: Change = Box::new(|state| {
        state.indices.clear();
        Err(Error::illegal_argument("on second thoughts"))
    });
    let outcomes =
        story.batch(vec![add_index("a", json!({})), half_done, add_index("b", json!({}))]);
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert!(story.state.indices.keys().map(|name| &**name).eq(["a", "b", "logs"]));
    assert!(story.state.graveyard.is_empty());
}

#[test]
fn replicas_follow_their_setting_and_leave_the_shard_yellow() {
    let mut story = Story::new();
    story.run(change(story.assignment()));
    for (replicas, status) in [(2, HealthStatus::Yellow), (0, HealthStatus::Green)] {
        story.run(Box::new(move |state| {
            let settings = IndexSettings::from_json(json!({"number_of_replicas": replicas}))?;
            Arc::make_mut(state.indices.get_mut("logs").unwrap()).settings = Arc::new(settings);
            Ok(())
        }));
        let health = story.shard().health();
        assert_eq!((health.unassigned, health.status), (replicas, status));
    }
}

#[test]
fn an_index_replaced_within_one_batch_enters_the_bounded_graveyard() {
    let mut story = Story::new();
    let mut deleted = Vec::new();
    for _ in 0..=MAX_TOMBSTONES {
        deleted.push(story.state.indices["logs"].uuid.clone());
        story.batch(vec![remove_logs(), add_index("logs", json!({}))]);
    }
    assert!(story.state.graveyard.iter().map(|tombstone| &tombstone.uuid).eq(&deleted[1..]));
}

#[test]
fn a_task_that_is_sent_again_takes_effect_once_and_still_succeeds() {
    let mut story = Story::new();
    let task = AddIndex::with_settings("a", json!({}));
    let attempt = |id| super::submit::once(id, task.clone());
    assert_eq!(story.batch(vec![attempt(1), attempt(1)]), [Ok(()), Ok(())]);
    story.restart();
    story.run(attempt(1));
    assert!(story.batch(vec![attempt(2)])[0].is_err());
}

#[test]
fn a_diff_fits_only_the_state_that_it_was_made_from() {
    let mut story = Story::new();
    let (diff, _) = master::plan(&story.state, vec![remove_logs()], &story.retries, story.now);
    story.run(change(story.assignment()));
    assert_eq!(diff.apply(&story.state), None);
}
