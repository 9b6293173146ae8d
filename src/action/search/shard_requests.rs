//! What a coordinator asks of the nodes that hold the shards, and how they serve it.

use std::mem::take;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cache::CacheKey;
use super::contexts::{ContextId, Holder, SearchContext, Ticket};
use super::held::HeldKind;
use super::worker::{Opened, Origin, Work};
use crate::action::Context;
use crate::action::slow_log::{Stopwatch, Subject};
use crate::error::Result;
use crate::mapping::Mapping;
use crate::platform::share_thread;
use crate::search::{
    Budget, Course, DocNumber, FetchedDocument, Findings, Job, Position, ShardSearch, ShardView,
};
use crate::security::Owner;
use crate::shard::{Activity, ShardId, Timer};
use crate::transport::Request;

pub(super) fn register(context: &Context) {
    context.serve(query);
    context.serve(continue_scroll);
    context.serve(fetch);
    context.transport.register(context, close);
}

#[derive(Serialize, Deserialize)]
pub(super) struct QueryShard {
    pub origin: Origin,
    pub search: Arc<ShardSearch>,
    pub time_left: Option<Duration>,
    /// Among the search's shards.
    pub place: u32,
    /// How many are asked.
    pub shards: usize,
    /// What to call the context, if one is needed.
    pub context: ContextId,
    pub holder: Holder,
    /// How many fields the coordinator's mapping of the index has.
    pub known_fields: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Queried {
    pub findings: Findings,
    /// False if there is nothing to come back for.
    pub has_context: bool,
    /// The shard's, if aggregations need it because the coordinator's is behind.
    pub newer_mapping: Option<Arc<Mapping>>,
}

impl Request for QueryShard {
    const NAME: &'static str = "indices:data/read/search[phase/query]";
    type Response = Queried;
}

async fn query(context: Context, request: QueryShard) -> Result<Queried> {
    let QueryShard { origin, search, time_left, place, shards, context: id, holder, known_fields } =
        request;
    let Opened { shard, view, snapshot } = origin.open(&context, &search).await?;
    let mapping = &view.config().mapping;
    let is_news = mapping.fields().len() > known_fields && !search.request.aggregations.is_empty();
    let newer_mapping = is_news.then(|| mapping.clone());
    let key = snapshot.and_then(|snapshot| {
        CacheKey::new(&shard, &snapshot, view.config(), &search, view.filter.as_ref())
    });
    let _timer = time(&context, &shard, Activity::Query, &search);
    let work = Work { view, search: search.clone(), time_left };
    let (mut findings, mut view) = match find(&context, work, key, shards).await {
        Err(error) if error.is_search_timeout() => {
            let findings = Findings { timed_out: true, ..Findings::default() };
            return Ok(Queried { findings, has_context: false, newer_mapping });
        }
        outcome => outcome?,
    };
    match holder {
        Holder::Coordinator { .. } if findings.ranked.is_empty() => {
            return Ok(Queried { findings, has_context: false, newer_mapping });
        }
        Holder::Client { kind: HeldKind::PointInTime, .. } => {
            Arc::make_mut(&mut view).set_place(place)
        }
        _ => {}
    }
    // After the last `await`, so that a cancelled request leaves nothing open.
    let open = SearchContext {
        owner: context.owner().cloned(),
        shard,
        view,
        search,
        total: findings.total,
        max_score: findings.max_score,
        rescored: take(&mut findings.rescored),
        resume: None,
    };
    context.open_searches.open(id, open, holder, &context.cluster.state().settings)?;
    Ok(Queried { findings, has_context: true, newer_mapping })
}

/// With the view that the findings are of.
async fn find(
    context: &Context,
    work: Work,
    key: Option<CacheKey>,
    shards: usize,
) -> Result<(Findings, Arc<ShardView>)> {
    let cache = context.request_cache.clone();
    let cores = context.pools.for_search(&work.view.config().index_name).idle_cores();
    share_thread().await;
    let found = work.run_here(|job| {
        Ok(match job.course(shards, cores)? {
            Course::Here(query) => {
                match cache.find_or_compute(key.as_ref(), job, &|| job.query_quickly(&query)) {
                    Err(_) if job.needs_worker() => Continue(1),
                    findings => Break(findings?),
                }
            }
            // Only the sum of the parts could be cached, and they don't say whether it may be.
            Course::Parts(parts) if key.is_none() => Continue(parts),
            Course::Parts(_) | Course::Worker => Continue(1),
        })
    });
    match found? {
        Break(findings) => return Ok((findings, work.view)),
        Continue(parts @ 2..) => return Ok((work.run_in_parts(context, parts).await?, work.view)),
        Continue(_) => {}
    }
    let job = move |view: &Arc<ShardView>, search: &ShardSearch, budget: &Budget| {
        let view = match search.request.slice {
            Some(slice) => Arc::new(slice.of(view, budget)?),
            None => view.clone(),
        };
        let job = Job::new(&view, search, budget);
        Ok((cache.find_or_compute(key.as_ref(), &job, &|| job.query())?, view.clone()))
    };
    work.run(context, job).await
}

#[derive(Serialize, Deserialize)]
pub(super) struct ContinueScroll(pub Ticket);

/// Any node may coordinate the next page, so the shards remind it what the search was.
#[derive(Serialize, Deserialize)]
pub(super) struct Continued {
    pub findings: Findings,
    pub search: Arc<ShardSearch>,
}

impl Request for ContinueScroll {
    const NAME: &'static str = "indices:data/read/search[phase/query/scroll]";
    type Response = Continued;
}

async fn continue_scroll(context: Context, request: ContinueScroll) -> Result<Continued> {
    let open = context.open_searches.redeem(HeldKind::Scroll, &request.0, context.owner())?;
    let SearchContext { shard, view, search, total, max_score, resume, .. } = open;
    let _timer = time(&context, &shard, Activity::Query, &search);
    let work = Work { view, search: search.clone(), time_left: None };
    let ranked = work.run_job(&context, move |job| job.next_page(resume.as_ref())).await?;
    Ok(Continued { findings: Findings { total, max_score, ranked, ..Findings::default() }, search })
}

#[derive(Serialize, Deserialize)]
pub(super) struct FetchShard {
    pub context: ContextId,
    pub docs: Vec<DocNumber>,
    /// Where a scroll goes on once these are fetched. Without it, the context is closed.
    pub resume: Option<Position>,
}

impl Request for FetchShard {
    const NAME: &'static str = "indices:data/read/search[phase/fetch/id]";
    type Response = Vec<FetchedDocument>;
}

async fn fetch(context: Context, request: FetchShard) -> Result<Vec<FetchedDocument>> {
    let (FetchShard { context: id, docs, resume }, contexts) = (request, &context.open_searches);
    let SearchContext { shard, view, search, rescored, .. } = match resume {
        Some(_) => contexts.renew(HeldKind::Scroll, id, None)?,
        None => contexts.take(id)?,
    };
    let _timer = time(&context, &shard, Activity::Fetch, &search);
    let work = Work { view, search, time_left: None };
    let documents = if work.view.is_small_fetch(&work.search.request, &docs) {
        work.run_here(|job| job.fetch(&docs, &rescored))?
    } else {
        work.run_job(&context, move |job| job.fetch(&docs, &rescored)).await?
    };
    if let Some(resume) = resume {
        contexts.advance(id, resume);
    }
    Ok(documents)
}

/// With an owner, only those that are theirs.
#[derive(Serialize, Deserialize)]
pub(super) enum CloseContexts {
    These(Vec<ContextId>, Option<Owner>),
    All(HeldKind, Option<Owner>),
}

impl Request for CloseContexts {
    const NAME: &'static str = "search/close";
    /// How many were open.
    type Response = usize;
}

async fn close(context: Context, request: CloseContexts) -> Result<usize> {
    Ok(match request {
        CloseContexts::These(ids, owner) => context.open_searches.close(&ids, owner.as_ref()),
        CloseContexts::All(kind, owner) => context.open_searches.close_all(kind, owner.as_ref()),
    })
}

/// `None` if the copy has gone, and only a context is left of it.
fn time(
    context: &Context,
    shard: &ShardId,
    phase: Activity,
    search: &Arc<ShardSearch>,
) -> Option<(Timer, Option<Stopwatch>)> {
    let copy = context.cluster.local_shard(shard).ok()?;
    let subject = match phase {
        Activity::Fetch => Subject::Fetch(search.clone()),
        _ => Subject::Query(search.clone()),
    };
    let stopwatch = Stopwatch::start(context, copy.config(), shard.number, subject);
    Some((copy.meter().start_in(phase, &search.request.groups), stopwatch))
}
