//! The wall clock. It may jump, so it only labels things: durations use `tokio::time::Instant`.

use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since 1970.
pub(crate) fn now_millis() -> i64 {
    #[expect(clippy::disallowed_methods, reason = "madsim intercepts this call")]
    let now = SystemTime::now();
    now.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
