//! Histories written by hand, since a checker that passes everything would go unnoticed.

use std::time::Duration;

use super::*;

fn span(start: u64, end: u64) -> Span {
    Span { start: Duration::from_secs(start), end: Duration::from_secs(end) }
}

fn crash(at: u64) -> [Outage; 1] {
    [Outage { span: span(at, at + 1), may_lose_unsynced: true, cut_off_from: None }]
}

fn source(version: u64) -> Source {
    Source::default().with("token", Field::Number(version as usize))
}

fn stamp(version: u64) -> Stamp {
    Stamp { term: 1, seq_no: version }
}

fn acknowledged(version: u64) -> Answer {
    let outcome = if version == 1 { Outcome::Created } else { Outcome::Updated };
    Answer::Acknowledged { outcome, version, stamp: stamp(version) }
}

/// A history of one document, whose first version is acknowledged at second 1.
struct Story(History);

impl Story {
    fn new() -> Story {
        Story(History::default()).index(span(0, 1), 1, acknowledged(1))
    }

    fn replicated() -> Story {
        let mut story = Story::new();
        story.0.is_replicated = true;
        story
    }

    fn index(self, span: Span, version: u64, answer: Answer) -> Story {
        self.write(span, Write::new("logs", "a", Change::Index(source(version))), answer)
    }

    fn write(mut self, span: Span, write: Write, answer: Answer) -> Story {
        self.0.wrote(vec![Written { span, write, answer, refreshed: false, abandoned: false }]);
        self
    }

    fn get(mut self, at: u64, version: u64) -> Story {
        let found = Found { source: source(version), version, stamp: stamp(version) };
        self.0.got(span(at, at), "logs", "a".into(), Some(found));
        self
    }

    fn search(mut self, at: u64, hits: &[(&str, u64)]) -> Story {
        let hits = hits.iter().map(|(id, version)| (id.to_string(), source(*version))).collect();
        self.0.searched(
            span(at, at),
            Search { index: "logs", query: Query::All, hits, complete: true },
        );
        self
    }

    /// The name of the invariant that it breaks.
    fn verdict(mut self, outages: &[Outage]) -> String {
        let message = self.0.check(outages).map_or_else(|it| it.message, |()| "fine".into());
        message.split(':').next().unwrap().to_owned()
    }
}

#[test]
fn an_acknowledged_write_must_outlive_a_crash() {
    let story = || Story::new().index(span(2, 3), 2, acknowledged(2));
    assert_eq!(story().get(9, 2).verdict(&crash(4)), "fine");
    assert_eq!(story().get(9, 1).verdict(&crash(4)), "ACKED");
}

#[test]
fn a_write_without_an_answer_may_be_seen_and_then_undone_by_a_crash() {
    let story = || Story::new().index(span(2, 5), 2, Answer::Unknown);
    assert_eq!(story().get(9, 1).verdict(&crash(5)), "fine");
    assert_eq!(story().get(9, 2).verdict(&crash(5)), "fine");
    assert_eq!(story().get(3, 2).get(9, 1).verdict(&crash(5)), "fine");
    assert_eq!(story().get(3, 2).get(4, 1).verdict(&crash(5)), "ACKED");
    assert_eq!(story().get(8, 1).get(9, 2).verdict(&crash(5)), "ACKED");
}

#[test]
fn an_async_write_may_be_lost_only_to_a_crash_soon_after_it() {
    let lost = || {
        let mut story = Story::new().index(span(10, 11), 2, acknowledged(2)).get(30, 1);
        story.0.async_periods.push((span(5, 40), "logs"));
        story
    };
    assert_eq!(lost().verdict(&crash(14)), "fine");
    assert_eq!(lost().verdict(&crash(20)), "ACKED");
    assert_eq!(
        lost().verdict(&[Outage {
            span: span(12, 13),
            may_lose_unsynced: false,
            cut_off_from: None
        }]),
        "ACKED"
    );
    let mut flushed = lost();
    flushed.0.flushes.push((span(12, 13), "logs"));
    assert_eq!(flushed.verdict(&crash(14)), "ACKED");
}

#[test]
fn only_one_of_two_racing_conditional_writes_may_win() {
    let race = |second: Answer| {
        let write = |version| Write {
            condition: Condition::Unchanged(stamp(1)),
            ..Write::new("logs", "a", Change::Index(source(version)))
        };
        Story::new().write(span(2, 5), write(2), acknowledged(2)).write(
            span(2, 5),
            write(3),
            second,
        )
    };
    assert_eq!(race(Answer::Conflict).verdict(&[]), "fine");
    assert_eq!(race(acknowledged(3)).verdict(&[]), "ACKED");
}

#[test]
fn the_items_of_a_bulk_request_apply_in_order() {
    let bulk = |versions: [u64; 2]| {
        let mut story = Story::new();
        story.0.wrote(Vec::from(versions.map(|version| Written {
            span: span(2, 3),
            write: Write::new("logs", "a", Change::Index(source(version))),
            answer: acknowledged(version),
            refreshed: false,
            abandoned: false,
        })));
        story
    };
    assert_eq!(bulk([2, 3]).verdict(&[]), "fine");
    assert_eq!(bulk([3, 2]).verdict(&[]), "ACKED");
}

