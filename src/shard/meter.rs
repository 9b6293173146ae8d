//! How much a copy has done since it opened, and how long that took.

use std::collections::BTreeMap;
use std::iter;
use std::ops::{AddAssign, Index};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::platform::clock::Instant;

/// Searches in further groups count only towards the whole.
const MAX_GROUPS: usize = 100;

#[derive(Clone, Copy)]
pub(crate) enum Activity {
    /// A chunk of writes of any kind.
    Write,
    Index,
    Delete,
    Noop,
    FailedWrite,
    /// A request's gets from this copy.
    Get,
    Found,
    Missing,
    Query,
    Fetch,
    Merge,
    MergedByte,
    Refresh,
    Flush,
    PeriodicFlush,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub done: u64,
    pub running: u64,
    pub time: Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tallies([Tally; Activity::PeriodicFlush as usize + 1]);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Readings {
    pub all: Tallies,
    /// By the names in a search's `stats`.
    pub groups: BTreeMap<String, Tallies>,
}

#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Readings>>);

/// Counts its activity as running, and as done when it is dropped.
pub(crate) struct Timer {
    meter: Meter,
    activity: Activity,
    groups: Vec<String>,
    started: Instant,
}

impl Meter {
    pub fn count(&self, activity: Activity, count: u64) {
        if count > 0 {
            self.change(activity, &[], |tally| tally.done += count);
        }
    }

    pub fn start(&self, activity: Activity) -> Timer {
        self.start_in(activity, &[])
    }

    pub fn start_in(&self, activity: Activity, groups: &[String]) -> Timer {
        self.change(activity, groups, |tally| tally.running += 1);
        Timer { meter: self.clone(), activity, groups: groups.to_vec(), started: Instant::now() }
    }

    pub fn read(&self) -> Readings {
        self.0.lock().expect("no holder panics").clone()
    }

    fn change(&self, activity: Activity, groups: &[String], change: impl Fn(&mut Tally)) {
        let readings = &mut *self.0.lock().expect("no holder panics");
        change(&mut readings.all.0[activity as usize]);
        for name in groups {
            if readings.groups.len() < MAX_GROUPS || readings.groups.contains_key(name) {
                change(&mut readings.groups.entry(name.clone()).or_default().0[activity as usize]);
            }
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let time = self.started.elapsed();
        self.meter.change(self.activity, &self.groups, |tally| {
            *tally =
                Tally { done: tally.done + 1, running: tally.running - 1, time: tally.time + time };
        });
    }
}

impl Index<Activity> for Tallies {
    type Output = Tally;

    fn index(&self, activity: Activity) -> &Tally {
        &self.0[activity as usize]
    }
}

impl AddAssign<&Tallies> for Tallies {
    fn add_assign(&mut self, other: &Tallies) {
        for (sum, part) in iter::zip(&mut self.0, &other.0) {
            sum.done += part.done;
            sum.running += part.running;
            sum.time += part.time;
        }
    }
}

impl AddAssign<&Readings> for Readings {
    fn add_assign(&mut self, other: &Readings) {
        self.all += &other.all;
        for (name, tallies) in &other.groups {
            *self.groups.entry(name.clone()).or_default() += tallies;
        }
    }
}
