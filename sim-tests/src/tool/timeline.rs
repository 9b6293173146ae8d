//! A run as one HTML page that needs nothing else: a lane for each node, and a list of events.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::harness::Report;
use crate::harness::trace::{Event, Kind};

const WIDTH: f64 = 1200.0;
/// Left of the lanes, for the nodes' names.
const MARGIN: f64 = 70.0;
const LANE: f64 = 62.0;
const AXIS: f64 = 22.0;
/// How much of the time before a failure is shown enlarged.
const CLOSE_UP: Duration = Duration::from_secs(8);
/// Of a request or its answer, in characters.
const LONGEST_LINE: usize = 400;

/// Each kind's class in the style sheet, its sign, and its name in the legend.
fn look(kind: Kind) -> (&'static str, &'static str, &'static str) {
    match kind {
        Kind::Request => ("request", "▬", "request"),
        Kind::FailedRequest => ("failed", "▬", "failed request"),
        Kind::Start => ("start", "▶", "start"),
        Kind::Exit => ("down", "■", "down"),
        Kind::Fault => ("fault", "▼", "fault"),
        Kind::Repair => ("repair", "┊", "faults end"),
        Kind::Election => ("election", "★", "elected master"),
        Kind::Primary => ("primary", "●", "becomes a primary"),
        Kind::Blamed => ("blamed", "✖", "failing operation"),
    }
}

pub fn page(verdict: &str, report: &Report) -> String {
    let events = &report.timeline;
    let end = report.failure.as_ref().map_or(report.duration, |failure| failure.time);
    let blamed = events.iter().find(|event| event.kind == Kind::Blamed);
    let focus = blamed.map_or(end, |event| event.span.end.min(end));
    // A cluster that is stuck is found out minutes after what brought it about.
    let is_cause = |event: &&Event| matches!(event.kind, Kind::Fault | Kind::Repair);
    let last_cause = events.iter().rfind(is_cause).map(|event| event.span.start);
    let distant_cause = last_cause.filter(|time| *time + CLOSE_UP < focus);
    let kinds = BTreeSet::from_iter(events.iter().map(|event| event.kind));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            title { (verdict) }
            style { (PreEscaped(include_str!("timeline.css"))) }
            h1 { (verdict) }
            @if let Some(failure) = &report.failure {
                pre { (format!("{failure:?}")) }
            }
            p.legend {
                @for (class, sign, name) in kinds.into_iter().map(look) {
                    span { b class=(class) { (sign) } " " (name) }
                }
                span { "Times are simulated seconds. Point at a mark to read it." }
            }
            @if report.failure.is_some() {
                @if let Some(time) = distant_cause {
                    h2 { "Around the last fault or repair" }
                    (chart(events, time.saturating_sub(CLOSE_UP)..time + CLOSE_UP / 2))
                }
                h2 { "Up to the failure" }
                (chart(events, focus.saturating_sub(CLOSE_UP)..focus + CLOSE_UP / 16))
            }
            h2 { "The whole run" }
            (chart(events, Duration::ZERO..end + Duration::from_secs(1)))
            h2 { "Events" }
            (list(events))
        }
    };
    page.into_string()
}

fn chart(events: &[Event], shown: Range<Duration>) -> Markup {
    let machines = events.iter().map(|event| &event.machine).filter(|name| !name.is_empty());
    let machines = BTreeSet::from_iter(machines);
    let (first, last) = (shown.start.as_secs_f64(), shown.end.as_secs_f64());
    let x = |time: Duration| {
        let share = ((time.as_secs_f64() - first) / (last - first)).clamp(0.0, 1.0);
        ((MARGIN + share * (WIDTH - MARGIN)) * 10.0).round() / 10.0
    };
    let is_shown = |event: &&Event| event.span.start <= shown.end && shown.start <= event.span.end;
    let height = AXIS + LANE * machines.len() as f64;
    let step = [1, 2, 5, 10, 20, 60].into_iter().find(|step| (last - first) / *step as f64 <= 24.0);
    let seconds = (0..=last as u64).step_by(step.unwrap_or(300)).map(Duration::from_secs);
    html! {
        svg viewBox=(format!("0 0 {WIDTH} {height}")) {
            @for (lane, machine) in machines.iter().enumerate() {
                @let own = || events.iter().filter(|event| event.machine == **machine);
                g transform=(format!("translate(0 {})", AXIS + LANE * lane as f64)) {
                    rect.lane x=(MARGIN) width=(WIDTH - MARGIN) height=(LANE - 4.0) {}
                    text.name y=(LANE / 2.0) { (machine) }
                    @for Range { start, end } in downtimes(own()) {
                        rect.down x=(x(start)) width=(x(end) - x(start)) height=(LANE - 4.0) {}
                    }
                    @for event in own().filter(is_shown) {
                        (mark(event, x(event.span.start)..x(event.span.end)))
                    }
                }
            }
            @for time in seconds.filter(|time| shown.contains(time)) {
                text.tick x=(x(time)) y="12" { (time.as_secs()) }
                line.grid x1=(x(time)) x2=(x(time)) y1=(AXIS - 6.0) y2=(height) {}
            }
            @for event in events.iter().filter(is_shown).filter(|it| it.kind == Kind::Repair) {
                @let x = x(event.span.start);
                line.repair x1=(x) x2=(x) y1=(AXIS) y2=(height) { title { (caption(event)) } }
            }
        }
    }
}

