//! Contexts that a client holds between its requests: a scroll's, or a point in time's.
//!
//! An id lists a context for each shard and never changes, so any node can serve it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::contexts::ContextId;
use super::shard_requests::CloseContexts;
use super::{concurrently, leases};
use crate::action::{Access, Action, Context, Guard};
use crate::error::{Error, Result};
use crate::security::pseudo_actions::OVERSEE;
use crate::transport::NodeId;

const ID_FORMAT: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum HeldKind {
    Scroll,
    PointInTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeldId {
    pub kind: HeldKind,
    pub(super) shards: Vec<HeldShard>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct HeldShard {
    pub index: Arc<str>,
    pub shard: u32,
    pub node: NodeId,
    pub context: ContextId,
}

impl HeldKind {
    pub fn name(self) -> &'static str {
        match self {
            HeldKind::Scroll => "scroll",
            HeldKind::PointInTime => "point in time",
        }
    }
}

impl HeldId {
    pub fn parse(kind: HeldKind, text: &str) -> Result<HeldId> {
        let bytes = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        match postcard::take_from_bytes::<(u8, HeldId)>(&bytes) {
            Ok(((ID_FORMAT, id), [])) if id.kind == kind => Ok(id),
            _ => Err(Error::illegal_argument(format!("Cannot parse {} id", kind.name()))),
        }
    }

    /// Whose it is, and whether it names its indices truly, is for the shards to say.
    pub(super) fn authorize(&self, guard: &Guard) -> Result<()> {
        guard.some_index()?;
        self.shards.iter().try_for_each(|shard| guard.index_by_any_name(&shard.index))
    }
}

impl fmt::Display for HeldId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = postcard::to_stdvec(&(ID_FORMAT, self)).map_err(|_| fmt::Error)?;
        formatter.write_str(&URL_SAFE_NO_PAD.encode(bytes))
    }
}

pub(super) fn check_keep_alive(context: &Context, keep_alive: Option<Duration>) -> Result<()> {
    let Some(keep_alive) = keep_alive else { return Ok(()) };
    let limit = context.cluster.state().settings.max_keep_alive;
    if keep_alive <= limit {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "Keep alive for request ({keep_alive:?}) is too large: [search.max_keep_alive] is {limit:?}"
    )))
}

pub(crate) struct Clear {
    kind: HeldKind,
    /// `None` for all of that kind.
    ids: Option<Vec<HeldId>>,
    /// Those of other users.
    includes_others: bool,
}

impl Clear {
    pub fn new(kind: HeldKind, ids: Option<Vec<HeldId>>) -> Clear {
        Clear { kind, ids, includes_others: true }
    }
}

pub(crate) struct Cleared {
    pub contexts: usize,
    pub reached_every_node: bool,
}

impl Action for Clear {
    const NAME: &'static str = "indices:data/read/scroll/clear";
    const ACCESS: Access = Access::Read;
    type Response = Cleared;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.includes_others = self.ids.is_none() && guard.about(OVERSEE).cluster().is_ok();
        if self.includes_others { Ok(()) } else { guard.some_index() }
    }

    fn name(&self) -> &'static str {
        match self.kind {
            HeldKind::Scroll => Self::NAME,
            HeldKind::PointInTime => "indices:data/read/close_point_in_time",
        }
    }

    async fn run(self, context: &Context) -> Result<Cleared> {
        let owner = context.owner().filter(|_| !self.includes_others).cloned();
        let answers = match self.ids {
            None => {
                let state = context.cluster.state();
                let close =
                    |node| context.cluster.call(node, CloseContexts::All(self.kind, owner.clone()));
                concurrently(state.nodes.keys().map(close).collect()).await
            }
            Some(ids) => {
                let shards = ids.into_iter().flat_map(|id| id.shards);
                leases::close(context, shards.map(|it| (it.node, it.context)).collect(), owner)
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
    fn only_a_whole_id_of_the_right_kind_is_read_back() {
        let shard = r#"{"index": "logs-é", "shard": 3, "node": "n1", "context": 123456789012}"#;
        let id =
            HeldId { kind: HeldKind::Scroll, shards: vec![serde_json::from_str(shard).unwrap()] };
        let text = id.to_string();
        assert_eq!(HeldId::parse(HeldKind::Scroll, &text).unwrap(), id);
        assert!(HeldId::parse(HeldKind::PointInTime, &text).is_err());
        for damaged in
            ["", "not an id", &text[..text.len() - 4], &text[4..], &format!("{text}AAAA")]
        {
            assert_eq!(HeldId::parse(id.kind, damaged).unwrap_err().status(), 400, "{damaged}");
        }
    }
}
