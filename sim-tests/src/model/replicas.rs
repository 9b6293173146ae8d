//! What a read may see where a shard has several copies. Writes are linearizable all the same.
//!
//! - A read sees every write that was answered before it began. A write that is still open may
//!   show on one copy and, a moment later, not yet on another.
//! - A primary that is being replaced may show writes that its successor never gets. They are
//!   discarded, and may then be retried with another outcome.
//! - A copy whose node is cut off serves what it had when that began, or anything newer.

use std::time::Duration;

use super::order::{Action, Step};
use super::{Answer, Outage, Span};

/// For the old primary to learn of a hand-over, while nothing is wrong.
const HAND_OVER_TIME: Duration = Duration::from_secs(1);

fn cuts(span: Span, outages: &[Outage]) -> impl Iterator<Item = Span> {
    let cuts = outages.iter().filter_map(|it| Some(Span { start: it.cut_off_from?, ..it.span }));
    cuts.filter(move |cut| cut.overlaps(span))
}

/// Whether a request during `span` may have missed some of the copies that count.
pub fn is_cut(span: Span, outages: &[Outage]) -> bool {
    cuts(span, outages).next().is_some()
}

/// Whichever copy serves a read during `span` has the writes that were answered before this time.
pub fn last_news(span: Span, outages: &[Outage]) -> Duration {
    cuts(span, outages).map(|cut| cut.start).fold(span.start, Duration::min)
}

/// Lets `read` come before the `changes` that were open at its start, or see them in vain.
pub fn widen(
    read: &mut Step<'_>,
    changes: &[Step<'_>],
    outages: &[Outage],
    takeovers: &[Duration],
) {
    let asked = read.span;
    let open = changes.iter().filter(|change| change.span.overlaps(asked));
    read.span.start = open.map(|change| change.span.start).fold(asked.start, Duration::min);
    let has_lasted = changes.iter().any(|change| match (&change.action, &read.action) {
        (
            Action::Write { answer: Answer::Acknowledged { stamp, .. }, .. },
            Action::Get(Some(found)),
        ) => *stamp == found.stamp,
        _ => false,
    });
    for (number, Step { span, action, .. }) in changes.iter().enumerate() {
        if !action.is_optional() && (read.span.start..asked.start).contains(&span.end) {
            read.after.push(number);
        }
        let is_near = |time: &Duration| *time <= span.end && span.start <= *time + HAND_OVER_TIME;
        let may_change_hands = takeovers.iter().any(is_near)
            || outages.iter().any(|outage| outage.span.overlaps(*span));
        if span.overlaps(asked) && may_change_hands && !has_lasted {
            read.discarded.push(number);
        }
    }
}

/// A lone copy is its own successor. If it fails and is reopened while a write is open, it may lose
/// what `read` saw of that write, and then get the write again.
pub fn allow_for_reopening(read: &mut Step<'_>, changes: &[Step<'_>], takeovers: &[Duration]) {
    for (number, Step { span, .. }) in changes.iter().enumerate() {
        let is_between =
            |time: &Duration| read.span.start.max(span.start) <= *time && *time <= span.end;
        if span.overlaps(read.span) && takeovers.iter().any(is_between) {
            read.discarded.push(number);
        }
    }
}
