//! Writes to any indices: split by shard, sent side by side, and answered in their first order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use futures::future::join_all;

use super::shard_write::{self, CopyCounts};
use crate::action::{Access, Action, Context};
use crate::cluster::{IndexState, resolve_date_math};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::ActiveShardCount;
use crate::shard::{Change, Condition, Write, Written};

/// Routing this many takes less time than handing them to a worker.
const INLINE_ITEMS: usize = 256;

pub(crate) struct Bulk {
    pub items: Vec<BulkItem>,
    pub options: WriteOptions,
}

pub(crate) struct BulkItem {
    pub index: Arc<str>,
    /// `None` asks for a generated one.
    pub id: Option<CompactString>,
    pub routing: Option<CompactString>,
    pub change: Change,
    pub condition: Condition,
    pub require_alias: bool,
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
    pub result: Result<(Written, CopyCounts)>,
}

/// The writes of one shard, and where each stands in the request.
struct Group {
    index: Arc<IndexState>,
    shard: u32,
    writes: Vec<Write>,
    places: Vec<usize>,
}

type Indices = BTreeMap<Arc<str>, Result<Arc<IndexState>>>;

impl Action for Bulk {
    const NAME: &'static str = "indices:data/write/bulk";
    const ACCESS: Access = Access::Write;
    type Response = Vec<ItemResult>;

    fn description(&self) -> String {
        let mut indices = BTreeSet::new();
        for neighbours in self.items.chunk_by(|one, next| one.index == next.index) {
            indices.insert(&*neighbours[0].index);
        }
        format!("requests[{}], indices[{}]", self.items.len(), Vec::from_iter(indices).join(","))
    }

    async fn run(self, context: &Context) -> Result<Vec<ItemResult>> {
        let Bulk { items, options } = self;
        let indices = find_indices(context, &items, options.timeout).await;
        let is_small = items.len() <= INLINE_ITEMS;
        let router = context.clone();
        let (groups, mut results) = context
            .pools
            .write
            .run_unless(is_small, move || Ok(route(&router, items, &indices)))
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
async fn find_indices(context: &Context, items: &[BulkItem], timeout: Duration) -> Indices {
    let mut creates = BTreeMap::<&Arc<str>, bool>::new();
    for item in items {
        *creates.entry(&item.index).or_default() |= item.creates_index();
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
) -> Result<Arc<IndexState>> {
    let name = resolve_date_math(name)?;
    if creates && !context.cluster.state().indices.contains_key(&*name) {
        context.cluster.auto_create(&name, timeout).await?;
    }
    context.cluster.state().open_index(&name).cloned()
}

impl BulkItem {
    /// A delete only has something to store if it brings a version.
    fn creates_index(&self) -> bool {
        let is_versioned =
            matches!(self.condition, Condition::External(_) | Condition::ExternalOrSame(_));
        !self.require_alias && (!matches!(self.change, Change::Delete) || is_versioned)
    }
}

/// The groups, and a result for each item that is final only if the item is in no group.
fn route(
    context: &Context,
    items: Vec<BulkItem>,
    indices: &Indices,
) -> (Vec<Group>, Vec<ItemResult>) {
    let mut groups = BTreeMap::<(&str, u32), Group>::new();
    let mut results = Vec::with_capacity(items.len());
    let unanswered = ErrorKind::Internal.because("the shard gave no answer for this item");
    for (place, item) in items.into_iter().enumerate() {
        let BulkItem { index: name, id, routing, change, condition, require_alias } = item;
        let id = id.unwrap_or_else(|| context.ids.document());
        let index = &indices[&name];
        let target = match index {
            _ if require_alias => Err(not_an_alias(&name)),
            _ if id.is_empty() => {
                Err(Error::illegal_argument("if _id is specified it must not be empty"))
            }
            Ok(index) => index.shard_for(&id, routing.as_deref()).map(|shard| (index, shard)),
            Err(error) => Err(error.clone()),
        };
        let error = match target {
            Ok((index, shard)) => {
                let new = || Group {
                    index: index.clone(),
                    shard,
                    writes: Vec::new(),
                    places: Vec::new(),
                };
                let group = groups.entry((&index.name, shard)).or_insert_with(new);
                group.writes.push(Write { id: id.clone(), routing, change, condition });
                group.places.push(place);
                unanswered.clone()
            }
            Err(error) => error,
        };
        let name = index.as_ref().map_or(name, |index| index.name.clone());
        results.push(ItemResult { index: name, id, result: Err(error) });
    }
    (groups.into_values().collect(), results)
}

fn not_an_alias(name: &str) -> Error {
    ErrorKind::IndexNotFound
        .because(format!("no such index [{name}] and [require_alias] request flag is [true] and [{name}] is not an alias"))
        .in_index(name)
}
