//! The record of the run on this thread: a hash of all that happened, and counts of rare events.
//!
//! Packets, disk calls and what clients are told enter the hash with their bytes and their
//! simulated time. Two runs with one hash did the same things at the same moments.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::task::{Poll, Waker};
use std::time::Duration;

use madsim::time::TimeHandle;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Failure, Watch};
use crate::model::Span;

/// Begins the count of each kind of fault.
pub const FAULT: &str = "fault: ";

/// How often each named event happened.
pub type Counts = BTreeMap<String, u64>;

#[derive(Default)]
pub struct Report {
    pub hash: u64,
    pub counts: Counts,
    /// The first. Later ones tend to be its echoes.
    pub failure: Option<Failure>,
    /// The simulated time of the last event.
    pub duration: Duration,
    pub timeline: Vec<Event>,
}

pub struct Event {
    pub kind: Kind,
    pub span: Span,
    /// The name of a machine, or nothing if it concerns them all.
    pub machine: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Request,
    FailedRequest,
    Start,
    Exit,
    Fault,
    Repair,
    Election,
    Primary,
    /// The request that the model can't explain.
    Blamed,
}

/// An event in a node's log.
#[derive(Clone, Debug)]
pub struct Logged {
    pub time: Duration,
    pub node: String,
    /// Each as ` name=value`.
    pub fields: String,
}

#[derive(Default)]
struct Run {
    report: Report,
    /// By message.
    log: BTreeMap<String, Vec<Logged>>,
    watch: Watch,
    story: Option<Waker>,
    /// Saves an allocation for each event.
    line: String,
}

thread_local! {
    static RUN: RefCell<Option<Run>> = const { RefCell::new(None) };
}

fn with_run<T>(change: impl FnOnce(&mut Run) -> T) -> Option<T> {
    RUN.with_borrow_mut(|run| run.as_mut().map(change))
}

pub(super) fn begin(watch: Watch) {
    RUN.set(Some(Run { watch, ..Run::default() }));
}

pub(super) fn end() -> Report {
    RUN.take().expect("the run began").report
}

pub fn watch() -> Watch {
    with_run(|run| run.watch).unwrap_or_default()
}

/// Ends the run once the current task yields. False if this thread has none.
pub fn fail(failure: Failure) -> bool {
    // A client checks a response the moment that it arrives.
    let just_answered = with_run(|run| {
        let last = run.report.timeline.last()?;
        (last.kind == Kind::Request && last.span.end == failure.time).then(|| last.text.clone())
    });
    just_answered.flatten().inspect(|request| blame(failure.time, request));
    let story = with_run(|run| {
        run.report.failure.get_or_insert(failure);
        run.story.take()
    });
    story.map(|story| story.map(Waker::wake)).is_some()
}

pub(super) async fn has_failed() {
    futures::future::poll_fn(|task| {
        let has_failed = with_run(|run| {
            run.story.get_or_insert_with(|| task.waker().clone());
            run.report.failure.is_some()
        });
        if has_failed == Some(true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

/// The simulated time since the run began.
pub fn now() -> Duration {
    TimeHandle::try_current().map_or(Duration::ZERO, |time| time.elapsed())
}

/// Adds an event to the hash, with the bytes that it moved.
pub fn hash(event: fmt::Arguments<'_>, bytes: &[u8]) {
    let now = now();
    with_run(|Run { report, line, .. }| {
        // What follows a failure is the order in which things are torn down.
        if report.failure.is_none() {
            line.clear();
            _ = line.write_fmt(event);
            let hash = xxh3_64_with_seed(line.as_bytes(), report.hash ^ now.as_nanos() as u64);
            report.hash = xxh3_64_with_seed(bytes, hash);
            report.duration = report.duration.max(now);
        }
    });
}

/// Adds an event to the hash, and shows it.
pub fn record(event: fmt::Arguments<'_>) {
    show(event);
    hash(event, &[]);
}

/// Records what happens to `machine` now, and puts it on the timeline.
pub fn announce(kind: Kind, machine: &str, text: fmt::Arguments<'_>) {
    record(format_args!("{machine:6} {text}"));
    mark(kind, machine, Span::since(now()), text);
}

/// Puts an event on the timeline.
pub fn mark(kind: Kind, machine: &str, span: Span, text: fmt::Arguments<'_>) {
    with_run(|Run { report, watch, .. }| {
        if watch.timeline && report.failure.is_none() {
            let (machine, text) = (machine.to_owned(), text.to_string());
            report.timeline.push(Event { kind, span, machine, text });
        }
    });
}

/// Marks the request that ended at `end`, or last before it, as the one that can't be explained.
pub fn blame(end: Duration, text: &str) {
    let request = with_run(|run| {
        let is_request = |event: &&Event| matches!(event.kind, Kind::Request | Kind::FailedRequest);
        let mut requests = run.report.timeline.iter().filter(is_request);
        requests.rfind(|event| event.span.end <= end).map(|it| (it.machine.clone(), it.span))
    });
    if let Some((machine, span)) = request.flatten() {
        mark(Kind::Blamed, &machine, span, format_args!("{text}"));
    }
}

/// Notes a rare event, so that a campaign can tell whether some seed reached it.
pub fn count(event: &str) {
    with_run(|run| match run.report.counts.get_mut(event) {
        Some(times) => *times += 1,
        None => _ = run.report.counts.insert(event.to_owned(), 1),
    });
}

/// Counts a fault that has struck.
pub fn count_fault(kind: &str) {
    count(&format!("{FAULT}{kind}"));
}

/// How often `event` has been counted so far.
pub fn counted(event: &str) -> u64 {
    with_run(|run| run.report.counts.get(event).copied()).flatten().unwrap_or_default()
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
    if with_run(|run| run.watch.log && run.report.failure.is_none()) == Some(true) {
        crate::tool::say(format_args!("{:>11.6} {line}", now().as_secs_f64()));
    }
}
