//! The views that a node keeps for searches between their phases, and for scrolls between pages.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::action::Context;
use crate::cluster::Cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::random;
use crate::search::{Position, ShardSearch, ShardView};
use crate::shard::ShardId;

/// A view keeps merged segments on disk, and a scroll may keep its views for hours.
const MAX_SCROLL_CONTEXTS: usize = 500;
const MAX_CONTEXTS: usize = 100_000;

/// How long a search may take from its query phase to its fetch.
const FETCH_KEEP_ALIVE: Duration = Duration::from_secs(5 * 60);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(5);

/// Random, so that an id from before a restart, or a guessed one, finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ContextId(u64);

#[derive(Clone)]
pub(super) struct SearchContext {
    pub shard: ShardId,
    pub view: Arc<ShardView>,
    pub search: Arc<ShardSearch>,
    /// What the first page found, which later pages repeat.
    pub total: u64,
    pub max_score: Option<f32>,
    /// The last hit that a scroll has fetched.
    pub resume: Option<Position>,
}

struct Entry {
    context: SearchContext,
    keep_alive: Duration,
    last_used: Instant,
}

impl Entry {
    fn has_expired(&self, now: Instant) -> bool {
        now.saturating_duration_since(self.last_used) > self.keep_alive
    }
}

#[derive(Default)]
pub(crate) struct OpenContexts(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    searches: BTreeMap<ContextId, Entry>,
    scrolls: BTreeMap<ContextId, Entry>,
}

impl OpenContexts {
    /// Only a scroll has a `keep_alive`.
    pub(super) fn open(
        &self,
        context: SearchContext,
        keep_alive: Option<Duration>,
    ) -> Result<ContextId> {
        let mut tables = self.lock();
        let table = match keep_alive {
            Some(_) if tables.scrolls.len() >= MAX_SCROLL_CONTEXTS => {
                return Err(ErrorKind::TooManyScrolls.because(format!(
                    "this node has {MAX_SCROLL_CONTEXTS} scroll contexts open; clear each scroll when done with it"
                )));
            }
            None if tables.searches.len() >= MAX_CONTEXTS => {
                return Err(ErrorKind::Overloaded
                    .because(format!("this node has {MAX_CONTEXTS} search contexts open")));
            }
            Some(_) => &mut tables.scrolls,
            None => &mut tables.searches,
        };
        let id = ContextId(random::below(u64::MAX));
        let keep_alive = keep_alive.unwrap_or(FETCH_KEEP_ALIVE);
        table.insert(id, Entry { context, keep_alive, last_used: Instant::now() });
        Ok(id)
    }

    /// Closes a search's context, and returns it.
    pub(super) fn take(&self, id: ContextId) -> Result<SearchContext> {
        let entry = self.lock().searches.remove(&id);
        entry.map(|entry| entry.context).ok_or_else(|| id.missing())
    }

    /// A scroll's context, whose time starts anew.
    pub(super) fn renew(
        &self,
        id: ContextId,
        keep_alive: Option<Duration>,
    ) -> Result<SearchContext> {
        let (mut tables, now) = (self.lock(), Instant::now());
        let entry = tables.scrolls.get_mut(&id).ok_or_else(|| id.missing())?;
        entry.last_used = now;
        entry.keep_alive = keep_alive.unwrap_or(entry.keep_alive);
        Ok(entry.context.clone())
    }

    pub(super) fn advance(&self, id: ContextId, resume: Position) {
        if let Some(entry) = self.lock().scrolls.get_mut(&id) {
            entry.context.resume = Some(resume);
        }
    }

    /// Returns how many of them were open.
    pub(super) fn close(&self, ids: &[ContextId]) -> usize {
        let mut tables = self.lock();
        let Tables { searches, scrolls } = &mut *tables;
        let closed: Vec<Entry> = ids
            .iter()
            .filter_map(|id| searches.remove(id).or_else(|| scrolls.remove(id)))
            .collect();
        // Dropping a view may unmap files, which is no work to do under the lock.
        drop(tables);
        closed.len()
    }

    pub(super) fn close_scrolls(&self) -> usize {
        let closed = std::mem::take(&mut self.lock().scrolls);
        closed.len()
    }

    fn overdue(&self, cluster: &Cluster) -> Vec<ContextId> {
        let tables = self.lock();
        // Read under the lock, the state knows the index of every context.
        let (state, now) = (cluster.state(), Instant::now());
        let is_deleted = |entry: &Entry| state.index_by_uuid(&entry.context.shard.index).is_none();
        let entries = tables.searches.iter().chain(&tables.scrolls);
        entries
            .filter(|(_, entry)| entry.has_expired(now) || is_deleted(entry))
            .map(|(id, _)| *id)
            .collect()
    }

    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().expect("no holder panics")
    }
}

impl ContextId {
    fn missing(self) -> Error {
        ErrorKind::SearchContextMissing
            .because(format!("No search context found for id [{}]", self.0))
    }
}

/// Closes the contexts that have gone unused for too long, and those of deleted indices.
pub(super) async fn expire(context: Context) {
    loop {
        tokio::time::sleep(EXPIRY_INTERVAL).await;
        context.open_searches.close(&context.open_searches.overdue(&context.cluster));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Snapshot;
    use crate::search::Query;
    use crate::shard::ShardConfig;

    const MINUTE: Duration = Duration::from_secs(60);

    fn context() -> SearchContext {
        let config = ShardConfig {
            index_name: "logs".into(),
            settings: Arc::default(),
            mapping: Arc::default(),
        };
        SearchContext {
            shard: ShardId { index: "uuid".into(), number: 0 },
            view: Arc::new(ShardView::new(&Snapshot::default(), Arc::new(config))),
            search: Arc::new(ShardSearch::count(Query::default(), 0)),
            total: 0,
            max_score: None,
            resume: None,
        }
    }

    #[test]
    fn too_many_scrolls_stop_new_scrolls_but_no_searches() {
        let contexts = OpenContexts::default();
        for _ in 0..MAX_SCROLL_CONTEXTS {
            contexts.open(context(), Some(MINUTE)).unwrap();
        }
        assert_eq!(contexts.open(context(), Some(MINUTE)).unwrap_err().status(), 429);
        let search = contexts.open(context(), None).unwrap();

        assert_eq!(contexts.close_scrolls(), MAX_SCROLL_CONTEXTS);
        assert!(contexts.open(context(), Some(MINUTE)).is_ok());
        assert!(contexts.take(search).is_ok());
        assert!(contexts.take(search).is_err());
    }

    #[test]
    fn a_scroll_lasts_for_the_last_keep_alive_that_it_was_given() {
        let contexts = OpenContexts::default();
        let id = contexts.open(context(), Some(MINUTE)).unwrap();
        let expires_within = |time| contexts.lock().scrolls[&id].has_expired(Instant::now() + time);
        assert!(expires_within(2 * MINUTE));

        contexts.renew(id, Some(10 * MINUTE)).unwrap();
        contexts.renew(id, None).unwrap();
        assert!(!expires_within(9 * MINUTE) && expires_within(11 * MINUTE));

        assert_eq!(contexts.close(&[id, id]), 1);
        assert_eq!(contexts.renew(id, None).err().map(|error| error.status()), Some(404));
    }
}
