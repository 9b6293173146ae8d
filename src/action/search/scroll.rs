//! The later pages of a scroll.
//!
//! Each context remembers the last hit that was fetched from it, and its next page is the best of
//! what ranks after that hit.

use std::sync::Arc;
use std::time::Duration;

use super::contexts::Ticket;
use super::held::{self, HeldId, HeldShard};
use super::leases::Lease;
use super::page::{Answer, Page};
use super::shard_requests::ContinueScroll;
use super::{SearchFailure, SearchOutcome, SearchResponse, ShardFailure, concurrently};
use crate::action::{Access, Action, Context, Guard};
use crate::error::Result;
use crate::platform::clock::Instant;
use crate::search::{Hits, ShardSearch, Total};

pub(crate) struct Scroll {
    pub id: HeldId,
    pub keep_alive: Option<Duration>,
}

impl Action for Scroll {
    const NAME: &'static str = "indices:data/read/scroll";
    const ACCESS: Access = Access::Read;
    type Response = SearchOutcome;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.id.authorize(guard)
    }

    async fn run(self, context: &Context) -> Result<SearchOutcome> {
        let started = Instant::now();
        held::check_keep_alive(context, self.keep_alive)?;
        let queries = self.id.shards.iter().map(|shard| query(context, shard, self.keep_alive));
        let results = concurrently(queries.collect()).await;

        let outcome = match results.iter().flatten().next() {
            Some((_, search)) => {
                let mut page = Page::of_scroll(search.clone(), results.len());
                results.into_iter().for_each(|result| page.add(result.map(|(answer, _)| answer)));
                page.complete(context).await?
            }
            // The scroll was opened on no index.
            None if results.is_empty() => {
                let hits = Hits { total: Some(Total::Exactly(0)), ..Hits::default() };
                Ok(SearchResponse { hits, ..SearchResponse::default() })
            }
            None => {
                let failures = results.into_iter().filter_map(Result::err).collect();
                Err(SearchFailure { phase: "query", is_partial: false, failures })
            }
        };
        let (took, held) = (started.elapsed(), Some(self.id));
        Ok(outcome.map(|response| SearchResponse { took, held, ..response }))
    }
}

async fn query(
    context: &Context,
    held: &HeldShard,
    keep_alive: Option<Duration>,
) -> Result<(Answer, Arc<ShardSearch>), ShardFailure> {
    let HeldShard { index, shard, node, context: id } = held.clone();
    let ticket = Ticket { context: id, index: index.clone(), keep_alive };
    match context.ask(&node, ContinueScroll(ticket)).await {
        Ok(reply) => {
            let lease = Some(Lease::disowned(node, id));
            Ok((Answer::of_shard(index, shard, reply.findings, lease), reply.search))
        }
        Err(error) => Err(ShardFailure { index, shard, node: Some(node), error }),
    }
}
