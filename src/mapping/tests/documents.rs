use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn values_are_coerced_to_their_type() {
    for (type_name, value, expected) in [
        (
            "integer",
            r#"[7, "7", 7.9, "-7.9", " 7 ", "1e3", [[2]], "", null]"#,
            json!([7, 7, 7, -7, 7, 1000, 2]),
        ),
        (
            "long",
            r#"[-9223372036854775808, "9007199254740993.5"]"#,
            json!([i64::MIN, 9007199254740993i64]),
        ),
        ("unsigned_long", "[0, 18446744073709551615]", json!([0, u64::MAX])),
        ("double", r#"["0.1", 1e300, 3]"#, json!([0.1, 1e300, 3.0])),
        ("float", "[0.1, 16777217]", json!([0.10000000149011612, 16777216.0])),
        (
            "half_float",
            "[0.1, 2049, 65519, 6e-8]",
            json!([0.0999755859375, 2048.0, 65504.0, 5.960464477539063e-8]),
        ),
        ("boolean", r#"[true, "false", ""]"#, json!([true, false, false])),
        (
            "keyword",
            r#"["b", 1.50, true, "", "\u0062", "a\n"]"#,
            json!(["", "1.50", "a\n", "b", "true"]),
        ),
        ("text", r#"["b", 12, "b"]"#, json!(["b", "12", "b"])),
        ("ip", r#"["2001:DB8::ff", "::ffff:1.2.3.4"]"#, json!(["2001:db8::ff", "1.2.3.4"])),
    ] {
        let mut mapping = with_field(json!({"type": type_name}));
        let fields = indexed(&mut mapping, &format!(r#"{{"f": {value}}}"#)).unwrap();
        assert_eq!(fields["f"], expected, "{type_name}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_or_ignored() {
    for (type_name, value) in [
        ("byte", "128"),
        ("integer", "2147483648"),
        ("integer", "true"),
        ("long", "1e999999999"),
        ("long", &format!("\"{}\"", "é".repeat(5000))),
        ("unsigned_long", "-1"),
        ("double", "\"NaN\""),
        ("float", "1e39"),
        ("half_float", "65520"),
        ("boolean", "1"),
        ("date", "\"\""),
        ("ip", "\"1.2.3\""),
    ] {
        let source = format!(r#"{{"f": {value}}}"#);
        let naming_it = format!("field [f] of type [{type_name}]");
        assert_refused(parse(&with_field(json!({"type": type_name})), &source), &naming_it);
        let mut lenient = with_field(json!({"type": type_name, "ignore_malformed": true}));
        assert_eq!(indexed(&mut lenient, &source).unwrap(), json!({"_ignored": ["f"]}));
        assert_refused(parse(&lenient, r#"{"f": {}}"#), "given an object");
    }
    let exact = with_field(json!({"type": "long", "coerce": false}));
    assert_refused(parse(&exact, r#"{"f": "1"}"#), "[coerce]");
    assert_refused(parse(&exact, r#"{"f": 1.5}"#), "decimal part");
}

#[test]
fn multi_fields_and_copies_get_the_original_value() {
    let mut mapping = mapping(json!({"properties": {
        "o.a": {"type": "keyword", "ignore_above": 2, "null_value": "-", "copy_to": ["b", "new.c"]},
        "b": {"type": "text", "copy_to": "o.a", "fields": {"n": {"type": "long", "null_value": 0}}},
    }}));
    assert_eq!(
        indexed(&mut mapping, r#"{"o": {"a": [12, 345, null], "after": true}}"#).unwrap(),
        json!({
            "o.a": ["-", "12"], "_ignored": ["o.a"], "o.after": [true],
            "b": ["12", "345"], "b.n": [12, 345, 0], "new.c": [12, 345],
        })
    );
}

#[test]
fn new_fields_are_typed_by_their_first_value() {
    let mut mapping = Mapping::default();
    let source = r#"{"n": [null, 1], "x": 1e3, "s": "2015", "d": "2015-01-02", "o.b": true,
        "o": [{"e": {}}], "nothing": [], "no.parent": null}"#;
    index(&mut mapping, source).unwrap();
    let keyword = json!({"keyword": {"type": "keyword", "ignore_above": 256}});
    let expected = json!({"properties": {
        "d": {"type": "date"},
        "n": {"type": "long"},
        "o": {"properties": {"b": {"type": "boolean"}, "e": {"type": "object"}}},
        "s": {"type": "text", "fields": keyword},
        "x": {"type": "float"},
    }});
    assert_eq!(mapping.to_json().to_string(), expected.to_string());

    assert_refused(parse(&mapping, r#"{"new": [1, "a"]}"#), "from type [long] to [text]");
    assert_refused(parse(&mapping, r#"{"new": 1, "new.x": 1}"#), "non object mapping");
    assert_refused(parse(&mapping, r#"{"new": 1e300}"#), "finite");
    assert_refused(parse(&mapping, r#"{"new": 1, "o": 1}"#), "concrete value");
    assert_refused(parse(&mapping, r#"{"s.keyword": "a"}"#), "given an object");
}

#[test]
fn a_date_with_slashes_keeps_its_format() {
    let fields =
        indexed(&mut Mapping::default(), r#"{"d": ["2015/01/02", "2015/01/02 03:04:05"]}"#);
    assert_eq!(fields.unwrap()["d"], json!(["2015/01/02 00:00:00", "2015/01/02 03:04:05"]));
}

#[test]
fn detection_can_be_changed() {
    let mut mapping =
        mapping(json!({"numeric_detection": true, "dynamic_date_formats": ["MM/dd/yyyy"]}));
    index(&mut mapping, r#"{"a": "1", "b": "1.5", "c": "09/25/2015", "d": "2015-09-25"}"#).unwrap();
    let mut mapping = updated(&mapping, json!({"date_detection": false})).unwrap();
    index(&mut mapping, r#"{"e": "09/25/2015"}"#).unwrap();
    let types =
        ["a", "b", "c", "d", "e"].map(|name| mapping.field(name).unwrap().field_type().name());
    assert_eq!(types, ["long", "float", "date", "text", "text"]);
}

#[test]
fn objects_inherit_what_becomes_of_new_fields() {
    let mut mapping = mapping(json!({"dynamic": "strict", "properties": {
        "inherits": {"type": "object"},
        "open": {"dynamic": true},
        "closed": {"dynamic": false, "properties": {"known": {"type": "long"}}},
        "off": {"enabled": false, "properties": {"known": {"type": "long"}}},
    }}));
    let source = r#"{"open": {"a": {"b": 1}}, "closed": {"x": {"": 1}, "known": 2}, "off": [3, {"known": "x"}]}"#;
    assert_eq!(
        indexed(&mut mapping, source).unwrap(),
        json!({"open.a.b": [1], "closed.known": [2]})
    );
    assert_refused(parse(&mapping, r#"{"x": null}"#), "[x] within [_doc]");
    assert_refused(parse(&mapping, r#"{"inherits.x": 1}"#), "[x] within [inherits]");
}

#[test]
fn an_unsound_source_is_refused_even_where_nothing_is_mapped() {
    let mapping =
        mapping(json!({"properties": {"off": {"enabled": false}, "k": {"type": "keyword"}}}));
    let deep = format!(r#"{{"off": {}{}}}"#, "[".repeat(100), "]".repeat(100));
    let immense = format!(r#"{{"k": "{}"}}"#, "é".repeat(16384));
    let long_name = format!(r#"{{"{}": 1}}"#, "a".repeat(5000));
    let dotted = format!(r#"{{"{}a": 1}}"#, "a.".repeat(100_000));
    let wide = Value::Object((0..1000).map(|n| (n.to_string(), json!(1))).collect()).to_string();
    for (source, because) in [
        (" \r\n", "empty"),
        ("[{}]", "must be a JSON object"),
        ("{} {}", "trailing"),
        (r#"{"k": "a""#, "EOF"),
        (r#"{"k": ] {}}"#, "expected value"),
        (r#"{"off": {"a": 1, "b": {"a": 1}, "\u0061": 2}}"#, "Duplicate field 'a'"),
        (r#"{"off": "\ud800"}"#, "surrogate"),
        (r#"{"off": {"\udc00": 1}}"#, "surrogate"),
        (r#"{"_id": "1"}"#, "metadata field"),
        (r#"{"_source.x": 1}"#, "metadata field"),
        (r#"{"": 1}"#, "empty string"),
        (r#"{"a..b": 1}"#, "two dots"),
        (r#"{" ": 1}"#, "whitespace"),
        (&deep, "nested more than 100"),
        (&immense, "immense term"),
        (&long_name, "longer than"),
        (&dotted, "Limit of mapping depth [20]"),
        (&wide, "Limit of total fields [1000]"),
    ] {
        assert_refused(parse(&mapping, source), because);
    }
    assert_refused(parse(&mapping, b"{\"off\": \"\xff\"}"), "not UTF-8 at byte 9");
}

#[test]
fn a_byte_order_mark_is_left_out_of_the_source() {
    let document = index(&mut Mapping::default(), "\u{feff}{\"a\": \"b\"}\r\n").unwrap();
    assert_eq!(document.source(), "{\"a\": \"b\"}\r\n");
    assert_eq!(document.items().next(), Some(Item::Value(FieldId(2), FieldValue::Text("b"))));
}

fn sources() -> impl Strategy<Value = String> {
    let scalars =
        [json!(1), json!(1.5), json!("a\"]"), json!("2020-01-02"), json!(true), json!(null)];
    let object = |value| {
        prop::collection::btree_map("[ab](\\.(a|keyword))?", value, 0..3).prop_map(|map| json!(map))
    };
    let value = prop::sample::select(scalars.to_vec()).prop_recursive(3, 8, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(value.boxed()).prop_map(|source| format!("{source:#}"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn after_a_race_to_map_no_document_needs_another_update(
        sources in prop::collection::vec(sources(), 1..5)
    ) {
        let mut mapping = Mapping::default();
        let mut racers = Vec::new();
        for source in &sources {
            if let Ok(Parsed::NeedsMapping(update)) = parse(&Mapping::default(), source) {
                let merged = mapping.merge(update, &IndexSettings::default()).unwrap();
                prop_assert!(merged.fields().starts_with(mapping.fields()));
                mapping = merged;
                racers.push(source);
            }
        }
        for (place, source) in racers.into_iter().enumerate() {
            match parse(&mapping, source) {
                Ok(parsed) => prop_assert!(matches!(parsed, Parsed::Document(_))),
                Err(error) => prop_assert!(place > 0, "the winner was refused: {error}"),
            }
        }
    }

    #[test]
    fn only_json_is_taken(source in sources(), at: prop::sample::Index, noise in "[\\]\\[{}:,\"n1 \\\\]{0,2}") {
        let at = at.index(source.len());
        let source = format!("{}{noise}{}", &source[..at], &source[at + 1..]);
        if parse(&mapping(json!({"dynamic": false})), &source).is_ok() {
            prop_assert!(serde_json::from_str::<Value>(&source).is_ok());
        }
    }
}
