//! What stands between a query's matches and a page of hits.

use serde_json::{Value, json};

use super::examples::{hits, shard};
use super::{query, search, with_job};
use crate::error::{Error, ErrorKind};
use crate::search::SortValue::{Double, Float, Integer, Nanos};
use crate::search::{Budget, Job, ShardView};

fn numbered() -> ShardView {
    let sources = (0..6).map(|n| json!({"n": n, "group": n % 3}));
    shard(json!({}), sources.collect())
}

fn docs(shard: &ShardView, body: Value) -> Vec<u64> {
    hits(shard, &search(body)).into_iter().map(|(doc, _)| doc).collect()
}

#[test]
fn terminate_after_counts_what_passes_the_post_filter() {
    let stopping_after = |most: u64| {
        let body = json!({"post_filter": {"range": {"n": {"gte": 2}}}, "terminate_after": most});
        let findings = query(&numbered(), &search(body)).unwrap();
        (findings.total, findings.terminated_early)
    };
    assert_eq!([3, 4, 5].map(stopping_after), [(3, true), (4, false), (4, false)]);
}

#[test]
fn a_rescorer_reorders_only_its_window() {
    let second = json!({"rescore_query": {"range": {"n": {"gte": 1}}}, "query_weight": 2});
    let body = json!({"size": 3, "rescore": {"window_size": 2, "query": second}});
    assert_eq!(
        hits(&numbered(), &search(body)),
        [(1, Float(3.0)), (0, Float(2.0)), (2, Float(2.0))]
    );
}

#[test]
fn collapsing_keeps_each_groups_best_across_segments() {
    let body = json!({"sort": {"n": "desc"}, "collapse": {"field": "group"}});
    assert_eq!(docs(&numbered(), body.clone()), [5, 4, 3]);
    assert_eq!(query(&numbered(), &search(body.clone())).unwrap().total, 6);
    let several = shard(json!({}), json!([{"n": 1, "group": [1, 2]}]));
    assert!(query(&several, &search(body)).err().unwrap().reason().contains("several values"));
}

#[test]
fn slices_share_out_every_document_once() {
    let mut seen = Vec::new();
    for id in 0..3 {
        let search = search(json!({"slice": {"id": id, "max": 3}}));
        let slice = search.request.slice.unwrap().of(&numbered(), &Budget::new(0)).unwrap();
        let found = docs(&slice, json!({}));
        assert_eq!(query(&slice, &search).unwrap().total, found.len() as u64);
        assert!(found.len() < 6);
        seen.extend(found);
    }
    seen.sort_unstable();
    assert_eq!(seen, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_timeout_is_a_finding_and_a_cancellation_a_failure() {
    let interrupted = |reason: Error| {
        let budget = Budget::new(usize::MAX);
        budget.fail(reason);
        Job::new(&numbered(), &search(json!({"sort": "n"})), &budget).query()
    };
    let findings = interrupted(Error::search_timeout()).unwrap();
    assert!(findings.timed_out && findings.ranked.is_empty());
    assert!(interrupted(ErrorKind::TaskCancelled.because("by the user")).is_err());
}

#[test]
fn sorts_take_distances_and_nanoseconds() {
    let types = json!({"at": {"type": "geo_point"}, "t": {"type": "date"}});
    let shard = shard(types, json!([{"at": "0,2", "t": 7}, {}, {"at": ["0,9", "0,1"]}]));
    let by_distance =
        hits(&shard, &search(json!({"sort": {"_geo_distance": {"at": [0, 0], "unit": "km"}}})));
    assert!(
        matches!(by_distance[..], [(2, Double(near)), (0, _), (1, Double(f64::INFINITY))] if (near - 111.2).abs() < 0.1)
    );
    let in_nanos = search(json!({"sort": {"t": {"numeric_type": "date_nanos"}}}));
    assert_eq!(hits(&shard, &in_nanos)[0], (0, Nanos(7_000_000)));
}

#[test]
fn nested_objects_sort_their_documents_and_are_hits_inside_them() {
    let offers = |first: i64, second: i64| json!({"offers": [{"price": first}, {"price": second, "new": true}]});
    let shard = shard(json!({"offers": {"type": "nested"}}), json!([offers(1, 9), offers(5, 6)]));
    let is_new = json!({"term": {"offers.new": true}});
    let sort = json!({"offers.price": {"nested": {"path": "offers", "filter": is_new}}});
    assert_eq!(hits(&shard, &search(json!({"sort": sort}))), [(5, Integer(6)), (2, Integer(9))]);

    let search =
        search(json!({"query": {"nested": {"path": "offers", "query": is_new, "inner_hits": {}}}}));
    let mut fetched = with_job(&shard, &search, |job| job.fetch(&[5], &Vec::new())).unwrap();
    let [inner] = &mut fetched[0].extras().inner_hits[0].1.hits[..] else {
        panic!("one offer is new")
    };
    assert_eq!(inner.document.source.as_deref(), Some(&br#"{"price":6,"new":true}"#[..]));
    assert_eq!(inner.document.extras().nested, [("offers".to_owned(), 1)]);
}

#[test]
fn documents_without_a_value_are_not_collapsed_with_the_greatest_number() {
    let shard = shard(json!({}), json!([{"v": i64::MAX}, {"z": 1}, {"z": 2}, {"v": i64::MAX}]));
    assert_eq!(docs(&shard, json!({"collapse": {"field": "v"}})), [0, 1]);
}

#[test]
fn a_search_for_nothing_but_suggestions_has_no_hits() {
    let shard = shard(json!({}), json!([{"t": "fox"}]));
    let suggest = json!({"s": {"text": "foxs", "term": {"field": "t"}}});
    assert_eq!(query(&shard, &search(json!({"suggest": suggest}))).unwrap().total, 0);
    assert_eq!(docs(&shard, json!({"query": {"match_all": {}}, "suggest": suggest})), [0]);
}

#[test]
fn the_start_of_one_word_ranks_its_rarer_completions_higher() {
    let shard =
        shard(json!({}), json!([{"t": "fox"}, {"t": "fox"}, {"t": "fox"}, {"t": "foo bar"}]));
    assert_eq!(docs(&shard, json!({"query": {"match_phrase_prefix": {"t": "fo"}}})), [3, 0, 1, 2]);
}

#[test]
fn a_regular_expression_is_normalized_like_its_field() {
    let keyword = json!({"k": {"type": "keyword", "normalizer": "lowercase"}});
    let shard = shard(keyword, json!([{"k": "Fox", "t": "Fox"}]));
    for query in [json!({"regexp": {"k": "Fo.*"}}), json!({"query_string": {"query": "t:/Fo.*/"}})]
    {
        assert_eq!(docs(&shard, json!({"query": query})), [0]);
    }
}
