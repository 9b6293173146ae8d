//! Getting documents by id, each from one copy of its shard.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use compact_str::CompactString;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::copies::{self, CopyAddress, ReadFailure, ShardRead};
use crate::action::{Access, Action, Context, Guard, Preference};
use crate::cluster::{IndexState, ShardRouting, resolve_date_math};
use crate::engine::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::NO_TYPE;
use crate::search::{SourceFilter, visible_source};
use crate::settings::Level;
use crate::shard::{Activity, Found, ShardConfig};
use crate::transport::Request;

/// How long to wait for a shard that is being created or recovered.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
/// Up to so many plain gets are sooner done than handed to a worker.
const FEW_GETS: usize = 16;
/// Of the sources that one shard returns, since a short request can name a large document often.
const MAX_SHARD_BYTES: usize = 512 << 20;

pub(crate) struct MultiGet {
    pub items: Vec<GetItem>,
    /// Whether to see writes that no refresh has shown yet.
    pub realtime: bool,
    pub refresh: bool,
    pub preference: Preference,
}

pub(crate) struct GetItem {
    pub index: String,
    pub routing: Option<String>,
    pub selection: Selection,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub id: CompactString,
    /// A document of another mapping type is not found.
    pub label: Option<CompactString>,
    /// The document must have this version.
    pub version: Option<u64>,
    pub source: SourceFilter,
    /// Patterns of fields that are mapped with `store`.
    pub stored_fields: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Retrieved {
    pub stamp: Stamp,
    pub routing: Option<CompactString>,
    pub label: Option<CompactString>,
    pub source: Option<Bytes>,
    pub fields: BTreeMap<String, Vec<Value>>,
}

type Retrieval = Result<Option<Retrieved>>;

impl Action for MultiGet {
    const NAME: &'static str = "indices:data/read/mget";
    const ACCESS: Access = Access::Read;
    /// Each with the name of the index that was asked.
    type Response = Vec<(Arc<str>, Retrieval)>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.some_index()
    }

    fn name(&self) -> &'static str {
        if self.items.len() == 1 { "indices:data/read/get" } else { Self::NAME }
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let guard = context.guard(self.name());
        let MultiGet { items, realtime, refresh, preference } = self;
        let state = context.cluster.state();
        let mut results = Vec::with_capacity(items.len());
        let mut names = Vec::with_capacity(items.len());
        let mut groups = BTreeMap::<(Arc<str>, u32), (Vec<usize>, Vec<Selection>)>::new();
        for (place, item) in items.into_iter().enumerate() {
            let found = resolve_date_math(&item.index).and_then(|name| {
                guard.as_ref().map_or(Ok(()), |guard| guard.name(&name))?;
                state.read_index(&name)
            });
            names.push(
                found.as_ref().map_or_else(|_| (*item.index).into(), |it| it.index.name.clone()),
            );
            let shard = found.and_then(|found| {
                state.admit(Level::Read, &found.index)?;
                let routing = found.routing(item.routing.as_deref())?;
                Ok((found.index.name.clone(), found.index.shard_for(&item.selection.id, routing)?))
            });
            results.push(shard.map(|shard| {
                let (places, selections) = groups.entry(shard).or_default();
                places.push(place);
                selections.push(item.selection);
                None
            }));
        }

        let answers = groups.into_iter().map(|((name, number), (places, selections))| {
            let (index, preference) = (&state.indices[&name], &preference);
            let read = Read { selections: Arc::new(selections), realtime, refresh };
            async move { (places, ask_copies(context, index, number, preference, read).await) }
        });
        for (places, answer) in join_all(answers).await {
            match answer {
                Ok(answer) => places
                    .into_iter()
                    .zip(answer)
                    .for_each(|(place, result)| results[place] = result),
                Err(error) => {
                    places.into_iter().for_each(|place| results[place] = Err(error.clone()))
                }
            }
        }
        Ok(names.into_iter().zip(results).collect())
    }
}

