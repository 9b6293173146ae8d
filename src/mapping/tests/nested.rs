use super::*;

fn blog(comments: Value) -> Mapping {
    let mut definition = json!({"type": "nested", "properties": {
        "by": {"type": "keyword", "copy_to": "people"},
        "votes": {"type": "nested", "properties": {"n": {"type": "long"}}},
    }});
    definition.as_object_mut().unwrap().extend(comments.as_object().cloned().unwrap());
    mapping(json!({"properties": {"people": {"type": "keyword"}, "comments": definition}}))
}

const POST: &str =
    r#"{"comments": [{"by": "ann", "votes": [{"n": 7}, {"n": 8}]}, null, {"by": "bo"}]}"#;

#[test]
fn each_object_is_a_row_before_the_one_that_holds_it() {
    let expected = json!([
        {"comments.votes": [0], "comments.votes.n": [7]},
        {"comments.votes": [1], "comments.votes.n": [8]},
        {"comments": [0], "comments.by": ["ann"]},
        {"comments": [1], "comments.by": ["bo"]},
        {"people": ["ann", "bo"]},
    ]);
    assert_eq!(rows(&mut blog(json!({})), POST).unwrap(), expected.as_array().unwrap()[..]);
}

#[test]
fn values_are_included_above_only_on_request() {
    let root =
        indexed(&mut blog(json!({"include_in_parent": true, "include_in_root": true})), POST);
    assert_eq!(root.unwrap(), json!({"people": ["ann", "bo"], "comments.by": ["ann", "bo"]}));
}

#[test]
fn offsets_lead_back_to_the_objects_of_the_source() {
    let (mut mapping, source) =
        (blog(json!({})), r#"{"comments.by": "al", "comments": [[{"by": "bo"}]]}"#);
    assert_eq!(
        rows(&mut mapping, source).unwrap()[1],
        json!({"comments": [1], "comments.by": ["bo"]})
    );
    let source: Value = serde_json::from_str(source).unwrap();
    let second = objects_at(&source, "comments")[1];
    let (by, people) = (mapping.field("comments.by").unwrap(), mapping.field("people").unwrap());
    assert_eq!(mapping.source_values(by, second, mapping.nested("comments")), ["bo"]);
    assert_eq!(mapping.source_values(people, &source, None), ["al", "bo"]);
}

#[test]
fn references_and_counts_are_checked() {
    let mut mapping = blog(json!({}));
    for (properties, because) in [
        (json!({"comments": {"type": "object"}}), "non-nested mapping [comments]"),
        (json!({"a": {"type": "text", "copy_to": "comments.by"}}), "in a nested object"),
        (json!({"a": {"type": "alias", "path": "comments.by"}}), "same nested scope"),
        (json!({"a": {"type": "alias", "path": "nothing"}}), "existing field"),
        (json!({"a": {"type": "alias", "path": "a"}}), "another alias"),
    ] {
        assert_refused(updated(&mapping, json!({"properties": properties})), because);
    }
    let many = json!({"comments": vec![json!({}); 10_001]}).to_string();
    assert_refused(index(&mut mapping, &many), "nested_objects.limit");
}
