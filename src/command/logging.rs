//! A node's log, which goes to stderr.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
pub struct Options {
    /// off, error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,

    /// Of each line of the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Options {
    pub fn start(&self) {
        let level = self.log_level;
        // Libraries narrate their inner workings, and Keelson reports their errors itself.
        let libraries =
            if level == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
        // Whoever has set a threshold wants to see what passes it.
        let slow_log = if level == LevelFilter::OFF { level } else { LevelFilter::TRACE };
        let filter = Targets::new()
            .with_target("keelson", level)
            .with_target("keelson::slow_log", slow_log)
            .with_default(libraries);
        let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let output = match self.log_format {
            Format::Text => output.boxed(),
            Format::Json => output.json().flatten_event(true).with_span_list(false).boxed(),
        };
        tracing_subscriber::registry().with(output).with(filter).init();
    }
}
