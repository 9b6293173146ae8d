//! Logs the work on a shard that took longer than its index's settings allow.

use std::sync::Arc;

use tracing::Level;

use super::Context;
use crate::platform::clock::Instant;
use crate::search::ShardSearch;
use crate::settings::Thresholds;
use crate::shard::{Change, ShardConfig, Write};

/// The command line lets this through at every level.
const TARGET: &str = "keelson::slow_log";
const MAX_SEARCH_CHARS: usize = 10_000;

pub(super) enum Subject {
    Query(Arc<ShardSearch>),
    Fetch(Arc<ShardSearch>),
    Writes(Arc<Vec<Write>>),
}

/// Logs when it is dropped, and so also of work that has failed or was cancelled.
pub(super) struct Stopwatch {
    subject: Subject,
    config: Arc<ShardConfig>,
    shard: u32,
    opaque_id: Option<Arc<str>>,
    started: Instant,
}

impl Subject {
    fn thresholds<'a>(&self, config: &'a ShardConfig) -> &'a Thresholds {
        match self {
            Subject::Query(_) => &config.settings.slow_queries,
            Subject::Fetch(_) => &config.settings.slow_fetches,
            Subject::Writes(_) => &config.settings.slow_writes,
        }
    }
}

impl Stopwatch {
    /// `None` if the index has no threshold for this.
    pub fn start(
        context: &Context,
        config: Arc<ShardConfig>,
        shard: u32,
        subject: Subject,
    ) -> Option<Stopwatch> {
        (!subject.thresholds(&config).is_off()).then(|| Stopwatch {
            subject,
            config,
            shard,
            opaque_id: context.opaque_id(),
            started: Instant::now(),
        })
    }

    /// Of a search, or of the first document.
    fn source(&self) -> Option<String> {
        let (text, most) = match &self.subject {
            Subject::Query(search) | Subject::Fetch(search) => {
                (serde_json::to_string(&search.request.json).ok()?, MAX_SEARCH_CHARS)
            }
            Subject::Writes(writes) => match &writes.first()?.change {
                Change::Index(source) => (
                    String::from_utf8_lossy(source).into_owned(),
                    self.config.settings.slow_source_chars,
                ),
                Change::Update(_) | Change::Delete => return None,
            },
        };
        (most > 0).then(|| text.chars().take(most).collect())
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let took = self.started.elapsed();
        let Some(level) = self.subject.thresholds(&self.config).level_of(took) else { return };
        let (kind, writes) = match &self.subject {
            Subject::Query(_) => ("query", None),
            Subject::Fetch(_) => ("fetch", None),
            Subject::Writes(writes) => ("write", Some(writes)),
        };
        // The level of an event has to be a constant.
        macro_rules! log_at {
            ($level:expr) => {
                tracing::event!(
                    target: TARGET,
                    $level,
                    index = &*self.config.index_name,
                    shard = self.shard,
                    took_millis = took.as_millis() as u64,
                    opaque_id = self.opaque_id.as_deref(),
                    documents = writes.map(|writes| writes.len()),
                    id = writes.and_then(|writes| writes.first()).map(|first| first.id.as_str()),
                    source = self.source(),
                    "a slow {kind}"
                )
            };
        }
        match level {
            Level::WARN => log_at!(Level::WARN),
            Level::INFO => log_at!(Level::INFO),
            Level::DEBUG => log_at!(Level::DEBUG),
            _ => log_at!(Level::TRACE),
        }
    }
}
