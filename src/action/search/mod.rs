//! Searches, as the coordinating node runs them.
//!
//! ```text
//! targets -> lookups -> skip shards -> statistics -> query, reduce -> fetch -> expand
//! ```
//!
//! Most searches need only the targets, the query and the fetch.
//!
//! A shard that has hits keeps its view in a context on its node, so that the fetch reads what the
//! query saw. A fetch closes the context, unless it belongs to a scroll. The coordinator holds a
//! lease on every other one and gives it back when it is dropped, for whatever reason. It names a
//! context before it asks for it, so even one whose reply is lost has a lease. A search's context
//! is also closed when its coordinator leaves the cluster, and any context when it expires.

mod across;
mod cache;
mod contexts;
mod expand;
mod held;
mod inspect;
mod leases;
mod multi;
mod page;
mod point_in_time;
mod prepare;
mod remote;
mod scroll;
mod shard_requests;
mod summaries;
mod targets;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

pub(crate) use self::across::{ClusterReport, Contribution};
pub(crate) use self::cache::{CacheStats, RequestCache};
pub(super) use self::contexts::OpenContexts;
use self::contexts::{ContextId, Holder};
pub(crate) use self::held::{Clear, HeldId, HeldKind};
pub(crate) use self::inspect::{Explain, Validate, indices_that_may_match};
pub(super) use self::leases::Abandoned;
use self::leases::Lease;
pub(crate) use self::multi::MultiSearch;
use self::page::{Answer, Page};
pub(crate) use self::point_in_time::OpenPointInTime;
use self::remote::Remote;
pub(crate) use self::remote::{CONNECT_TIMEOUT, GetRemotes};
pub(crate) use self::scroll::Scroll;
use self::shard_requests::QueryShard;
use self::targets::Target;
pub(crate) use self::targets::{ListShards, Targets};
use super::{Access, Action, Claim, Context, Guard};
use crate::error::{Error, Result};
use crate::platform::clock::Instant;
use crate::platform::{Moment, reach};
use crate::search::aggregation::Reports;
use crate::search::suggest::Suggestions;
use crate::search::{Hits, ShardSearch};
use crate::transport::NodeId;

/// How many shards one search asks at a time, so that a wide search leaves room for others.
const CONCURRENT_SHARDS: usize = 32;
/// Of a task's description.
const MAX_DESCRIBED_BYTES: usize = 4096;

pub(crate) struct Search {
    pub targets: Targets,
    pub search: ShardSearch,
    /// How long a scroll stays open between two pages.
    pub keep_alive: Option<Duration>,
    pub tuning: Tuning,
}

/// How the coordinator goes about a search. `None` is the default.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tuning {
    /// Scores by the statistics of all shards together.
    pub shares_statistics: bool,
    /// How many shards' results may wait to be merged.
    pub batch_size: Option<usize>,
    /// With more shards than this, each is first asked whether it could match.
    pub pre_filter_above: Option<usize>,
    pub requests_per_node: Option<usize>,
}

/// Shards that fail are part of the answer, and can be all of it.
pub(crate) type SearchOutcome = std::result::Result<SearchResponse, SearchFailure>;

#[derive(Default)]
pub(crate) struct SearchResponse {
    pub took: Duration,
    pub timed_out: bool,
    /// `None` without a `terminate_after`.
    pub terminated_early: Option<bool>,
    pub reduce_phases: usize,
    pub shards: ShardCounts,
    pub hits: Hits,
    pub aggregations: Option<Reports>,
    pub suggestions: Option<Suggestions>,
    /// The scroll or point in time to come back to.
    pub held: Option<HeldId>,
    /// `None` if it names no other cluster.
    pub clusters: Option<Box<Clusters>>,
}

pub(crate) struct Clusters {
    /// `None` if it names only others.
    pub local_patterns: Option<Vec<String>>,
    pub has_local_timeout: bool,
    pub remote: Vec<ClusterReport>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ShardCounts {
    pub total: usize,
    /// They count as successful.
    pub skipped: usize,
    pub failures: Vec<ShardFailure>,
}

/// All shards failed, or some did where partial results are not allowed.
pub(crate) struct SearchFailure {
    pub phase: &'static str,
    pub is_partial: bool,
    /// Never empty.
    pub failures: Vec<ShardFailure>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ShardFailure {
    pub index: Arc<str>,
    pub shard: u32,
    /// `None` if the shard has no active copy.
    pub node: Option<NodeId>,
    pub error: Error,
}

pub(super) fn register_handlers(context: &Context) {
    shard_requests::register(context);
    context.serve(inspect::inspect_shard);
    context.transport.register(context, remote::answer_knock);
    context.transport.register(context, across::run_errand);
    context.background.spawn(contexts::expire(context.clone()));
    context.background.spawn(leases::close_abandoned(context.clone()));
}

impl Action for Search {
    const NAME: &'static str = "indices:data/read/search";
    const ACCESS: Access = Access::Read;
    type Response = SearchOutcome;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.targets.authorize(guard)
    }

    fn description(&self) -> String {
        let mut source = [0; MAX_DESCRIBED_BYTES];
        let mut unwritten = &mut source[..];
        // It fails where the room ends.
        let _ = serde_json::to_writer(&mut unwritten, &self.search.request);
        let written = MAX_DESCRIBED_BYTES - unwritten.len();
        let indices =
            [&self.targets.indices.patterns[..], &self.targets.remote_parts].concat().join(",");
        format!("indices[{indices}], source[{}]", String::from_utf8_lossy(&source[..written]))
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.targets.claim()
    }

