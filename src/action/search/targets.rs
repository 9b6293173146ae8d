//! Which shards a search visits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::contexts::Ticket;
use super::held::{self, HeldId};
use super::worker::Origin;
use super::{ShardFailure, remote};
use crate::action::copies::{ReadFailure, ShardRead};
use crate::action::{Access, Action, Claim, Context, Guard, Preference};
use crate::cluster::{ClusterState, IndexExpression, IndexState, Reached, ShardCopy};
use crate::error::{Error, Result};
use crate::mapping::{Mapping, NO_TYPE, TYPE};
use crate::search::Request;
use crate::settings::Level;
use crate::transport::NodeId;

/// How long a search waits for the shards of a new index, or of a node that has just started.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Targets {
    pub indices: IndexExpression,
    /// Those that name other clusters.
    pub remote_parts: Vec<String>,
    /// Then `indices` is empty, and yet does not mean all.
    pub is_only_remote: bool,
    /// Only documents of these mapping types. Empty for all.
    pub types: Vec<String>,
    /// Only the shards that these values lead to. Empty for all.
    pub routing: Vec<String>,
    pub preference: Preference,
    /// In place of all that, with its new keep-alive.
    pub point_in_time: Option<(HeldId, Option<Duration>)>,
}

#[derive(Clone)]
pub(super) struct Target {
    pub index: Arc<IndexState>,
    pub number: u32,
    /// Among the search's shards.
    pub place: u32,
    pub filter: Option<Request>,
    held: Option<(NodeId, Ticket)>,
}

impl Targets {
    pub fn of(indices: IndexExpression) -> Targets {
        Targets {
            indices,
            remote_parts: Vec::new(),
            is_only_remote: false,
            types: Vec::new(),
            routing: Vec::new(),
            preference: Preference::default(),
            point_in_time: None,
        }
    }

    /// Lets it name other clusters, which few actions can.
    pub fn across_clusters(mut self) -> Targets {
        let local = &mut self.indices.patterns;
        self.remote_parts = local.extract_if(.., |part| remote::split(part).is_some()).collect();
        self.is_only_remote = local.is_empty() && !self.remote_parts.is_empty();
        self
    }

    pub(super) fn names_remote(&self) -> bool {
        !self.remote_parts.is_empty()
    }

    pub(super) fn authorize(&mut self, guard: &Guard) -> Result<()> {
        match &self.point_in_time {
            Some((id, _)) => id.authorize(guard)?,
            None if self.is_only_remote => {}
            None => return guard.indices(&mut self.indices),
        }
        // `indices_boost` goes by it too.
        guard.narrow(&mut self.indices);
        Ok(())
    }

    /// Those of a point in time are checked once they are known.
    pub fn claim(&self) -> Option<Claim<'_>> {
        Claim::on(&self.indices, Level::Read)
            .filter(|_| self.point_in_time.is_none() && !self.is_only_remote)
    }

    /// Ordered by shard number and then by index name, which is how Elasticsearch breaks ties.
    pub(super) async fn resolve(&self, context: &Context) -> Result<Vec<Target>> {
        let (cluster, local) = (&context.cluster, context.cluster.local_node());
        if let Some((id, keep_alive)) = &self.point_in_time {
            held::check_keep_alive(context, *keep_alive)?;
            return held_targets(&cluster.state(), id, *keep_alive);
        }
        if self.is_only_remote {
            return Ok(Vec::new());
        }
        let settled = cluster.wait_for(OPENING_TIMEOUT, |state| match self.find(state, local) {
            Ok(targets) if targets.iter().any(Target::is_opening) => None,
            found => Some(found),
        });
        settled.await.unwrap_or_else(|| self.find(&cluster.state(), local))
    }

    fn find(&self, state: &ClusterState, local: &NodeId) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        for reached in self.indices.reach(state)? {
            let (index, routed) = (reached.index, self.routed_shards(&reached));
            let filter = self.filter(&reached).map(Request::of_query).transpose()?;
            let filter =
                filter.map(|it| it.with_scripts(|id| state.definitions.get(id))).transpose()?;
            for (number, shard) in (0..).zip(&index.shards) {
                if routed.as_ref().is_none_or(|routed| routed.contains(&number))
                    && self.preference.includes_shard(number)
                {
                    // A preference that rules out every copy is a mistake in the request.
                    let copies = self.preference.copies(state, shard, local, 0);
                    copies.map_err(|error| error.in_shard(&index.name, number))?;
                    let (index, filter) = (index.clone(), filter.clone());
                    targets.push(Target { index, number, place: 0, filter, held: None });
                }
            }
        }
        targets.sort_by_key(|target| target.number);
        (0..).zip(&mut targets).for_each(|(place, target)| target.place = place);
        Ok(targets)
    }

    /// `None` for all shards.
    fn routed_shards(&self, reached: &Reached) -> Option<BTreeSet<u32>> {
        let of_aliases: Option<Vec<&str>> =
            reached.aliases().map(|alias| alias?.search_routing.as_deref()).collect();
        let asked = || self.routing.iter().map(String::as_str);
        let values: Vec<&str> = match of_aliases {
            None if self.routing.is_empty() => return None,
            None => asked().collect(),
            Some(lists) => (lists.into_iter().flat_map(|list| list.split(',')).map(str::trim))
                .filter(|value| self.routing.is_empty() || asked().any(|it| it == *value))
                .collect(),
        };
        Some(values.into_iter().flat_map(|value| reached.index.shards_for_routing(value)).collect())
    }

    fn filter(&self, reached: &Reached) -> Option<Value> {
        let has_types = !self.types.is_empty() && self.types.iter().all(|label| label != NO_TYPE);
        match (reached.filter(), has_types.then(|| json!({"terms": {TYPE: self.types}}))) {
            (Some(one), Some(other)) => Some(json!({"bool": {"filter": [one, other]}})),
            (one, other) => one.or(other),
        }
    }
}

