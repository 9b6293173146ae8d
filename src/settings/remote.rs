//! The other clusters that a search may name.

use super::SeedHost;
use super::discovery::parse_seed_hosts;
use crate::error::{Error, Result};

/// Each search greets them all.
const MAX_SEEDS: usize = 16;

/// All that is under `cluster.remote.NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RemoteCluster {
    pub seeds: Vec<SeedHost>,
    /// Whether a search goes on without it while it cannot be reached.
    pub skip_unavailable: bool,
}

impl RemoteCluster {
    pub(super) fn set_seeds(&mut self, name: &str, seeds: &[String]) -> Result<()> {
        let is_plain = |symbol: char| symbol.is_ascii_alphanumeric() || "-_".contains(symbol);
        if !name.chars().all(is_plain) || name.starts_with('-') {
            return Err(Error::illegal_argument(
                "a cluster's name has only letters, digits, '_' and '-', and does not start with '-'",
            ));
        }
        self.seeds = parse_seed_hosts(&Vec::from_iter(seeds.iter().map(String::as_str)))?;
        if self.seeds.len() > MAX_SEEDS || self.seeds.iter().any(|seed| seed.port.is_none()) {
            return Err(Error::illegal_argument(format!(
                "it takes up to {MAX_SEEDS} of host:port, each with a node's [transport.port]"
            )));
        }
        Ok(())
    }
}
