//! Merging the shards' aggregations and suggestions, and finishing them.

use std::mem::take;
use std::sync::Arc;

use crate::error::Result;
use crate::mapping::{Mapping, Now};
use crate::search::aggregation::{Partials, Reports};
use crate::search::suggest::Suggestions;
use crate::search::{Budget, ShardSearch};

/// Up to here, aggregations are sooner finished than handed to a worker.
const QUICK_PARTIAL_BYTES: usize = 128 << 10;
const QUICK_BUCKETS: usize = 1000;

/// The aggregations and suggestions of the answers so far.
pub(super) struct Summaries {
    search: Arc<ShardSearch>,
    pub mappings: Vec<Arc<Mapping>>,
    budget: Budget,
    pub aggregations: Partials,
    pub suggestions: Suggestions,
}

impl Summaries {
    /// `None` if the search asks for neither.
    pub fn new(
        search: &Arc<ShardSearch>,
        mappings: impl FnOnce() -> Vec<Arc<Mapping>>,
    ) -> Option<Summaries> {
        let request = &search.request;
        (!request.aggregations.is_empty() || !request.suggesters.is_empty()).then(|| Summaries {
            search: search.clone(),
            mappings: mappings(),
            budget: Budget::new(search.limits.memory_bytes),
            aggregations: Partials::default(),
            suggestions: Suggestions::default(),
        })
    }

    pub fn merge(&mut self, batch: Vec<(Partials, Suggestions)>) -> Result<()> {
        let request = &self.search.request;
        for (aggregations, suggestions) in batch {
            request.aggregations.merge(&mut self.aggregations, aggregations, &self.budget)?;
            request.suggesters.merge(&mut self.suggestions, suggestions);
        }
        Ok(())
    }

    /// It works on copies, since only a try shows how many empty buckets have to be added.
    pub fn finish_if_quick(&self, batch: &[(Partials, Suggestions)]) -> Option<Reports> {
        let ShardSearch { request, limits, .. } = &*self.search;
        let partials = || batch.iter().map(|(partials, _)| partials);
        let bytes: usize = partials().chain([&self.aggregations]).map(Partials::bytes).sum();
        let is_plain = request.suggesters.is_empty() && !request.aggregations.has_pipelines();
        if !is_plain || bytes > QUICK_PARTIAL_BYTES {
            return None;
        }
        let (mut merged, budget) = (self.aggregations.clone(), Budget::new(limits.memory_bytes));
        for more in partials() {
            request.aggregations.merge(&mut merged, more.clone(), &budget).ok()?;
        }
        self.report(merged, limits.max_buckets.min(QUICK_BUCKETS), &budget).ok()
    }

    fn report(&self, partials: Partials, max_buckets: usize, budget: &Budget) -> Result<Reports> {
        let mappings: Vec<&Mapping> = self.mappings.iter().map(Arc::as_ref).collect();
        let (aggregations, now) = (&self.search.request.aggregations, Now::new(self.search.now));
        aggregations.finish(partials, &mappings, &now, max_buckets, budget)
    }

    pub fn finish(
        mut self,
        batch: Vec<(Partials, Suggestions)>,
    ) -> Result<(Option<Reports>, Option<Suggestions>)> {
        self.merge(batch)?;
        let (partials, ShardSearch { request, limits, .. }) =
            (take(&mut self.aggregations), &*self.search);
        let reports = (!request.aggregations.is_empty())
            .then(|| self.report(partials, limits.max_buckets, &self.budget));
        request.suggesters.finish(&mut self.suggestions);
        Ok((reports.transpose()?, (!request.suggesters.is_empty()).then_some(self.suggestions)))
    }
}
