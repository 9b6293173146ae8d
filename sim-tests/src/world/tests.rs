use std::time::Duration;
use std::{env, fs};

use super::plan::{Action, Fault, Operation};
use super::*;
use crate::tool::Campaign;

#[test]
fn a_hundred_worlds_keep_every_invariant_and_reach_the_rare_branches() {
    let summary = Campaign::of(0..100).run(|seed| Plan::draw(seed).run(Watch::default()));
    assert!(
        summary.failures.is_empty(),
        "replay with `cargo sim run --seed`: {:#?}",
        summary.failures
    );
    let mut missed = branches::tally(&summary.counts);
    missed.retain(|(name, times)| *times == 0 && !branches::VERY_RARE.contains(&name.as_str()));
    assert!(missed.is_empty(), "no seed reached {missed:?}");
}

#[test]
fn the_plans_that_once_failed_pass() {
    for file in fs::read_dir(regressions::folder()).unwrap() {
        let file = file.unwrap().path();
        let failure = regressions::load(&file).unwrap().run(Watch::default()).failure;
        assert!(failure.is_none(), "cargo sim run --plan {}\n{failure:?}", file.display());
    }
}

#[test]
fn a_saved_plan_gives_the_trace_of_its_seed() {
    let (plan, file) = (Plan::draw(3), tempfile::NamedTempFile::new().unwrap());
    regressions::save(&plan, file.path()).unwrap();
    let loaded = regressions::load(file.path()).unwrap();
    let watched = Watch { timeline: true, ..Watch::default() };
    assert_eq!(loaded.run(watched).hash, plan.run(Watch::default()).hash);
}

#[test]
fn shrinking_keeps_only_the_steps_that_a_failure_needs() {
    let has = |plan: &Plan, wanted: fn(&Action) -> bool| {
        plan.rounds.iter().flat_map(|round| &round.steps).any(|step| wanted(&step.action))
    };
    let fails = |plan: &Plan| {
        has(plan, |it| matches!(it, Action::Fate(blow) if matches!(blow.fault, Fault::Heal)))
            && has(plan, |it| matches!(it, Action::User { operation: Operation::Write(..), .. }))
    };
    let smallest = shrink(Plan::draw(0), Duration::from_secs(600), fails);
    assert!(fails(&smallest));
    assert_eq!(smallest.parts(), 2);
    assert!(smallest.run(Watch::default()).failure.is_none());
}

/// The invariant that `story` breaks in a healthy world of three nodes with one index.
fn verdict(story: impl AsyncFnOnce(&World<'_>) + Send) -> &'static str {
    let report = simulate(0, Watch::default(), async || {
        host::enable_fault_points(&[]);
        let cluster = Cluster::start(3).await;
        let client = Client::new(&cluster);
        client.create_index("logs", serde_json::json!({"index.number_of_replicas": "0"})).await;
        story(&World { cluster: &cluster, client, lasting: vec!["logs"], ledger: None }).await;
    });
    report.failure.map_or("fine", |failure| failure.invariant)
}

#[test]
fn a_majority_that_takes_no_writes_is_noticed() {
    let without = |loses_the_only_copy: bool| {
        verdict(async |world| {
            let holder = world.cluster.layout().await.holders("logs", 0)[0];
            let lost =
                if loses_the_only_copy { holder } else { world.cluster.all_but(&[holder])[0] };
            world.cluster.pause(lost);
            world.get_on_without(&[lost]).await;
        })
    };
    assert_eq!((without(false), without(true)), ("fine", "LIVE"));
}

#[test]
fn a_search_context_that_stays_open_is_a_leak() {
    let leaky = verdict(async |world| {
        let keep_one_open = async {
            loop {
                world.cluster.machines[0].host(|host| host.search_contexts.0 = 1);
                sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::select! { () = keep_one_open => {}, () = world.check_for_leaks() => {} }
    });
    assert_eq!(leaky, "LEAK");
    assert_eq!(verdict(async |world| world.check_for_leaks().await), "fine");
}

/// Whatever a library sets up once in a process could make its first run differ from the rest. So
/// this test runs itself in a new process too, where the seed is certain to be the first.
#[test]
fn a_seed_gives_the_same_trace_in_any_process_and_another_seed_does_not() {
    const IS_CHILD: &str = "KEELSON_PRINT_TRACE";
    let trace_of = |seed| Plan::draw(seed).run(Watch::default()).hash;
    if env::var_os(IS_CHILD).is_some() {
        return println!("trace {}", trace_of(1));
    }
    let (other_seed, hash) = (trace_of(2), trace_of(1));
    assert_ne!(hash, other_seed);
    assert_eq!(hash, trace_of(1));

    let this_test = std::thread::current().name().unwrap().to_owned();
    let child = std::process::Command::new(env::current_exe().unwrap())
        .args(["--exact", &this_test, "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&child.stdout);
    assert!(printed.contains(&format!("trace {hash}\n")), "expected {hash}: {printed}");
}
