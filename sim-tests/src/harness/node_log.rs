//! Passes the nodes' log events to the run that they belong to.
//!
//! Each event is counted under its message, which shows what branches of the node a run reached.

use std::fmt::{self, Write};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::trace::{self, Kind};
use crate::host;
use crate::model::Span;

pub(super) fn install() {
    tracing::subscriber::set_global_default(NodeLog).expect("nothing else installs a subscriber");
}

struct NodeLog;

impl Subscriber for NodeLog {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && metadata.target().starts_with("keelson")
            && *metadata.level() <= Level::DEBUG
    }

    fn event(&self, event: &Event<'_>) {
        let Some(node) = host::name_of_caller() else {
            return;
        };
        let mut line = Line::default();
        event.record(&mut line);
        let Line { message, fields } = line;
        trace::show(format_args!("{node} {} {message}{fields}", event.metadata().level()));
        trace::count(&format!("node: {message}"));
        let time = trace::now();
        if message == "elected master" {
            trace::mark(
                Kind::Election,
                &node,
                Span::since(time),
                format_args!("{message}{fields}"),
            );
        }
        trace::log(message, trace::Logged { time, node, fields });
    }

    // No span is enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}
