//! The views that a node keeps for searches between their phases, and for clients between requests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::held::HeldKind;
use crate::action::Context;
use crate::cluster::{Cluster, ClusterState};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::platform::{Fact, clock, observe, random};
use crate::search::{Position, ShardSearch, ShardView, Windows};
use crate::security::Owner;
use crate::settings::ClusterSettings;
use crate::shard::ShardId;
use crate::transport::NodeId;

const MAX_CONTEXTS: usize = 100_000;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(5);

/// Random, so that an id from before a restart, or a guessed one, finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ContextId(u64);

/// Who is going to come back for a context.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Holder {
    /// For the fetch phase. `incarnation` tells this run of the node from its next.
    Coordinator { node: NodeId, incarnation: String },
    /// For its next request, through any node.
    Client { kind: HeldKind, keep_alive: Duration },
}

impl Holder {
    pub fn coordinator(context: &Context) -> Holder {
        let (node, incarnation) =
            (context.cluster.local_node(), context.cluster.local_incarnation());
        Holder::Coordinator { node: node.clone(), incarnation: incarnation.to_owned() }
    }
}

/// What a client's id says of one context.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub context: ContextId,
    pub index: Arc<str>,
    /// `None` keeps the last one.
    pub keep_alive: Option<Duration>,
}

#[derive(Clone)]
pub(super) struct SearchContext {
    pub owner: Option<Owner>,
    pub shard: ShardId,
    pub view: Arc<ShardView>,
    pub search: Arc<ShardSearch>,
    /// What the first page found, which later pages repeat.
    pub total: u64,
    pub max_score: Option<f32>,
    pub rescored: Windows,
    /// The last hit that a scroll has fetched.
    pub resume: Option<Position>,
}

struct Entry {
    context: SearchContext,
    holder: Holder,
    last_used: Instant,
}

impl Entry {
    fn is_of(&self, owner: Option<&Owner>) -> bool {
        owner.is_none() || self.context.owner.as_ref() == owner
    }

    fn is_overdue(&self, state: &ClusterState, now: Instant) -> bool {
        let keep_alive = match &self.holder {
            Holder::Client { keep_alive, .. } => *keep_alive,
            Holder::Coordinator { node, incarnation } => match state.nodes.get(node) {
                Some(known) if known.incarnation == *incarnation => {
                    state.settings.default_keep_alive
                }
                // It has most likely died, but a node that is cut off from the master still reads.
                _ => EXPIRY_INTERVAL,
            },
        };
        now - self.last_used > keep_alive
            || state.index_by_uuid(&self.context.shard.index).is_none()
    }
}

#[derive(Default)]
pub(crate) struct OpenContexts(Mutex<Tables>);

type Table = BTreeMap<ContextId, Entry>;

#[derive(Default)]
struct Tables {
    searches: Table,
    scrolls: Table,
    points_in_time: Table,
}

impl Tables {
    fn held(&mut self, kind: HeldKind) -> &mut Table {
        match kind {
            HeldKind::Scroll => &mut self.scrolls,
            HeldKind::PointInTime => &mut self.points_in_time,
        }
    }

    fn all(&self) -> impl Iterator<Item = (&ContextId, &Entry)> {
        self.searches.iter().chain(&self.scrolls).chain(&self.points_in_time)
    }
}

impl OpenContexts {
    /// A view keeps merged segments on disk, and a client may hold one for hours. So those have caps.
    pub(super) fn open(
        &self,
        id: ContextId,
        context: SearchContext,
        holder: Holder,
        settings: &ClusterSettings,
    ) -> Result<()> {
        let mut tables = self.lock();
        let table = match holder {
            Holder::Client { kind, .. } => {
                let (limit, setting) = match kind {
                    HeldKind::Scroll => {
                        (settings.max_open_scrolls, "search.max_open_scroll_context")
                    }
                    HeldKind::PointInTime => {
                        (settings.max_open_pits, "search.max_open_pit_context")
                    }
                };
                if tables.held(kind).len() >= limit {
                    return Err(ErrorKind::TooManyScrolls.because(format!(
                        "this node has the [{limit}] {} contexts open that [{setting}] allows; \
                         close each when done with it",
                        kind.name()
                    )));
                }
                tables.held(kind)
            }
            Holder::Coordinator { .. } if tables.searches.len() >= MAX_CONTEXTS => {
                return Err(ErrorKind::Overloaded
                    .because(format!("this node has {MAX_CONTEXTS} search contexts open")));
            }
            Holder::Coordinator { .. } => &mut tables.searches,
        };
        table.insert(id, Entry { context, holder, last_used: Instant::now() });
        Ok(())
    }

