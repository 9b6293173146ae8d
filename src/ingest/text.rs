//! The processors that make one value out of another, most of them out of a string.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Document;
use super::document::{not_a, refusal, text_at};
use super::pipeline::Processor;
use crate::error::{Error, Result};
use crate::pattern::{MAX_BACKTRACKING, Pattern, Replacement};
use crate::script::Value;
use crate::search::Loose;
use crate::settings::units::parse_bytes;

/// Where a processor reads and writes.
#[derive(Deserialize)]
struct Place {
    field: String,
    target_field: Option<String>,
    #[serde(default)]
    ignore_missing: Loose<bool>,
}

type Change<'a> = &'a dyn Fn(&mut Document, &Value) -> Result<Value>;

impl Place {
    fn change(&self, document: &mut Document, change: Change) -> Result<()> {
        let Some(value) = document.get(&self.field, self.ignore_missing.0)? else { return Ok(()) };
        let changed = change(document, &value)?;
        document.set(self.target_field.as_ref().unwrap_or(&self.field), changed)
    }

    /// Of a list, each item.
    fn change_each(&self, document: &mut Document, change: Change) -> Result<()> {
        self.change(document, &|document, value| {
            let Value::List(_) = value else { return change(document, value) };
            let items = document.heap.items(value)?;
            let items = items.iter().map(|item| change(document, item)).collect::<Result<_>>()?;
            Ok(document.heap.new_list(items)?)
        })
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Regex(Pattern);

impl TryFrom<String> for Regex {
    type Error = Error;

    fn try_from(source: String) -> Result<Regex> {
        Pattern::java(&source, MAX_BACKTRACKING).map(Regex)
    }
}

/// One that takes no options of its own.
struct Plain(Place, fn(&str) -> Result<Value>);

pub(super) fn plain(kind: &str, options: Json) -> Result<Box<dyn Processor>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        #[serde(flatten)]
        place: Place,
    }
    let change: fn(&str) -> Result<Value> = match kind {
        "lowercase" => |text| Ok(text.to_lowercase().as_str().into()),
        "uppercase" => |text| Ok(text.to_uppercase().as_str().into()),
        "trim" => |text| Ok(text.trim_matches(|character| character <= ' ').into()),
        "bytes" => |text| Ok(Value::Long(parse_bytes(text)? as i64)),
        _ => |text| Ok((*percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy()).into()),
    };
    let Options { place } = Options::deserialize(options).map_err(|why| why.to_string())?;
    Ok(Box::new(Plain(place, change)))
}

