//! Passing a bulk's documents through their pipelines, before it is known which shard each is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::BulkItem;
use super::bulk::Stopped;
use super::permission::forbid;
use crate::action::Context;
use crate::cluster::{ClusterState, resolve_date_math};
use crate::error::{Error, Result};
use crate::ingest;
use crate::script::Draft;
use crate::settings::NO_PIPELINE;
use crate::shard::{Change, Condition, Edit};

/// One job takes no more, so that other writes get their turn.
const CHUNK_ITEMS: usize = 256;
/// Pipelines can make documents grow.
const MAX_BYTES: usize = 512 << 20;

/// What an index's settings say, or its templates if it does not exist yet.
#[derive(Clone, Default, PartialEq)]
struct IndexPipelines {
    default: Option<Arc<str>>,
    last: Option<Arc<str>>,
}

struct Ingestion {
    state: Arc<ClusterState>,
    by_index: BTreeMap<Arc<str>, IndexPipelines>,
    items: Vec<BulkItem>,
    stopped: Stopped,
    bytes: usize,
}

pub(super) async fn run_pipelines(
    context: &Context,
    items: Vec<BulkItem>,
    stopped: Stopped,
) -> Result<(Vec<BulkItem>, Stopped)> {
    let (state, by_index) = (context.cluster.state(), BTreeMap::new());
    let mut all = Ingestion { state, by_index, items: Vec::new(), stopped, bytes: 0 };
    let mut runs = items.chunk_by(|one, next| one.index == next.index);
    if items.iter().all(|item| item.pipeline.is_none())
        && runs.all(|run| all.pipelines_of(&run[0].index) == IndexPipelines::default())
    {
        return Ok((items, all.stopped));
    }
    let mut items = items.into_iter();
    while items.len() > 0 {
        let chunk: Vec<_> = items.by_ref().take(CHUNK_ITEMS).collect();
        let job = move || {
            chunk.into_iter().for_each(|item| all.add(item));
            Ok::<_, Error>(all)
        };
        all = context.pools.write.run(job).await?;
    }
    // A pipeline can give a document another index, or an id.
    let stopped = forbid(context, &all.items, all.stopped);
    Ok((all.items, stopped))
}

impl Ingestion {
    fn add(&mut self, mut item: BulkItem) {
        if self.stopped.contains_key(&self.items.len()) {
            return self.items.push(item);
        }
        match (self.transform(&mut item), &mut item.change) {
            (Ok(true), _) => {
                self.stopped.extend(item.check().err().map(|why| (self.items.len(), Err(why))))
            }
            (Err(failure), Change::Update(update)) if !update.upserts_its_patch() => {
                update.upsert_failure = Some(failure)
            }
            (ending, _) => drop(self.stopped.insert(self.items.len(), ending.map(drop))),
        }
        self.items.push(item);
    }

    /// Returns whether the document is kept.
    fn transform(&mut self, item: &mut BulkItem) -> Result<bool> {
        let Some(source) = new_document(&item.change) else { return Ok(true) };
        let version = match item.condition {
            Condition::External(version) | Condition::ExternalOrSame(version) => Some(version),
            _ => None,
        };
        let (index, id, routing) = (item.index.clone(), item.id.clone(), item.routing.clone());
        let mut draft = Draft { index, id, routing, label: item.label.clone(), version, source };
        let first = item.pipeline.clone().or_else(|| self.pipelines_of(&item.index).default);
        if let Some(name) = first.filter(|name| **name != *NO_PIPELINE) {
            let Some(kept) = ingest::run(&*self.state.definitions, &name, &draft)? else {
                return Ok(false);
            };
            draft = kept;
        }
        if let Some(name) = self.pipelines_of(&draft.index).last {
            let Some(kept) = ingest::run(&*self.state.definitions, &name, &draft)? else {
                return Ok(false);
            };
            if kept.index != draft.index {
                let reason = format!("final pipeline [{name}] can't change the target index");
                return Err(Error::illegal_argument(reason));
            }
            draft = kept;
        }
        self.bytes += draft.source.len();
        if self.bytes > MAX_BYTES {
            return Err(Error::illegal_argument("pipelines may make 512mb of one request at most"));
        }
        item.condition = match (item.condition, draft.version) {
            (condition, given) if given == version => condition,
            (Condition::ExternalOrSame(_), Some(version)) => Condition::ExternalOrSame(version),
            (_, Some(version)) => Condition::External(version),
            (_, None) => Condition::None,
        };
        // A request that names the type `_doc` is answered with it.
        let label = draft.label.or(item.label.take().filter(|label| label.starts_with('_')));
        (item.index, item.id, item.routing, item.label) =
            (draft.index, draft.id, draft.routing, label);
        replace_document(&mut item.change, draft.source);
        Ok(true)
    }

    fn pipelines_of(&mut self, name: &Arc<str>) -> IndexPipelines {
        let state = &self.state;
        let find = || {
            let name = resolve_date_math(name).unwrap_or_default();
            if let Ok(destination) = state.write_index(&name) {
                let settings = &destination.index.settings;
                let (default, last) = (&settings.default_pipeline, &settings.final_pipeline);
                return IndexPipelines { default: default.clone(), last: last.clone() };
            }
            let texts = state.blueprint_for(&name).settings.0;
            let named =
                |setting| Some(texts.get(setting).filter(|it| *it != NO_PIPELINE)?.as_str().into());
            IndexPipelines {
                default: named("index.default_pipeline"),
                last: named("index.final_pipeline"),
            }
        };
        self.by_index.entry(name.clone()).or_insert_with(find).clone()
    }
}

/// Of an update, only the document that it may create passes through pipelines.
fn new_document(change: &Change) -> Option<Bytes> {
    match change {
        Change::Index(source) => Some(source.clone()),
        Change::Update(update) => update.upsert.clone(),
        Change::Delete => None,
    }
}

fn replace_document(change: &mut Change, source: Bytes) {
    match change {
        Change::Index(own) => *own = source,
        Change::Update(update) => {
            if update.upserts_its_patch()
                && let Edit::Merge { patch, .. } = &mut update.edit
            {
                *patch = source.clone();
            }
            update.upsert = Some(source);
        }
        Change::Delete => {}
    }
}
