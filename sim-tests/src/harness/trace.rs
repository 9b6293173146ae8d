//! The record of the run on this thread: a hash of all that happened, and counts of rare events.
//!
//! Requests, responses and disk calls enter the hash with their bytes and their simulated time.
//! Two runs with one hash did the same things at the same moments.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use madsim::time::TimeHandle;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How often each named event happened.
pub type Counts = BTreeMap<String, u64>;

#[derive(Default)]
pub struct Report {
    pub hash: u64,
    pub counts: Counts,
    /// The first panic. Later ones tend to be its echoes.
    pub failure: Option<String>,
}

/// An event in a node's log.
#[derive(Clone, Debug)]
pub struct Logged {
    pub time: Duration,
    pub node: String,
    /// Each as ` name=value`.
    pub fields: String,
}

struct Run {
    report: Report,
    /// By message.
    log: BTreeMap<String, Vec<Logged>>,
    verbose: bool,
}

thread_local! {
    static RUN: RefCell<Option<Run>> = const { RefCell::new(None) };
}

fn with_run<T>(change: impl FnOnce(&mut Run) -> T) -> Option<T> {
    RUN.with_borrow_mut(|run| run.as_mut().map(change))
}

pub(super) fn begin(verbose: bool) {
    RUN.set(Some(Run { report: Report::default(), log: BTreeMap::new(), verbose }));
}

pub(super) fn end() -> Report {
    RUN.take().expect("the run began").report
}

/// Fails the run. False if this thread has none.
pub(super) fn fail(message: String) -> bool {
    show(format_args!("{message}"));
    with_run(|run| _ = run.report.failure.get_or_insert(message)).is_some()
}

/// The simulated time since the run began.
pub fn now() -> Duration {
    TimeHandle::try_current().map_or(Duration::ZERO, |time| time.elapsed())
}

/// Adds an event to the hash, with the bytes that it moved.
pub fn record(event: fmt::Arguments<'_>, bytes: &[u8]) {
    show(event);
    let event = format!("{} {event}", now().as_nanos());
    with_run(|Run { report, .. }| {
        report.hash = xxh3_64_with_seed(bytes, xxh3_64_with_seed(event.as_bytes(), report.hash));
    });
}

/// Notes a rare event, so that a test can insist that some seed reaches it.
pub fn count(event: &str) {
    with_run(|run| *run.report.counts.entry(event.to_owned()).or_default() += 1);
}

pub(super) fn log(message: String, event: Logged) {
    with_run(|run| run.log.entry(message).or_default().push(event));
}

/// The events with this message that the nodes have logged so far.
pub fn logged(message: &str) -> Vec<Logged> {
    with_run(|run| run.log.get(message).cloned()).flatten().unwrap_or_default()
}

/// Whether a field of any event in the log of `node` holds `text`.
pub fn has_logged(node: &str, text: &str) -> bool {
    let mentions = |event: &Logged| event.node == node && event.fields.contains(text);
    with_run(|run| run.log.values().flatten().any(mentions)) == Some(true)
}

/// Prints a line if the run is being watched. It stays out of the hash.
pub fn show(line: fmt::Arguments<'_>) {
    if with_run(|run| run.verbose) == Some(true) {
        println!("{:>11.6} {line}", now().as_secs_f64());
    }
}
