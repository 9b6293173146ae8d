//! The spellings of `sort`.

use serde::Deserialize;
use serde_json::Value;

use super::distance::Distance;
use super::nested::NestedSort;
use super::script::ScriptKey;
use super::value::{NumberKind, SortType};
use super::{Literal, Missing, Mode, Sort, SortKey, Target};
use crate::error::{Error, ErrorKind, Result};

/// Each key costs memory for every hit up to `from + size`, on every shard.
const MAX_KEYS: usize = 64;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an order or an object of options")]
struct Options {
    order: Option<String>,
    missing: Option<Literal>,
    mode: Option<String>,
    unmapped_type: Option<String>,
    numeric_type: Option<String>,
    format: Option<String>,
    nested: Option<NestedSort>,
}

impl TryFrom<Value> for Sort {
    type Error = Error;

    fn try_from(json: Value) -> Result<Sort> {
        Sort::parse(&json)
    }
}

impl Sort {
    pub fn parse(json: &Value) -> Result<Sort> {
        let mut keys = Vec::new();
        for item in json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice) {
            match item {
                Value::String(name) => keys.push(SortKey::new(target(name)?)),
                Value::Object(fields) => {
                    for (name, options) in fields {
                        keys.push(key(name, options)?);
                    }
                }
                _ => return Err(malformed("a key is a field's name, or an object")),
            }
        }
        if keys.len() > MAX_KEYS {
            return Err(Error::unsupported(format!("a [sort] with more than {MAX_KEYS} keys")));
        }
        Ok(if keys.is_empty() { Sort::default() } else { Sort { keys } })
    }
}

fn target(name: &str) -> Result<Target> {
    Ok(match name {
        "_score" => Target::Score,
        "_doc" => Target::Doc,
        "_shard_doc" => Target::ShardDoc,
        "_script" | "_geo_distance" => return Err(malformed(&format!("[{name}] takes an object"))),
        _ => Target::Field(name.to_owned()),
    })
}

fn key(name: &str, json: &Value) -> Result<SortKey> {
    let read = |json: &Value| {
        Options::deserialize(json).map_err(|why| malformed(&format!("[{name}]: {why}")))
    };
    match json {
        Value::String(order) => {
            Options { order: Some(order.clone()), ..Options::default() }.into_key(target(name)?)
        }
        Value::Object(members) if name == "_script" => {
            let mut members = members.clone();
            let target = Target::Script(ScriptKey::take(&mut members)?);
            read(&Value::Object(members))?.into_key(target)
        }
        Value::Object(members) if name == "_geo_distance" => {
            let mut members = members.clone();
            let target = Target::Distance(Distance::take(&mut members)?);
            // A document without a point is infinitely far.
            let missing = Missing::As(Literal::Bare(f64::INFINITY.to_string()));
            Ok(SortKey { missing, ..read(&Value::Object(members))?.into_key(target)? })
        }
        _ => {
            let target = target(name)?;
            read(json)?.into_key(target)
        }
    }
}

impl Options {
    fn into_key(self, target: Target) -> Result<SortKey> {
        let mut key = SortKey { nested: self.nested, ..SortKey::new(target) };
        if let Some(order) = self.order {
            key.descending = one_of("order", &order, &[("asc", false), ("desc", true)])?;
        }
        if let Some(missing) = self.missing {
            key.missing = match missing.text() {
                "_first" => Missing::First,
                "_last" => Missing::Last,
                _ => Missing::As(missing),
            };
        }
        if let Some(mode) = self.mode {
            use Mode::{Avg, Max, Median, Min, Sum};
            let modes =
                [("min", Min), ("max", Max), ("sum", Sum), ("avg", Avg), ("median", Median)];
            key.mode = Some(one_of("mode", &mode, &modes)?);
        }
        if let Some(name) = self.unmapped_type {
            let unsupported = || Error::unsupported(format!("[{name}] as an [unmapped_type]"));
            key.unmapped_type = Some(SortType::named(&name).ok_or_else(unsupported)?);
        }
        if let Some(name) = self.numeric_type {
            let kinds = [
                ("long", NumberKind::Long),
                ("date", NumberKind::Millis),
                ("date_nanos", NumberKind::Nanos),
                ("double", NumberKind::Double),
            ];
            key.numeric_type = Some(one_of("numeric_type", &name, &kinds)?);
        }
        key.format = self.format;
        if key.format.is_some() && !matches!(key.target, Target::Field(_)) {
            return Err(malformed("only a field takes a [format]"));
        }
        Ok(key)
    }
}

fn one_of<T: Copy>(option: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(given));
    chosen.map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        malformed(&format!("[{option}] is one of [{}], not [{given}]", names.join(", ")))
    })
}

pub(super) fn malformed(why: &str) -> Error {
    ErrorKind::QueryParsing.because(format!("malformed [sort]: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_gives_the_same_keys() {
        for body in [
            json!([{"a": "desc"}, "_score", "b"]),
            json!({"a": {"order": "DESC"}, "_score": "desc", "b": {"missing": "_last"}}),
        ] {
            let keys = Sort::parse(&body).unwrap().keys;
            assert!(keys.iter().map(|key| key.descending).eq([true, true, false]));
            assert!(keys.iter().all(|key| key.missing == Missing::Last));
        }
        assert!(Sort::parse(&json!("_score")).unwrap().is_by_relevance());
        assert!(Sort::parse(&json!([])).unwrap().is_by_relevance());
    }

    #[test]
    fn a_refusal_names_what_is_wrong() {
        for (body, named) in [
            (json!({"a": "up"}), "[up]"),
            (json!({"a": {"nested": {}}}), "path"),
            (json!({"_script": {}}), "[_script]"),
            (json!([["a"]]), "a key"),
        ] {
            let error = Sort::parse(&body).err().unwrap();
            assert!(error.status() == 400 && error.reason().contains(named), "{body}: {error}");
        }
    }
}
