//! Cuts a document's `_source` down to the fields that a request asks for.
//!
//! A pattern is matched against a value's dotted path, and covers everything below that path. An
//! exclusion beats an inclusion. What is kept is copied as it was written, so numbers keep their
//! digits.

use bytes::Bytes;
use compact_str::CompactString;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind, Result};
use crate::mapping::Mapping;
use crate::wildcard;

/// How many objects and arrays a filter follows into each other.
const MAX_DEPTH: usize = 128;

/// The default keeps the whole source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(crate) struct SourceFilter {
    disabled: bool,
    /// Empty for everything.
    includes: Vec<String>,
    excludes: Vec<String>,
}

/// What users may see of a stored source, by the mapping's `_source`.
pub(crate) fn visible_source(mapping: &Mapping, source: &Bytes) -> Result<Option<Bytes>> {
    if !mapping.source_enabled() {
        return Ok(None);
    }
    let (includes, excludes) = mapping.source_filter();
    SourceFilter::new(includes.to_vec(), excludes.to_vec()).apply(source)
}

impl TryFrom<Value> for SourceFilter {
    type Error = Error;

    fn try_from(json: Value) -> Result<SourceFilter> {
        SourceFilter::from_json(&json)
    }
}

impl From<SourceFilter> for Value {
    fn from(SourceFilter { disabled, includes, excludes }: SourceFilter) -> Value {
        match includes.is_empty() && excludes.is_empty() {
            true => Value::Bool(!disabled),
            false => serde_json::json!({"includes": includes, "excludes": excludes}),
        }
    }
}

impl SourceFilter {
    pub(super) const WHOLE: &SourceFilter =
        &SourceFilter { disabled: false, includes: Vec::new(), excludes: Vec::new() };

    pub fn new(includes: Vec<String>, excludes: Vec<String>) -> SourceFilter {
        SourceFilter { disabled: false, includes, excludes }
    }

    /// All of the source, or none of it.
    pub fn enabled(enabled: bool) -> SourceFilter {
        SourceFilter { disabled: !enabled, ..SourceFilter::default() }
    }

    /// Reads the value of `_source` in a request's body.
    pub fn from_json(value: &Value) -> Result<SourceFilter> {
        let options = match value {
            Value::Bool(enabled) => return Ok(SourceFilter::enabled(*enabled)),
            Value::Object(options) => options,
            includes => return Ok(SourceFilter::new(patterns(includes)?, Vec::new())),
        };
        let mut filter = SourceFilter::default();
        for (key, value) in options {
            match key.as_str() {
                "includes" | "include" => filter.includes = patterns(value)?,
                "excludes" | "exclude" => filter.excludes = patterns(value)?,
                _ => {
                    let reason = format!("unknown key [{key}] in [_source]");
                    return Err(ErrorKind::QueryParsing.because(reason));
                }
            }
        }
        Ok(filter)
    }

    pub fn is_enabled(&self) -> bool {
        !self.disabled
    }

    /// `None` if the source is not wanted at all.
    pub fn apply(&self, source: &Bytes) -> Result<Option<Bytes>> {
        if self.disabled {
            return Ok(None);
        }
        if self.includes.is_empty() && self.excludes.is_empty() {
            return Ok(Some(source.clone()));
        }
        let mut copier = Copier { filter: self, path: String::new(), output: Vec::new() };
        copier.object(source, self.includes.is_empty(), 0)?;
        Ok(Some(copier.output.into()))
    }
}

fn patterns(value: &Value) -> Result<Vec<String>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let names: Option<_> = items.iter().map(|item| item.as_str().map(str::to_owned)).collect();
    names.ok_or_else(|| {
        ErrorKind::QueryParsing.because(format!("[_source] takes field names, but got [{value}]"))
    })
}

/// Whether a pattern names `path` or an object above it. A key with dots spans several levels.
fn covers(patterns: &[String], path: &str) -> bool {
    let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
    ends.map(|end| &path[..end])
        .any(|level| patterns.iter().any(|pattern| wildcard::matches(pattern, level)))
}

/// Whether a pattern could name something inside the object at `path`.
fn reaches_into(patterns: &[String], path: &str) -> bool {
    patterns.iter().any(|pattern| {
        let continues = pattern.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
        continues || pattern.split_once('*').is_some_and(|(start, _)| path.starts_with(start))
    })
}

/// Writes each value before it knows whether anything in it is kept, and takes it back if not.
struct Copier<'a> {
    filter: &'a SourceFilter,
    path: String,
    output: Vec<u8>,
}

