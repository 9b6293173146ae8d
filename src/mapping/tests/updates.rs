use super::*;

fn elaborate() -> Value {
    json!({
        "dynamic": "strict",
        "_meta": {"owner": {"team": null}},
        "_routing": {"required": true},
        "_source": {"enabled": false},
        "date_detection": false,
        "properties": {
            "at": {"type": "date", "format": "yyyy||epoch_second", "null_value": "2000"},
            "blob": {"type": "object", "enabled": false},
            "o": {"dynamic": "true", "properties": {
                "price": {"type": "scaled_float", "scaling_factor": 100.0, "coerce": false},
                "size": {"type": "short", "index": false, "null_value": 0, "meta": {"unit": "cm"}},
            }},
            "title": {
                "type": "text", "store": true, "analyzer": "standard",
                "fields": {"raw": {"type": "keyword", "doc_values": false, "ignore_above": 9}},
                "copy_to": ["all"],
            },
        },
    })
}

#[test]
fn a_mapping_is_shown_as_it_was_given_less_its_defaults() {
    assert_eq!(mapping(elaborate()).to_json().to_string(), elaborate().to_string());
    assert_eq!(mapping(json!({"properties": {}, "dynamic_templates": []})).to_json(), json!({}));
    let wordy = json!({"type": "keyword", "index": "true", "norms": false, "null_value": null});
    assert_eq!(with_field(wordy).to_json()["properties"]["f"], json!({"type": "keyword"}));
}

#[test]
fn ids_follow_the_order_of_arrival_and_survive_storage() {
    let first = mapping(elaborate());
    let second = updated(&first, json!({"properties": {
        "o.a": {"type": "ip"},
        "at": {"type": "date", "format": "yyyy||epoch_second", "null_value": 2000, "fields": {"k": {"type": "keyword"}}},
    }}))
    .unwrap();
    let from_json = serde_json::from_value(serde_json::to_value(&second).unwrap()).unwrap();
    let from_postcard = postcard::from_bytes(&postcard::to_stdvec(&second).unwrap()).unwrap();
    for stored in [from_json, from_postcard] {
        assert_eq!(second, stored);
        let names: Vec<_> = stored.fields().iter().map(|field| field.name.as_str()).collect();
        assert_eq!(
            names,
            [
                "_ignored",
                "_mapping_type",
                "at",
                "o.price",
                "o.size",
                "title",
                "title.raw",
                "o.a",
                "at.k"
            ]
        );
        assert_eq!(stored.field("at.k").unwrap().id, FieldId(8));
        assert_eq!(stored.fields_under("o").count(), 3);
        assert!(stored.routing_required());
    }
    assert_eq!(updated(&first, elaborate()).unwrap(), first);
}

#[test]
fn an_update_cannot_change_what_indexed_values_mean() {
    let mapping = mapping(elaborate());
    for (properties, because) in [
        (json!({"title": {"type": "keyword"}}), "from type [text] to [keyword]"),
        (json!({"title.raw": {"type": "keyword"}}), "non object mapping [title]"),
        (json!({"o": {"type": "long"}}), "non object mapping [o]"),
        (json!({"at": {"type": "date"}}), "parameter [format]"),
        (json!({"o.size": {"type": "short"}}), "parameter [index]"),
        (json!({"o.size": {"type": "short", "index": false}}), "parameter [null_value]"),
        (json!({"o.price": {"type": "scaled_float", "scaling_factor": 1}}), "[scaling_factor]"),
        (json!({"blob": {"enabled": true}}), "parameter [enabled]"),
        (json!({"all": {"type": "object"}}), "[copy_to] of [title]"),
    ] {
        assert_refused(updated(&mapping, json!({"properties": properties})), because);
    }
    assert_refused(updated(&mapping, json!({"_routing": {"required": false}})), "[required]");
    assert_refused(updated(&mapping, json!({"_source": {"enabled": true}})), "[enabled]");
}

#[test]
fn what_is_not_implemented_is_refused_by_name() {
    let field = |definition| json!({"properties": {"f": definition}});
    let multi_field = |definition: Value| field(json!({"type": "text", "fields": definition}));
    for (json, because) in [
        (json!([]), "not an object"),
        (json!({"_doc": {}}), "Types cannot be provided"),
        (json!({"runtime": {}}), "[runtime]"),
        (json!({"dynamic": "runtime"}), "[dynamic] set to [runtime]"),
        (json!({"dynamic_templates": [{}]}), "defined with a name"),
        (json!({"_source": {"mode": "synthetic"}}), "[mode]"),
        (json!({"properties": {"": {"type": "long"}}}), "empty string"),
        (json!({"properties": {"_id": {"type": "long"}}}), "metadata field"),
        (field(json!("long")), "not an object"),
        (field(json!({"type": "join"})), "[type] set to [join] on field [f]"),
        (field(json!({"type": "text", "analyzer": "klingon"})), "[klingon]"),
        (field(json!({"type": "keyword", "norms": true})), "[norms]"),
        (field(json!({"type": "long", "ignore_above": 1})), "[ignore_above]"),
        (field(json!({"type": "long", "null_value": "x"})), "[null_value]"),
        (field(json!({"type": "long", "index": "no"})), "[index] must be"),
        (field(json!({"type": "scaled_float"})), "[scaling_factor]"),
        (multi_field(json!({"a.b": {"type": "keyword"}})), "dot"),
        (multi_field(json!({"a": {"type": "keyword", "copy_to": "g"}})), "[copy_to]"),
    ] {
        assert_refused(updated(&Mapping::default(), json), because);
    }
}

#[test]
fn limits_count_objects_and_multi_fields() {
    let settings = json!({"mapping": {"total_fields.limit": 3, "depth.limit": 2}});
    let settings = IndexSettings::from_json(settings).unwrap();
    let merge = |properties| {
        let update = MappingUpdate::from_json(json!({"properties": properties}))?;
        Mapping::default().merge(update, &settings)
    };
    let text = json!({"type": "text", "fields": {"k": {"type": "keyword"}}});
    assert_eq!(merge(json!({"o.a": text})).unwrap().fields_matching("*").count(), 2);
    assert_refused(merge(json!({"o.a": text, "b": {"type": "long"}})), "total fields [3]");
    assert_refused(merge(json!({"o.p.a": {"type": "long"}})), "depth [2]");
}
