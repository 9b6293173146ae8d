//! What the slices of one task share with each other, and with those who watch or steer it.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::platform::clock::{self, Instant};

/// A scroll has to be kept alive for this long.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// Documents a second, above 0, or `None` for as fast as can be.
pub(crate) type Rate = Option<f32>;

pub(crate) struct Progress {
    ledger: Mutex<Ledger>,
    rate: watch::Sender<Rate>,
    stopped: CancellationToken,
}

#[derive(Default)]
struct Ledger {
    slices: Vec<Counts>,
    /// Of each slice.
    paused_until: Vec<Option<Instant>>,
    /// How many slices share the rate.
    lanes: usize,
    max_docs: Option<u64>,
    claimed: u64,
    is_cancelled: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Status {
    pub slices: Vec<Counts>,
    pub rate: Rate,
    pub is_cancelled: bool,
    max_docs: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub total: u64,
    pub updated: u64,
    pub created: u64,
    pub deleted: u64,
    pub batches: u64,
    pub version_conflicts: u64,
    pub noops: u64,
    pub retries: u64,
    pub throttled: Duration,
    pub pause_left: Duration,
}

impl Status {
    pub fn sum(&self) -> Counts {
        let sum = self.slices.iter().fold(Counts::default(), |sum, next| Counts {
            total: sum.total + next.total,
            updated: sum.updated + next.updated,
            created: sum.created + next.created,
            deleted: sum.deleted + next.deleted,
            batches: sum.batches + next.batches,
            version_conflicts: sum.version_conflicts + next.version_conflicts,
            noops: sum.noops + next.noops,
            retries: sum.retries + next.retries,
            throttled: sum.throttled + next.throttled,
            pause_left: sum.pause_left.max(next.pause_left),
        });
        Counts { total: sum.total.min(self.max_docs.unwrap_or(u64::MAX)), ..sum }
    }
}

impl Progress {
    pub fn new(rate: Rate) -> Progress {
        let (ledger, stopped) = Default::default();
        Progress { ledger, rate: watch::Sender::new(rate), stopped }
    }

    pub fn status(&self) -> Status {
        let ledger = self.ledger();
        let slices = ledger.slices.iter().zip(&ledger.paused_until).map(|(counts, until)| Counts {
            pause_left: until.map_or(Duration::ZERO, |until| until - Instant::now()),
            ..*counts
        });
        let Ledger { is_cancelled, max_docs, .. } = *ledger;
        Status { slices: slices.collect(), rate: *self.rate.borrow(), is_cancelled, max_docs }
    }

    /// A higher rate cuts a pause short, and a lower one counts from the next.
    pub fn set_rate(&self, rate: Rate) {
        self.rate.send_replace(rate);
    }

    /// Bulks that are under way still end.
    pub fn cancel(&self) {
        self.ledger().is_cancelled = true;
        self.stop();
    }

    pub(super) fn stop(&self) {
        self.stopped.cancel();
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.is_cancelled()
    }

    /// `None` if the task is stopped first.
    pub(super) async fn unless_stopped<F: Future>(&self, work: F) -> Option<F::Output> {
        self.stopped.run_until_cancelled(work).await
    }

    pub(super) fn begin(&self, slices: usize, lanes: usize, max_docs: Option<u64>) {
        let mut ledger = self.ledger();
        (ledger.slices, ledger.paused_until) =
            (vec![Counts::default(); slices], vec![None; slices]);
        (ledger.lanes, ledger.max_docs) = (lanes, max_docs);
    }

    pub(super) fn count(&self, slice: usize, change: impl FnOnce(&mut Counts)) {
        change(&mut self.ledger().slices[slice]);
    }

    /// How many of the `wanted` documents `max_docs` leaves room for.
    pub(super) fn claim(&self, wanted: usize) -> usize {
        let mut ledger = self.ledger();
        let granted = (ledger.max_docs.unwrap_or(u64::MAX) - ledger.claimed).min(wanted as u64);
        ledger.claimed += granted;
        granted as usize
    }

    pub(super) fn release(&self, count: u64) {
        self.ledger().claimed -= count;
    }

    pub(super) fn is_full(&self) -> bool {
        let ledger = self.ledger();
        ledger.max_docs == Some(ledger.claimed)
    }

    /// How long one slice should take over this many documents.
    pub(super) fn time_for(&self, documents: usize) -> Duration {
        let Some(rate) = *self.rate.borrow() else { return Duration::ZERO };
        let seconds = (documents * self.ledger().lanes) as f64 / f64::from(rate);
        Duration::try_from_secs_f64(seconds).map_or(MAX_PAUSE, |time| time.min(MAX_PAUSE))
    }

    /// Waits out what is left of the time for the `documents` that a slice took up at `started`,
    /// which is `at_most`.
    pub(super) async fn pause(
        &self,
        slice: usize,
        (started, documents): (Instant, usize),
        at_most: Duration,
    ) {
        let mut rate = self.rate.subscribe();
        while !self.is_stopped() {
            let (now, due) = (Instant::now(), started + self.time_for(documents).min(at_most));
            if due <= now {
                break;
            }
            self.ledger().paused_until[slice] = Some(due);
            self.unless_stopped(clock::timeout(due - now, rate.changed())).await;
            self.count(slice, |counts| counts.throttled += now.elapsed());
        }
        self.ledger().paused_until[slice] = None;
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }
}