    /// Closes a search's context, and returns it.
    pub(super) fn take(&self, id: ContextId) -> Result<SearchContext> {
        let entry = self.lock().searches.remove(&id);
        entry.map(|entry| entry.context).ok_or_else(|| id.missing())
    }

    /// As [`OpenContexts::renew`]. To anyone but its owner, a context does not exist.
    pub(super) fn redeem(
        &self,
        kind: HeldKind,
        ticket: &Ticket,
        owner: Option<&Owner>,
    ) -> Result<SearchContext> {
        let is_valid = self.lock().held(kind).get(&ticket.context).is_some_and(|entry| {
            entry.is_of(owner) && entry.context.view.config().index_name == ticket.index
        });
        if !is_valid {
            return Err(ticket.context.missing());
        }
        self.renew(kind, ticket.context, ticket.keep_alive)
    }

    /// A client's context, whose time starts anew.
    pub(super) fn renew(
        &self,
        kind: HeldKind,
        id: ContextId,
        keep_alive: Option<Duration>,
    ) -> Result<SearchContext> {
        let (mut tables, now) = (self.lock(), Instant::now());
        let entry = tables.held(kind).get_mut(&id).ok_or_else(|| id.missing())?;
        entry.last_used = now;
        if let Some(keep_alive) = keep_alive {
            entry.holder = Holder::Client { kind, keep_alive };
        }
        Ok(entry.context.clone())
    }

    pub(super) fn advance(&self, id: ContextId, resume: Position) {
        if let Some(entry) = self.lock().scrolls.get_mut(&id) {
            entry.context.resume = Some(resume);
        }
    }

    /// Returns how many of them were open.
    pub(super) fn close(&self, ids: &[ContextId], owner: Option<&Owner>) -> usize {
        let mut tables = self.lock();
        let Tables { searches, scrolls, points_in_time } = &mut *tables;
        let remove = |id| {
            let mut tables = [&mut *searches, &mut *scrolls, &mut *points_in_time].into_iter();
            tables.find(|table| table.get(id).is_some_and(|entry| entry.is_of(owner)))?.remove(id)
        };
        let closed: Vec<Entry> = ids.iter().filter_map(remove).collect();
        // Dropping a view may unmap files, which is no work to do under the lock.
        drop(tables);
        closed.len()
    }

    pub(super) fn close_all(&self, kind: HeldKind, owner: Option<&Owner>) -> usize {
        let ids = Vec::from_iter(self.lock().held(kind).keys().copied());
        self.close(&ids, owner)
    }

    /// For each shard that has any: all of its contexts, and those of scrolls.
    pub fn by_shard(&self) -> BTreeMap<ShardId, (u64, u64)> {
        let mut counts = BTreeMap::<ShardId, (u64, u64)>::new();
        for (_, Entry { context, holder, .. }) in self.lock().all() {
            let (all, scrolls) = counts.entry(context.shard.clone()).or_default();
            *all += 1;
            *scrolls += u64::from(matches!(holder, Holder::Client { kind: HeldKind::Scroll, .. }));
        }
        counts
    }

    fn count(&self) -> usize {
        self.lock().all().count()
    }

    fn overdue(&self, cluster: &Cluster) -> Vec<ContextId> {
        let tables = self.lock();
        // Read under the lock, the state knows the index of every context.
        let (state, now) = (cluster.state(), Instant::now());
        tables.all().filter(|(_, entry)| entry.is_overdue(&state, now)).map(|(id, _)| *id).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().expect("no holder panics")
    }
}

impl ContextId {
    pub fn generate() -> ContextId {
        ContextId(random::below(u64::MAX))
    }

