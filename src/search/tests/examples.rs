//! Options and types that the model lacks.

use serde_json::{Value, json};

use super::{mapping, query, search, with_job};
use crate::error::ErrorKind;
use crate::search::SortValue::{Double, Float, Integer, Missing, Text};
use crate::search::{Budget, Course, Job, Ranked, ShardSearch, ShardView, SortValue};

/// The documents' ids count from 0, and each has a segment of its own.
pub(super) fn shard(properties: Value, sources: Value) -> ShardView {
    let segment = |(id, source): (usize, &Value)| vec![(id.to_string(), source.clone(), false)];
    super::shard(
        mapping(properties),
        sources.as_array().unwrap().iter().enumerate().map(segment).collect(),
    )
}

pub(super) fn hits(shard: &ShardView, search: &ShardSearch) -> Vec<(u64, SortValue)> {
    let ranked = query(shard, search).unwrap().ranked;
    let page = Ranked::page(&[&ranked], &search.request.sort, 0..search.request.depth());
    page.into_iter()
        .map(|(_, row)| (ranked.doc(row), ranked.position(row).values.remove(0)))
        .collect()
}

fn matches(shard: &ShardView, query: Value) -> Vec<u64> {
    hits(shard, &search(json!({"query": query, "sort": "_doc"})))
        .into_iter()
        .map(|(doc, _)| doc)
        .collect()
}

fn sorted(sort: Value) -> ShardSearch {
    search(json!({"sort": sort}))
}

#[test]
fn a_missing_number_sorts_as_the_extreme_of_its_type() {
    let types = json!({"i": {"type": "integer"}, "f": {"type": "float"}, "k": {"type": "keyword"}});
    let shard = shard(types, json!([{}, {"i": 1, "f": 0.1, "k": "a"}]));
    assert_eq!(hits(&shard, &sorted(json!("i"))), [(1, Integer(1)), (0, Integer(i32::MAX.into()))]);
    assert_eq!(
        hits(&shard, &sorted(json!({"f": "desc"}))),
        [(1, Float(0.1)), (0, Float(f32::NEG_INFINITY))]
    );
    assert_eq!(hits(&shard, &sorted(json!({"k": "desc"}))), [(1, Text("a".into())), (0, Missing)]);
    let unmapped = hits(&shard, &sorted(json!({"u": {"unmapped_type": "long"}})));
    assert_eq!(unmapped, [(0, Integer(i64::MAX)), (1, Integer(i64::MAX))]);
    assert_eq!(query(&shard, &sorted(json!("u"))).err().unwrap().status(), 400);
}

#[test]
fn modes_make_one_value_of_several() {
    let shard =
        shard(json!({"d": {"type": "double"}}), json!([{"n": [8, 1, 2, 3], "d": [0.5, -2]}]));
    for (field, mode, expected) in [
        ("n", "sum", Integer(14)),
        ("n", "avg", Integer(4)),
        ("n", "median", Integer(3)),
        ("n", "max", Integer(8)),
        ("d", "avg", Double(-0.75)),
    ] {
        assert_eq!(
            hits(&shard, &sorted(json!({field: {"mode": mode}}))),
            [(0, expected)],
            "{mode}"
        );
    }
}

#[test]
fn indices_with_different_number_types_sort_as_one() {
    let integers = shard(json!({"n": {"type": "integer"}}), json!([{"n": -3}]));
    let (floats, keywords) =
        (mapping(json!({"n": {"type": "float"}})), mapping(json!({"n": {"type": "keyword"}})));
    let mut search = sorted(json!("n"));
    search.sort_types =
        search.request.sort.shared_types(&[&integers.config.mapping, &floats]).unwrap();
    assert_eq!(hits(&integers, &search), [(0, Double(-3.0))]);
    assert_eq!(search.request.sort.shared_types(&[&floats, &keywords]).unwrap_err().status(), 400);
}

#[test]
fn search_after_takes_values_that_no_document_has() {
    let types = json!({"k": {"type": "keyword"}, "t": {"type": "date"}});
    let shard =
        shard(types, json!([{"k": "b", "t": "2020-01-01"}, {"t": "2020-03-01"}, {"k": "f"}]));
    let after = |sort: Value, value: Value| {
        let found = hits(&shard, &search(json!({"sort": sort, "search_after": [value]})));
        found.into_iter().map(|(doc, _)| doc).collect::<Vec<_>>()
    };
    assert_eq!(after(json!("k"), json!("b")), [2, 1]);
    assert_eq!(after(json!("k"), json!(null)), [0; 0]);
    assert_eq!(after(json!({"k": {"missing": "d"}}), json!("c")), [1, 2]);
    assert_eq!(after(json!({"k": {"missing": "d"}}), json!("e")), [2]);
    assert_eq!(after(json!("t"), json!("2020-02-01")), [1, 2]);
    assert_eq!(after(json!({"t": "desc"}), json!(1583020800000_u64)), [0, 2]);
}

