//! Makes a failing plan smaller, for as long as it breaks the same invariant.

use std::ops::Range;
use std::time::{Duration, Instant};

use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, TestCaseError, TestError, TestRunner};

use super::plan::{Ending, Plan};
use crate::host::Clock;

/// Leaving a step out changes the timing of all that follows, so that a race may no longer happen
/// even though it still could. A large gap is worth this many seeds.
const SEEDS_FOR_A_LARGE_GAP: u64 = 8;

/// The smallest plan found within `patience` that still `fails`.
pub fn shrink(plan: Plan, patience: Duration, fails: impl Fn(&Plan) -> bool) -> Plan {
    let config =
        Config { max_shrink_iters: u32::MAX - 1, failure_persistence: None, ..Config::default() };
    let test = |plan| if fails(&plan) { Err(TestCaseError::fail("it fails")) } else { Ok(()) };
    match TestRunner::new(config).run_one(Shrinker::new(plan.clone(), patience), test) {
        Err(TestError::Fail(_, smallest)) => smallest,
        _ => plan,
    }
}

/// Leaves out ever shorter stretches of a plan's parts, from its end to its start. Leaving out one
/// step at a time, as proptest's own lists do, would take a run for each of a thousand.
struct Shrinker {
    failing: Plan,
    /// What the plan on trial lacks. Empty if it is `failing` itself.
    gap: Range<usize>,
    /// Added to the seed of the plan on trial.
    attempt: u64,
    width: usize,
    /// When the widths last began to fall.
    parts_before: usize,
    started: Instant,
    patience: Duration,
}

impl Shrinker {
    fn new(failing: Plan, patience: Duration) -> Shrinker {
        let (gap, parts_before, started) = (0..0, usize::MAX, Instant::now());
        Shrinker { failing, gap, attempt: 0, width: 0, parts_before, started, patience }
    }

    fn try_next_gap(&mut self) -> bool {
        let (mut end, parts) = (self.gap.start, self.failing.parts());
        if end == 0 {
            (self.width, end) = (self.width / 2, parts);
        }
        if self.width == 0 && parts < self.parts_before {
            (self.width, self.parts_before) = (parts.div_ceil(3), parts);
        }
        if self.started.elapsed() > self.patience {
            end = 0;
        }
        (self.gap, self.attempt) = (end.saturating_sub(self.width)..end, 0);
        !self.gap.is_empty()
    }
}

impl ValueTree for Shrinker {
    type Value = Plan;

    fn current(&self) -> Plan {
        let (plan, _) = self.failing.without(self.gap.clone());
        Plan { seed: plan.seed.wrapping_add(self.attempt), ..plan }
    }

    fn simplify(&mut self) -> bool {
        self.failing = self.current();
        self.try_next_gap()
    }

    fn complicate(&mut self) -> bool {
        let is_large = !self.gap.is_empty() && self.gap.len() * 8 >= self.failing.parts();
        if is_large && self.attempt + 1 < SEEDS_FOR_A_LARGE_GAP {
            self.attempt += 1;
            return true;
        }
        !self.gap.is_empty() && self.try_next_gap()
    }
}

impl Plan {
    /// How many things there are to leave out.
    pub fn parts(&self) -> usize {
        self.without(0..0).1
    }

    /// Also counts the parts that there were.
    fn without(&self, gap: Range<usize>) -> (Plan, usize) {
        let (mut plan, mut parts) = (self.clone(), 0);
        let mut keeps = || {
            parts += 1;
            !gap.contains(&(parts - 1))
        };
        plan.fault_points.retain(|_| keeps());
        for node in &mut plan.nodes {
            if node.clock != Clock::default() && !keeps() {
                node.clock = Clock::default();
            }
        }
        for round in &mut plan.rounds {
            round.opening = round.opening.filter(|_| keeps());
            round.is_audited = round.is_audited && keeps();
            round.steps.retain(|_| keeps());
        }
        plan.rounds.retain(|round| round.opening.is_some() || !round.steps.is_empty());
        if plan.ending != Ending::Quiet && !keeps() {
            plan.ending = Ending::Quiet;
        }
        (plan, parts)
    }
}
