//! Several searches in one request, each with an outcome of its own.

use futures::{StreamExt, stream};

use super::{Search, SearchOutcome};
use crate::action::{Access, Action, Context, Guard};
use crate::error::Result;
use crate::search::Budget;

const DEFAULT_CONCURRENT_SEARCHES: usize = 8;
const MAX_CONCURRENT_SEARCHES: usize = 64;

pub(crate) struct MultiSearch {
    pub searches: Vec<Search>,
    pub concurrency: Option<usize>,
}

impl Action for MultiSearch {
    const NAME: &'static str = "indices:data/read/msearch";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Result<SearchOutcome>>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        // Each search is authorised by itself, and one for other clusters takes nothing here.
        let has_remote = self.searches.iter().any(|search| search.targets.names_remote());
        if has_remote { Ok(()) } else { guard.some_index() }
    }

    fn description(&self) -> String {
        format!("requests[{}]", self.searches.len())
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let concurrency = self.concurrency.unwrap_or(DEFAULT_CONCURRENT_SEARCHES);
        let budget = Budget::new(context.cluster.state().settings.request_memory_bytes);
        let mut outcomes = Vec::with_capacity(self.searches.len());
        let mut running = stream::iter(self.searches)
            .map(|search| context.execute(search))
            .buffered(concurrency.min(MAX_CONCURRENT_SEARCHES));
        while let Some(outcome) = running.next().await {
            let bytes = outcome.iter().flatten().map(|response| response.hits.bytes()).sum();
            outcomes.push(budget.spend(bytes).and(outcome));
        }
        Ok(outcomes)
    }
}
