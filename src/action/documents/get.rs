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
use crate::action::{Access, Action, Context, Preference};
use crate::cluster::{IndexState, ShardRouting};
use crate::engine::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::Parsed;
use crate::search::SourceFilter;
use crate::shard::{Found, ShardConfig};
use crate::transport::Request;
use crate::wildcard;

/// How long to wait for a shard that is being created or recovered.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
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
    pub source: Option<Bytes>,
    pub fields: BTreeMap<String, Vec<Value>>,
}

type Retrieval = Result<Option<Retrieved>>;

impl Action for MultiGet {
    const NAME: &'static str = "documents/get";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Retrieval>;

    async fn run(self, context: &Context) -> Result<Vec<Retrieval>> {
        let MultiGet { items, realtime, refresh, preference } = self;
        let state = context.cluster.state();
        let mut results = Vec::with_capacity(items.len());
        let mut groups = BTreeMap::<(&str, u32), (Vec<usize>, Vec<Selection>)>::new();
        for (place, item) in items.into_iter().enumerate() {
            let index = state
                .indices
                .get(item.index.as_str())
                .ok_or_else(|| Error::index_not_found(&item.index));
            let shard = index.and_then(|index| {
                Ok((&*index.name, index.shard_for(&item.selection.id, item.routing.as_deref())?))
            });
            results.push(shard.map(|shard| {
                let (places, selections) = groups.entry(shard).or_default();
                places.push(place);
                selections.push(item.selection);
                None
            }));
        }

        let answers = groups.into_iter().map(|((name, number), (places, selections))| {
            let (index, preference) = (&state.indices[name], &preference);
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
        Ok(results)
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
        async move { context.cluster.call(&node, request).await }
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
    const NAME: &'static str = "documents/read_shard";
    type Response = Vec<Retrieval>;
}

pub(super) async fn read_shard(context: Context, request: ReadShard) -> Result<Vec<Retrieval>> {
    let ReadShard { copy, read: request } = request;
    let shard = copy.find(&context).await?;
    if request.refresh {
        shard.refresh().await?;
    }
    let ids = request.selections.iter().map(|selection| selection.id.clone()).collect();
    let lookups = shard.look_up(ids, request.realtime).await?;
    let config = shard.config();
    let read = move || {
        let mut bytes = 0;
        let results =
            lookups.into_iter().zip(request.selections.iter()).map(|(lookup, selection)| {
                let found = lookup.read()?;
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
    context.pools.search.run(read).await
}

fn select(found: Found, selection: &Selection, config: &ShardConfig) -> Result<Retrieved> {
    let Found { stamp, routing, source } = found;
    if let Some(version) = selection.version.filter(|&version| version != stamp.version) {
        return Err(ErrorKind::VersionConflict.because(format!(
            "[{}]: version conflict, current version [{}] is different than the one provided [{version}]",
            selection.id, stamp.version
        )));
    }
    let fields = stored_fields(&source, &selection.stored_fields, config)?;
    let source =
        if config.mapping.source_enabled() { selection.source.apply(&source)? } else { None };
    Ok(Retrieved { stamp, routing, source, fields })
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
    let Parsed::Document(document) = config.mapping.parse(source.clone(), &config.settings)? else {
        return Err(Error::unsupported(
            "[stored_fields] of a document with fields that its mapping lacks",
        ));
    };
    for (id, value) in document.values() {
        let field = &config.mapping.fields()[id.0 as usize];
        if field.is_stored()
            && patterns.iter().any(|pattern| wildcard::matches(pattern, &field.name))
        {
            fields
                .entry(field.name.clone())
                .or_default()
                .push(field.value_format(None)?.to_json(value));
        }
    }
    Ok(fields)
}
