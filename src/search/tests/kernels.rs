//! Criterion benchmarks of the loops that writes and searches spend their time in.
//!
//! They are a test so that they reach the crate's inside. `ci/kernels` runs them.

use std::hint::black_box;
use std::time::Duration;

use bytes::Bytes;
use criterion::Criterion;
use serde_json::{Value, json};

use super::model::{self, Doc};
use crate::analysis::standard_terms;
use crate::engine::{DocMask, Window, testing};
use crate::search::{ShardSearch, ShardView};
use crate::settings::IndexSettings;

const DOCS: u32 = 100_000;

#[test]
#[ignore = "it takes a minute, and needs a release build"]
fn kernels() {
    let docs = model::documents(1, DOCS);
    let mapping = super::mapping(model::properties());
    let rows = docs.iter().map(|doc| (doc.id.clone(), doc.source(), false));
    let view = super::shard(mapping, vec![rows.collect()]);

    let criterion = Criterion::default().warm_up_time(Duration::from_millis(500));
    let criterion = &mut criterion.measurement_time(Duration::from_secs(2)).sample_size(20);
    writes(criterion, &view, &docs[..1000]);
    reads(criterion, &view);
    for (name, body) in searches() {
        // Only a search without hits counts them all.
        let search = super::search(body);
        let count_up_to = (search.request.size == 0).then_some(u64::MAX);
        let search = ShardSearch { count_up_to, ..search };
        let found = super::query(&view, &search).unwrap();
        assert!(found.total > 0 || !found.ranked.is_empty(), "{name} finds nothing");
        criterion.bench_function(name, |run| run.iter(|| super::query(&view, &search).unwrap()));
    }
}

fn writes(criterion: &mut Criterion, view: &ShardView, docs: &[Doc]) {
    let (mapping, settings) = (&view.config.mapping, IndexSettings::default());
    let sources: Vec<Bytes> = docs.iter().map(|doc| doc.source().to_string().into()).collect();
    criterion.bench_function("parse 1,000 documents", |run| {
        let parse = |source: &Bytes| drop(black_box(mapping.parse(source.clone(), &settings)));
        run.iter(|| sources.iter().for_each(parse));
    });

    let text = "The quick brown fox, who's 3.5 years old, jumps. ".repeat(111);
    let mut scratch = String::new();
    criterion.bench_function("cut 1,000 words", |run| {
        run.iter(|| standard_terms(&text, &mut scratch, |term| _ = black_box(term)));
    });

    let named: Vec<_> = docs.iter().map(|doc| (doc.id.clone(), doc.source())).collect();
    let operations = testing::operations(&mut (**mapping).clone(), &named);
    criterion.bench_function("build a segment of 1,000 documents", |run| {
        run.iter(|| testing::segment_of(&operations));
    });
}

fn reads(criterion: &mut Criterion, view: &ShardView) {
    let segment = &view.segments[0];
    assert_eq!((segment.find("1-777"), segment.find("2-777")), (Some(777), None));
    criterion.bench_function("find an id", |run| run.iter(|| segment.find(black_box("1-777"))));
    criterion.bench_function("miss an id", |run| run.iter(|| segment.find(black_box("2-777"))));
    criterion.bench_function("read a source", |run| run.iter(|| segment.stored(black_box(777))));

    let time = segment.numbers(view.config.mapping.field("time").unwrap().id).unwrap().unwrap();
    let window = Window::containing(0);
    let filter = || {
        let mut docs = !DocMask::EMPTY;
        time.keep_within(window, black_box(2..=9), &mut docs);
        docs
    };
    criterion.bench_function("filter a window by a range", |run| run.iter(filter));
    let (matches, mut docs, mut entries, mut values) = (filter(), vec![], vec![], vec![]);
    criterion.bench_function("read a window's values", |run| {
        run.iter(|| {
            black_box(&matches).list(window, &mut docs);
            time.read(&docs, &mut entries, &mut values);
        });
    });
}

fn searches() -> [(&'static str, Value); 5] {
    let words = json!({"match": {"text": "w00 w07 w30"}});
    let average = json!({"m": {"avg": {"field": "time"}}});
    [
        ("rank a union", json!({"query": words})),
        ("count a union", json!({"query": words, "size": 0})),
        ("rank a phrase", json!({"query": {"match_phrase": {"text": "w00 w01"}}})),
        ("sort a deep page", json!({"sort": ["number", "time"], "from": 5000})),
        (
            "average by term",
            json!({"size": 0, "aggs": {"a": {"terms": {"field": "tag"}, "aggs": average}}}),
        ),
    ]
}
