//! Writes to any indices: split by shard, sent side by side, and answered in their first order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use futures::future::join_all;

use super::ingest;
use super::permission::forbid;
use super::shard_write::{self, CopyCounts};
use crate::action::{Access, Action, Context, Guard};
use crate::cluster::{ClusterState, Destination, IndexState, NewName, Way};
use crate::engine::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::NO_TYPE;
use crate::security::pseudo_actions::AUTO_CREATE;
use crate::settings::{ActiveShardCount, Level};
use crate::shard::{Change, Condition, Edit, Outcome, Write, Written};

/// Routing this many takes less time than handing them to a worker.
const INLINE_ITEMS: usize = 256;
const MAX_ID_BYTES: usize = 512;
/// A routing value is indexed as one term.
const MAX_ROUTING_BYTES: usize = 32_766;
const MAX_LABEL_BYTES: usize = 255;

pub(crate) struct Bulk {
    pub items: Vec<BulkItem>,
    pub options: WriteOptions,
}

#[derive(Clone)]
pub(crate) struct BulkItem {
    pub index: Arc<str>,
    /// `None` asks for a generated one.
    pub id: Option<CompactString>,
    pub routing: Option<CompactString>,
    /// The mapping type.
    pub label: Option<CompactString>,
    pub change: Change,
    pub condition: Condition,
    pub require_alias: bool,
    /// In place of the index's default.
    pub pipeline: Option<Arc<str>>,
}

#[derive(Clone, Copy)]
pub(crate) struct WriteOptions {
    pub refresh: Refresh,
    pub wait_for: NeededCopies,
    /// For a shard to become available.
    pub timeout: Duration,
}

/// How many of a shard's copies must be active for a write to start.
#[derive(Clone, Copy)]
pub(crate) enum NeededCopies {
    AsTheIndexSays,
    Count(ActiveShardCount),
    /// A majority, but only from three copies on: one of two may be down.
    Quorum,
}

impl NeededCopies {
    pub(in crate::action) fn of(self, index: &IndexState) -> Result<usize> {
        let copies = 1 + index.settings.number_of_replicas as usize;
        match self {
            NeededCopies::AsTheIndexSays => {
                // Replicas may have been taken away since it was set.
                Ok(index.settings.wait_for_active_shards.out_of(copies).unwrap_or(copies))
            }
            NeededCopies::Count(count) => count.out_of(copies),
            NeededCopies::Quorum => Ok(if copies > 2 { copies / 2 + 1 } else { 1 }),
        }
    }
}

/// When searches have to see a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refresh {
    Eventually,
    /// Before the answer, by forcing a refresh.
    Now,
    /// Before the answer, by waiting for one.
    WaitFor,
}

pub(crate) struct ItemResult {
    pub index: Arc<str>,
    pub id: CompactString,
    pub label: Option<CompactString>,
    pub result: Result<(Written, CopyCounts)>,
}

/// The writes of one shard, and where each stands in the request.
struct Group {
    index: Arc<IndexState>,
    shard: u32,
    writes: Vec<Write>,
    places: Vec<usize>,
}

type Indices = BTreeMap<Arc<str>, Result<Destination>>;

/// By place, the items that go to no shard: `Ok` for one that its pipeline has dropped.
pub(super) type Stopped = BTreeMap<usize, Result<()>>;

