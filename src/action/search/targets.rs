//! Which shards a search visits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::action::{Context, Preference};
use crate::cluster::{ClusterState, IndexExpression, IndexState, ShardCopy, VacancyReason};
use crate::error::Result;
use crate::transport::NodeId;

/// How long a search waits for the shards of a new index, or of a node that has just started.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Targets {
    pub indices: IndexExpression,
    /// Only the shards that these values lead to. Empty for all.
    pub routing: Vec<String>,
    pub preference: Preference,
}

pub(super) struct Target {
    pub index: Arc<IndexState>,
    pub number: u32,
}

impl Targets {
    /// Ordered by shard number and then by index name, which is how Elasticsearch breaks ties.
    pub(super) async fn resolve(&self, context: &Context) -> Result<Vec<Target>> {
        let (cluster, local) = (&context.cluster, context.cluster.local_node());
        let settled = cluster.wait_for(OPENING_TIMEOUT, |state| match self.find(state, local) {
            Ok(targets) if targets.iter().any(Target::is_opening) => None,
            found => Some(found),
        });
        settled.await.unwrap_or_else(|| self.find(&cluster.state(), local))
    }

    fn find(&self, state: &ClusterState, local: &NodeId) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        for index in self.indices.resolve(state)? {
            let routed: BTreeSet<u32> =
                self.routing.iter().flat_map(|value| index.shards_for_routing(value)).collect();
            for (number, shard) in (0..).zip(&index.shards) {
                if (routed.is_empty() || routed.contains(&number))
                    && self.preference.includes_shard(number)
                {
                    // A preference that rules out every copy is a mistake in the request.
                    let copies = self.preference.copies(state, shard, local, 0);
                    copies.map_err(|error| error.in_shard(&index.name, number))?;
                    targets.push(Target { index: index.clone(), number });
                }
            }
        }
        targets.sort_by_key(|target| target.number);
        Ok(targets)
    }
}

impl Target {
    /// A primary that has failed before is not waited for: it may well fail again.
    fn is_opening(&self) -> bool {
        match &self.index.shards[self.number as usize].primary {
            ShardCopy::Initializing(_, vacancy) => vacancy.failures == 0,
            ShardCopy::Unassigned(vacancy) => vacancy.reason == VacancyReason::IndexCreated,
            ShardCopy::Started(_) => false,
        }
    }
}
