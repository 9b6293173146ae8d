//! The expected fragments are OpenSearch's.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Highlight;
use crate::error::Result;
use crate::search::query::Query;
use crate::search::tests::{mapping, search, shard, with_job};

const STORY: &str = "The quick brown fox jumps. It lands in the grass, far from home! A lazy dog \
    sleeps there, e.g. on Sundays. The fox and the dog become friends.";

/// The fragments of the one field that `highlight` names.
fn try_fragments(text: Value, query: Value, highlight: Value) -> Result<Vec<String>> {
    let fields = json!({
        "en": {"type": "text", "analyzer": "english"},
        "vectors": {"type": "text", "term_vector": "with_positions_offsets"},
    });
    let shard = shard(mapping(json!({"text": {"type": "text", "fields": fields}})), Vec::new());
    let (query, highlight) = (Query::deserialize(&query), Highlight::deserialize(&highlight));
    let (query, highlight) = (query.unwrap(), highlight.unwrap());
    with_job(&shard, &search(json!({})), |job| {
        let highlighter = highlight.prepare(job, &query.resolve(job, None)?)?;
        let fields = highlighter.apply(job, &json!({"text": text}), None)?;
        Ok(fields.into_iter().flat_map(|(_, fragments)| fragments).collect())
    })
}

fn fragments(text: impl Into<Value>, words: &str, options: Value) -> Vec<String> {
    let query = json!({"query_string": {"query": words, "default_field": "text"}});
    try_fragments(text.into(), query, json!({"fields": {"text": options}})).unwrap()
}

#[test]
fn fragments_are_sentences_and_the_best_are_kept() {
    assert_eq!(
        fragments(STORY, "fox dog", json!({"fragment_size": 0})),
        [
            "The quick brown <em>fox</em> jumps.",
            "A lazy <em>dog</em> sleeps there, e.g. on Sundays.",
            "The <em>fox</em> and the <em>dog</em> become friends."
        ]
    );
    assert_eq!(
        fragments(STORY, "fox dog", json!({"fragment_size": 0, "number_of_fragments": 1})),
        ["The <em>fox</em> and the <em>dog</em> become friends."]
    );
}

#[test]
fn a_long_sentence_is_cut_between_words() {
    assert_eq!(
        fragments(STORY, "grass", json!({"fragment_size": 20})),
        ["It lands in the <em>grass</em>"]
    );
    assert_eq!(fragments(STORY, "cat", json!({"no_match_size": 12})), ["The quick brown"]);
}

#[test]
fn the_words_of_a_phrase_are_marked_only_where_they_form_it() {
    assert_eq!(
        fragments("b a x b a b", r#""a b" -x"#, json!({})),
        ["b a x b <em>a</em> <em>b</em>"]
    );
    assert_eq!(
        fragments("a x b x x x b", r#""a b"~1"#, json!({})),
        ["<em>a</em> x <em>b</em> x x x b"]
    );
    assert!(fragments("x a x", r#""a a"~3"#, json!({})).is_empty());
}

#[test]
fn the_html_encoder_escapes_all_but_the_tags() {
    assert_eq!(
        fragments("<b>😀 café</b> & 'tea'", "caf*", json!({"encoder": "html"})),
        ["&lt;b&gt;😀 <em>café</em>&lt;&#x2F;b&gt; &amp; &#x27;tea&#x27;"]
    );
}

#[test]
fn values_of_an_array_stay_apart() {
    let whole = json!({"number_of_fragments": 0, "pre_tags": ["["], "post_tags": ["]"]});
    assert_eq!(fragments(json!(["a fox", "a dog", 7]), "fox 7", whole), ["a [fox]", "[7]"]);
}

#[test]
fn matches_in_other_fields_count_only_on_request() {
    assert!(fragments("two foxes", "text.en:two", json!({})).is_empty());
    let anywhere = json!({"require_field_match": false});
    assert_eq!(fragments("two foxes", "text.en:two", anywhere), ["<em>two</em> foxes"]);
    let stemmed = json!({"matched_fields": ["text.en"]});
    assert_eq!(fragments("two foxes", "text.en:fox", stemmed), ["two <em>foxes</em>"]);
}

#[test]
fn fvh_tags_a_phrase_as_one_and_needs_offsets() {
    let query = json!({"match_phrase": {"text.vectors": "brown fox"}});
    let of = |field: &str| {
        let highlight = json!({"type": "fvh", "fragment_size": 18, "fields": {field: {}}});
        try_fragments(STORY.into(), query.clone(), highlight)
    };
    assert_eq!(of("text.vectors").unwrap(), ["quick <em>brown fox</em> jumps"]);
    assert!(of("text").unwrap_err().reason().contains("term vector"));
}

#[test]
fn too_long_a_text_is_refused_unless_the_request_limits_analysis() {
    let text = format!("fox {}fox", " ".repeat(1_000_000));
    let query = json!({"match": {"text": "fox"}});
    let refusal = try_fragments(text.as_str().into(), query, json!({"fields": {"text": {}}}));
    assert!(refusal.unwrap_err().reason().contains("index.highlight.max_analyzed_offset"));
    let limited = json!({"max_analyzed_offset": 10, "number_of_fragments": 0});
    assert_eq!(fragments(text, "fox", limited)[0].matches("<em>").count(), 1);
}
