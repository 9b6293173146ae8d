//! Any sequence of events keeps the rules, and is followed by calm.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cluster::HealthStatus;

const NODES: usize = 5;
const INDICES: [(&str, u32); 3] = [("a", 1), ("b", 3), ("c", 4)];
const SETTINGS: [(&str, &str); 9] = [
    ("allocation.enable", "none"),
    ("allocation.enable", "primaries"),
    ("rebalance.enable", "replicas"),
    ("allocation.exclude._name", "n1,n2"),
    ("allocation.include._ip", "127.0.0.0,127.0.0.3"),
    ("allocation.require.zone", "z0"),
    ("allocation.awareness.attributes", "zone"),
    ("allocation.awareness.force.zone.values", "z2"),
    ("allocation.node_concurrent_recoveries", "9"),
];

#[derive(Clone, Debug)]
enum Event {
    Join(usize),
    Leave(usize),
    Create(Index, u32),
    Start(Index),
    Settle,
    Fail(Index),
    /// A report that was made earlier arrives now.
    LateReport(Index),
    /// A primary has a write that one of the shard's copies missed.
    Miss(Index, Index),
    Replicas(u32),
    AutoExpand,
    Set(Index),
    Reset,
    Command {
        kind: usize,
        shard: u32,
        from: usize,
        to: usize,
    },
    Wait(u64),
    NewMaster,
}

fn event() -> impl Strategy<Value = Event> {
    let pick = any::<Index>;
    prop_oneof![
        4 => (0..NODES).prop_map(Event::Join),
        3 => (0..NODES).prop_map(Event::Leave),
        2 => (pick(), 0..3u32).prop_map(|(index, replicas)| Event::Create(index, replicas)),
        14 => pick().prop_map(Event::Start),
        1 => Just(Event::Settle),
        3 => pick().prop_map(Event::Fail),
        2 => pick().prop_map(Event::LateReport),
        3 => (pick(), pick()).prop_map(|(shard, copy)| Event::Miss(shard, copy)),
        2 => (0..4u32).prop_map(Event::Replicas),
        1 => Just(Event::AutoExpand),
        2 => pick().prop_map(Event::Set),
        1 => Just(Event::Reset),
        10 => (0..5usize, 0..3u32, 0..NODES, 0..NODES)
            .prop_map(|(kind, shard, from, to)| Event::Command { kind, shard, from, to }),
        3 => prop_oneof![0..500u64, 0..90_000u64].prop_map(Event::Wait),
        1 => Just(Event::NewMaster),
    ]
}

fn pick<T: Clone>(items: &[T], index: Index) -> Option<T> {
    (!items.is_empty()).then(|| index.get(items).clone())
}

fn command(kind: usize, shard: u32, from: usize, to: usize) -> Value {
    let (from, to) = (format!("n{from}"), format!("n{to}"));
    let forced = json!({"index": "b", "shard": shard, "node": to, "accept_data_loss": true});
    match kind {
        0 => json!({"move": {"index": "b", "shard": shard, "from_node": from, "to_node": to}}),
        1 => json!({"cancel": {"index": "b", "shard": shard, "node": to, "allow_primary": true}}),
        2 => json!({"allocate_replica": {"index": "b", "shard": shard, "node": to}}),
        3 => json!({"allocate_stale_primary": forced}),
        _ => json!({"allocate_empty_primary": forced}),
    }
}

fn take(bench: &mut Bench, event: Event, reports: &[CopyStarted]) -> Option<()> {
    match event {
        Event::Join(number) => bench.join(number),
        Event::Leave(number) => bench.leave(number),
        Event::Create(index, replicas) => {
            let (name, shards) = *index.get(&INDICES);
            if !bench.state.indices.contains_key(name) {
                bench.create(name, shards, replicas);
            }
        }
        Event::Start(index) => bench.run(pick(&bench.initializing(), index)?).unwrap(),
        Event::Settle => bench.settle(),
        Event::Fail(index) => bench.fail(pick(&bench.reports(|_| true), index)?),
        Event::LateReport(index) => bench.run(pick(reports, index)?).unwrap(),
        Event::Miss(shard, copy) => {
            let (id, shard) = pick(&shards(&bench.state).collect::<Vec<_>>(), shard)?;
            let assigned = shard.copies().filter_map(ShardCopy::placement);
            let assigned = assigned.map(|placement| (&placement.copy, &placement.node));
            // By node, since the ids of copies differ from run to run.
            let mut copies: Vec<_> = shard.in_sync.iter().chain(assigned).collect();
            copies.sort_by_key(|(_, node)| *node);
            let (copy, is_started) =
                (pick(&copies, copy)?.0.clone(), shard.active_primary().is_some());
            assert_eq!(bench.remove(id, shard.primary_term, copy).is_ok(), is_started);
        }
        Event::Replicas(count) => {
            bench
                .set_on_indices(json!({"number_of_replicas": count, "auto_expand_replicas": null}));
        }
        Event::AutoExpand => bench.set_on_indices(json!({"auto_expand_replicas": "0-all"})),
        Event::Set(index) => bench.set(index.get(&SETTINGS).0, index.get(&SETTINGS).1),
        Event::Reset => bench.set("*", Value::Null),
        Event::Command { kind, shard, from, to } => {
            bench.command(command(kind, shard, from, to)).ok()?
        }
        Event::Wait(millis) => bench.wait(millis),
        Event::NewMaster => bench.timers = Retries::default(),
    }
    Some(())
}

fn calm_down(bench: &mut Bench) {
    for _ in 0..3 {
        bench.settle();
        bench.wait(200_000);
    }
    let state = bench.state.clone();
    bench.wait(200_000);
    assert!(bench.initializing().is_empty() && bench.state == state, "{state:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_events_keep_the_rules_and_end_green_balanced_and_still(
        events in prop::collection::vec(event(), 0..120),
    ) {
        let mut bench = Bench::new(3);
        let mut reports = Vec::new();
        for event in events {
            take(&mut bench, event, &reports);
            reports.extend(bench.initializing());
        }
        prop_assert_eq!(bench.explanations().len(), bench.health().copies());
        // Whatever the settings forbid, nothing flaps.
        calm_down(&mut bench);

        bench.set("*", Value::Null);
        (0..NODES).for_each(|number| bench.join(number));
        calm_down(&mut bench);
        prop_assert_eq!(bench.health().status, HealthStatus::Green);
        bench.assert_balanced();
        for (_, shard) in shards(&bench.state) {
            prop_assert_eq!(shard.in_sync.len(), shard.wanted_copies());
        }
    }
}