    async fn run(mut self, context: &Context) -> Result<SearchOutcome> {
        let mut phases = Phases::new(context, &self.targets, self.tuning);
        held::check_keep_alive(context, self.keep_alive)?;
        if self.targets.names_remote() {
            if self.keep_alive.is_some() || self.targets.point_in_time.is_some() {
                return Err(Error::unsupported("a scroll or a point in time across clusters"));
            }
            phases.remotes =
                remote::group(&self.targets.remote_parts, &context.cluster.state().settings)?;
        }
        let targets = self.targets.resolve(context).await?;
        prepare::settle(context, &mut self.search, &self.targets, &targets).await?;
        let holder = match self.keep_alive {
            Some(keep_alive) => Holder::Client { kind: HeldKind::Scroll, keep_alive },
            None => Holder::coordinator(context),
        };
        let (mut page, reports) = phases.query_everywhere(targets, self.search, &holder).await?;
        reach(Moment::BetweenQueryAndFetch);

        let mut response = match page.complete(context).await? {
            Ok(response) => response,
            failure => return Ok(failure),
        };
        // Groups are filled from exactly the clusters that they were found in.
        let mut outcomes = reports.iter();
        phases.remotes.retain(|_| outcomes.next().is_some_and(|report| report.outcome.is_ok()));
        phases.remotes.iter_mut().for_each(|remote| remote.settings.skip_unavailable = false);
        if let Some(failure) = phases.expand(&page.search, &mut response).await? {
            return Ok(Err(failure));
        }
        response.took = phases.started.elapsed();
        response.clusters = self.targets.names_remote().then(|| {
            let local =
                Some(&self.targets.indices.patterns).filter(|_| !self.targets.is_only_remote);
            let has_local_timeout = page.has_local_timeout();
            Box::new(Clusters {
                local_patterns: local.cloned(),
                has_local_timeout,
                remote: reports,
            })
        });
        response.held = match self.targets.point_in_time {
            Some((id, _)) => Some(id),
            None => page.search.is_scroll.then(|| page.into_held(HeldKind::Scroll)),
        };
        Ok(Ok(response))
    }
}

/// What the phases of one search share.
struct Phases<'a> {
    context: &'a Context,
    targets: &'a Targets,
    tuning: Tuning,
    started: Instant,
    remotes: Vec<Remote>,
}

impl<'a> Phases<'a> {
    fn new(context: &'a Context, targets: &'a Targets, tuning: Tuning) -> Phases<'a> {
        Phases { context, targets, tuning, started: Instant::now(), remotes: Vec::new() }
    }

    async fn query(
        &self,
        mut targets: Vec<Target>,
        mut search: ShardSearch,
        holder: &Holder,
    ) -> Result<Page> {
        let mut page = Page::new(&search, &targets, self.tuning.batch_size);
        page.shards.skipped = self.skip_shards(&mut targets, &search).await;
        if self.tuning.shares_statistics && targets.len() > 1 && search.statistics.is_none() {
            let failures = self.share_statistics(&mut targets, &mut search).await;
            failures.into_iter().for_each(|failure| page.add(Err(failure)));
        }
        let (search, shards) = (Arc::new(search), targets.len());
        let queries =
            targets.iter().map(|target| self.query_shard(target, &search, shards, holder));
        let mut results = stream::iter(queries.collect::<Vec<_>>()).buffered(self.concurrency());
        while let Some(result) = results.next().await {
            page.add(result);
            if page.is_batch_full() {
                page = page.reduce_batch(self.context).await?;
            }
        }
        Ok(page)
    }

    async fn query_shard(
        &self,
        target: &Target,
        search: &Arc<ShardSearch>,
        shards: usize,
        holder: &Holder,
    ) -> Result<Answer, ShardFailure> {
        let context = self.context;
        let ask = |node: NodeId, origin| async move {
            let id = ContextId::generate();
            let mut lease = Lease::new(context, node, id);
            let request = QueryShard {
                origin,
                search: search.clone(),
                time_left: self.time_left(search),
                place: target.place,
                shards,
                context: id,
                holder: holder.clone(),
                known_fields: target.index.mapping.fields().len(),
            };
            let reply = context.ask(&lease.node, request).await?;
            if !reply.has_context {
                lease.disown();
            }
            let (index, shard) = (search.shown_name(&target.index.name), target.number);
            let lease = reply.has_context.then_some(lease);
            let answer = Answer::of_shard(index, shard, reply.findings, lease);
            Ok(Answer { newer_mapping: reply.newer_mapping, ..answer })
        };
        let answer = target.ask(context, &self.targets.preference, ask).await;
        answer.map_err(|it| ShardFailure { index: search.shown_name(&it.index), ..it })
    }

    fn time_left(&self, search: &ShardSearch) -> Option<Duration> {
        search.request.timeout.map(|timeout| timeout.saturating_sub(self.started.elapsed()))
    }

    fn concurrency(&self) -> usize {
        self.tuning.requests_per_node.map_or(CONCURRENT_SHARDS, |per_node| {
            let state = self.context.cluster.state();
            let nodes = state.nodes.values().filter(|node| node.holds_data()).count();
            per_node.saturating_mul(nodes).clamp(1, 8 * CONCURRENT_SHARDS)
        })
    }
}

/// The results come in the order of `requests`.
async fn concurrently<F: Future>(requests: Vec<F>) -> Vec<F::Output> {
    stream::iter(requests).buffered(CONCURRENT_SHARDS).collect().await
}
