//! Passes the nodes' log events to the run that they belong to.
//!
//! Each event is counted under its message, which shows what branches of the node a run reached.

use std::fmt::{self, Write};

use madsim::runtime::Handle;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::trace;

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
        // Tasks that outlive the story are dropped outside the simulation.
        if Handle::try_current().is_err() {
            return;
        }
        let mut line = Line::default();
        event.record(&mut line);
        let Line { message, fields } = line;
        let (node, level) = (madsim::plugin::node(), event.metadata().level());
        trace::show(format_args!("node-{node} {level} {message}{fields}"));
        let which = if message == "fault point" { fields.as_str() } else { "" };
        trace::count(&format!("node: {message}{which}"));
        let node = format!("node-{node}");
        trace::log(message, trace::Logged { time: trace::now(), node, fields });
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