#[test]
fn queries_reach_objects_metadata_and_unanalysed_fields() {
    let shard = shard(
        json!({}),
        json!([{"o": {"a": 1}, "t": "big red fox"}, {"o": {"b": ""}}, {"t": ["big", "fox"]}]),
    );
    for (query, expected) in [
        (json!({"exists": {"field": "o"}}), &[0, 1][..]),
        (json!({"exists": {"field": "*.b"}}), &[1]),
        (json!({"ids": {"values": [2, "0", "9"]}}), &[0, 2]),
        (json!({"term": {"_index": "te*"}}), &[0, 1, 2]),
        (json!({"match": {"o.a": "1"}}), &[0]),
        (json!({"match": {"o.a": {"query": "one", "lenient": true}}}), &[]),
        (json!({"match": {"t.keyword": "big"}}), &[2]),
        (json!({"match": {"t": {"query": "?!", "zero_terms_query": "all"}}}), &[0, 1, 2]),
        (json!({"match": {"nowhere": "big"}}), &[]),
        (json!({"match_phrase": {"t": "big fox"}}), &[]),
        (json!({"match_phrase": {"t": {"query": "big fox", "slop": 99}}}), &[0]),
        (json!({"match_phrase": {"t": {"query": "big fox", "slop": 100}}}), &[0, 2]),
    ] {
        assert_eq!(matches(&shard, query.clone()), expected, "{query}");
    }
}

#[test]
fn a_boolean_is_scored_like_a_term() {
    let shard = shard(json!({}), json!([{"b": true}, {"b": false}, {}]));
    let found = hits(&shard, &search(json!({"query": {"term": {"b": true}}})));
    assert!(
        matches!(found[..], [(0, Float(score))] if (score - 2_f32.ln()).abs() < 1e-6),
        "{found:?}"
    );
}

#[test]
fn too_many_clauses_are_refused() {
    let shard = shard(json!({}), json!([{"t": "a"}]));
    let error = query(&shard, &search(json!({"query": {"match": {"t": "a ".repeat(5000)}}})));
    assert!(error.err().unwrap().reason().contains("too many clauses"));
}

#[test]
fn doc_values_are_sorted_and_only_numbers_repeat() {
    let types = json!({"k": {"type": "keyword"}, "ip": {"type": "ip"}});
    let shard = shard(
        types,
        json!([{"k": ["b", "a", "b"], "ip": ["::1", "::1"], "n": [3, 1, 3], "t": "2020-01-02"}]),
    );
    let search =
        search(json!({"docvalue_fields": ["k", "i*", "n", {"field": "t", "format": "yyyy"}, "u"]}));
    let mut fetched = with_job(&shard, &search, |job| job.fetch(&[0], &Vec::new())).unwrap();
    assert_eq!(
        fetched[0].extras().fields.as_deref(),
        Some(r#"{"k":["a","b"],"ip":["::1"],"n":[1,3,3],"t":["2020"]}"#)
    );
}

#[test]
fn a_value_without_terms_adds_a_gap_under_any_analyzer() {
    let types = json!({"a": {"type": "text"}, "b": {"type": "text", "analyzer": "simple"}});
    let shard = shard(types, json!([{"a": ["x", "!", "y"], "b": ["x", "!", "y"]}]));
    for field in ["a", "b"] {
        let near = |slop| json!({"match_phrase": {field: {"query": "x y", "slop": slop}}});
        assert_eq!((matches(&shard, near(199)), matches(&shard, near(200))), (vec![], vec![0]));
    }
}

#[test]
fn a_phrase_pays_for_the_positions_that_it_holds() {
    let row = ("1".to_owned(), json!({"t": "a ".repeat(40_000)}), false);
    let shard = super::shard(mapping(json!({"t": {"type": "text"}})), vec![vec![row]]);
    for slop in [0, 1] {
        let find = |words| {
            let phrase = json!({"query": "a ".repeat(words), "slop": slop});
            let search = search(json!({"query": {"match_phrase": {"t": phrase}}}));
            let found = Job::new(&shard, &search, &Budget::new(4 << 20)).query();
            found.map(|found| found.total).map_err(|error| error.kind())
        };
        assert_eq!((find(2), find(50)), (Ok(1), Err(ErrorKind::CircuitBreaking)));
    }
}

/// It compresses so well that the segment looks like one of small documents.
#[test]
fn a_long_repetitive_text_is_left_to_a_worker() {
    let sources = json!([{"t": "a b ".repeat(10_000)}, {"t": "a c"}, {"t": "b c"}]);
    let rows =
        (0..).zip(sources.as_array().unwrap()).map(|(id, it)| (format!("{id}"), it.clone(), false));
    let shard = super::shard(mapping(json!({"t": {"type": "text"}})), vec![rows.collect()]);
    let in_place = |words: &str| {
        let search = search(json!({"query": {"match_phrase": {"t": {"query": words, "slop": 5}}}}));
        with_job(&shard, &search, |job| {
            let Ok(Course::Here(query)) = job.course(1, 1) else { panic!("the plan looks short") };
            job.query_quickly(&query).map(|found| found.total).map_err(|_| job.needs_worker())
        })
    };
    assert_eq!((in_place("a c"), in_place("a b a b")), (Ok(1), Err(true)));

    let request = search(json!({})).request;
    assert!(shard.is_small_fetch(&request, &[1, 2]) && !shard.is_small_fetch(&request, &[0]));
}