    fn missing(self) -> Error {
        ErrorKind::SearchContextMissing
            .because(format!("No search context found for id [{}]", self.0))
    }
}

/// Closes the contexts that have gone unused for too long, and those of deleted indices and of
/// coordinators that are gone. Sweeps the request cache too.
pub(super) async fn expire(context: Context) {
    loop {
        clock::sleep(EXPIRY_INTERVAL).await;
        context.open_searches.close(&context.open_searches.overdue(&context.cluster), None);
        context.request_cache.sweep(|shard| context.cluster.local_shard(shard).is_ok());
        observe(|| Fact::OpenSearchContexts(context.open_searches.count()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::IndexState;
    use crate::engine::Snapshot;
    use crate::search::Request;
    use crate::shard::ShardConfig;

    const MINUTE: Duration = Duration::from_secs(60);
    const SCROLL: Holder = Holder::Client { kind: HeldKind::Scroll, keep_alive: MINUTE };

    fn context() -> SearchContext {
        let config = ShardConfig {
            index_name: "logs".into(),
            other_names: Arc::default(),
            settings: Arc::default(),
            mapping: Arc::default(),
        };
        SearchContext {
            owner: None,
            shard: ShardId { index: "uuid".into(), number: 0 },
            view: Arc::new(ShardView::new(&Snapshot::default(), Arc::new(config), 0)),
            search: Arc::new(ShardSearch::new(Request::parse(Default::default()).unwrap(), 0)),
            total: 0,
            max_score: None,
            rescored: Vec::new(),
            resume: None,
        }
    }

    fn open(contexts: &OpenContexts, holder: Holder) -> Result<ContextId> {
        let id = ContextId::generate();
        contexts.open(id, context(), holder, &ClusterSettings::default()).map(|()| id)
    }

    fn coordinator() -> Holder {
        Holder::Coordinator { node: NodeId::generate(), incarnation: "first".to_owned() }
    }

    /// Has the contexts' index, and no nodes.
    fn state() -> ClusterState {
        let index = IndexState::new("logs", Default::default(), Default::default());
        let index = Arc::new(IndexState { uuid: "uuid".into(), ..index });
        ClusterState { indices: [(index.name.clone(), index)].into(), ..ClusterState::default() }
    }

    #[test]
    fn too_many_scrolls_stop_new_scrolls_but_no_searches() {
        let (contexts, limit) =
            (OpenContexts::default(), ClusterSettings::default().max_open_scrolls);
        for _ in 0..limit {
            open(&contexts, SCROLL).unwrap();
        }
        assert_eq!(open(&contexts, SCROLL).unwrap_err().status(), 429);
        let search = open(&contexts, coordinator()).unwrap();

        assert_eq!(contexts.close_all(HeldKind::Scroll, None), limit);
        assert!(open(&contexts, SCROLL).is_ok());
        assert!(contexts.take(search).is_ok());
        assert!(contexts.take(search).is_err());
    }

    #[test]
    fn a_scroll_lasts_for_the_last_keep_alive_that_it_was_given() {
        let contexts = OpenContexts::default();
        let id = open(&contexts, SCROLL).unwrap();
        let expires_within =
            |time| contexts.lock().scrolls[&id].is_overdue(&state(), Instant::now() + time);
        assert!(expires_within(2 * MINUTE));

        contexts.renew(HeldKind::Scroll, id, Some(10 * MINUTE)).unwrap();
        contexts.renew(HeldKind::Scroll, id, None).unwrap();
        assert!(!expires_within(9 * MINUTE) && expires_within(11 * MINUTE));

        assert_eq!(contexts.close(&[id, id], None), 1);
        assert_eq!(
            contexts.renew(HeldKind::Scroll, id, None).err().map(|error| error.status()),
            Some(404)
        );
    }

    #[test]
    fn the_context_of_a_coordinator_that_has_left_goes_within_seconds() {
        let contexts = OpenContexts::default();
        let id = open(&contexts, coordinator()).unwrap();
        let expires_within =
            |time| contexts.lock().searches[&id].is_overdue(&state(), Instant::now() + time);
        assert!(!expires_within(Duration::ZERO) && expires_within(2 * EXPIRY_INTERVAL));
    }
}
