//! The last phase of a collapsed search: further searches for each group's inner hits.

use futures::{StreamExt, stream};

use super::contexts::Holder;
use super::{Phases, SearchFailure, SearchOutcome, SearchResponse, prepare};
use crate::error::Result;
use crate::search::{Budget, Expansion, Request, ShardSearch};

impl Phases<'_> {
    /// A shard that fails here fails the search, since a group would look smaller than it is.
    pub async fn expand(
        &self,
        search: &ShardSearch,
        response: &mut SearchResponse,
    ) -> Result<Option<SearchFailure>> {
        let Some(concurrency) = search.request.concurrent_expansions() else {
            return Ok(None);
        };
        let budget = Budget::new(search.limits.memory_bytes);
        for hits in response.hits.hits.chunks_mut(concurrency) {
            let mut searches = Vec::new();
            for (place, hit) in hits.iter().enumerate() {
                for Expansion { name, request } in search.request.expansions(hit)? {
                    searches.push(async move {
                        (place, name, self.search_group(search, request).await)
                    });
                }
            }
            let mut outcomes = stream::iter(searches).buffered(concurrency);
            while let Some((place, name, outcome)) = outcomes.next().await {
                let group = match outcome? {
                    Ok(group) => group,
                    Err(failure) => return Ok(Some(SearchFailure { phase: "expand", ..failure })),
                };
                budget.spend(group.hits.bytes())?;
                hits[place].document.extras().inner_hits.push((name, group.hits));
            }
        }
        Ok(None)
    }

    async fn search_group(&self, outer: &ShardSearch, request: Request) -> Result<SearchOutcome> {
        let mut search =
            ShardSearch { allows_partial_results: false, ..ShardSearch::new(request, outer.now) };
        let targets = self.targets.resolve(self.context).await?;
        prepare::settle(self.context, &mut search, self.targets, &targets).await?;
        let holder = Holder::coordinator(self.context);
        self.query_everywhere(targets, search, &holder).await?.0.complete(self.context).await
    }
}
