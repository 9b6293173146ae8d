//! Runs a story under simulated time and network, so that its seed decides all that happens.
//!
//! A story fails by panicking. So does any task or pool job of a node, even where the node catches
//! the panic and carries on.

mod node_log;
#[cfg(test)]
mod tests;
pub mod trace;

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, Once};
use std::time::Duration;
use std::{panic, thread};

use futures::future::LocalBoxFuture;
use madsim::runtime::Runtime;
use real_tokio::runtime::RngSeed;

pub use trace::{Counts, Report};

/// No story needs this much simulated time, so one that reaches it is stuck.
const TIME_LIMIT: Duration = Duration::from_secs(4 * 3600);

/// Runs `story` once. With `verbose`, it prints its trace and the nodes' logs as it goes.
pub fn simulate<F: Future<Output = ()>>(
    seed: u64,
    verbose: bool,
    story: impl FnOnce() -> F + Send,
) -> Report {
    static HOOKS: Once = Once::new();
    HOOKS.call_once(|| {
        node_log::install();
        let outside_simulation = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !trace::fail(panic.to_string()) {
                outside_simulation(panic);
            }
        }));
    });

    // The generators behind `rand::rng` and `HashMap` are seeded once for each thread.
    let run = move || {
        trace::begin(verbose);
        let ended = panic::catch_unwind(panic::AssertUnwindSafe(|| block_on(seed, story)));
        let report = trace::end();
        assert!(ended.is_ok() || report.failure.is_some(), "the hook missed a panic");
        report
    };
    #[expect(clippy::disallowed_methods, reason = "the simulation runs inside this thread")]
    thread::scope(|scope| scope.spawn(run).join()).expect("the run catches its panics")
}

fn block_on<F: Future<Output = ()>>(seed: u64, story: impl FnOnce() -> F) {
    // This comes first, because it seeds the thread's `HashMap` keys.
    let mut simulation = Runtime::with_seed_and_config(seed, madsim::Config::default());
    simulation.set_time_limit(TIME_LIMIT);

    // `select!` and `watch` draw from tokio's own generator, which only a real runtime can seed.
    // Under `Runtime::block_on` a `yield_now` would wait for ever, and under tokio's budget for
    // cooperative scheduling so would every channel.
    let seeded = real_tokio::runtime::Builder::new_current_thread()
        .rng_seed(RngSeed::from_bytes(&seed.to_le_bytes()))
        .build()
        .expect("a runtime without drivers needs no resources");
    seeded.handle().block_on(real_tokio::task::unconstrained(async {
        simulation.block_on(async { story().await });
    }));
}

/// A story that the command line can name.
#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    pub story: fn() -> LocalBoxFuture<'static, ()>,
}

impl Scenario {
    pub fn run(self, seed: u64, verbose: bool) -> Result<Report, Failure> {
        let mut report = simulate(seed, verbose, self.story);
        match report.failure.take() {
            Some(message) => Err(Failure { scenario: self.name, seed, message }),
            None => Ok(report),
        }
    }

    /// Runs `seeds` on all cores, up to the first that fails, and sums what they counted.
    #[expect(clippy::disallowed_methods, reason = "these threads are outside the simulation")]
    pub fn explore(self, seeds: Range<u64>) -> Result<Counts, Failure> {
        let next_seed = AtomicU64::new(seeds.start);
        let failed = AtomicBool::new(false);
        let outcomes = Mutex::new(Vec::new());
        let work = || {
            while !failed.load(Ordering::Relaxed) {
                let seed = next_seed.fetch_add(1, Ordering::Relaxed);
                if seed >= seeds.end {
                    break;
                }
                let outcome = self.run(seed, false);
                failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
                outcomes.lock().unwrap().push((seed, outcome));
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });

        let mut outcomes = outcomes.into_inner().unwrap();
        outcomes.sort_by_key(|(seed, _)| *seed);
        let mut total = Counts::new();
        for (_, outcome) in outcomes {
            for (event, times) in outcome?.counts {
                *total.entry(event).or_default() += times;
            }
        }
        Ok(total)
    }
}

/// A run that failed. It prints with the command that replays it.
pub struct Failure {
    scenario: &'static str,
    seed: u64,
    message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Failure { scenario, seed, message } = self;
        writeln!(formatter, "seed {seed} {message}\n")?;
        writeln!(formatter, "Replay it, and add --log to watch it:")?;
        writeln!(formatter, "    cargo sim --scenario {scenario} --seed {seed}")
    }
}

/// `unwrap` prints this form.
impl fmt::Debug for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
