use std::future::{pending, ready};

use super::*;

fn run<F: Future<Output = ()>>(seed: u64, story: impl FnOnce() -> F + Send) -> Report {
    simulate(seed, Watch::default(), story)
}

#[test]
fn a_seed_decides_timers_dice_and_select() {
    let story = async || {
        for _ in 0..64 {
            tokio::time::sleep(dice::millis(0..=10)).await;
            let branch = tokio::select! { () = ready(()) => 0, () = ready(()) => 1 };
            trace::hash(format_args!("branch {branch}"), &dice::garbage(4));
        }
    };
    assert_eq!(run(1, story).hash, run(1, story).hash);
    assert_ne!(run(1, story).hash, run(2, story).hash);
}

#[test]
fn a_panic_ends_the_run_even_if_it_is_caught() {
    let report = run(0, async || {
        panic::catch_unwind(|| panic!("a bug in a job")).unwrap_err();
        pending().await
    });
    let failure = report.failure.unwrap();
    assert!(failure.message.contains("a bug in a job") && failure.time < TIME_LIMIT);
    assert_eq!(failure.invariant, "PANIC");
}

#[test]
fn a_failure_is_named_after_the_first_invariant_that_it_mentions() {
    let report = run(0, async || assert_eq!(1, 2, "ONE-PRIMARY: and so perhaps ACKED: too"));
    assert_eq!(report.failure.unwrap().invariant, "ONE-PRIMARY");
}

#[test]
fn a_story_that_waits_for_ever_fails() {
    assert_eq!(run(0, pending).failure.unwrap().invariant, "LIVE");
}