impl Action for Bulk {
    const NAME: &'static str = "indices:data/write/bulk";
    const ACCESS: Access = Access::Write;
    type Response = Vec<ItemResult>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.some_index()
    }

    fn description(&self) -> String {
        let mut indices = BTreeSet::new();
        for neighbours in self.items.chunk_by(|one, next| one.index == next.index) {
            indices.insert(&*neighbours[0].index);
        }
        format!("requests[{}], indices[{}]", self.items.len(), Vec::from_iter(indices).join(","))
    }

    async fn run(self, context: &Context) -> Result<Vec<ItemResult>> {
        let Bulk { items, options } = self;
        let stopped = forbid(context, &items, Stopped::new());
        let (items, stopped) = ingest::run_pipelines(context, items, stopped).await?;
        let indices = find_indices(context, &items, &stopped, options.timeout).await;
        let is_small = items.len() <= INLINE_ITEMS;
        let router = context.clone();
        let (groups, mut results) = context
            .pools
            .write
            .run_unless(is_small, move || Ok(route(&router, items, stopped, &indices)))
            .await?;

        let answers = groups.into_iter().map(|Group { index, shard, writes, places }| async move {
            (shard_write::send(context, &index, shard, writes, options).await, index, shard, places)
        });
        for (answer, index, shard, places) in join_all(answers).await {
            match answer {
                Ok(answer) => {
                    for (place, result) in places.into_iter().zip(answer.results) {
                        results[place].result = result
                            .map(|written| (written, answer.copies))
                            .map_err(|error| error.in_shard(&index.name, shard));
                    }
                }
                Err(error) => {
                    places.into_iter().for_each(|place| results[place].result = Err(error.clone()))
                }
            }
        }
        Ok(results)
    }
}

/// Every index that the items name, created if need be.
async fn find_indices(
    context: &Context,
    items: &[BulkItem],
    stopped: &Stopped,
    timeout: Duration,
) -> Indices {
    let mut creates = BTreeMap::<&Arc<str>, bool>::new();
    for (place, item) in items.iter().enumerate() {
        *creates.entry(&item.index).or_default() |=
            item.creates_index() && !stopped.contains_key(&place);
    }
    let mut indices = Indices::new();
    for (name, creates) in creates {
        let index = find_index(context, name, creates, timeout).await;
        let blocked = |error: Error| match error.kind() {
            ErrorKind::NoMaster => shard_write::no_master_block().caused_by(error),
            _ => error,
        };
        indices.insert(name.clone(), index.map_err(blocked));
    }
    indices
}

async fn find_index(
    context: &Context,
    name: &str,
    creates: bool,
    timeout: Duration,
) -> Result<Destination> {
    let (name, state) = (NewName::new(name)?, context.cluster.state());
    if creates && !state.has_name(&name.resolved) {
        context.guard(AUTO_CREATE).map_or(Ok(()), |guard| guard.name(&name.resolved))?;
        state.allow_auto_create(&name.resolved)?;
        context.cluster.auto_create(name.clone(), timeout).await?;
    }
    let state = context.cluster.state();
    let destination = state.write_index(&name.resolved)?;
    state.admit(Level::Write, &destination.index).map(|()| destination)
}

