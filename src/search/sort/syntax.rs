//! The spellings of `sort`, in a body and in a URL.

use serde::Deserialize;
use serde_json::Value;

use super::value::{NumberKind, SortType};
use super::{Literal, Missing, Mode, Sort, SortKey, Target};
use crate::error::{Error, ErrorKind, Result};

/// Each key costs memory for every hit up to `from + size`, on every shard.
const MAX_KEYS: usize = 64;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an order or an object of options")]
struct Options {
    order: Option<String>,
    missing: Option<Value>,
    mode: Option<String>,
    unmapped_type: Option<String>,
    numeric_type: Option<String>,
    format: Option<String>,
}

impl Sort {
    /// The keys of the body come first, then those of the URL, which read `field:order`.
    pub fn parse(body: Option<&Value>, parameter: &[String]) -> Result<Sort> {
        let items = match body {
            Some(Value::Array(items)) => items,
            body => body.map_or(&[][..], std::slice::from_ref),
        };
        let mut keys = Vec::new();
        for item in items {
            match item {
                Value::String(name) => keys.push(Options::default().into_key(name)?),
                Value::Object(fields) => {
                    for (name, options) in fields {
                        keys.push(Options::from_json(name, options)?.into_key(name)?);
                    }
                }
                _ => return Err(malformed("a key is a field's name, or an object")),
            }
        }
        for item in parameter {
            keys.push(match item.rsplit_once(':') {
                Some((name, order)) => Options::ordered(order).into_key(name)?,
                None => Options::default().into_key(item)?,
            });
        }
        if keys.len() > MAX_KEYS {
            return Err(Error::unsupported(format!("a [sort] with more than {MAX_KEYS} keys")));
        }
        Ok(if keys.is_empty() { Sort::default() } else { Sort { keys } })
    }
}

impl Options {
    fn ordered(order: &str) -> Options {
        Options { order: Some(order.to_owned()), ..Options::default() }
    }

    fn from_json(name: &str, options: &Value) -> Result<Options> {
        if matches!(name, "_script" | "_geo_distance") {
            return Err(Error::unsupported(format!("sorting by [{name}]")));
        }
        match options {
            Value::String(order) => Ok(Options::ordered(order)),
            _ => {
                Options::deserialize(options).map_err(|why| malformed(&format!("[{name}]: {why}")))
            }
        }
    }

    fn into_key(self, name: &str) -> Result<SortKey> {
        let mut key = SortKey::new(match name {
            "_score" => Target::Score,
            "_doc" => Target::Doc,
            _ => Target::Field(name.to_owned()),
        });
        if let Some(order) = self.order {
            key.descending = one_of("order", &order, &[("asc", false), ("desc", true)])?;
        }
        if let Some(missing) = self.missing {
            key.missing = match missing.as_str() {
                Some("_first") => Missing::First,
                Some("_last") => Missing::Last,
                _ => Missing::As(
                    Literal::from_json(&missing)
                        .ok_or_else(|| malformed("[missing] is one value"))?,
                ),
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
                ("date", NumberKind::Long),
                ("double", NumberKind::Double),
            ];
            key.common_type = Some(SortType::Number(one_of("numeric_type", &name, &kinds)?));
        }
        key.format = self.format;
        if key.format.is_some() && !matches!(key.target, Target::Field(_)) {
            return Err(malformed(&format!("[{name}] takes no [format]")));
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

fn malformed(why: &str) -> Error {
    ErrorKind::QueryParsing.because(format!("malformed [sort]: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_gives_the_same_keys() {
        let from_url = Sort::parse(None, &["a:desc".into(), "_score".into(), "b".into()]).unwrap();
        for body in [
            json!([{"a": "desc"}, "_score", "b"]),
            json!({"a": {"order": "DESC"}, "_score": "desc", "b": {"missing": "_last"}}),
        ] {
            assert_eq!(Sort::parse(Some(&body), &[]).unwrap(), from_url);
        }
        assert!(Sort::parse(Some(&json!("_score")), &[]).unwrap().is_by_relevance());
        assert!(Sort::parse(Some(&json!([])), &[]).unwrap().is_by_relevance());
    }

    #[test]
    fn a_refusal_names_what_is_wrong() {
        for (body, named) in [
            (json!({"a": "up"}), "[up]"),
            (json!({"a": {"nested": {}}}), "nested"),
            (json!({"_script": {}}), "[_script]"),
            (json!([["a"]]), "a key"),
        ] {
            let error = Sort::parse(Some(&body), &[]).unwrap_err();
            assert!(error.status() == 400 && error.reason().contains(named), "{body}: {error}");
        }
    }
}
