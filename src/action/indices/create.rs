//! Creating an index, and waiting until its shards can take writes.

use std::str::FromStr;
use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::AddIndex;
use crate::error::{Error, Result};

pub(crate) struct CreateIndex {
    pub index: AddIndex,
    pub wait_for: ActiveShardCount,
    /// For the shards to become active.
    pub timeout: Duration,
    pub master_timeout: Duration,
}

pub(crate) struct Created {
    /// False if the wait timed out. The index was created all the same.
    pub shards_active: bool,
}

impl Action for CreateIndex {
    const NAME: &'static str = "indices/create";
    const ACCESS: Access = Access::Write;
    type Response = Created;

    async fn run(self, context: &Context) -> Result<Created> {
        let needed = self.wait_for.out_of(self.index.settings.number_of_replicas as usize + 1)?;
        let name = self.index.name.clone();
        context.cluster.submit(self.index, self.master_timeout).await?;

        let settled = context.cluster.wait_for(self.timeout, |state| {
            let Some(index) = state.indices.get(name.as_str()) else {
                return Some(false);
            };
            index.shards.iter().all(|shard| shard.active_copies().count() >= needed).then_some(true)
        });
        Ok(Created { shards_active: settled.await.unwrap_or(false) })
    }
}

/// How many copies of each shard must be active: the value of `wait_for_active_shards`.
#[derive(Clone, Copy)]
pub(crate) enum ActiveShardCount {
    AtLeast(usize),
    All,
}

impl ActiveShardCount {
    pub(crate) fn out_of(self, copies: usize) -> Result<usize> {
        match self {
            ActiveShardCount::All => Ok(copies),
            ActiveShardCount::AtLeast(count) if count <= copies => Ok(count),
            ActiveShardCount::AtLeast(count) => Err(Error::illegal_argument(format!(
                "[wait_for_active_shards] is [{count}], but each shard has only [{copies}] copies"
            ))),
        }
    }
}

/// The primary alone.
impl Default for ActiveShardCount {
    fn default() -> ActiveShardCount {
        ActiveShardCount::AtLeast(1)
    }
}

impl FromStr for ActiveShardCount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ActiveShardCount, Self::Err> {
        match text {
            "all" => Ok(ActiveShardCount::All),
            _ => text.parse().map(ActiveShardCount::AtLeast).or(Err("expected a count or [all]")),
        }
    }
}
