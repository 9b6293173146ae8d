//! Incidents, most of them told of an index with one shard.

use super::*;
use crate::cluster::HealthStatus;
use crate::cluster::disks::ReportFullness;
use crate::settings::Fullness;

impl Bench {
    /// The primary is on node 0, and the replicas on the nodes that follow.
    fn with_shard(nodes: usize, replicas: u32) -> Bench {
        let mut bench = Bench::new(nodes);
        bench.create("logs", 1, replicas);
        bench.settle();
        bench
    }

    fn shard(&self) -> &ShardRouting {
        &self.state.indices["logs"].shards[0]
    }

    /// The node of each copy, the primary first: `-` for none, and `?` after one that recovers.
    fn layout(&self) -> String {
        let copies = self.shard().copies().map(|copy| match copy {
            ShardCopy::Unassigned(_) => "-".to_owned(),
            ShardCopy::Initializing(placement, _) => format!("{}?", placement.node),
            ShardCopy::Started(placement) => placement.node.to_string(),
        });
        copies.collect::<Vec<_>>().join(" ").replace("id", "")
    }

    fn report_of(&self, number: usize) -> CopyStarted {
        self.reports(|copy| copy.node() == Some(&node(number))).remove(0)
    }

    fn fill(&mut self, number: usize, fullness: Fullness) {
        self.run(ReportFullness { node: node(number), fullness }).unwrap();
    }

    fn assert_explains(&self, position: usize, fragment: &str) {
        let summary = &self.explanations()[position];
        assert!(summary.contains(fragment), "{summary}");
    }
}

#[test]
fn a_replica_takes_over_and_the_lost_copy_waits_for_its_node() {
    let mut bench = Bench::with_shard(3, 1);
    bench.leave(0);
    bench.wait(59_999);
    assert_eq!((bench.layout(), bench.shard().primary_term), ("1 -".into(), 2));
    assert_eq!(bench.health().delayed, 1);
    bench.assert_explains(1, "waits for it to return");
    bench.join(0);
    assert_eq!(bench.layout(), "1 0?");

    bench.leave(0);
    bench.wait(60_000);
    assert_eq!(bench.layout(), "1 2?");
}

#[test]
fn a_shorter_delay_applies_to_the_replicas_that_wait_already() {
    let mut bench = Bench::with_shard(3, 1);
    // The primary is the first to notice.
    let CopyStarted { shard, copy, primary_term } = bench.report_of(1);
    bench.remove(shard, primary_term, copy).unwrap();
    bench.leave(1);
    bench.wait(10_000);
    assert_eq!(bench.layout(), "0 -");
    bench.set_on_indices(json!({"unassigned.node_left.delayed_timeout": "5s"}));
    assert_eq!(bench.layout(), "0 2?");
}

#[test]
fn a_stale_copy_becomes_primary_only_when_the_loss_is_accepted() {
    let mut bench = Bench::with_shard(2, 1);
    let CopyStarted { shard, copy, primary_term } = bench.report_of(1);
    bench.leave(1);
    assert!(bench.remove(shard.clone(), primary_term - 1, copy.clone()).is_err());
    bench.remove(shard, primary_term, copy).unwrap();
    bench.leave(0);
    bench.join(1);
    bench.wait(1_000_000);
    assert_eq!((bench.layout(), bench.health().status), ("- -".into(), HealthStatus::Red));
    bench.assert_explains(0, "Only the nodes [id0]");

    let force = |accept: bool| json!({"allocate_stale_primary": {"index": "logs", "shard": 0, "node": "n1", "accept_data_loss": accept}});
    assert!(bench.command(force(false)).unwrap_err().reason().contains("[accept_data_loss]"));
    bench.command(force(true)).unwrap();
    assert_eq!(
        (bench.layout(), bench.shard().recovery_source(true)),
        ("1? -".into(), "EXISTING_STORE")
    );
}

#[test]
fn a_recovery_from_a_former_primary_does_not_count() {
    let mut bench = Bench::with_shard(3, 1);
    bench.set_on_indices(json!({"number_of_replicas": 2}));
    let late = bench.report_of(2);
    bench.leave(0);
    bench.run(late).unwrap();
    assert_eq!(bench.layout(), "1 - 2?");
}

#[test]
fn fewer_replicas_never_cost_the_only_copy() {
    let mut bench = Bench::with_shard(2, 1);
    bench.leave(1);
    bench.set_on_indices(json!({"number_of_replicas": 0}));
    assert!(bench.shard().in_sync.values().eq([&node(0)]));

    // No setting keeps it from being opened again.
    bench.set("allocation.enable", "none");
    bench.set("allocation.exclude._name", "*");
    bench.join(0);
    assert_eq!(bench.layout(), "0?");
}

#[test]
fn after_a_power_cut_no_good_copy_is_given_up_for_a_primary_that_may_be_dead() {
    let mut bench = Bench::with_shard(3, 1);
    bench.timers = Retries::default();
    bench.join(1);
    bench.wait(3_000);
    assert_eq!(bench.layout(), "0 -");
    bench.leave(0);
    bench.settle();
    assert_eq!(bench.layout(), "1 -");
    assert!(bench.shard().replicas[0].vacancy().unwrap().is_left_by(&node(0)));
}

