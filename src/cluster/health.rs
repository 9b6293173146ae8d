//! How many copies are started, summed over a shard, an index or a cluster.

use std::iter::Sum;
use std::str::FromStr;
use std::sync::Arc;

use super::{ClusterState, IndexState, ShardCopy, ShardRouting};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HealthStatus {
    /// Every copy is started.
    #[default]
    Green,
    /// All data can be reached, but not every copy.
    Yellow,
    Red,
}

impl HealthStatus {
    pub fn name(self) -> &'static str {
        match self {
            HealthStatus::Green => "green",
            HealthStatus::Yellow => "yellow",
            HealthStatus::Red => "red",
        }
    }
}

impl FromStr for HealthStatus {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<HealthStatus, Self::Err> {
        [HealthStatus::Green, HealthStatus::Yellow, HealthStatus::Red]
            .into_iter()
            .find(|status| status.name().eq_ignore_ascii_case(text))
            .ok_or("only [green], [yellow] or [red] are allowed")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Health {
    pub status: HealthStatus,
    pub active_primaries: usize,
    pub unassigned_primaries: usize,
    pub active: usize,
    /// Some of the active ones. Their targets are not counted.
    pub relocating: usize,
    pub initializing: usize,
    pub unassigned: usize,
    /// Some of the unassigned ones.
    pub delayed: usize,
}

impl Health {
    pub fn active_percent(&self) -> f64 {
        match self.copies() {
            0 => 100.0,
            copies => 100.0 * self.active as f64 / copies as f64,
        }
    }

    pub fn copies(&self) -> usize {
        self.active + self.initializing + self.unassigned
    }
}

impl Sum for Health {
    fn sum<I: Iterator<Item = Health>>(parts: I) -> Health {
        parts.fold(Health::default(), |total, part| Health {
            status: total.status.max(part.status),
            active_primaries: total.active_primaries + part.active_primaries,
            unassigned_primaries: total.unassigned_primaries + part.unassigned_primaries,
            active: total.active + part.active,
            relocating: total.relocating + part.relocating,
            delayed: total.delayed + part.delayed,
            initializing: total.initializing + part.initializing,
            unassigned: total.unassigned + part.unassigned,
        })
    }
}

impl ClusterState {
    pub fn health_of<'a>(&self, indices: impl IntoIterator<Item = &'a Arc<IndexState>>) -> Health {
        let mut total: Health = indices.into_iter().map(|index| index.health()).sum();
        if self.master.is_none() {
            // Nothing can be written, and the state may be outdated by any amount.
            total.status = HealthStatus::Red;
        }
        total
    }
}

impl IndexState {
    pub fn health(&self) -> Health {
        self.shards.iter().map(ShardRouting::health).sum()
    }
}

impl ShardRouting {
    pub fn health(&self) -> Health {
        let mut health = Health {
            active_primaries: self.active_primary().is_some().into(),
            unassigned_primaries: self.primary.placement().is_none().into(),
            ..Health::default()
        };
        for copy in self.listed_copies() {
            health.relocating += usize::from(self.relocating_node(copy).is_some());
            health.delayed += usize::from(self.is_delayed(copy));
            match copy {
                ShardCopy::Unassigned(_) => health.unassigned += 1,
                ShardCopy::Initializing(..) => health.initializing += 1,
                ShardCopy::Started(_) => health.active += 1,
            }
        }
        health.status = match self.primary.vacancy() {
            None if health.active == health.copies() => HealthStatus::Green,
            None => HealthStatus::Yellow,
            // Creating an index is no reason for alarm: there is no data yet that is out of reach.
            Some(vacancy) if vacancy.is_new() => HealthStatus::Yellow,
            Some(_) => HealthStatus::Red,
        };
        health
    }
}
