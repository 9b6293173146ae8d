//! What the coordinator does before the query phase.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::inspect::{Finding, Question};
use super::targets::Target;
use super::{Phases, ShardFailure, Targets, remote};
use crate::action::documents::{GetItem, MultiGet, Selection};
use crate::action::{Context, Preference};
use crate::cluster::IndexExpression;
use crate::error::{Error, Result};
use crate::search::{Budget, Limits, Lookup, ShardSearch, SourceFilter, Statistics};
use crate::wildcard;

const DEFAULT_PRE_FILTER_ABOVE: usize = 128;

/// Decides all that must be the same on every shard.
pub(super) async fn settle(
    context: &Context,
    search: &mut ShardSearch,
    request: &Targets,
    targets: &[Target],
) -> Result<()> {
    let state = context.cluster.state();
    search.request = search.request.with_scripts(|id| state.definitions.get(id))?;
    search.shows_types |= !request.types.is_empty();
    let mappings: Vec<_> = targets.iter().map(|target| &*target.index.mapping).collect();
    search.sort_types = search.request.sort.shared_types(&mappings)?;
    settle_for_cluster(context, search, request, targets).await
}

/// The part of [`settle`] that each cluster of a search does for itself. The values of the request's
/// own lookups come from the coordinator's cluster.
pub(super) async fn settle_for_cluster(
    context: &Context,
    search: &mut ShardSearch,
    request: &Targets,
    targets: &[Target],
) -> Result<()> {
    let state = context.cluster.state();
    search.limits = Limits::new(&state.settings);
    for (part, boost) in &search.request.indices_boost {
        let (clusters, pattern) =
            remote::split(part).map_or((None, &**part), |it| (Some(it.0), it.1));
        let is_here = match (clusters, &search.cluster) {
            (Some(clusters), Some(name)) => wildcard::matches(clusters, name),
            (clusters, name) => clusters.is_none() && name.is_none(),
        };
        if !is_here {
            continue;
        }
        let indices =
            IndexExpression { patterns: vec![pattern.to_owned()], ..request.indices.clone() };
        for index in indices.resolve(&state)? {
            search.index_boosts.entry(search.shown_name(&index.name)).or_insert(*boost);
        }
    }
    let (mut lookups, mut looked_up) = match search.cluster {
        None => (search.request.lookups()?, Vec::new()),
        Some(_) => (BTreeSet::new(), search.looked_up.to_vec()),
    };
    for filter in targets.iter().filter_map(|target| target.filter.as_ref()) {
        lookups.extend(filter.lookups()?);
    }
    let budget = Budget::new(search.limits.memory_bytes);
    for lookup in lookups {
        // Its values would stand in for those of the alias's filter.
        if search.cluster.is_some() && search.looked_up.iter().any(|(other, _)| *other == lookup) {
            return Err(Error::unsupported("the same [terms] lookup in two clusters"));
        }
        let values = look_up(context, &lookup, &budget).await?;
        looked_up.push((lookup, values));
    }
    search.looked_up = looked_up.into();
    Ok(())
}

/// A document that does not exist has no values.
async fn look_up(context: &Context, lookup: &Lookup, budget: &Budget) -> Result<Vec<Value>> {
    let selection = Selection {
        id: lookup.id.as_str().into(),
        label: None,
        version: None,
        source: SourceFilter::new(vec![lookup.path.clone()], Vec::new()),
        stored_fields: Vec::new(),
    };
    let item = GetItem { index: lookup.index.clone(), routing: lookup.routing.clone(), selection };
    let get = MultiGet {
        items: vec![item],
        realtime: true,
        refresh: false,
        preference: Preference::default(),
    };
    let Some(found) = context.execute(get).await?.remove(0).1? else {
        return Ok(Vec::new());
    };
    let source = found.source.ok_or_else(|| {
        Error::illegal_argument(format!(
            "a [terms] lookup needs the [_source] of [{}]",
            lookup.index
        ))
    })?;
    // A value may take only two bytes there.
    budget.spend(source.len() * size_of::<Value>() / 2)?;
    let source = serde_json::from_slice(&source).map_err(|why| {
        Error::illegal_argument(format!("failed to read a [terms] lookup: {why}"))
    })?;
    Ok(lookup.values_in(source))
}

impl Phases<'_> {
    /// Removes the shards that are sure not to match, and returns their number.
    pub async fn skip_shards(&self, targets: &mut Vec<Target>, search: &ShardSearch) -> usize {
        let (request, count) = (&search.request, targets.len());
        let is_worthwhile = count
            > self.tuning.pre_filter_above.unwrap_or(DEFAULT_PRE_FILTER_ABOVE)
            && request.json.contains_key("query");
        if !is_worthwhile || search.is_scroll || request.needs_every_shard() {
            return 0;
        }
        let answers = self.inspect_all(targets, search, Question::MayMatch).await;
        let mut is_kept: Vec<_> =
            answers.iter().map(|answer| !matches!(answer, Ok(Finding::MayMatch(false)))).collect();
        // One shard still has to check the rest of the request.
        is_kept[0] |= !is_kept.contains(&true);
        let mut is_kept = is_kept.into_iter();
        targets.retain(|_| is_kept.next() == Some(true));
        if targets.len() < count {
            tracing::debug!("skipped shards that cannot match");
        }
        count - targets.len()
    }

    /// The DFS phase. A shard that fails here is removed, and its failure returned.
    pub async fn share_statistics(
        &self,
        targets: &mut Vec<Target>,
        search: &mut ShardSearch,
    ) -> Vec<ShardFailure> {
        let mut answers = self.inspect_all(targets, search, Question::Statistics).await.into_iter();
        let (mut total, mut failures) = (Statistics::default(), Vec::new());
        targets.retain(|_| match answers.next() {
            Some(Ok(Finding::Statistics(statistics))) => {
                total.add(statistics);
                true
            }
            Some(Err(failure)) if !failure.error.is_search_timeout() => {
                failures.push(failure);
                false
            }
            // The query phase has no time left either, and says so.
            _ => true,
        });
        search.statistics = Some(Arc::new(total));
        failures
    }

    async fn inspect_all(
        &self,
        targets: &[Target],
        search: &ShardSearch,
        question: Question,
    ) -> Vec<Result<Finding, ShardFailure>> {
        let (search, preference) = (Arc::new(search.clone()), &self.targets.preference);
        let (search, question) = (&search, &question);
        let asked = targets.iter().map(|target| async move {
            target.inspect(self.context, preference, search, question, self.time_left(search)).await
        });
        stream::iter(asked.collect::<Vec<_>>()).buffered(self.concurrency()).collect().await
    }
}
