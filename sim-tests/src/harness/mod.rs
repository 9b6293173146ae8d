//! Runs a story under simulated time and network, so that its seed decides all that happens.
//!
//! A story fails by panicking. So does any task or pool job of a node, even where the node catches
//! the panic and carries on.

mod failure;
mod node_log;
#[cfg(test)]
mod tests;
pub mod trace;

use std::sync::Once;
use std::time::Duration;
use std::{panic, thread};

use madsim::runtime::Runtime;
use real_tokio::runtime::RngSeed;

use crate::{dice, host};
pub use failure::Failure;
pub use trace::{Counts, Report};

/// No story needs this much simulated time, so one that reaches it is stuck.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// What a run shows of itself. Nothing here changes its course.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// Prints requests, faults and the nodes' logs as they happen.
    pub log: bool,
    /// Prints each call to a disk too.
    pub disk: bool,
    /// Fills [`Report::timeline`].
    pub timeline: bool,
}

/// Runs `story` once, up to its end or its first failure.
pub fn simulate<F: Future<Output = ()>>(
    seed: u64,
    watch: Watch,
    story: impl FnOnce() -> F + Send,
) -> Report {
    static HOOKS: Once = Once::new();
    HOOKS.call_once(|| {
        node_log::install();
        host::install();
        let outside_simulation = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !trace::fail(Failure::from_panic(panic)) {
                outside_simulation(panic);
            }
        }));
    });

    // The generators behind `rand::rng` and `HashMap` are seeded once for each thread.
    let run = move || {
        trace::begin(watch);
        // A plan's dice had the seed itself.
        dice::seed(!seed);
        // This comes first, because it seeds the thread's `HashMap` keys.
        let simulation = Runtime::with_seed_and_config(seed, madsim::Config::default());
        let tell = || block_on(&simulation, seed, story);
        let ended = panic::catch_unwind(panic::AssertUnwindSafe(tell));
        let report = trace::end();
        assert!(ended.is_ok() || report.failure.is_some(), "the hook missed a panic");
        // After a node's panic, its destructors may find a poisoned lock and abort the process.
        if report.failure.as_ref().is_none_or(|failure| failure.invariant != "PANIC") {
            simulation.block_on(tear_down());
        }
        report
    };
    thread::scope(|scope| scope.spawn(run).join()).expect("the run catches its panics")
}

/// madsim never frees a task or a timer that outlives its runtime, nor all that those refer to.
async fn tear_down() {
    host::kill_all();
    tokio::time::sleep(TIME_LIMIT).await;
}

fn block_on<F: Future<Output = ()>>(simulation: &Runtime, seed: u64, story: impl FnOnce() -> F) {
    // `select!` and `watch` draw from tokio's own generator, which only a real runtime can seed.
    // Under `Runtime::block_on` a `yield_now` would wait for ever, and under tokio's budget for
    // cooperative scheduling so would every channel.
    let seeded = real_tokio::runtime::Builder::new_current_thread()
        .rng_seed(RngSeed::from_bytes(&seed.to_le_bytes()))
        .build()
        .expect("a runtime without drivers needs no resources");
    seeded.handle().block_on(real_tokio::task::unconstrained(async {
        simulation.block_on(async {
            host::begin();
            // A task of its own, as madsim sets a new timer each time that a sleep is polled.
            tokio::spawn(async {
                tokio::time::sleep(TIME_LIMIT).await;
                trace::fail(Failure::new("LIVE: the story does not end".to_owned()));
            });
            tokio::select! {
                biased;
                () = trace::has_failed() => {}
                () = story() => {}
            }
        });
    }));
}
