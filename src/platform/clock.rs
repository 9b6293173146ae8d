//! This node's two clocks. The wall clock may jump, so it only labels things: durations are
//! measured with [`Instant`]. No two nodes' clocks agree, or even run at the same rate.

use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::{Duration, UNIX_EPOCH};

use tokio::time::Sleep;
use tokio::time::error::Elapsed;

use super::host;

/// Milliseconds since 1970.
pub(crate) fn now_millis() -> i64 {
    host::wall_clock().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// A reading of the clock that never goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(std::time::Instant);

impl Instant {
    pub fn now() -> Instant {
        Instant(host::steady_clock())
    }

    pub fn elapsed(self) -> Duration {
        Instant::now() - self
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    fn add(self, duration: Duration) -> Instant {
        Instant(self.0 + duration)
    }
}

impl Sub<Duration> for Instant {
    type Output = Instant;

    fn sub(self, duration: Duration) -> Instant {
        Instant(self.0 - duration)
    }
}

/// Zero if `earlier` is the later one.
impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Instant) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        self.0 -= duration;
    }
}

pub(crate) fn sleep(duration: Duration) -> Sleep {
    #[expect(clippy::disallowed_methods, reason = "this is the way to it")]
    tokio::time::sleep(host::true_duration(duration))
}

pub(crate) fn sleep_until(deadline: Instant) -> Sleep {
    sleep(deadline - Instant::now())
}

pub(crate) fn timeout<F: Future>(
    duration: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, Elapsed>> {
    #[expect(clippy::disallowed_methods, reason = "this is the way to it")]
    tokio::time::timeout(host::true_duration(duration), future)
}
