//! Aggregations, and the naive way to compute them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Query;
use super::source::{Field, LARGEST_NUMBER, PART_KIND, PART_SIZE, PARTS, Source};
use crate::dice;

/// More than any field has values, so that no shard leaves a term out.
const SHARD_SIZE: usize = 100;

type Document<'a> = (&'a String, &'a Source);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aggregation {
    Stats(String),
    Cardinality(String),
    /// With what is computed within each bucket.
    Buckets(Split, Box<Aggregation>),
    /// Buckets with nothing in them but a count.
    Counts(Split),
    /// Over the nested objects of the documents.
    Parts(Box<Aggregation>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Split {
    Terms {
        field: String,
        size: usize,
    },
    Histogram {
        field: String,
        interval: usize,
    },
    /// Of `n`, which is also mapped as a date in milliseconds.
    Dates {
        interval: usize,
    },
    Ranges {
        field: String,
        edge: usize,
    },
    Composite {
        fields: [String; 2],
        size: usize,
    },
    Filter(Query),
    Missing(String),
}

/// The fields that an aggregation may use.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Documents,
    /// In an index that may have no mapping of its own, where words are text.
    Numbers,
    Parts,
}

impl Scope {
    fn number(self) -> String {
        match self {
            Scope::Parts => PART_SIZE.to_owned(),
            _ if dice::one_in(6) => Source::dynamic_field(),
            _ => "n".to_owned(),
        }
    }

    fn any(self) -> String {
        match self {
            Scope::Documents if dice::one_in(2) => "tags".to_owned(),
            Scope::Parts if dice::one_in(2) => PART_KIND.to_owned(),
            _ => self.number(),
        }
    }
}

impl Aggregation {
    pub fn random(scope: Scope) -> Aggregation {
        if !dice::one_in(8) {
            return Aggregation::up_to(dice::between(1..=2), scope);
        }
        let fields = [scope.any(), scope.any()];
        let split = Split::Composite { fields, size: dice::between(1..=30) };
        Aggregation::Buckets(split, Box::new(Aggregation::up_to(0, scope)))
    }

    fn up_to(depth: usize, scope: Scope) -> Aggregation {
        let inner = |scope| Box::new(Aggregation::up_to(depth - 1, scope));
        let split = match dice::between(0..=if depth == 0 { 1 } else { 9 }) {
            0 => return Aggregation::Stats(scope.number()),
            1 => return Aggregation::Cardinality(scope.any()),
            2 if scope == Scope::Documents => return Aggregation::Parts(inner(Scope::Parts)),
            3 if scope != Scope::Parts => Split::Filter(Query::random()),
            4 => Split::Histogram { field: scope.number(), interval: dice::between(2..=9) },
            5 => Split::Ranges { field: scope.number(), edge: dice::below(LARGEST_NUMBER) },
            6 => Split::Missing(scope.any()),
            7 if scope == Scope::Documents => Split::Dates { interval: dice::between(2..=9) },
            _ => Split::Terms { field: scope.any(), size: dice::between(1..=8) },
        };
        match dice::one_in(3) {
            true => Aggregation::Counts(split),
            false => Aggregation::Buckets(split, inner(scope)),
        }
    }

    pub fn to_json(&self) -> Value {
        let (mut outer, inner) = match self {
            Aggregation::Stats(field) => return json!({"stats": {"field": field}}),
            Aggregation::Cardinality(field) => return json!({"cardinality": {"field": field}}),
            Aggregation::Counts(split) => return split.to_json(),
            Aggregation::Buckets(split, inner) => (split.to_json(), inner),
            Aggregation::Parts(inner) => (json!({"nested": {"path": PARTS}}), inner),
        };
        outer["aggs"] = json!({"inner": inner.to_json()});
        outer
    }

    /// Fails with the answer that it should have been.
    pub fn check(&self, answer: &Value, documents: &BTreeMap<String, Source>) -> Result<(), Value> {
        let expected = self.over(&Vec::from_iter(documents));
        if includes(answer, &expected) { Ok(()) } else { Err(expected) }
    }

