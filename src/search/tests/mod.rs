//! Searches over real segments: random ones against a model, and examples for what it leaves out.

mod examples;
mod kernels;
mod model;
mod phases;
mod random;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Budget, Findings, Job, Limits, Request, ShardSearch, ShardView};
use crate::engine::{Snapshot, testing};
use crate::error::Result;
use crate::mapping::{Mapping, MappingUpdate};
use crate::settings::{ClusterSettings, IndexSettings};
use crate::shard::ShardConfig;

pub(super) fn mapping(properties: Value) -> Mapping {
    let update = MappingUpdate::from_json(json!({"properties": properties})).unwrap();
    Mapping::default().merge(update, &IndexSettings::default()).unwrap()
}

/// Each document is an id, a source, and whether it is deleted.
pub(super) fn shard(mut mapping: Mapping, segments: Vec<Vec<(String, Value, bool)>>) -> ShardView {
    let mut snapshot = Snapshot::default();
    for docs in segments {
        let sources: Vec<_> =
            docs.iter().map(|(id, source, _)| (id.clone(), source.clone())).collect();
        let mut segment = testing::segment(&mut mapping, &sources);
        (0..).zip(&docs).filter(|(_, doc)| doc.2).for_each(|(doc, _)| segment.delete(doc));
        snapshot.segments.push(segment);
    }
    let config = ShardConfig {
        index_name: "test".into(),
        other_names: Arc::default(),
        settings: Arc::default(),
        mapping: Arc::new(mapping),
    };
    ShardView::new(&snapshot, Arc::new(config), 0)
}

pub(super) fn search(body: Value) -> ShardSearch {
    let request = Request::parse(serde_json::from_value(body).unwrap()).unwrap();
    ShardSearch { limits: Limits::new(&ClusterSettings::default()), ..ShardSearch::new(request, 0) }
}

pub(super) fn with_job<T>(
    shard: &ShardView,
    search: &ShardSearch,
    work: impl FnOnce(&Job) -> T,
) -> T {
    work(&Job::new(shard, search, &Budget::new(search.limits.memory_bytes)))
}

pub(super) fn query(shard: &ShardView, search: &ShardSearch) -> Result<Findings> {
    with_job(shard, search, |job| job.query())
}
