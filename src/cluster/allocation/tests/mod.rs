//! The allocator as a master drives it, with the rules of the shard model checked after every change.

mod random;
mod stories;

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Explanation, Reroute, Retries, allocate, node_joined, node_left};
use crate::cluster::VacancyReason::{ForcedEmptyPrimary, ForcedStalePrimary};
use crate::cluster::tasks::{CopyFailed, CopyStarted, RemoveCopies};
use crate::cluster::{
    AddIndex, ChangeClusterSettings, ChangeSettings, ClusterState, Health, IndexExpression,
    MasterTask, NodeInfo, ShardCopy, ShardRouting,
};
use crate::error::Result;
use crate::platform;
use crate::platform::clock::Instant;
use crate::settings::{ClusterSettingsUpdate, Layers, Roles, SettingsUpdate};
use crate::shard::{CopyId, ShardId};
use crate::transport::NodeId;

struct Bench {
    state: ClusterState,
    timers: Retries,
    now: Instant,
    relocations: usize,
}

/// Node `n` is named `n0`, `n1` and so on, and is in the zone `z0` or `z1`.
fn node(number: usize) -> NodeId {
    serde_json::from_value(json!(format!("id{number}"))).unwrap()
}

impl Bench {
    fn new(nodes: usize) -> Bench {
        let (state, timers) = Default::default();
        let mut bench = Bench { state, timers, now: Instant::now(), relocations: 0 };
        bench.wait(0);
        (0..nodes).for_each(|number| bench.join(number));
        bench
    }

    fn change(&mut self, change: impl FnOnce(&mut ClusterState) -> Result<()>) -> Result<()> {
        let mut changed = self.state.clone();
        change(&mut changed)?;
        check_step(&self.state, &changed);
        self.state = changed.clone();
        allocate(&mut self.state, &self.timers, self.now);
        check_step(&changed, &self.state);
        self.timers.update(&self.state, self.now);
        Ok(())
    }

    fn run(&mut self, task: impl MasterTask) -> Result<()> {
        self.change(|state| task.apply(state))
    }

    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        self.change(|_| Ok(())).unwrap();
    }

    /// Restarts the node if it is there already.
    fn join(&mut self, number: usize) {
        let info = NodeInfo {
            name: format!("n{number}"),
            incarnation: platform::random::uuid(),
            transport_address: format!("127.0.0.{number}:9300").parse().unwrap(),
            http_address: format!("127.0.0.{number}:9200").parse().unwrap(),
            roles: Roles::default(),
            attributes: [("zone".to_owned(), format!("z{}", number % 2))].into(),
            fullness: Default::default(),
        };
        let joined = self.change(|state| {
            node_left(state, &node(number));
            state.nodes.insert(node(number), info);
            node_joined(state, &node(number));
            Ok(())
        });
        joined.unwrap();
    }

    fn leave(&mut self, number: usize) {
        let left = self.change(|state| {
            state.nodes.remove(&node(number));
            node_left(state, &node(number));
            Ok(())
        });
        left.unwrap();
    }

    fn create(&mut self, name: &str, shards: u32, replicas: u32) {
        let settings = json!({"number_of_shards": shards, "number_of_replicas": replicas});
        self.run(AddIndex::with_settings(name, settings)).unwrap();
    }

    fn set_on_indices(&mut self, json: Value) {
        let (indices, update) =
            (IndexExpression::default(), SettingsUpdate::from_json(json).unwrap());
        self.run(ChangeSettings { indices, update, preserve_existing: false }).unwrap();
    }

    /// Sets `cluster.routing.<name>`.
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        let persistent = [(format!("cluster.routing.{name}"), value.into())].into_iter().collect();
        let update = ClusterSettingsUpdate::from_json(Layers { persistent, ..Layers::default() });
        self.run(ChangeClusterSettings(update.unwrap())).unwrap();
    }

    fn command(&mut self, json: Value) -> Result<()> {
        let commands = vec![serde_json::from_value(json).unwrap()];
        self.run(Reroute { commands, retry_failed: false })
    }

    /// What the node of each copy that `is_wanted` would report once it has started.
    fn reports(&self, is_wanted: impl Fn(&ShardCopy) -> bool) -> Vec<CopyStarted> {
        let mut reports = Vec::new();
        for (id, shard) in shards(&self.state) {
            for placement in
                shard.copies().filter(|copy| is_wanted(copy)).filter_map(ShardCopy::placement)
            {
                let (copy, primary_term) = (placement.copy.clone(), shard.primary_term);
                reports.push(CopyStarted { shard: id.clone(), copy, primary_term });
            }
        }
        reports
    }

    fn initializing(&self) -> Vec<CopyStarted> {
        self.reports(|copy| copy.vacancy().is_some())
    }

    fn fail(&mut self, CopyStarted { shard, copy, .. }: CopyStarted) {
        self.run(CopyFailed { shard, copy, reason: "disk full".to_owned() }).unwrap();
    }

    fn remove(&mut self, shard: ShardId, primary_term: u64, copy: CopyId) -> Result<()> {
        let reason = "it missed a write".to_owned();
        self.run(RemoveCopies { shard, primary_term, copies: vec![copy], reason })
    }

    /// Starts copies one by one until there are none left to start.
    fn settle(&mut self) {
        for _ in 0..1000 {
            let Some(report) = self.initializing().into_iter().next() else { return };
            let copy = self.state.shard(&report.shard).unwrap().copy(&report.copy).unwrap();
            self.relocations += usize::from(copy.replaces().is_some());
            self.run(report).unwrap();
        }
        panic!("copies keep moving");
    }

    fn health(&self) -> Health {
        self.state.indices.values().map(|index| index.health()).sum()
    }

    fn assert_balanced(&self) {
        let assert_even = |shards: Vec<&ShardRouting>| {
            let held = |node| shards.iter().filter_map(|shard| shard.copy_on(node)).count();
            let counts: Vec<_> = self.state.nodes.keys().map(held).collect();
            let spread = counts.iter().max().unwrap() - counts.iter().min().unwrap();
            assert!(spread <= 1, "{counts:?}");
        };
        assert_even(shards(&self.state).map(|(_, shard)| shard).collect());
        self.state.indices.values().for_each(|index| assert_even(index.shards.iter().collect()));
    }

    /// Of each listed copy.
    fn explanations(&self) -> Vec<String> {
        let mut summaries = Vec::new();
        for index in self.state.indices.values() {
            for shard in &index.shards {
                let explain = |copy| Explanation::of(&self.state, index, shard, copy).summary;
                summaries.extend(shard.listed_copies().map(explain));
            }
        }
        summaries
    }
}

