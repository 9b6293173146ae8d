use std::ops::Bound::Included;

use super::*;

#[test]
fn spans_meet_in_three_ways() {
    let mut mapping = with_field(json!({"type": "integer_range"}));
    let stored = indexed(&mut mapping, r#"{"f": [{"gt": 0, "lt": 6}]}"#).unwrap();
    let (field, term) = (mapping.field("f").unwrap(), stored["f"][0].as_str().unwrap().as_bytes());
    assert_eq!(field.span_numbers(term), Some((1.0, 5.0)));
    let meets = |first: i32, last: i32| {
        [Relation::Intersects, Relation::Contains, Relation::Within].map(|relation| {
            let (lower, upper) = (Included(&json!(first)), Included(&json!(last)));
            let range = RangeRequest { lower, upper, format: None, time_zone: None, relation };
            matches!(field.range(&range, &Now::new(0)), Ok(Matching::Spans(it)) if it.accepts(term))
        })
    };
    assert_eq!(meets(1, 5), [true, true, true]);
    assert_eq!(meets(2, 3), [true, true, false]);
    assert_eq!(meets(-9, 5), [true, false, true]);
    assert_eq!(meets(6, 9), [false, false, false]);
    assert_refused(index(&mut mapping, r#"{"f": {"gt": 1, "lt": 2}}"#), "greater than its max");
    assert_refused(index(&mut mapping, r#"{"f": {"gt": 1, "gt": 2}}"#), "Duplicate field");
}

#[test]
fn nanoseconds_are_kept_within_their_years() {
    let mut mapping = with_field(json!({"type": "date_nanos"}));
    let shown = indexed(&mut mapping, r#"{"f": ["2018-10-29T12:12:12.123456789Z", 1000.5]}"#);
    let expected = ["2018-10-29T12:12:12.123456789Z", "1970-01-01T00:00:01.0005Z"];
    assert_eq!(shown.unwrap()["f"], json!(expected));
    assert_refused(index(&mut mapping, r#"{"f": "1969-12-31"}"#), "from 1970");
    assert_refused(index(&mut mapping, r#"{"f": "2263-01-01"}"#), "to 2262");
}

#[test]
fn a_completion_is_found_under_its_analysed_form() {
    let contexts = json!([{"name": "genre", "type": "category", "path": "genre"}]);
    let mut mapping = with_field(json!({"type": "completion", "contexts": contexts}));
    let source = r#"{"f": {"input": "Foo Fighters", "weight": "3"}, "genre": "rock"}"#;
    let stored = indexed(&mut mapping, source).unwrap();
    let term = stored["f"][0].as_str().unwrap();
    let prefix = |text| mapping.field("f").unwrap().completion_prefix(text, &Default::default());
    assert!(
        term.starts_with(&prefix("FOO f").unwrap()) && !term.starts_with(&prefix("foof").unwrap())
    );
    let contexts = vec![("genre".to_owned(), "rock".to_owned())];
    let expected = Completion { text: "Foo Fighters".to_owned(), weight: 3, contexts };
    assert_eq!(Completion::decode(term.as_bytes()), Some(expected));
    assert_refused(index(&mut mapping, r#"{"f": "x"}"#), "Contexts are mandatory");
}

#[test]
fn other_analyzers_run_when_a_document_is_parsed() {
    let mut english = with_field(json!({"type": "text", "analyzer": "english"}));
    let terms = indexed(&mut english, r#"{"f": ["Tom likes it", "cats"]}"#).unwrap();
    assert_eq!(terms["f"], json!(["0,3:tom1,4:like103,3:cat"]));
    let mut keyword = with_field(json!({"type": "keyword", "normalizer": "lowercase"}));
    assert_eq!(indexed(&mut keyword, r#"{"f": ["Tom", "TOM"]}"#).unwrap()["f"], json!(["tom"]));
}

#[test]
fn an_alias_is_read_but_never_written() {
    let mut mapping = mapping(json!({"properties": {
        "a": {"type": "alias", "path": "b"},
        "b": {"type": "long"},
    }}));
    assert_eq!(mapping.field("a"), mapping.field("b"));
    assert_eq!(Vec::from_iter(mapping.fields_matching("*").map(|(name, _)| name)), ["a", "b"]);
    assert_refused(index(&mut mapping, r#"{"a": 1}"#), "Cannot write to a field alias [a]");
}

#[test]
fn the_first_template_that_fits_maps_a_new_field() {
    let mut mapping = mapping(json!({"dynamic_templates": [
        {"counts": {"match_mapping_type": "long", "unmatch": "n", "mapping": {"type": "byte"}}},
        {"places": {"match": "at_*", "mapping": {"type": "geo_point"}}},
        {"lists": {"match_mapping_type": "object", "mapping": {"type": "nested"}}},
        {"codes": {"path_match": "o.*", "unmatch": "n", "mapping": {"copy_to": "all_{name}"}}},
        {"words": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}},
    ]}));
    assert_refused(index(&mut mapping, r#"{"at_home": "nowhere!"}"#), "geohash");
    index(
        &mut mapping,
        r#"{"at_a": [1, 2], "at_b": {"lat": 1, "lon": 2}, "o": [{"n": 1, "x": "y"}]}"#,
    )
    .unwrap();
    let expected = json!({
        "all_x": {"type": "keyword"},
        "at_a": {"type": "geo_point"},
        "at_b": {"type": "geo_point"},
        "o": {"type": "nested", "properties": {
            "n": {"type": "long"},
            "x": {"type": "text", "copy_to": ["all_x"]},
        }},
    });
    assert_eq!(mapping.to_json()["properties"], expected);
}