impl Copier<'_> {
    /// Returns whether any member was kept.
    fn object(&mut self, json: &[u8], included: bool, depth: usize) -> Result<bool> {
        let members: IndexMap<CompactString, &RawValue> = parse(json, depth)?;
        let parent = self.path.len();
        self.output.push(b'{');
        let first = self.output.len();
        for (key, value) in members {
            if depth > 0 {
                self.path.push('.');
            }
            self.path.push_str(&key);
            let start = self.start_item(first);
            serde_json::to_writer(&mut self.output, &key).expect("a Vec takes any bytes");
            self.output.push(b':');
            if !self.member(value.get().as_bytes(), included, depth + 1)? {
                self.output.truncate(start);
            }
            self.path.truncate(parent);
        }
        Ok(self.close(first, b'}'))
    }

    fn member(&mut self, json: &[u8], parent_included: bool, depth: usize) -> Result<bool> {
        let SourceFilter { includes, excludes, .. } = self.filter;
        if covers(excludes, &self.path) {
            return Ok(false);
        }
        let included = parent_included || covers(includes, &self.path);
        if reaches_into(if included { excludes } else { includes }, &self.path) {
            return Ok(self.value(json, included, depth)? || included);
        }
        if included {
            self.output.extend_from_slice(json);
        }
        Ok(included)
    }

    fn value(&mut self, json: &[u8], included: bool, depth: usize) -> Result<bool> {
        match json.first() {
            Some(b'{') => self.object(json, included, depth),
            Some(b'[') => self.array(json, included, depth),
            _ => {
                self.output.extend_from_slice(json);
                Ok(included)
            }
        }
    }

    fn array(&mut self, json: &[u8], included: bool, depth: usize) -> Result<bool> {
        let items: Vec<&RawValue> = parse(json, depth)?;
        self.output.push(b'[');
        let first = self.output.len();
        for item in items {
            let start = self.start_item(first);
            if !self.value(item.get().as_bytes(), included, depth + 1)? {
                self.output.truncate(start);
            }
        }
        Ok(self.close(first, b']'))
    }

    /// Returns the length to go back to if the item is dropped.
    fn start_item(&mut self, first: usize) -> usize {
        let start = self.output.len();
        if start > first {
            self.output.push(b',');
        }
        start
    }

    /// Returns whether anything stands between the brackets.
    fn close(&mut self, first: usize, bracket: u8) -> bool {
        self.output.push(bracket);
        self.output.len() > first + 1
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8], depth: usize) -> Result<T> {
    if depth > MAX_DEPTH {
        return Err(Error::unsupported(format!(
            "filtering a [_source] over {MAX_DEPTH} levels deep"
        )));
    }
    serde_json::from_slice(json)
        .map_err(|error| Error::illegal_argument(format!("failed to filter [_source]: {error}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filtered(filter: Value, source: &str) -> String {
        let filter = SourceFilter::from_json(&filter).unwrap();
        let kept = filter.apply(&source.to_owned().into()).unwrap().unwrap();
        String::from_utf8(kept.into()).unwrap()
    }

    #[test]
    fn a_pattern_covers_what_is_below_it_and_exclusions_win() {
        let source = r#"{"a": {"x": 1, "y": 2}, "ab": 3, "c": {"y": 4}}"#;
        assert_eq!(filtered(json!("a"), source), r#"{"a":{"x": 1, "y": 2}}"#);
        assert_eq!(filtered(json!(["*.y"]), source), r#"{"a":{"y":2},"c":{"y":4}}"#);
        assert_eq!(filtered(json!("a.z"), source), "{}");
        let filter = json!({"includes": "a*", "excludes": ["*.y"]});
        assert_eq!(filtered(filter, source), r#"{"a":{"x":1},"ab":3}"#);
        assert_eq!(filtered(json!({"excludes": ["a*", "c.y"]}), source), r#"{"c":{}}"#);
    }

    #[test]
    fn arrays_keep_the_items_that_hold_something() {
        let source = r#"{"a": [{"x": 1}, 7, [{"x": 2, "y": 3}], {"y": 4}]}"#;
        assert_eq!(filtered(json!("a.x"), source), r#"{"a":[{"x":1},[{"x":2}]]}"#);
        assert_eq!(filtered(json!({"excludes": "a.x"}), source), r#"{"a":[7,[{"y":3}],{"y":4}]}"#);
    }

    #[test]
    fn dotted_keys_are_paths_and_numbers_keep_their_digits() {
        let source = r#"{"a.b": 1.50, "a": {"c": 123456789012345678901234567890}, "d": 1}"#;
        let expected = r#"{"a.b":1.50,"a":{"c": 123456789012345678901234567890}}"#;
        assert_eq!(filtered(json!("a"), source), expected);
    }

    #[test]
    fn bad_filters_and_bottomless_sources_are_refused() {
        for filter in [json!(1), json!([true]), json!({"only": "a"})] {
            assert_eq!(SourceFilter::from_json(&filter).unwrap_err().status(), 400);
        }
        let source = format!(r#"{{"a":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
        let filter = SourceFilter::new(vec!["a.b".into()], Vec::new());
        assert_eq!(filter.apply(&source.into()).unwrap_err().status(), 400);
    }
}