/// One for each index, in the order of their names.
pub(super) fn mappings_of(targets: &[Target]) -> Vec<Arc<Mapping>> {
    let mut indices = Vec::from_iter(targets.iter().map(|target| &target.index));
    indices.sort_by_key(|index| &index.name);
    indices.dedup_by_key(|index| index.name.clone());
    indices.iter().map(|index| index.mapping.clone()).collect()
}

fn held_targets(
    state: &ClusterState,
    id: &HeldId,
    keep_alive: Option<Duration>,
) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for (place, shard) in (0..).zip(&id.shards) {
        let index = IndexExpression::named(&shard.index).resolve(state)?.pop();
        let index = index.ok_or_else(|| Error::index_not_found(&shard.index))?;
        state.check_blocks(Level::Read, &index)?;
        let ticket = Ticket { context: shard.context, index: shard.index.clone(), keep_alive };
        let held = Some((shard.node.clone(), ticket));
        targets.push(Target { index, number: shard.shard, place, filter: None, held });
    }
    Ok(targets)
}

impl Target {
    /// Asks the one copy that a point in time holds, or else any that answers.
    pub async fn ask<T, F: Future<Output = Result<T>>>(
        &self,
        context: &Context,
        preference: &Preference,
        ask: impl Fn(NodeId, Origin) -> F,
    ) -> Result<T, ShardFailure> {
        let answer = match self.held.clone() {
            Some((node, ticket)) => {
                let answer = ask(node.clone(), Origin::PointInTime(ticket)).await;
                answer.map_err(|error| ReadFailure { node: Some(node), error })
            }
            None => {
                let read = ShardRead { index: &self.index, number: self.number, preference };
                read.run(context, |node, copy| ask(node, Origin::Copy(copy, self.filter.clone())))
                    .await
            }
        };
        let (index, shard) = (&self.index.name, self.number);
        answer.map_err(|ReadFailure { node, error }| ShardFailure {
            index: index.clone(),
            shard,
            node,
            error,
        })
    }

    /// A primary that has failed before is not waited for: it may well fail again.
    fn is_opening(&self) -> bool {
        match &self.index.shards[self.number as usize].primary {
            ShardCopy::Initializing(_, vacancy) => vacancy.failures == 0,
            ShardCopy::Unassigned(vacancy) => vacancy.is_new(),
            ShardCopy::Started(_) => false,
        }
    }
}

/// The copies that a search could ask.
pub(crate) struct ListShards(pub Targets);

pub(crate) struct ListedShard {
    pub index: Arc<str>,
    pub number: u32,
    /// Each with whether it is the primary.
    pub copies: Vec<(NodeId, bool)>,
}

impl Action for ListShards {
    const NAME: &'static str = "indices:admin/shards/search_shards";
    const ACCESS: Access = Access::Read;
    /// With the expression as it stands for this caller.
    type Response = (Arc<ClusterState>, IndexExpression, Vec<ListedShard>);

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.0.authorize(guard)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let (state, local) = (context.cluster.state(), context.cluster.local_node());
        let mut listed = Vec::new();
        for Target { index, number, .. } in self.0.find(&state, local)? {
            let shard = &index.shards[number as usize];
            let copies = self.0.preference.copies(&state, shard, local, 0)?.into_iter();
            let copies =
                copies.map(|copy| (copy.node.clone(), shard.active_primary() == Some(&copy.node)));
            listed.push(ListedShard {
                index: index.name.clone(),
                number,
                copies: copies.collect(),
            });
        }
        Ok((state, self.0.indices, listed))
    }
}