fn downtimes<'a>(events: impl Iterator<Item = &'a Event>) -> Vec<Range<Duration>> {
    let (mut downtimes, mut down_since) = (Vec::new(), Some(Duration::ZERO));
    for Event { kind, span, .. } in events {
        match kind {
            Kind::Start => downtimes.extend(down_since.take().map(|since| since..span.start)),
            Kind::Exit => down_since = Some(span.start),
            _ => {}
        }
    }
    downtimes.extend(down_since.map(|since| since..Duration::MAX));
    downtimes
}

fn mark(event: &Event, Range { start, end }: Range<f64>) -> Markup {
    let ((class, sign, _), width) = (look(event.kind), (end - start).max(1.0));
    let title = html! { title { (caption(event)) } };
    html! {
        @match event.kind {
            Kind::Request => rect class=(class) x=(start) y="50" width=(width) height="6" { (title) },
            Kind::FailedRequest => rect class=(class) x=(start) y="43" width=(width) height="6" { (title) },
            Kind::Blamed => g class=(class) {
                rect x=(start - 2.0) width=(width + 4.0) height=(LANE - 4.0) {}
                text x=(end) y="36" { (sign) }
                (title)
            },
            Kind::Fault => text class=(class) x=(start) y="12" { (sign) (title) },
            Kind::Start | Kind::Election => text class=(class) x=(start) y="26" { (sign) (title) },
            Kind::Primary => text class=(class) x=(start) y="39" { (sign) (title) },
            Kind::Exit | Kind::Repair => {},
        }
    }
}

fn caption(Event { span, text, .. }: &Event) -> String {
    let lines = text.lines().map(|line| String::from_iter(line.chars().take(LONGEST_LINE)));
    format!("{:.3} s: {}", span.start.as_secs_f64(), Vec::from_iter(lines).join("\n"))
}

fn list(events: &[Event]) -> Markup {
    let is_request = |event: &&Event| matches!(event.kind, Kind::Request | Kind::FailedRequest);
    let mut events = Vec::from_iter(events.iter().filter(|event| !is_request(event)));
    events.sort_by_key(|event| event.span.start);
    html! {
        table {
            @for Event { kind, span, machine, text } in events {
                @let (class, sign, _) = look(*kind);
                tr {
                    td { (format!("{:.3}", span.start.as_secs_f64())) }
                    td { (machine) }
                    td { b class=(class) { (sign) } }
                    td { (text) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Failure;
    use crate::model::Span;

    #[test]
    fn a_page_has_a_lane_for_each_node_and_keeps_text_as_text() {
        let event = |kind, machine: &str| Event {
            kind,
            span: Span { start: Duration::from_secs(1), end: Duration::from_secs(2) },
            machine: machine.to_owned(),
            text: "<script>".to_owned(),
        };
        let timeline = vec![event(Kind::Fault, "node-1"), event(Kind::Blamed, "node-2")];
        let failure = Failure { time: Duration::from_secs(3), ..Failure::new("<script>".into()) };
        let page =
            page("<script>", &Report { timeline, failure: Some(failure), ..Report::default() });
        assert_eq!(page.matches(r#"class="lane""#).count(), 2 * 2);
        assert!(page.contains("failing operation") && !page.contains("<script>"), "{page}");
    }
}
