use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::*;

/// An index with one value of the field `f` in each document.
struct Column {
    mapping: Mapping,
    documents: Vec<(Value, Document)>,
}

impl Column {
    fn new(definition: Value, values: Value) -> Column {
        let mut mapping = with_field(definition);
        let documents = values.as_array().unwrap().iter().map(|value| {
            (value.clone(), index(&mut mapping, &json!({"f": value}).to_string()).unwrap())
        });
        Column { documents: documents.collect(), mapping }
    }

    fn field(&self) -> &MappedField {
        self.mapping.field("f").unwrap()
    }

    fn term(&self, value: Value) -> Value {
        self.find(self.field().term(&value, &Now::new(0)).unwrap())
    }

    fn range(&self, lower: Bound<Value>, upper: Bound<Value>) -> Value {
        let (lower, upper) = (lower.as_ref(), upper.as_ref());
        let range = RangeRequest {
            lower,
            upper,
            format: None,
            time_zone: None,
            relation: Relation::default(),
        };
        self.find(self.field().range(&range, &Now::new(0)).unwrap())
    }

    fn find(&self, matching: Matching) -> Value {
        let matches = |document: &Document| match (&matching, document.items().next().unwrap()) {
            (Matching::Nothing, _) => false,
            (Matching::Numbers(range), Item::Value(_, FieldValue::Number(number))) => {
                range.contains(&number)
            }
            (Matching::Addresses(range), Item::Value(_, FieldValue::Address(address))) => {
                range.contains(&address)
            }
            other => panic!("a query and a value of different kinds: {other:?}"),
        };
        let found = self.documents.iter().filter(|(_, document)| matches(document));
        found.map(|(value, _)| value.clone()).collect()
    }
}

#[test]
fn integer_bounds_may_be_fractions_or_out_of_range() {
    let longs = Column::new(json!({"type": "long"}), json!([i64::MIN, -2, -1, 0, 1, 2, i64::MAX]));
    assert_eq!(longs.range(Included(json!(-1.5)), Included(json!("1.5"))), json!([-1, 0, 1]));
    assert_eq!(longs.range(Excluded(json!(-0.5)), Excluded(json!(2))), json!([0, 1]));
    assert_eq!(longs.range(Excluded(json!(1.5)), Included(json!(1e40))), json!([2, i64::MAX]));
    assert_eq!(longs.range(Included(json!(null)), Excluded(json!(-1.5))), json!([i64::MIN, -2]));
    assert_eq!(longs.range(Excluded(json!(i64::MAX)), Unbounded), json!([]));
    assert_eq!(longs.term(json!(1.5)), json!([]));
    assert_eq!(longs.term(json!("1.0")), json!([1]));
    assert_refused(longs.field().term(&json!("one"), &Now::new(0)), "[one] does not fit field [f]");
    assert_refused(longs.field().term(&json!([1]), &Now::new(0)), "string, number or boolean");

    let unsigned = Column::new(json!({"type": "unsigned_long"}), json!([0, 1, u64::MAX]));
    assert_eq!(unsigned.range(Excluded(json!(0)), Unbounded), json!([1, u64::MAX]));
    assert_eq!(unsigned.term(json!(-1)), json!([]));
}

#[test]
fn a_float_in_a_query_is_rounded_like_one_in_a_document() {
    let scaled = json!({"type": "scaled_float", "scaling_factor": 100});
    let plain = ["half_float", "float", "double"].map(|name| json!({"type": name}));
    for definition in plain.into_iter().chain([scaled]) {
        let floats = Column::new(definition, json!([-2.5, -0.07, 0.07, 0.1, 3]));
        assert_eq!(floats.term(json!(0.07)), json!([0.07]));
        assert_eq!(floats.range(Included(json!(0.07)), Included(json!(0.1))), json!([0.07, 0.1]));
        assert_eq!(floats.range(Excluded(json!(-2.5)), Excluded(json!(0.07))), json!([-0.07]));
    }
}

#[test]
fn a_date_stands_for_all_the_time_that_it_leaves_open() {
    let (early, late, next) = ("2020-01-02", "2020-01-02T23:59:59.999Z", "2020-01-03");
    let dates = Column::new(json!({"type": "date"}), json!([early, late, next]));
    assert_eq!(dates.term(json!(early)), json!([early, late]));
    assert_eq!(dates.range(Excluded(json!(early)), Unbounded), json!([next]));
    assert_eq!(dates.range(Unbounded, Excluded(json!(next))), json!([early, late]));

    let (format, time_zone) = (Some("dd/MM/yyyy"), Some("+01:00"));
    let range = RangeRequest {
        lower: Included(&json!("03/01/2020")),
        upper: Unbounded,
        format,
        time_zone,
        relation: Relation::default(),
    };
    assert_eq!(dates.find(dates.field().range(&range, &Now::new(0)).unwrap()), json!([late, next]));
    assert_eq!(
        dates.field().value_format(format).unwrap().to_json(FieldValue::Number(0)),
        "01/01/1970"
    );
}

#[test]
fn addresses_are_found_by_block_and_by_range() {
    let addresses =
        Column::new(json!({"type": "ip"}), json!(["::", "10.0.0.0", "10.0.1.255", "10.0.2.0"]));
    assert_eq!(addresses.term(json!("10.0.1.7/23")), json!(["10.0.0.0", "10.0.1.255"]));
    assert_eq!(addresses.term(json!("::/128")), json!(["::"]));
    assert_eq!(addresses.term(json!("::/0")).as_array().unwrap().len(), 4);
    assert_eq!(addresses.range(Excluded(json!("10.0.1.255")), Unbounded), json!(["10.0.2.0"]));
    assert_eq!(addresses.range(Unbounded, Excluded(json!("::"))), json!([]));
    assert_refused(addresses.field().term(&json!("10.0.0.0/33"), &Now::new(0)), "0 to 32 bits");
}

#[test]
fn doc_values_stand_in_for_a_missing_index() {
    let field = |definition| with_field(definition).fields()[2].clone();
    let unindexed = field(json!({"type": "keyword", "index": false}));
    assert_eq!(unindexed.term(&json!(1), &Now::new(0)), Ok(Matching::Term("1".to_owned())));
    let neither = field(json!({"type": "keyword", "index": false, "doc_values": false}));
    assert_refused(neither.term(&json!(1), &Now::new(0)), "not indexed");
    assert_refused(neither.require_doc_values(), "[doc_values]");
    assert_refused(
        field(json!({"type": "text", "index": false})).require_searchable(),
        "not indexed",
    );
    assert_refused(field(json!({"type": "text"})).require_doc_values(), "keyword field");
}