fn shards(state: &ClusterState) -> impl Iterator<Item = (ShardId, &ShardRouting)> {
    state.indices.values().flat_map(|index| {
        (0..).zip(&index.shards).map(|(number, shard)| (index.shard_id(number), shard))
    })
}

fn check_step(before: &ClusterState, after: &ClusterState) {
    for (id, shard) in shards(after) {
        check_shard(after, shard);
        if let Some(earlier) = before.shard(&id) {
            check_succession(earlier, shard);
        }
    }
}

fn check_shard(state: &ClusterState, shard: &ShardRouting) {
    let mut nodes = BTreeSet::new();
    for node in shard.copies().filter_map(ShardCopy::node) {
        assert!(state.nodes.contains_key(node) && nodes.insert(node), "{shard:?}");
    }
    assert_eq!(shard.in_sync.values().collect::<BTreeSet<_>>().len(), shard.in_sync.len());
    assert_eq!(shard.primary.replaces(), None);
    for copy in shard.copies() {
        if let ShardCopy::Started(placement) = copy {
            assert_eq!(shard.in_sync.get(&placement.copy), Some(&placement.node));
            assert_eq!(placement.replaces, None);
        }
    }
    for replica in &shard.replicas {
        assert!(replica.node().is_none() || shard.active_primary().is_some(), "{shard:?}");
        if let ShardCopy::Initializing(placement, _) = replica {
            assert!(!shard.is_in_sync_on(&placement.node), "{shard:?}");
        }
        if let Some(source) = replica.replaces() {
            assert!(shard.copy(source).unwrap().active_node().is_some());
        }
    }
}

fn check_succession(before: &ShardRouting, after: &ShardRouting) {
    assert!(after.primary_term >= before.primary_term);
    let successor = after.primary.placement().filter(|primary| !before.primary.is(&primary.copy));
    assert_eq!(successor.is_some(), after.primary_term > before.primary_term);
    let reason = after.primary.vacancy().map(|vacancy| vacancy.reason);
    let is_forced =
        successor.is_some() && matches!(reason, Some(ForcedEmptyPrimary | ForcedStalePrimary));
    if is_forced || before.in_sync.is_empty() {
        return;
    }
    assert!(!after.in_sync.is_empty());
    if let Some(primary) = successor {
        let is_handed_over = before.copy(&primary.copy).and_then(ShardCopy::replaces).is_some();
        assert!(before.is_in_sync_on(&primary.node) || is_handed_over, "{before:?} {after:?}");
    }
    if after.active_primary().is_none() {
        let nodes = |shard: &ShardRouting| shard.in_sync.values().cloned().collect::<BTreeSet<_>>();
        assert_eq!(nodes(before), nodes(after), "a shard without a primary forgets no copy");
    }
}
