//! Search, count and scroll, as the coordinating node runs them.
//!
//! ```text
//! targets -> query each shard -> merge -> fetch from the shards on the page -> response
//! ```
//!
//! A shard that has hits keeps its view in a context on its node, so that the fetch reads what the
//! query saw. A fetch closes the context, unless it belongs to a scroll. The coordinator holds a
//! lease on every other one and gives it back when it is dropped, for whatever reason. It names a
//! context before it asks for it, so even one whose reply is lost has a lease. A search's context
//! is also closed when its coordinator leaves the cluster, and any context when it expires.

mod contexts;
mod leases;
mod page;
mod scroll;
mod shard_requests;
mod targets;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

pub(super) use self::contexts::OpenContexts;
use self::contexts::{ContextId, Holder};
pub(super) use self::leases::Abandoned;
use self::leases::Lease;
use self::page::{Answer, Page};
pub(crate) use self::scroll::{ClearScroll, Scroll, ScrollId};
use self::shard_requests::QueryShard;
use self::targets::Target;
pub(crate) use self::targets::Targets;
use super::copies::{ReadFailure, ShardRead};
use super::{Access, Action, Context, Preference};
use crate::error::{Error, Result};
use crate::platform::clock::Instant;
use crate::platform::{Moment, reach};
use crate::search::{FetchedDocument, ShardSearch, SortValue};
use crate::transport::NodeId;

/// How many shards one search asks at a time, so that a wide search leaves room for others.
const CONCURRENT_SHARDS: usize = 32;

pub(crate) struct Search {
    pub targets: Targets,
    pub search: ShardSearch,
    /// How long a scroll stays open between two pages.
    pub keep_alive: Option<Duration>,
}

/// Shards that fail are part of the answer, and can be all of it.
pub(crate) type SearchOutcome = std::result::Result<SearchResponse, SearchFailure>;

#[derive(Default)]
pub(crate) struct SearchResponse {
    pub took: Duration,
    pub shard_count: usize,
    pub failures: Vec<ShardFailure>,
    /// `None` if it was not asked for.
    pub total: Option<Total>,
    pub max_score: Option<f32>,
    pub hits: Vec<Hit>,
    pub scroll_id: Option<ScrollId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Total {
    Exactly(u64),
    AtLeast(u64),
}

impl Total {
    pub fn value(self) -> u64 {
        let (Total::Exactly(value) | Total::AtLeast(value)) = self;
        value
    }
}

pub(crate) struct Hit {
    pub index: Arc<str>,
    pub score: Option<f32>,
    /// Empty for a search by relevance.
    pub sort: Vec<SortValue>,
    pub document: FetchedDocument,
}

/// All shards failed, or some did where partial results are not allowed.
pub(crate) struct SearchFailure {
    pub phase: &'static str,
    pub is_partial: bool,
    /// Never empty.
    pub failures: Vec<ShardFailure>,
}

pub(crate) struct ShardFailure {
    pub index: Arc<str>,
    pub shard: u32,
    /// `None` if the shard has no active copy.
    pub node: Option<NodeId>,
    pub error: Error,
}

pub(super) fn register_handlers(context: &Context) {
    shard_requests::register(context);
    context.background.spawn(contexts::expire(context.clone()));
    context.background.spawn(leases::close_abandoned(context.clone()));
}

impl Action for Search {
    const NAME: &'static str = "search";
    const ACCESS: Access = Access::Read;
    type Response = SearchOutcome;

    async fn run(mut self, context: &Context) -> Result<SearchOutcome> {
        let started = Instant::now();
        let targets = self.targets.resolve(context).await?;
        self.search.sort.reconcile(targets.iter().map(|target| &*target.index.mapping))?;
        let search = Arc::new(self.search);

        let holder = match self.keep_alive {
            Some(keep_alive) => Holder::Client { keep_alive },
            None => Holder::Coordinator {
                node: context.cluster.local_node().clone(),
                incarnation: context.cluster.local_incarnation().to_owned(),
            },
        };
        let preference = &self.targets.preference;
        let queries =
            targets.iter().map(|target| query(context, target, preference, &search, &holder));
        let mut page = Page::new(started, concurrently(queries.collect()).await);
        reach(Moment::BetweenQueryAndFetch);
        let mut outcome = page.complete(context, &search).await?;
        if let (Ok(response), true) = (&mut outcome, search.is_scroll) {
            response.scroll_id = Some(page.into_scroll_id());
        }
        Ok(outcome)
    }
}

async fn query(
    context: &Context,
    target: &Target,
    preference: &Preference,
    search: &Arc<ShardSearch>,
    holder: &Holder,
) -> Result<Answer, ShardFailure> {
    let (index, shard) = (&target.index.name, target.number);
    let ask = |node: NodeId, copy| async move {
        let id = ContextId::generate();
        let mut lease = Lease::new(context, node, id);
        let request =
            QueryShard { copy, search: search.clone(), context: id, holder: holder.clone() };
        let reply = context.cluster.call(&lease.node, request).await?;
        if !reply.has_context {
            lease.disown();
        }
        let lease = reply.has_context.then_some(lease);
        Ok(Answer { index: index.clone(), shard, hits: reply.hits, lease })
    };
    let read = ShardRead { index: &target.index, number: shard, preference };
    let failed =
        |ReadFailure { node, error }| ShardFailure { index: index.clone(), shard, node, error };
    read.run(context, ask).await.map_err(failed)
}

/// The results come in the order of `requests`.
async fn concurrently<F: Future>(requests: Vec<F>) -> Vec<F::Output> {
    stream::iter(requests).buffered(CONCURRENT_SHARDS).collect().await
}
