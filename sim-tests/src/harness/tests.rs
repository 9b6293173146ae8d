use std::future::ready;

use super::*;
use crate::dice;

#[test]
fn a_seed_decides_timers_dice_and_select() {
    let story = async || {
        for _ in 0..64 {
            tokio::time::sleep(dice::millis(0..=10)).await;
            let branch = tokio::select! { () = ready(()) => 0, () = ready(()) => 1 };
            trace::record(format_args!("branch {branch}"), &dice::garbage(4));
        }
    };
    assert_eq!(simulate(1, false, story).hash, simulate(1, false, story).hash);
    assert_ne!(simulate(1, false, story).hash, simulate(2, false, story).hash);
}

#[test]
fn a_panic_fails_the_run_even_if_it_is_caught() {
    let report = simulate(0, false, async || {
        panic::catch_unwind(|| panic!("a bug in a job")).unwrap_err();
    });
    assert!(report.failure.unwrap().contains("a bug in a job"));
}

#[test]
fn a_story_that_waits_for_ever_fails() {
    assert!(simulate(0, false, std::future::pending).failure.is_some());
}

#[test]
fn exploring_ends_with_the_command_for_the_lowest_failing_seed() {
    let unlucky = Scenario {
        name: "unlucky",
        story: || {
            Box::pin(async {
                trace::count("run");
                assert!(madsim::runtime::Handle::current().seed() < 13, "bad luck");
            })
        },
    };
    assert_eq!(unlucky.explore(3..13).unwrap()["run"], 10);
    let failure = unlucky.explore(0..100).unwrap_err().to_string();
    assert!(failure.contains("bad luck"), "{failure}");
    assert!(failure.contains("cargo sim --scenario unlucky --seed 13\n"), "{failure}");
}