impl BulkItem {
    /// Refuses what no index could store.
    pub fn check(&self) -> Result<()> {
        let lengths = [
            ("id", &self.id, MAX_ID_BYTES),
            ("routing", &self.routing, MAX_ROUTING_BYTES),
            ("type", &self.label, MAX_LABEL_BYTES),
        ];
        for (what, text, most) in lengths {
            if let Some(length) = text.as_ref().map(CompactString::len).filter(|it| *it > most) {
                return Err(Error::validation(format!(
                    "{what} is too long, must be no longer than {most} bytes but was: {length}"
                )));
            }
        }
        match self.label.as_deref().filter(|label| *label != NO_TYPE) {
            Some(label) if label.is_empty() || label.starts_with('_') || label.contains(',') => {
                Err(Error::validation(format!(
                    "the type [{label}] must not be empty, start with '_' or contain ','"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Its shard in `destination`, whose alias may give it its routing.
    fn aim(&mut self, id: &str, destination: &Destination, state: &ClusterState) -> Result<u32> {
        match (&destination.way, &self.change, self.condition) {
            (Way::Direct | Way::DataStream, ..) if self.require_alias => {
                return Err(not_an_alias(&self.index));
            }
            (Way::DataStream, Change::Index(_), Condition::Absent) => {}
            (Way::DataStream, ..) => {
                return Err(Error::illegal_argument(
                    "only write ops with an op_type of create are allowed in data streams",
                ));
            }
            _ => {}
        }
        if id.is_empty() {
            return Err(Error::illegal_argument("if _id is specified it must not be empty"));
        }
        if let Change::Update(update) = &mut self.change
            && let Edit::Script { script, .. } = &mut update.edit
        {
            *script = state.filled_in(script)?;
        }
        if !matches!(destination.way, Way::Direct) {
            self.routing = destination.routing(self.routing.as_deref())?.map(Into::into);
        }
        destination.index.shard_for(id, self.routing.as_deref())
    }

    fn takes_room(&self) -> bool {
        !matches!(self.change, Change::Delete)
    }

    /// A delete only has something to store if it brings a version.
    fn creates_index(&self) -> bool {
        let is_versioned =
            matches!(self.condition, Condition::External(_) | Condition::ExternalOrSame(_));
        !self.require_alias && (self.takes_room() || is_versioned)
    }
}

/// The groups, and a result for each item that is final only if the item is in no group.
fn route(
    context: &Context,
    items: Vec<BulkItem>,
    mut stopped: Stopped,
    indices: &Indices,
) -> (Vec<Group>, Vec<ItemResult>) {
    let mut groups = BTreeMap::<(&str, u32), Group>::new();
    let mut results = Vec::with_capacity(items.len());
    let unanswered = ErrorKind::Internal.because("the shard gave no answer for this item");
    let state = context.cluster.state();
    let floods = BTreeMap::from_iter(indices.iter().filter_map(|(name, destination)| {
        Some((name, state.check_disks(&destination.as_ref().ok()?.index).err()?))
    }));
    for (place, mut item) in items.into_iter().enumerate() {
        let id = item.id.take().unwrap_or_else(|| context.ids.document());
        let (name, label) = (item.index.clone(), item.label.clone());
        let destination = &indices[&name];
        let target = match (stopped.remove(&place), destination) {
            (Some(ending), _) => ending.map(|()| None),
            (None, Ok(_)) if let Some(flood) = floods.get(&name).filter(|_| item.takes_room()) => {
                Err(flood.clone())
            }
            (None, Ok(it)) => item.aim(&id, it, &state).map(|shard| Some((&it.index, shard))),
            (None, Err(error))
                if item.require_alias && error.kind() == ErrorKind::IndexNotFound =>
            {
                Err(not_an_alias(&name))
            }
            (None, Err(error)) => Err(error.clone()),
        };
        let result = match target {
            Ok(Some((index, shard))) => {
                let new = || Group {
                    index: index.clone(),
                    shard,
                    writes: Vec::new(),
                    places: Vec::new(),
                };
                let group = groups.entry((&index.name, shard)).or_insert_with(new);
                let BulkItem { routing, label, change, condition, .. } = item;
                group.writes.push(Write { id: id.clone(), routing, label, change, condition });
                group.places.push(place);
                Err(unanswered.clone())
            }
            Ok(None) => {
                let dropped = Written { stamp: Stamp::NONE, outcome: Outcome::Noop, source: None };
                Ok((dropped, CopyCounts::default()))
            }
            Err(error) => Err(error),
        };
        let is_forbidden = result.as_ref().is_err_and(|it| it.kind() == ErrorKind::Forbidden);
        let shown = destination.as_ref().ok().filter(|_| !is_forbidden);
        let index = shown.map_or(name, |it| it.index.name.clone());
        results.push(ItemResult { index, id, label, result });
    }
    (groups.into_values().collect(), results)
}

fn not_an_alias(name: &str) -> Error {
    ErrorKind::IndexNotFound
        .because(format!("no such index [{name}] and [require_alias] request flag is [true] and [{name}] is not an alias"))
        .in_index(name)
}
