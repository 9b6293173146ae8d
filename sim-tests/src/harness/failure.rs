//! Why a run failed.

use std::fmt;
use std::panic::PanicHookInfo;
use std::time::Duration;

use super::trace;
use crate::model::INVARIANTS;

#[derive(Clone)]
pub struct Failure {
    /// One of [`INVARIANTS`].
    pub invariant: &'static str,
    pub message: String,
    /// When it was noticed.
    pub time: Duration,
}

impl Failure {
    /// A check names its invariant before a colon. Any other message is that of a plain panic.
    pub fn new(message: String) -> Failure {
        let named = INVARIANTS.iter().filter_map(|name| {
            message.find(&format!("{name}: ")).map(|position| (position, *name))
        });
        let invariant = named.min().map_or("PANIC", |(_, name)| name);
        Failure { invariant, message, time: trace::now() }
    }

    pub(super) fn from_panic(panic: &PanicHookInfo<'_>) -> Failure {
        let place = panic.location().map(|place| format!("\nat {place}")).unwrap_or_default();
        Failure::new(format!("{}{place}", panic.payload_as_str().unwrap_or_default()))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "After {:.6} s: {}", self.time.as_secs_f64(), self.message)
    }
}