#[test]
fn a_replica_that_keeps_failing_tries_each_node_in_turn() {
    let mut bench = Bench::with_shard(4, 1);
    for (failing, pause, next) in [(1, 100, 1), (1, 200, 2), (2, 400, 3), (3, 800, 1)] {
        bench.fail(bench.report_of(failing));
        bench.wait(pause - 1);
        bench.assert_explains(1, "disk full");
        bench.wait(1);
        assert_eq!(bench.layout(), format!("0 {next}?"));
    }
    bench.fail(bench.report_of(1));
    bench.run(Reroute { commands: Vec::new(), retry_failed: true }).unwrap();
    assert_eq!(bench.health().initializing, 1);
}

#[test]
fn a_drained_node_hands_over_its_primary_and_stays_green() {
    let mut bench = Bench::with_shard(3, 1);
    bench.set("allocation.exclude._ip", "127.0.0.0");
    assert_eq!(bench.layout(), "0 1 2?");
    let Health { status, active, relocating, initializing, .. } = bench.health();
    assert_eq!((status, active, relocating, initializing), (HealthStatus::Green, 2, 1, 0));

    bench.fail(bench.report_of(2));
    assert_eq!(bench.layout(), "0 1");
    bench.wait(100);
    bench.settle();
    assert_eq!((bench.layout(), bench.shard().primary_term), ("2 1".into(), 2));
    assert!(!bench.shard().is_in_sync_on(&node(0)));
}

#[test]
fn the_target_of_a_move_carries_on_when_its_source_is_lost() {
    let mut bench = Bench::with_shard(3, 1);
    let moving =
        json!({"move": {"index": "logs", "shard": 0, "from_node": "n0", "to_node": "id2"}});
    bench.command(moving).unwrap();
    bench.leave(0);
    assert_eq!((bench.layout(), bench.health().initializing), ("1 2?".into(), 1));
}

#[test]
fn copies_spread_over_zones_and_leave_room_for_a_forced_one() {
    let mut bench = Bench::with_shard(3, 1);
    bench.set("allocation.awareness.attributes", "zone");
    bench.set("allocation.awareness.force.zone.values", "z0,z1");
    bench.leave(1);
    bench.wait(60_000);
    assert_eq!(bench.layout(), "0 -");
    bench.assert_explains(1, "where [zone] is [z0]");

    bench.set("allocation.awareness.force.*", Value::Null);
    bench.settle();
    assert_eq!(bench.layout(), "0 2");
    bench.join(3);
    bench.settle();
    assert_eq!(bench.layout(), "0 3");
}

#[test]
fn replicas_expand_to_the_nodes_that_may_hold_them() {
    let mut bench = Bench::with_shard(2, 0);
    bench.set_on_indices(json!({"auto_expand_replicas": "0-2"}));
    (2..5).for_each(|number| bench.join(number));
    bench.settle();
    assert_eq!(bench.layout(), "0 1 2");
    bench.set_on_indices(json!({"routing.allocation.include._name": "n0,n4"}));
    bench.settle();
    assert_eq!(bench.layout(), "0 4");
}

#[test]
fn a_new_index_is_placed_so_that_nothing_has_to_move() {
    for (nodes, shards, replicas) in
        [(3, 3, 1), (3, 5, 1), (3, 6, 2), (5, 3, 1), (5, 3, 2), (5, 10, 1)]
    {
        let mut bench = Bench::new(nodes);
        bench.create("logs", shards, replicas);
        bench.settle();
        bench.assert_balanced();
        assert_eq!(bench.relocations, 0, "{nodes} nodes, {shards} shards, {replicas} replicas");
    }
}

#[test]
fn a_new_node_gets_its_share_of_copies_and_primaries_two_at_a_time() {
    let mut bench = Bench::new(2);
    bench.create("logs", 6, 1);
    bench.settle();
    bench.join(2);
    assert_eq!(bench.health().relocating, 2);
    bench.settle();
    bench.assert_balanced();
    let primaries =
        shards(&bench.state).filter(|(_, shard)| shard.active_primary() == Some(&node(2)));
    assert_eq!((bench.relocations, primaries.count()), (4, 2));
}

#[test]
fn a_copy_leaves_a_full_disk_once_another_has_room() {
    let mut bench = Bench::with_shard(2, 0);
    bench.fill(1, Fullness::Low);
    bench.fill(0, Fullness::Flooded);
    assert_eq!(bench.layout(), "0");
    bench.assert_explains(0, "disk.watermark.low");
    assert!(bench.state.check_disks(&bench.state.indices["logs"]).is_err());

    bench.fill(1, Fullness::Roomy);
    bench.settle();
    assert_eq!(bench.layout(), "1");
    assert!(bench.state.check_disks(&bench.state.indices["logs"]).is_ok());
}

#[test]
fn above_the_low_watermark_only_a_new_primary_or_a_returning_replica_is_placed() {
    let mut bench = Bench::new(2);
    (0..2).for_each(|number| bench.fill(number, Fullness::High));
    bench.create("logs", 1, 1);
    assert_eq!(bench.layout(), "- -");
    (0..2).for_each(|number| bench.fill(number, Fullness::Low));
    bench.settle();
    assert_eq!(bench.layout(), "0 -");

    bench.fill(1, Fullness::Roomy);
    bench.settle();
    bench.fill(1, Fullness::Low);
    let CopyStarted { shard, copy, primary_term } = bench.report_of(1);
    bench
        .run(RemoveCopies { shard, primary_term, copies: vec![copy], reason: String::new() })
        .unwrap();
    bench.wait(1_000);
    assert_eq!(bench.layout(), "0 1?");
}
