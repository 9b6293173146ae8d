//! When an index's searches and writes count as slow.

use std::time::Duration;

use tracing::Level;

use super::units::parse_duration;
use crate::error::{Error, Result};

const LEVELS: [(&str, Level); 4] = [
    ("warn", Level::WARN),
    ("info", Level::INFO),
    ("debug", Level::DEBUG),
    ("trace", Level::TRACE),
];

/// For each level of the log, the gravest first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Thresholds([Option<Duration>; LEVELS.len()]);

impl Thresholds {
    pub(super) fn set(&mut self, level: &str, values: Vec<String>) -> Result<()> {
        let Some(position) = LEVELS.iter().position(|(name, _)| *name == level) else {
            return Err(Error::illegal_argument(
                "its name must end in [warn], [info], [debug] or [trace]",
            ));
        };
        let text = values.join(",");
        self.0[position] = (text != "-1").then(|| parse_duration(&text)).transpose()?;
        Ok(())
    }

    pub fn is_off(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub fn level_of(&self, took: Duration) -> Option<Level> {
        let position =
            self.0.iter().position(|threshold| threshold.is_some_and(|it| took >= it))?;
        Some(LEVELS[position].1)
    }
}
