//! What a coordinator asks of the nodes that hold the shards, and how they serve it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contexts::{ContextId, Holder, SearchContext};
use crate::action::Context;
use crate::action::copies::CopyAddress;
use crate::error::Result;
use crate::search::{DocNumber, FetchedDocument, Position, ShardHits, ShardSearch, ShardView};
use crate::transport::Request;

pub(super) fn register(context: &Context) {
    context.transport.register(context, query);
    context.transport.register(context, continue_scroll);
    context.transport.register(context, fetch);
    context.transport.register(context, close);
}

#[derive(Serialize, Deserialize)]
pub(super) struct QueryShard {
    pub copy: CopyAddress,
    pub search: Arc<ShardSearch>,
    /// What to call the context, if one is needed.
    pub context: ContextId,
    pub holder: Holder,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Queried {
    pub hits: ShardHits,
    /// False if there is nothing to come back for.
    pub has_context: bool,
}

impl Request for QueryShard {
    const NAME: &'static str = "search/query";
    type Response = Queried;
}

async fn query(context: Context, request: QueryShard) -> Result<Queried> {
    let QueryShard { copy: address, search, context: id, holder } = request;
    let copy = address.find(&context).await?;
    let snapshot = copy.snapshot()?;
    let config = copy.config();
    let index = config.index_name.clone();
    let view = Arc::new(ShardView::new(&snapshot, config));

    let job = (view.clone(), search.clone());
    let hits = context.pools.search.run(move || job.0.query(&job.1, None)).await;
    let hits = hits.map_err(|error| error.in_index(&index))?;
    if hits.ranked.is_empty() && !search.is_scroll {
        return Ok(Queried { hits, has_context: false });
    }
    // After the last `await`, so that a cancelled request leaves nothing open.
    let open = SearchContext {
        shard: address.shard,
        view,
        search,
        total: hits.total,
        max_score: hits.max_score,
        resume: None,
    };
    context.open_searches.open(id, open, holder)?;
    Ok(Queried { hits, has_context: true })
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
    let is_small = open.view.is_small_fetch(&docs);
    let job = move || open.view.fetch(&open.search.fetch, &docs);
    let documents = context.pools.search.run_unless(is_small, job).await?;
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
