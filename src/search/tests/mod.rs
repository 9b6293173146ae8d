//! Searches over real segments: random ones against a model, and examples for what it leaves out.

mod examples;
mod model;
mod random;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Query, ShardSearch, ShardView, Sort};
use crate::engine::{Snapshot, testing};
use crate::mapping::{Mapping, MappingUpdate};
use crate::settings::IndexSettings;
use crate::shard::ShardConfig;

fn mapping(properties: Value) -> Mapping {
    let update = MappingUpdate::from_json(json!({"properties": properties})).unwrap();
    Mapping::default().merge(update, &IndexSettings::default()).unwrap()
}

/// Each document is an id, a source, and whether it is deleted.
fn shard(mut mapping: Mapping, segments: Vec<Vec<(String, Value, bool)>>) -> ShardView {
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
        settings: Arc::default(),
        mapping: Arc::new(mapping),
    };
    ShardView::new(&snapshot, Arc::new(config))
}

fn search(query: &Value, sort: &Value) -> ShardSearch {
    let query = Query::parse(&query.to_string()).unwrap();
    ShardSearch {
        sort: Sort::parse(Some(sort), &[]).unwrap(),
        size: 10,
        ..ShardSearch::count(query, 0)
    }
}