async fn ask_copies(
    context: &Context,
    index: &IndexState,
    number: u32,
    preference: &Preference,
    read: Read,
) -> Result<Vec<Retrieval>> {
    let opened = context.cluster.wait_for(OPENING_TIMEOUT, |state| {
        (!copies::routing(state, index, number).is_some_and(ShardRouting::is_opening)).then_some(())
    });
    opened.await;

    let ask = |node, copy| {
        let request = ReadShard { copy, read: read.clone() };
        async move { context.ask(&node, request).await }
    };
    let answer = ShardRead { index, number, preference }.run(context, ask).await;
    answer.map_err(|ReadFailure { node, error }| {
        if node.is_none() || error.status() < 500 {
            return error;
        }
        let reason = format!("no copy of [{}][{number}] is available", index.name);
        ErrorKind::NoShardAvailable.because(reason).in_shard(&index.name, number).caused_by(error)
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct Read {
    selections: Arc<Vec<Selection>>,
    realtime: bool,
    refresh: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ReadShard {
    copy: CopyAddress,
    read: Read,
}

impl Request for ReadShard {
    const NAME: &'static str = "indices:data/read/mget[shard]";
    type Response = Vec<Retrieval>;
}

pub(super) async fn read_shard(context: Context, request: ReadShard) -> Result<Vec<Retrieval>> {
    let ReadShard { copy, read: request } = request;
    let shard = copy.find(&context).await?;
    if request.refresh {
        shard.refresh().await?;
    }
    let (meter, _timer) = (shard.meter().clone(), shard.meter().start(Activity::Get));
    let ids = request.selections.iter().map(|selection| selection.id.clone()).collect();
    let lookups = shard.look_up(ids, request.realtime).await?;
    let config = shard.config();
    let pool = context.pools.for_get(&config.index_name);

    let is_small = lookups.len() <= FEW_GETS
        && lookups.iter().all(|lookup| lookup.is_small())
        && request.selections.iter().all(|selection| selection.stored_fields.is_empty());
    let read = move || {
        let mut bytes = 0;
        let results =
            lookups.into_iter().zip(request.selections.iter()).map(|(lookup, selection)| {
                let named = selection.label.as_ref().filter(|label| *label != NO_TYPE);
                let found =
                    lookup.read()?.filter(|it| named.is_none() || it.label.as_ref() == named);
                meter.count(if found.is_some() { Activity::Found } else { Activity::Missing }, 1);
                bytes += found.as_ref().map_or(0, |found| found.source.len());
                if bytes > MAX_SHARD_BYTES {
                    return Err(Error::illegal_argument(
                        "one request may get 512mb of documents from a shard at most",
                    ));
                }
                let selected = found.map(|found| select(found, selection, &config)).transpose();
                Ok(selected.map_err(|error| error.in_shard(&config.index_name, copy.shard.number)))
            });
        results.collect()
    };
    if is_small { read() } else { pool.try_run(read).await }
}

fn select(found: Found, selection: &Selection, config: &ShardConfig) -> Result<Retrieved> {
    let Found { stamp, routing, label, source } = found;
    if let Some(version) = selection.version.filter(|&version| version != stamp.version) {
        return Err(ErrorKind::VersionConflict.because(format!(
            "[{}]: version conflict, current version [{}] is different than the one provided [{version}]",
            selection.id, stamp.version
        )));
    }
    let fields = stored_fields(&source, &selection.stored_fields, config)?;
    let source = match visible_source(&config.mapping, &source)? {
        Some(visible) => selection.source.apply(&visible)?,
        None => None,
    };
    Ok(Retrieved { stamp, routing, label, source, fields })
}

/// The source is always kept, so a stored field needs no second copy of its values.
fn stored_fields(
    source: &Bytes,
    patterns: &[String],
    config: &ShardConfig,
) -> Result<BTreeMap<String, Vec<Value>>> {
    let mut fields = BTreeMap::<String, Vec<Value>>::new();
    if patterns.is_empty() {
        return Ok(fields);
    }
    let ShardConfig { mapping, settings, .. } = config;
    let source: Value = serde_json::from_slice(source).map_err(|error| {
        Error::illegal_argument(format!("cannot read stored fields from this source: {error}"))
    })?;
    for (name, field) in patterns.iter().flat_map(|pattern| mapping.fields_matching(pattern)) {
        if !field.is_stored() || field.scope.is_some() || fields.contains_key(name) {
            continue;
        }
        let mut shown = Vec::new();
        for value in mapping.source_values(field, &source, None) {
            shown.extend(field.show(value, None, settings)?);
        }
        if !shown.is_empty() {
            fields.insert(name.to_owned(), shown);
        }
    }
    Ok(fields)
}
