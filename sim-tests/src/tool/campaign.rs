//! Many seeds, on all cores.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::{say, verdict};
use crate::harness::trace::FAULT;
use crate::harness::{Counts, Failure, Report};
use crate::world::{OPERATION, branches};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Campaign {
    pub seeds: Range<u64>,
    pub time_limit: Option<Duration>,
    pub fail_fast: bool,
    /// Prints the verdict on each seed.
    pub traces: bool,
    pub shows_progress: bool,
}

#[derive(Default)]
pub struct Summary {
    /// Those that were run.
    pub seeds: Range<u64>,
    pub failures: BTreeMap<u64, Failure>,
    pub counts: Counts,
    running: BTreeSet<u64>,
    finished: u64,
    simulated: Duration,
    elapsed: Duration,
}

impl Campaign {
    #[cfg(test)]
    pub fn of(seeds: Range<u64>) -> Campaign {
        Campaign { seeds, ..Campaign::default() }
    }

    pub fn run(&self, run_seed: impl Fn(u64) -> Report + Sync) -> Summary {
        let (start, first) = (Instant::now(), self.seeds.start);
        let summary = Mutex::new(Summary { seeds: first..first, ..Summary::default() });
        let lock = || summary.lock().expect("no holder panics");
        let work = || {
            // In a block, or the lock would be held for the whole run.
            while let Some(seed) = { self.next_seed(&mut lock()) } {
                let report = run_seed(seed);
                self.note(&mut lock(), seed, report, start.elapsed());
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
        std::mem::take(&mut lock())
    }

    fn next_seed(&self, summary: &mut Summary) -> Option<u64> {
        let is_over = summary.seeds.end == self.seeds.end
            || self.time_limit.is_some_and(|limit| summary.elapsed >= limit)
            || (self.fail_fast && !summary.failures.is_empty());
        (!is_over).then(|| {
            summary.running.insert(summary.seeds.end);
            summary.seeds.end += 1;
            summary.seeds.end - 1
        })
    }

    fn note(&self, summary: &mut Summary, seed: u64, report: Report, elapsed: Duration) {
        if self.traces || (self.shows_progress && report.failure.is_some()) {
            say(format_args!("{}", verdict(seed, &report)));
        }
        summary.failures.extend(report.failure.map(|failure| (seed, failure)));
        for (event, times) in report.counts {
            *summary.counts.entry(event).or_default() += times;
        }
        summary.running.remove(&seed);
        summary.finished += 1;
        summary.simulated += report.duration;

        let period = |time: Duration| time.as_secs() / PROGRESS_INTERVAL.as_secs();
        if self.shows_progress && period(elapsed) > period(summary.elapsed) {
            let (done, failed) = (summary.finished, summary.failures.len());
            // A seed that hangs stays in this list.
            let running = &summary.running;
            eprintln!("{:>5} s: {done} seeds, {failed} failed, at {running:?}", elapsed.as_secs());
        }
        summary.elapsed = summary.elapsed.max(elapsed);
    }
}

impl Summary {
    pub(super) fn print(&self, scenario: Option<&str>) {
        let (seeds, seconds) = (self.finished as f64, self.elapsed.as_secs_f64());
        if scenario.is_none() {
            self.print_coverage();
        }
        say(format_args!(
            "Seeds {:?}: {seeds} in {seconds:.0} s, {:.2} a second, for {:.1} simulated hours",
            self.seeds,
            seeds / seconds,
            self.simulated.as_secs_f64() / 3600.0,
        ));
        let scenario = scenario.map(|name| format!(" --scenario {name}")).unwrap_or_default();
        for (seed, Failure { invariant, .. }) in &self.failures {
            say(format_args!("{invariant:>11}  cargo sim run{scenario} --seed {seed}"));
        }
        say(format_args!("{} failed", self.failures.len()));
    }

    fn print_coverage(&self) {
        let faults =
            self.counts.iter().filter_map(|(it, times)| Some((it.strip_prefix(FAULT)?, *times)));
        say(format_args!("Faults"));
        faults.clone().for_each(|(kind, times)| say(format_args!("{times:>11}  {kind}")));

        let tally = branches::tally(&self.counts);
        let missed = tally.iter().filter(|(_, times)| *times == 0).count();
        say(format_args!("Rare branches, of which {missed} never ran"));
        tally.iter().for_each(|(branch, times)| say(format_args!("{times:>11}  {branch}")));

        let per_seed = |total: u64| total as f64 / self.finished as f64;
        say(format_args!(
            "A seed had on average {:.0} client operations and {:.1} faults",
            per_seed(self.counts.get(OPERATION).copied().unwrap_or_default()),
            per_seed(faults.map(|(_, times)| times).sum()),
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::{Watch, simulate, trace};

    fn unlucky(seed: u64) -> Report {
        simulate(seed, Watch::default(), async || {
            trace::count("run");
            assert!(!seed.is_multiple_of(13), "LIVE: bad luck");
        })
    }

    #[test]
    fn every_seed_runs_once_and_every_failure_is_kept() {
        let summary = Campaign::of(1..40).run(unlucky);
        assert_eq!(summary.counts["run"], 39);
        assert_eq!(Vec::from_iter(summary.failures.into_keys()), [13, 26, 39]);
    }

    #[test]
    fn a_failure_or_the_time_limit_can_end_it() {
        let summary = Campaign { fail_fast: true, ..Campaign::of(1..u64::MAX) }.run(unlucky);
        assert_eq!(summary.failures.keys().next(), Some(&13));

        let time_limit = Some(Duration::from_millis(50));
        let summary = Campaign { time_limit, ..Campaign::of(1..u64::MAX) }.run(unlucky);
        assert_eq!(summary.counts["run"], summary.seeds.end - 1);
    }
}
