//! A machine's clock, which is wrong in two ways.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Longer than any run, and short enough to add to a time.
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The milliseconds that it counts in a true second.
    pub rate: u32,
    /// How far the time of day is ahead. A jump changes this, and leaves durations alone.
    pub offset_ms: i64,
}

impl Default for Clock {
    fn default() -> Clock {
        Clock { rate: 1000, offset_ms: 0 }
    }
}

impl Clock {
    /// What it counts in `true_duration`.
    pub fn measure(self, true_duration: Duration) -> Duration {
        true_duration * self.rate / 1000
    }

    /// Rounded up, so that a sleeper never finds that it woke early.
    pub fn true_duration(self, counted: Duration) -> Duration {
        counted.min(FOR_EVER) * 1000 / self.rate + Duration::from_nanos(2)
    }

    pub fn wall_time(self, epoch: SystemTime, elapsed: Duration) -> SystemTime {
        let time = epoch + self.measure(elapsed);
        let offset = Duration::from_millis(self.offset_ms.unsigned_abs());
        if self.offset_ms < 0 { time - offset } else { time + offset }
    }
}
