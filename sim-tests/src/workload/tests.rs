use std::env;

use crate::scenarios::WORKLOAD;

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
    "node: a shard has failed, and will be opened again",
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

#[test]
fn a_hundred_seeds_keep_every_invariant_and_reach_the_rare_events() {
    let counts = WORKLOAD.explore(0..100).unwrap();
    let missed: Vec<_> = RARE_EVENTS.iter().filter(|event| !counts.contains_key(**event)).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}, only {counts:#?}");
}

fn trace_hash(seed: u64) -> u64 {
    WORKLOAD.run(seed, false).unwrap().hash
}

/// Whatever a library sets up once in a process could make its first run differ from the rest. So
/// this test runs itself in a new process too, where the seed is certain to be the first.
#[test]
fn a_seed_gives_the_same_trace_in_any_process_and_another_seed_does_not() {
    const IS_CHILD: &str = "KEELSON_PRINT_TRACE";
    if env::var_os(IS_CHILD).is_some() {
        return println!("trace {}", trace_hash(1));
    }
    let (other_seed, hash) = (trace_hash(2), trace_hash(1));
    assert_ne!(hash, other_seed);
    assert_eq!(hash, trace_hash(1));

    let this_test = std::thread::current().name().unwrap().to_owned();
    #[expect(clippy::disallowed_types, reason = "the process is outside the simulation")]
    let child = std::process::Command::new(env::current_exe().unwrap())
        .args(["--exact", &this_test, "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&child.stdout);
    assert!(printed.contains(&format!("trace {hash}\n")), "expected {hash}: {printed}");
}
