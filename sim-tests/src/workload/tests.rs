use std::env;

use crate::harness::Counts;
use crate::scenarios::{CLUSTER, WORKLOAD};

/// Each must happen in some run, or the checks that passed prove little.
const RARE_EVENTS: &[&str] = &[
    "client: hung up",
    "client: server error",
    "disk: Kill at a call",
    "disk: PowerCut at a call",
    "disk: call failed",
    "disk: creation undone",
    "disk: full",
    "disk: removal undone",
    "disk: sector garbled",
    "disk: sector lost",
    "disk: sector torn",
    "disk: sector zeroed",
    "disk: sync failed",
    "disk: write failed",
    "fault: Stop",
    "fault: a start failed",
    "flipped bit: shard red",
    "flipped bit: start refused",
    "index: deleted",
    "node: a copy of a shard has failed, and will be recovered",
    "node: cannot store the cluster state",
    "node: dropped the torn tail of a translog",
    r#"node: fault point name="batch is full""#,
    r#"node: fault point name="chunk of one write""#,
    r#"node: fault point name="frequent Raft snapshots""#,
    r#"node: fault point name="section outgrows memory""#,
    r#"node: fault point name="tiny indexing buffer""#,
    "search: hits",
    "search: no hits",
    "search: scrolled to the end",
    "write: Conflict",
    "write: Invalid",
    "write: Missing",
    "write: Noop",
    "write: NotFound",
    "write: Unknown",
];

const RARE_CLUSTER_EVENTS: &[&str] = &[
    "administrator: moved a copy",
    "audit: a replica equals its primary",
    "fault: Blackout",
    "fault: Bridge",
    "fault: Isolate",
    "fault: OneWay",
    "fault: Pause",
    "fault: Stop",
    "fault: Wipe",
    "fault: a majority went on alone",
    "node: answering a retry from its receipt",
    "node: cannot store the cluster state",
    "node: dropping a connection on purpose",
    "node: dropping operations that the primary lacks",
    "node: lost the master",
    "node: promoting a replica",
    "node: recovering a replica by files",
    "node: recovering a replica by operations",
    "node: removing copies from the in-sync set",
    "node: sending a snapshot of the cluster state",
    "node: stepping down as the master",
    "write: Unknown",
];

fn assert_reached(events: &[&str], counts: &Counts) {
    let missed: Vec<_> = events.iter().filter(|event| !counts.contains_key(**event)).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}, only {counts:#?}");
}

#[test]
fn a_hundred_seeds_keep_every_invariant_and_reach_the_rare_events() {
    assert_reached(RARE_EVENTS, &WORKLOAD.explore(0..100).unwrap());
}

#[test]
fn clusters_keep_every_invariant_and_reach_the_rare_events() {
    assert_reached(RARE_CLUSTER_EVENTS, &CLUSTER.explore(0..24).unwrap());
}

/// Of a cluster, and then of a lone node.
fn trace_hashes(seed: u64) -> [u64; 2] {
    [CLUSTER, WORKLOAD].map(|scenario| scenario.run(seed, false).unwrap().hash)
}

/// Whatever a library sets up once in a process could make its first run differ from the rest. So
/// this test runs itself in a new process too, where the seed is certain to be the first.
#[test]
fn a_seed_gives_the_same_trace_in_any_process_and_another_seed_does_not() {
    const IS_CHILD: &str = "KEELSON_PRINT_TRACE";
    if env::var_os(IS_CHILD).is_some() {
        return println!("trace {:?}", trace_hashes(1));
    }
    let (other_seed, hash) = (trace_hashes(2), trace_hashes(1));
    assert!(hash[0] != other_seed[0] && hash[1] != other_seed[1]);
    assert_eq!(hash, trace_hashes(1));

    let this_test = std::thread::current().name().unwrap().to_owned();
    #[expect(clippy::disallowed_types, reason = "the process is outside the simulation")]
    let child = std::process::Command::new(env::current_exe().unwrap())
        .args(["--exact", &this_test, "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&child.stdout);
    assert!(printed.contains(&format!("trace {hash:?}\n")), "expected {hash:?}: {printed}");
}
