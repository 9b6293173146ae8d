//! What a coordinator asks of the nodes that hold the shards, and how they serve it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contexts::{ContextId, SearchContext};
use crate::action::Context;
use crate::error::Result;
use crate::search::{DocNumber, FetchedDocument, Position, ShardHits, ShardSearch, ShardView};
use crate::shard::ShardId;
use crate::transport::Request;

pub(super) fn register(context: &Context) {
    context.transport.register(context, query);
    context.transport.register(context, continue_scroll);
    context.transport.register(context, fetch);
    context.transport.register(context, close);
}

#[derive(Serialize, Deserialize)]
pub(super) struct QueryShard {
    pub shard: ShardId,
    pub search: Arc<ShardSearch>,
    /// Opens a scroll.
    pub keep_alive: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Queried {
    pub hits: ShardHits,
    /// `None` if there is nothing to come back for.
    pub context: Option<ContextId>,
}

impl Request for QueryShard {
    const NAME: &'static str = "search/query";
    type Response = Queried;
}

async fn query(
    context: Context,
    QueryShard { shard, search, keep_alive }: QueryShard,
) -> Result<Queried> {
    let copy = context.cluster.local_shard(&shard)?;
    let snapshot = copy.snapshot()?;
    let config = copy.config();
    let index = config.index_name.clone();
    let view = Arc::new(ShardView::new(&snapshot, config));

    let job = (view.clone(), search.clone());
    let hits = context.pools.search.run(move || job.0.query(&job.1, None)).await;
    let hits = hits.map_err(|error| error.in_index(&index))?;
    if hits.ranked.is_empty() && keep_alive.is_none() {
        return Ok(Queried { hits, context: None });
    }
    // After the last `await`, so that a cancelled request leaves nothing open.
    let open = SearchContext {
        shard,
        view,
        search,
        total: hits.total,
        max_score: hits.max_score,
        resume: None,
    };
    Ok(Queried { hits, context: Some(context.open_searches.open(open, keep_alive)?) })
}

#[derive(Serialize, Deserialize)]
pub(super) struct ContinueScroll {
    pub context: ContextId,
    /// `None` keeps the last one.
    pub keep_alive: Option<Duration>,
}

/// Any node may coordinate the next page, so the shards remind it what the search was.
#[derive(Serialize, Deserialize)]
pub(super) struct Continued {
    pub hits: ShardHits,
    pub search: Arc<ShardSearch>,
}

impl Request for ContinueScroll {
    const NAME: &'static str = "search/scroll";
    type Response = Continued;
}

async fn continue_scroll(context: Context, request: ContinueScroll) -> Result<Continued> {
    let open = context.open_searches.renew(request.context, request.keep_alive)?;
    let job = move || {
        let ranked = open.view.query(&open.search, open.resume.as_ref())?.ranked;
        Ok(Continued {
            hits: ShardHits { total: open.total, max_score: open.max_score, ranked },
            search: open.search,
        })
    };
    context.pools.search.run(job).await
}

#[derive(Serialize, Deserialize)]
pub(super) struct FetchShard {
    pub context: ContextId,
    pub docs: Vec<DocNumber>,
    /// Where a scroll goes on once these are fetched. Without it, the context is closed.
    pub resume: Option<Position>,
}

impl Request for FetchShard {
    const NAME: &'static str = "search/fetch";
    type Response = Vec<FetchedDocument>;
}

async fn fetch(
    context: Context,
    FetchShard { context: id, docs, resume }: FetchShard,
) -> Result<Vec<FetchedDocument>> {
    let contexts = &context.open_searches;
    let open = if resume.is_some() { contexts.renew(id, None)? } else { contexts.take(id)? };
    let documents =
        context.pools.search.run(move || open.view.fetch(&open.search.fetch, &docs)).await?;
    if let Some(resume) = resume {
        contexts.advance(id, resume);
    }
    Ok(documents)
}

#[derive(Serialize, Deserialize)]
pub(super) enum CloseContexts {
    These(Vec<ContextId>),
    AllScrolls,
}

impl Request for CloseContexts {
    const NAME: &'static str = "search/close";
    /// How many were open.
    type Response = usize;
}

async fn close(context: Context, request: CloseContexts) -> Result<usize> {
    Ok(match request {
        CloseContexts::These(ids) => context.open_searches.close(&ids),
        CloseContexts::AllScrolls => context.open_searches.close_scrolls(),
    })
}