#[test]
fn a_search_may_lag_only_until_a_refresh() {
    let story = || {
        let mut story = Story::new().index(span(2, 3), 2, acknowledged(2));
        story.0.refreshes.push((span(5, 6), "logs"));
        story
    };
    assert_eq!(story().search(4, &[]).search(7, &[("a", 2)]).verdict(&[]), "fine");
    assert_eq!(story().search(7, &[("a", 1)]).verdict(&[]), "HONEST");
    assert_eq!(story().search(7, &[]).verdict(&[]), "HONEST");
    assert_eq!(story().search(4, &[("never written", 9)]).verdict(&[]), "HONEST");
}

#[test]
fn a_write_with_a_generated_id_may_turn_up_once() {
    let story = || {
        let write = Write { id: None, ..Write::new("logs", "", Change::Index(source(7))) };
        Story::new().write(span(2, 3), write, Answer::Unknown)
    };
    assert_eq!(story().search(9, &[("x", 7)]).verdict(&[]), "fine");
    assert_eq!(story().search(9, &[("x", 7), ("y", 7)]).verdict(&[]), "ONCE");
}

#[test]
fn a_stamp_names_one_operation_of_a_shard() {
    let other = Write::new("logs", "b", Change::Index(source(2)));
    let mut story = Story::new().write(span(2, 3), other, acknowledged(1));
    story.0.single_shard.insert("logs");
    assert_eq!(story.verdict(&[]), "UNIQUE");
}

#[test]
fn a_request_may_fail_only_during_an_outage() {
    let story = || {
        let mut story = Story::new();
        story.0.failures.push((span(3, 4), "503".into()));
        story
    };
    assert_eq!(story().verdict(&crash(4)), "fine");
    assert_eq!(story().verdict(&crash(5)), "LIVE");
}

#[test]
fn a_replica_may_lag_a_write_until_it_is_answered() {
    let write = |story: Story| story.index(span(2, 6), 2, acknowledged(2)).get(3, 2);
    assert_eq!(write(Story::new()).get(4, 1).verdict(&[]), "ACKED");
    assert_eq!(write(Story::replicated()).get(4, 1).verdict(&[]), "fine");
    assert_eq!(write(Story::replicated()).get(7, 1).verdict(&[]), "ACKED");
}

#[test]
fn a_copy_is_stale_only_while_it_may_be_cut_off_and_only_by_that_much() {
    let outage = |start, may_cut_off: bool| {
        let cut_off_from = may_cut_off.then_some(Duration::from_secs(start));
        [Outage { span: span(2, 9), may_lose_unsynced: true, cut_off_from }]
    };
    let story = |at| Story::replicated().index(span(3, 4), 2, acknowledged(2)).get(at, 1);
    assert_eq!(story(8).verdict(&outage(2, true)), "fine");
    assert_eq!(story(8).verdict(&outage(2, false)), "ACKED");
    assert_eq!(story(8).verdict(&outage(5, true)), "ACKED");
    assert_eq!(story(10).verdict(&outage(2, true)), "ACKED");
}

#[test]
fn a_write_is_seen_and_then_discarded_only_around_a_change_of_primary() {
    let story = || Story::replicated().index(span(2, 4), 2, Answer::Unknown).get(3, 2).get(20, 1);
    assert_eq!(story().verdict(&crash(3)), "fine");
    assert_eq!(story().verdict(&[]), "ACKED");
    assert_eq!(story().get(21, 2).verdict(&crash(3)), "ACKED");
}

#[test]
fn a_lone_copy_gives_a_write_a_second_stamp_only_if_it_is_reopened_meanwhile() {
    let story = |reopened_at| {
        let stamp = Stamp { term: 2, seq_no: 2 };
        let retried = Answer::Acknowledged { outcome: Outcome::Updated, version: 2, stamp };
        let mut story = Story::new().index(span(2, 6), 2, retried).get(3, 2);
        story.0.takeovers.push(Duration::from_secs(reopened_at));
        story
    };
    assert_eq!(story(5).verdict(&crash(4)), "fine");
    assert_eq!(story(7).verdict(&crash(4)), "ACKED");
}

#[test]
fn many_writes_without_an_answer_do_not_exhaust_the_search() {
    let unanswered = || {
        (2..40).fold(Story::new(), |story, token| story.index(span(2, 3), token, Answer::Unknown))
    };
    let next = |version| unanswered().index(span(4, 4), 99, acknowledged(version));
    assert_eq!(next(2).verdict(&crash(2)), "fine");
    assert_eq!(next(3).verdict(&crash(2)), "fine");
    assert_eq!(unanswered().get(4, 2).verdict(&crash(2)), "fine");
}