impl Processor for Plain {
    fn run(&self, document: &mut Document) -> Result<()> {
        self.0.change_each(document, &|document, value| {
            let text = text_at(&self.0.field, value)?;
            document.heap.spend_on_text(text.len())?;
            self.1(&text)
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Convert {
    #[serde(flatten)]
    place: Place,
    #[serde(rename = "type")]
    wanted: Wanted,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Wanted {
    #[serde(alias = "int")]
    Integer,
    Long,
    Float,
    Double,
    Boolean,
    String,
    Ip,
    Auto,
}

impl Wanted {
    pub fn read(self, text: &str) -> Result<Value> {
        self.try_to_read(text).ok_or_else(|| {
            let name = format!("{self:?}").to_lowercase();
            Error::illegal_argument(format!("unable to convert [{text:.200}] to {name}"))
        })
    }

    fn try_to_read(self, text: &str) -> Option<Value> {
        let integer = || match text.strip_prefix("0x") {
            Some(digits) => i64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        match self {
            Wanted::Integer => integer()?.try_into().ok().map(Value::Int),
            Wanted::Long => integer().map(Value::Long),
            Wanted::Float => text.parse().ok().filter(|it: &f32| it.is_finite()).map(Value::Float),
            Wanted::Double => {
                text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Double)
            }
            Wanted::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Boolean),
            Wanted::String => Some(text.into()),
            Wanted::Ip => text.parse::<IpAddr>().ok().map(|_| text.into()),
            Wanted::Auto => [Wanted::Boolean, Wanted::Long, Wanted::Double, Wanted::String]
                .into_iter()
                .find_map(|wanted| wanted.try_to_read(text)),
        }
    }
}

impl Processor for Convert {
    fn run(&self, document: &mut Document) -> Result<()> {
        self.place.change_each(document, &|document, value| match (self.wanted, value.as_text()) {
            (Wanted::Auto, None) => Ok(value.clone()),
            (wanted, _) => wanted.read(&document.heap.display(value)?),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Substitute {
    #[serde(flatten)]
    place: Place,
    pattern: Regex,
    replacement: String,
}

impl Substitute {
    fn replacement(&self) -> Result<Replacement> {
        Replacement::parse(&self.replacement, &self.pattern.0).ok_or_else(|| {
            Error::illegal_argument("[replacement] names a group that [pattern] lacks")
        })
    }
}

impl Processor for Substitute {
    fn check(&self) -> Result<()> {
        self.replacement().map(drop)
    }

    fn run(&self, document: &mut Document) -> Result<()> {
        let replacement = self.replacement()?;
        self.place.change_each(document, &|document, value| {
            let text = text_at(&self.place.field, value)?;
            Ok(document.heap.new_text(&replacement.apply(&self.pattern.0, &text, usize::MAX)?)?)
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Split {
    #[serde(flatten)]
    place: Place,
    separator: Regex,
    #[serde(default)]
    preserve_trailing: Loose<bool>,
}

impl Processor for Split {
    fn run(&self, document: &mut Document) -> Result<()> {
        self.place.change(document, &|document, value| {
            let text = text_at(&self.place.field, value)?;
            document.heap.spend_on_text(text.len())?;
            let parts = self.separator.0.split(&text, self.preserve_trailing.0)?;
            document.heap.spend_steps(4 * parts.len())?;
            Ok(document.heap.new_list(parts.into_iter().map(Into::into).collect())?)
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Join {
    #[serde(flatten)]
    place: Place,
    separator: String,
}

impl Processor for Join {
    fn run(&self, document: &mut Document) -> Result<()> {
        self.place.change(document, &|document, value| {
            let Value::List(_) = value else { return Err(not_a(&self.place.field, value, "List")) };
            let (mut parts, mut bytes) = (Vec::new(), 0);
            for item in document.heap.items(value)? {
                parts.push(document.heap.display(&item)?);
                bytes += parts[parts.len() - 1].len() + self.separator.len();
            }
            document.heap.spend_on_text(bytes)?;
            Ok(parts.join(&self.separator).as_str().into())
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ParseJson {
    #[serde(flatten)]
    place: Place,
    #[serde(default)]
    add_to_root: Loose<bool>,
    #[serde(default)]
    add_to_root_conflict_strategy: Conflicts,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Conflicts {
    #[default]
    Replace,
    Merge,
}

impl Processor for ParseJson {
    fn run(&self, document: &mut Document) -> Result<()> {
        let parse: Change = &|document, value| {
            let text = document.heap.display(value)?;
            document.heap.spend_on_text(text.len())?;
            let unreadable = || refusal(&self.place.field, "does not hold JSON");
            document.heap.parse(text.as_bytes()).map_err(|why| unreadable().caused_by(why.into()))
        };
        if !self.add_to_root.0 {
            return self.place.change(document, parse);
        }
        let Some(text) = document.get(&self.place.field, self.place.ignore_missing.0)? else {
            return Ok(());
        };
        let (Some(Value::Map(root)), Value::Map(parsed)) =
            (document.find(""), parse(document, &text)?)
        else {
            return Err(Error::illegal_argument("cannot add non-map fields to root of document"));
        };
        let mut pending = vec![(root, parsed)];
        while let Some((into, from)) = pending.pop() {
            let merges = self.add_to_root_conflict_strategy == Conflicts::Merge;
            for (key, new) in document.heap.map(from).clone() {
                match (document.heap.map(into).get(&key), &new) {
                    (Some(Value::Map(old)), Value::Map(new)) if merges => {
                        pending.push((*old, *new))
                    }
                    _ => drop(document.heap.put(into, key, new)?),
                }
            }
        }
        Ok(())
    }
}

/// `kv`: `a=1 b=2` into fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyValues {
    #[serde(flatten)]
    place: Place,
    field_split: Regex,
    value_split: Regex,
    include_keys: Option<Vec<String>>,
    #[serde(default)]
    exclude_keys: Vec<String>,
    #[serde(default)]
    prefix: String,
    #[serde(default)]
    trim_key: String,
    #[serde(default)]
    trim_value: String,
    #[serde(default)]
    strip_brackets: Loose<bool>,
}

impl Processor for KeyValues {
    fn run(&self, document: &mut Document) -> Result<()> {
        let Place { field, target_field, ignore_missing } = &self.place;
        let Some(text) = document.get_text(field, ignore_missing.0)? else { return Ok(()) };
        let holder = target_field.as_ref().map_or(String::new(), |target| format!("{target}."));
        for pair in self.field_split.0.split(&text, false)? {
            let between = self.value_split.0.find_from(pair, 0)?;
            let between =
                between.ok_or_else(|| refusal(field, "does not contain value_split"))?.range();
            let key = pair[..between.start].trim_matches(|it| self.trim_key.contains(it));
            let mut value = &pair[between.end..];
            if self.strip_brackets.0 {
                value = value.strip_prefix(['(', '[', '<', '"', '\'']).unwrap_or(value);
                value = value.strip_suffix([')', ']', '>', '"', '\'']).unwrap_or(value);
            }
            let is_in = |keys: &Vec<String>| keys.iter().any(|listed| listed == key);
            if is_in(&self.exclude_keys) || !self.include_keys.as_ref().is_none_or(is_in) {
                continue;
            }
            let value =
                document.heap.new_text(value.trim_matches(|it| self.trim_value.contains(it)))?;
            let path = format!("{holder}{}{key}", self.prefix);
            match document.find(&path) {
                Some(_) => document.append(&path, vec![value], true)?,
                None => document.set(&path, value)?,
            }
        }
        Ok(())
    }
}
