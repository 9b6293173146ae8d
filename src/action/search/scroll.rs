//! The later pages of a scroll, and its end.
//!
//! The scroll id lists a context for each shard and never changes. Each context remembers the last
//! hit that was fetched from it, and its next page is the best of what ranks after that hit.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::contexts::ContextId;
use super::leases::{self, Lease};
use super::page::{Answer, Page};
use super::shard_requests::{CloseContexts, ContinueScroll};
use super::{SearchOutcome, SearchResponse, ShardFailure, Total, concurrently};
use crate::action::{Access, Action, Context};
use crate::error::{Error, Result};
use crate::platform::clock::Instant;
use crate::search::ShardSearch;
use crate::transport::NodeId;

const ID_FORMAT: u8 = 1;

#[derive(Debug, PartialEq)]
pub(crate) struct ScrollId(pub(super) Vec<ScrolledShard>);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ScrolledShard {
    pub index: Arc<str>,
    pub shard: u32,
    pub node: NodeId,
    pub context: ContextId,
}

impl fmt::Display for ScrollId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = postcard::to_stdvec(&(ID_FORMAT, &self.0)).map_err(|_| fmt::Error)?;
        formatter.write_str(&URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for ScrollId {
    type Err = Error;

    fn from_str(text: &str) -> Result<ScrollId> {
        let bytes = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        match postcard::take_from_bytes(&bytes) {
            Ok(((ID_FORMAT, shards), [])) => Ok(ScrollId(shards)),
            _ => Err(Error::illegal_argument("Cannot parse scroll id")),
        }
    }
}

pub(crate) struct Scroll {
    pub id: ScrollId,
    pub keep_alive: Option<Duration>,
}

impl Action for Scroll {
    const NAME: &'static str = "scroll";
    const ACCESS: Access = Access::Read;
    type Response = SearchOutcome;

    async fn run(self, context: &Context) -> Result<SearchOutcome> {
        let started = Instant::now();
        let queries = self.id.0.iter().map(|shard| shard.query(context, self.keep_alive));
        let results = concurrently(queries.collect()).await;
        let search = results.iter().flatten().next().map(|(_, search)| search.clone());
        let answers = results.into_iter().map(|result| result.map(|(answer, _)| answer));
        let mut page = Page::new(started, answers.collect());

        let outcome = match search {
            Some(search) => page.complete(context, &search).await?,
            None => match page.give_up("query", false) {
                Some(failure) => Err(failure),
                // The scroll was opened on no index.
                None => Ok(SearchResponse {
                    total: Some(Total::Exactly(0)),
                    ..SearchResponse::default()
                }),
            },
        };
        Ok(outcome.map(|response| SearchResponse { scroll_id: Some(self.id), ..response }))
    }
}

impl ScrolledShard {
    async fn query(
        &self,
        context: &Context,
        keep_alive: Option<Duration>,
    ) -> Result<(Answer, Arc<ShardSearch>), ShardFailure> {
        let (index, shard, node) = (self.index.clone(), self.shard, self.node.clone());
        match context
            .cluster
            .call(&node, ContinueScroll { context: self.context, keep_alive })
            .await
        {
            Ok(reply) => {
                let lease = Some(Lease::disowned(node, self.context));
                Ok((Answer { index, shard, hits: reply.hits, lease }, reply.search))
            }
            Err(error) => Err(ShardFailure { index, shard, node: Some(node), error }),
        }
    }
}

pub(crate) enum ClearScroll {
    All,
    These(Vec<ScrollId>),
}

pub(crate) struct Cleared {
    pub contexts: usize,
    pub reached_every_node: bool,
}

impl Action for ClearScroll {
    const NAME: &'static str = "clear_scroll";
    const ACCESS: Access = Access::Read;
    type Response = Cleared;

    async fn run(self, context: &Context) -> Result<Cleared> {
        let answers = match self {
            ClearScroll::All => {
                let state = context.cluster.state();
                let requests = state
                    .nodes
                    .keys()
                    .map(|node| context.cluster.call(node, CloseContexts::AllScrolls));
                concurrently(requests.collect()).await
            }
            ClearScroll::These(ids) => {
                let shards = ids.into_iter().flat_map(|id| id.0);
                leases::close(context, shards.map(|shard| (shard.node, shard.context)).collect())
                    .await
            }
        };
        Ok(Cleared {
            contexts: answers.iter().flatten().sum(),
            reached_every_node: answers.iter().all(Result::is_ok),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_id_is_read_back() {
        let shard = r#"{"index": "logs-é", "shard": 3, "node": "n1", "context": 123456789012}"#;
        let id = ScrollId(vec![serde_json::from_str(shard).unwrap()]);
        let text = id.to_string();
        assert_eq!(text.parse::<ScrollId>().unwrap(), id);
        for damaged in
            ["", "not an id", &text[..text.len() - 4], &text[4..], &format!("{text}AAAA")]
        {
            assert_eq!(damaged.parse::<ScrollId>().unwrap_err().status(), 400, "{damaged}");
        }
    }
}
