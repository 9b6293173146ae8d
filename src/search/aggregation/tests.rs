//! Aggregations over real shards, from a request to its reports.

use serde_json::{Value, json};

use super::*;
use crate::error::ErrorKind;
use crate::search::ShardView;
use crate::search::tests::{mapping, query, search, shard};

/// Has each document in a segment of its own, unless there are many.
fn shard_of(properties: Value, docs: Value) -> ShardView {
    let docs = docs.as_array().unwrap().iter().enumerate();
    let docs: Vec<_> = docs.map(|(id, source)| (id.to_string(), source.clone(), false)).collect();
    let segments = docs.chunks(if docs.len() > 10 { 3000 } else { 1 });
    shard(mapping(properties), segments.map(<[_]>::to_vec).collect())
}

fn aggregate(shards: &[ShardView], aggregations: Value) -> Result<String> {
    let search = search(json!({"size": 0, "aggs": aggregations}));
    let (aggregations, mut merged) = (&search.request.aggregations, Partials::default());
    let budget = Budget::new(usize::MAX);
    for shard in shards {
        let sent = rmp_serde::to_vec_named(&query(shard, &search)?.aggregations).unwrap();
        let received = rmp_serde::from_slice(&sent).unwrap();
        aggregations.merge(&mut merged, received, &budget)?;
    }
    let mappings: Vec<_> = shards.iter().map(|shard| &*shard.config.mapping).collect();
    Ok(outline(&aggregations.finish(merged, &mappings, &Now::new(0), 100, &budget)?))
}

/// A metric is `name=value`, and a bucket is `key:count`, followed by what is in it.
fn outline(reports: &Reports) -> String {
    let contents = |bucket: &Bucket| match &bucket.reports[..] {
        [] => bucket.doc_count.to_string(),
        _ => format!("{}({})", bucket.doc_count, outline(&bucket.reports)),
    };
    let each = reports.iter().map(|Report { heading, outcome, .. }| match outcome {
        Outcome::OneBucket(bucket) => format!("{}:{}", heading.name, contents(bucket)),
        Outcome::Buckets(Buckets { list, details, .. }) => {
            let list = list.iter().map(|it| format!("{}:{}", it.name(), contents(it)));
            let details = details.iter().filter(|(_, value)| *value != 0);
            let details = details.map(|(name, value)| format!("{name}={value}"));
            format!("[{}]", list.chain(details).collect::<Vec<_>>().join(" "))
        }
        metric => format!("{}={}", heading.name, metric.figure(None).unwrap()),
    });
    each.collect::<Vec<_>>().join(" ")
}

fn tags(tags: &str) -> ShardView {
    let docs = tags.split(' ').map(|tag| json!({"tag": tag})).collect();
    shard_of(json!({"tag": {"type": "keyword"}}), docs)
}

#[test]
fn terms_own_up_to_what_the_shards_left_out() {
    let shards = [tags("a a a b b"), tags("c c b")];
    let terms =
        |shard_size| json!({"t": {"terms": {"field": "tag", "size": 1, "shard_size": shard_size}}});
    let cut_short = "[a:3 doc_count_error_upper_bound=5 sum_other_doc_count=5]";
    assert_eq!(aggregate(&shards, terms(1)).unwrap(), cut_short);
    assert_eq!(aggregate(&shards, terms(3)).unwrap(), "[a:3 sum_other_doc_count=5]");
}

#[test]
fn indices_that_disagree_on_a_type_share_their_buckets() {
    let shards = [
        shard_of(json!({"n": {"type": "long"}}), json!([{"n": [1, 1, 2]}])),
        shard_of(json!({"n": {"type": "double"}}), json!([{"n": 1.0}, {"n": 2.5}])),
        shard_of(json!({}), json!([{}])),
    ];
    let request =
        json!({"t": {"terms": {"field": "n", "missing": 2}}, "s": {"sum": {"field": "n"}}});
    assert_eq!(aggregate(&shards, request).unwrap(), "[1.0:2 2.0:2 2.5:1] s=7.5");
}

#[test]
fn dates_are_counted_by_window_as_they_are_one_by_one() {
    // About 12 days to a window, out of order, over a change of the clocks and with gaps.
    let at = |n: i64| (n % 7 > 0).then_some(1_362_000_000_000 + (n ^ 37) * 1_000_000);
    let docs = (0..4000).map(|n| json!({"at": at(n)})).collect();
    let shards = [shard_of(json!({"at": {"type": "date"}}), docs)];
    for interval in ["day", "week", "month"] {
        let histogram = json!({"date_histogram": {
            "field": "at", "calendar_interval": interval, "time_zone": "America/New_York",
        }});
        // Only a sole aggregation gets whole windows.
        let alone = aggregate(&shards, json!({"a": histogram})).unwrap();
        let twice = aggregate(&shards, json!({"a": histogram, "b": histogram})).unwrap();
        assert_eq!(twice, format!("{alone} {alone}"));
    }
}

