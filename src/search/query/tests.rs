use std::sync::LazyLock;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::search::tests::{mapping, search, shard, with_job};
use crate::search::{DocNumber, ShardView};

static SHARD: LazyLock<ShardView> = LazyLock::new(|| {
    let mapping = mapping(json!({
        "title": {"type": "text"},
        "body": {"type": "text"},
        "tag": {"type": "keyword"},
        "n": {"type": "integer"},
        "day": {"type": "date"},
        "place": {"type": "geo_point"},
        "pets": {"type": "nested", "properties": {"kind": {"type": "keyword"}, "age": {"type": "long"}}},
    }));
    let sources = [
        json!({"title": "quick brown fox", "tag": "Red", "n": 1, "place": "52.5,13.4"}),
        json!({"title": "lazy dog", "body": "the quick dog", "n": 20, "place": "0,179.5"}),
        json!({"title": "brown quack", "n": 300, "pets": [{"kind": "cat", "age": 2}, {"kind": "dog", "age": 9}]}),
        json!({"body": "20 foxes", "day": "2020-01-02", "pets": {"kind": "cat", "age": 9}}),
    ];
    let docs: Vec<_> =
        (1..).zip(sources).map(|(id, source)| (format!("{id}"), source, false)).collect();
    shard(mapping, docs.chunks(2).map(<[_]>::to_vec).collect())
});

fn with_criterion<T>(json: &Value, work: impl FnOnce(&Job, &Criterion) -> Result<T>) -> Result<T> {
    let query = Query::deserialize(json).unwrap();
    with_job(&SHARD, &search(json!({})), |job| work(job, &query.resolve(job, None)?))
}

fn matches(job: &Job, criterion: &Criterion) -> Result<Vec<(DocNumber, f32)>> {
    let mut found = Vec::new();
    job.scan(&criterion.plan(job, 1.0)?, None, &mut |matches| {
        matches.docs.for_each(|offset| {
            let number = matches.segment.number_of(matches.window.doc(offset));
            found.push((number, matches.scores[offset] as f32));
        });
        Ok(())
    })?;
    Ok(found)
}

/// The ids of the matches, the best first.
fn ranking(json: &Value) -> String {
    let mut found = with_criterion(json, matches).unwrap();
    found.sort_by(|left, right| right.1.total_cmp(&left.1));
    let id = |&(number, _): &(DocNumber, f32)| {
        let (segment, doc) = SHARD.locate(number);
        segment.stored(doc).unwrap().id
    };
    found.iter().map(id).collect()
}

fn shown(json: Value) -> String {
    with_criterion(&json, |_, criterion| Ok(criterion.to_string())).unwrap()
}

fn examples() -> Vec<(Value, &'static str)> {
    let pet = |kind, age| json!({"bool": {"must": [{"term": {"pets.kind": kind}}, {"term": {"pets.age": age}}]}});
    let (brown, fox) = (json!({"match": {"title": "brown"}}), json!({"match": {"title": "fox"}}));
    vec![
        (json!({"match": {"title": {"query": "quikc", "fuzziness": "AUTO"}}}), "1"),
        (json!({"fuzzy": {"title": {"value": "quack", "fuzziness": 1}}}), "31"),
        (json!({"match_phrase_prefix": {"title": "brown qu"}}), "3"),
        (json!({"match_bool_prefix": {"title": "fox qu"}}), "13"),
        (json!({"term": {"tag": {"value": "RED", "case_insensitive": true}}}), "1"),
        (
            json!({"multi_match": {"query": "lazy quick", "type": "cross_fields", "operator": "and"}}),
            "2",
        ),
        (json!({"query_string": {"query": "_all:20"}}), "24"),
        (json!({"query_string": {"query": "n:>1 -title:l*"}}), "3"),
        (json!({"simple_query_string": {"query": "fox | dog + -lazy", "fields": ["title"]}}), "1"),
        (json!({"dis_max": {"queries": [brown, fox], "tie_breaker": 0.1}}), "13"),
        (
            json!({"boosting": {"positive": brown, "negative": {"term": {"n": 300}}, "negative_boost": 0.1}}),
            "13",
        ),
        (
            json!({"function_score": {"field_value_factor": {"field": "n", "missing": 5}, "min_score": 2}}),
            "324",
        ),
        (json!({"function_score": {"gauss": {"n": {"origin": 15, "scale": 100}}}}), "4213"),
        (json!({"nested": {"path": "pets", "query": pet("cat", 9)}}), "4"),
        (
            json!({"nested": {"path": "pets", "query": {"match_all": {}}, "score_mode": "sum"}}),
            "34",
        ),
        (json!({"geo_distance": {"distance": "100km", "place": "0,-179.9"}}), "2"),
        (
            json!({"geo_bounding_box": {"place": {"top_left": "52.5,13.4", "bottom_right": "50,14"}}}),
            "1",
        ),
    ]
}

