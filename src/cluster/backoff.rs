//! How long to wait before trying again.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Doubles with each failure in a row, up to `longest`.
pub(super) fn pause_after(failures: u32, longest: Duration) -> Duration {
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(longest)
}