    fn over(&self, documents: &[Document<'_>]) -> Value {
        match self {
            Aggregation::Stats(field) => {
                let numbers = || documents.iter().filter_map(|(_, source)| source.number(field));
                let (count, sum) = (numbers().count(), numbers().sum::<usize>());
                let (min, max) = (numbers().min(), numbers().max());
                let average = (count > 0).then(|| sum as f64 / count as f64);
                json!({"count": count, "min": min, "max": max, "sum": sum, "avg": average})
            }
            Aggregation::Cardinality(field) => {
                json!({"value": group(documents, |source| source.values(field)).len()})
            }
            Aggregation::Buckets(split, inner) => split.over(documents, Inner(Some(inner))),
            Aggregation::Counts(split) => split.over(documents, Inner(None)),
            Aggregation::Parts(inner) => {
                let parts = documents.iter().map(|(id, source)| (*id, source.parts()));
                let parts = Vec::from_iter(parts);
                let parts = parts.iter().flat_map(|(id, parts)| parts.iter().map(|it| (*id, it)));
                Inner(Some(inner)).bucket(&Vec::from_iter(parts))
            }
        }
    }
}

/// What is computed within each bucket.
#[derive(Clone, Copy)]
struct Inner<'a>(Option<&'a Aggregation>);

impl Inner<'_> {
    fn bucket(self, documents: &[Document<'_>]) -> Value {
        match self.0 {
            Some(inner) => json!({"doc_count": documents.len(), "inner": inner.over(documents)}),
            None => json!({"doc_count": documents.len()}),
        }
    }

    fn keyed_bucket(self, key: Value, documents: &[Document<'_>]) -> Value {
        let mut bucket = self.bucket(documents);
        bucket["key"] = key;
        bucket
    }
}

impl Split {
    fn to_json(&self) -> Value {
        match self {
            Split::Terms { field, size } => {
                json!({"terms": {"field": field, "size": size, "shard_size": SHARD_SIZE}})
            }
            Split::Histogram { field, interval } => {
                json!({"histogram": {"field": field, "interval": interval}})
            }
            Split::Dates { interval } => {
                json!({"date_histogram": {"field": "n.date", "fixed_interval": format!("{interval}ms")}})
            }
            Split::Ranges { field, edge } => {
                json!({"range": {"field": field, "ranges": [{"to": edge}, {"from": edge}]}})
            }
            Split::Composite { fields: [first, second], size } => {
                json!({"composite": {"size": size, "sources": [
                    {"first": {"terms": {"field": first}}},
                    {"second": {"terms": {"field": second}}},
                ]}})
            }
            Split::Filter(query) => json!({"filter": query.to_json()}),
            Split::Missing(field) => json!({"missing": {"field": field}}),
        }
    }

    fn over(&self, documents: &[Document<'_>], inner: Inner<'_>) -> Value {
        let bucket_of = |belongs: &dyn Fn(&Document<'_>) -> bool| {
            inner.bucket(&Vec::from_iter(documents.iter().copied().filter(belongs)))
        };
        match self {
            Split::Terms { field, size } => {
                let mut groups = Vec::from_iter(group(documents, |source| source.values(field)));
                groups.sort_by_key(|(_, members)| Reverse(members.len()));
                let others: usize = groups.iter().skip(*size).map(|(_, it)| it.len()).sum();
                let buckets = groups.iter().take(*size);
                let buckets = buckets.map(|(key, members)| inner.keyed_bucket(json!(key), members));
                json!({
                    "buckets": Value::from_iter(buckets),
                    "sum_other_doc_count": others,
                    "doc_count_error_upper_bound": 0,
                })
            }
            Split::Histogram { field, interval } => {
                let step = |source: &Source| source.number(field).map(|number| number / interval);
                let groups = group(documents, |source| BTreeSet::from_iter(step(source)));
                let ends = groups.keys().next().zip(groups.keys().next_back());
                let buckets =
                    ends.into_iter().flat_map(|(first, last)| *first..=*last).map(|step| {
                        let members = groups.get(&step).map(Vec::as_slice).unwrap_or_default();
                        inner.keyed_bucket(json!(step * interval), members)
                    });
                json!({"buckets": Value::from_iter(buckets)})
            }
            Split::Dates { interval } => {
                Split::Histogram { field: "n".into(), interval: *interval }.over(documents, inner)
            }
            Split::Ranges { field, edge } => json!({"buckets": [
                bucket_of(&|(_, source)| source.number(field).is_some_and(|it| it < *edge)),
                bucket_of(&|(_, source)| source.number(field).is_some_and(|it| it >= *edge)),
            ]}),
            Split::Composite { fields: [first, second], size } => {
                let groups = group(documents, |source| pairs(source, first, second));
                let buckets = groups.iter().take(*size).map(|((first, second), members)| {
                    inner.keyed_bucket(json!({"first": first, "second": second}), members)
                });
                json!({"buckets": Value::from_iter(buckets)})
            }
            Split::Filter(query) => bucket_of(&|(id, source)| query.matches(id, source)),
            Split::Missing(field) => bucket_of(&|(_, source)| source.values(field).is_empty()),
        }
    }
}

/// A document is in the group of each of its keys.
fn group<'a, Key: Ord>(
    documents: &[Document<'a>],
    keys: impl Fn(&Source) -> BTreeSet<Key>,
) -> BTreeMap<Key, Vec<Document<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for document in documents {
        for key in keys(document.1) {
            groups.entry(key).or_default().push(*document);
        }
    }
    groups
}

fn pairs(source: &Source, first: &str, second: &str) -> BTreeSet<(Field, Field)> {
    let pair_up = |one: Field| source.values(second).into_iter().map(move |it| (one.clone(), it));
    source.values(first).into_iter().flat_map(pair_up).collect()
}

/// An object of the answer may have more keys, and a whole number may be written as a fraction.
fn includes(answer: &Value, expected: &Value) -> bool {
    match (answer, expected) {
        (Value::Object(answer), Value::Object(expected)) => expected
            .iter()
            .all(|(key, expected)| answer.get(key).is_some_and(|it| includes(it, expected))),
        (Value::Array(answer), Value::Array(expected)) => {
            answer.len() == expected.len()
                && answer.iter().zip(expected).all(|(it, expected)| includes(it, expected))
        }
        _ => match answer.as_f64().zip(expected.as_f64()) {
            Some((answer, expected)) => (answer - expected).abs() < 1e-9,
            None => answer == expected,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_count_key_order_or_metric_is_noticed() {
        let documents = json!({
            "a": {"n": 1, "tags": ["mast", "mast"]},
            "b": {"n": 4, "tags": ["keel", "mast"]},
            "c": {"tags": ["bow"]},
        });
        let documents = serde_json::from_value(documents).unwrap();
        let split = Split::Terms { field: "tags".into(), size: 2 };
        let terms = Aggregation::Buckets(split, Box::new(Aggregation::Stats("n".into())));
        let right = json!({"doc_count_error_upper_bound": 0, "sum_other_doc_count": 1, "buckets": [
            {"key": "mast", "doc_count": 2,
             "inner": {"count": 2, "min": 1.0, "max": 4.0, "sum": 5.0, "avg": 2.5}},
            {"key": "bow", "doc_count": 1,
             "inner": {"count": 0, "min": null, "max": null, "sum": 0.0, "avg": null}},
        ]});
        assert_eq!(terms.check(&right, &documents), Ok(()));

        for (place, value) in [
            ("/sum_other_doc_count", json!(0)),
            ("/buckets", json!([right["buckets"][0]])),
            ("/buckets", json!([right["buckets"][1], right["buckets"][0]])),
            ("/buckets/0/doc_count", json!(3)),
            ("/buckets/0/inner/avg", json!(2.0)),
            ("/buckets/1/key", json!("keel")),
            ("/buckets/1/inner", json!({})),
        ] {
            let mut wrong = right.clone();
            *wrong.pointer_mut(place).unwrap() = value;
            assert!(terms.check(&wrong, &documents).is_err(), "{wrong}");
        }
    }
}