#[test]
fn each_type_finds_and_ranks() {
    for (json, expected) in examples() {
        assert_eq!(ranking(&json), expected, "{json}");
    }
}

#[test]
fn an_explanation_comes_to_the_score() {
    for (json, _) in examples() {
        let compare = |job: &Job, criterion: &Criterion| {
            let (docs, scores): (Vec<_>, Vec<_>) = matches(job, criterion)?.into_iter().unzip();
            let explained = criterion.explain(job, 1.0, &docs)?.into_iter().flatten();
            assert_eq!(explained.map(|it| it.value).collect::<Vec<_>>(), scores, "{json}");
            Ok(())
        };
        with_criterion(&json, compare).unwrap();
    }
}

#[test]
fn a_query_string_means_what_it_does_to_lucene() {
    for (text, expected) in [
        ("a b AND c", "+title:b +title:c title:a"),
        ("a OR b AND NOT c", "+title:b -title:c title:a"),
        ("-a", "-title:a #*:*"),
        ("body:(A \"b c\"~2)^3 tag:X?", "(body:a body:\"b c\"~2)^3.0 tag:X?"),
        ("Ab* Abc~ /A+/ n:{1 TO 5]", "title:ab* title:abc~1 title:/a+/ n:[2 TO 5]"),
    ] {
        assert_eq!(
            shown(json!({"query_string": {"query": text, "default_field": "title"}})),
            expected
        );
    }
}

#[test]
fn a_refusal_names_what_is_wrong() {
    for (json, named) in [
        (json!(null), "a query"),
        (json!({"span_term": {"a": "b"}}), "[span_term]"),
        (json!({"match": {"a": {"query": "b", "slop": 1}}}), "slop"),
        (json!({"match": {"a": "b", "c": "d"}}), "[a] and [c]"),
        (json!({"match_all": {}, "size": 3}), "[size]"),
        (json!({"bool": {"must": [{}]}}), "empty clause"),
        (json!({"term": {"a": {"value": 1, "boost": -1}}}), "[boost]"),
        (json!({"term": {"a": [1]}}), "string, number or boolean"),
        (json!({"function_score": {"script_score": {}}}), "[script_score]"),
    ] {
        let error = Query::deserialize(&json).err().unwrap();
        assert!(error.to_string().contains(named), "{json}: {error}");
    }
}

#[test]
fn limits_are_named() {
    let nested =
        |depth| (0..depth).fold(json!({"match_all": {}}), |it, _| json!({"bool": {"must": it}}));
    assert_eq!(ranking(&nested(39)), "1234");
    for (json, named) in [
        (nested(40), "nested depth"),
        (json!({"simple_query_string": {"query": "a | b + ".repeat(30)}}), "nested depth"),
        (json!({"match": {"title": "a ".repeat(4097)}}), "maxClauseCount"),
        (json!({"regexp": {"tag": "a".repeat(1001)}}), "index.max_regex_length"),
    ] {
        let error = with_criterion(&json, matches).unwrap_err();
        assert!(error.status() == 400 && error.reason().contains(named), "{error}");
    }
}

/// Any characters, the syntax's own, or whole pieces of it, which get further in a parser.
pub(super) fn query_strings() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => r#"(quick|fox|20|é|中|now|2020-01-02|AND|OR|NOT|TO|&&|\|\|) ?"#,
        2 => r#"(title|tag|n|day|place|pets\.age|_id|_exists_|_all|\*):"#,
        3 => r#"[ +!()*?<>="|\\-]"#,
        1 => r#"[~^][0-9]{0,12}|\[(1|\*) TO [a*5]\}|/[a.*~&(]{1,3}/|\\u[0-9d]{3,4}"#,
    ];
    prop_oneof![
        1 => any::<String>(),
        1 => r#"[ab1é +!():^\[\]"{}~*?|&/\\<>=.u-]{0,24}"#,
        3 => prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1024))]

    #[test]
    fn any_query_string_is_answered_or_refused(
        text in query_strings(),
        kind in prop::sample::select(&["query_string", "simple_query_string"]),
        operator in prop::sample::select(&["and", "or"]),
        lenient: bool,
        analyze_wildcard: bool,
    ) {
        let options = json!({
            "query": text,
            "default_operator": operator,
            "lenient": lenient,
            "analyze_wildcard": analyze_wildcard,
        });
        let use_fully = |job: &Job, criterion: &Criterion| {
            criterion.explain(job, 1.0, &[0, 1])?;
            matches(job, criterion).map(|_| (criterion.to_string(), criterion.marks().len()))
        };
        if let Err(error) = with_criterion(&json!({kind: options}), use_fully) {
            prop_assert_eq!(error.status(), 400);
            prop_assert!(kind == "query_string" || !lenient, "{}", error);
        }
    }
}