#[test]
fn a_filter_sees_nested_rows_that_come_round_again() {
    let properties = json!({"tag": {"type": "long"}, "part": {"type": "nested", "properties": {"n": {"type": "long"}}}});
    // Three buckets for each document make batches end between the buckets of one.
    let docs = (0..1500).map(|_| json!({"tag": [1, 2, 3], "part": [{"n": 1}, {"n": 2}, {"n": 2}]}));
    let twos = json!({"filter": {"term": {"part.n": 2}}, "aggs": {"up": {"reverse_nested": {}}}});
    let parts = json!({"nested": {"path": "part"}, "aggs": {"twos": twos}});
    let request = json!({"t": {"terms": {"field": "tag"}, "aggs": {"parts": parts}}});
    let each = "1500(parts:4500(twos:3000(up:1500)))";
    let expected = format!("[1:{each} 2:{each} 3:{each}]");
    assert_eq!(aggregate(&[shard_of(properties, docs.collect())], request).unwrap(), expected);
}

#[test]
fn a_composite_goes_on_after_its_last_key() {
    let shards = [tags("d a c"), tags("b c e")];
    let sources = json!([{"tag": {"terms": {"field": "tag", "order": "desc"}}}]);
    let request =
        json!({"c": {"composite": {"sources": sources, "size": 2, "after": {"tag": "d"}}}});
    let expected = r#"[{tag=c}:2 {tag=b}:1 after_key={"tag":"b"}]"#;
    assert_eq!(aggregate(&shards, request).unwrap(), expected);
}

#[test]
fn shards_with_different_grains_agree_on_one_interval() {
    let dates = |docs| shard_of(json!({"at": {"type": "date"}}), docs);
    let shards = [
        dates(json!([{"at": "2020-01-01T10:00:01"}, {"at": "2020-01-01T10:00:02"}])),
        dates(json!([{"at": "2020-01-02"}, {"at": "2020-01-16"}])),
    ];
    let request =
        json!({"h": {"auto_date_histogram": {"field": "at", "buckets": 3, "format": "dd"}}});
    assert_eq!(aggregate(&shards, request).unwrap(), r#"[01:3 08:0 15:1 interval="7d"]"#);
}

#[test]
fn pipelines_run_after_those_that_they_read() {
    let shards =
        [shard_of(json!({"n": {"type": "long"}}), json!([{"n": -1}, {"n": 10}, {"n": 11}]))];
    let inside = json!({
        "twice": {"bucket_script": {"buckets_path": "total", "script": "params._value * 2", "gap_policy": "keep_values"}},
        "total": {"cumulative_sum": {"buckets_path": "_count"}},
    });
    let request = json!({
        "most": {"max_bucket": {"buckets_path": "h>twice"}},
        "h": {"histogram": {"field": "n", "interval": 10}, "aggs": inside},
    });
    let expected =
        "[-10.0:1(total=1 twice=2) 0.0:0(total=1 twice=2) 10.0:2(total=3 twice=6)] most=6";
    assert_eq!(aggregate(&shards, request).unwrap(), expected);
}

#[test]
fn empty_buckets_are_refused_before_they_are_made() {
    let shards = [shard_of(json!({"n": {"type": "long"}}), json!([{"n": 0}, {"n": 1u64 << 50}]))];
    let refusal = aggregate(&shards, json!({"h": {"histogram": {"field": "n", "interval": 1}}}));
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::TooManyBuckets);
}

#[test]
fn buckets_beyond_the_memory_limit_fail_the_shard() {
    let spans = json!([{"span": {"gte": 0, "lte": 1u64 << 40}}]);
    let shard = shard_of(json!({"span": {"type": "long_range"}}), spans);
    let mut search =
        search(json!({"aggs": {"h": {"histogram": {"field": "span", "interval": 1}}}}));
    search.limits.memory_bytes = 1 << 20;
    assert_eq!(query(&shard, &search).err().unwrap().kind(), ErrorKind::CircuitBreaking);
}

#[test]
fn requests_that_cannot_work_are_refused_when_read() {
    let script = |path| json!({"bucket_script": {"buckets_path": path, "script": "1"}});
    let in_terms = |inside| json!({"terms": {"field": "f"}, "aggs": inside});
    for (request, words) in [
        (json!({"rare_terms": {}}), "does not support the aggregation type [rare_terms]"),
        (json!({"avg": {"field": "f", "feild": 1}}), "unknown field `feild`"),
        (json!({"terms": {"field": "f", "order": {"nothing": "asc"}}}), "order path [nothing]"),
        (in_terms(json!({"g": {"global": {}}})), "only be at the top level"),
        (in_terms(json!({"x": script("y"), "y": script("x")})), "Cyclical"),
        (
            in_terms(json!({"d": {"derivative": {"buckets_path": "_count"}}})),
            "must have a histogram",
        ),
    ] {
        let error = Aggregations::try_from(json!({"a": request})).err().unwrap();
        assert!(error.reason().contains(words), "{error}");
    }
}
