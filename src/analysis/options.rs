//! The definition of one component, such as `{"type": "ngram", "max_gram": 3}`.
//!
//! Settings are kept as text, so a number or a flag may be a string, and a list may have commas.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::error::{Error, Result};

/// Elasticsearch's options that would change the tokens of a component that lacks them here.
const REFUSED: [&str; 2] = ["synonyms_set", "side"];

/// Each option is taken once. Of those that are left at the end, Elasticsearch's own are refused,
/// and the others are ignored, as they are there.
pub(super) struct Options {
    /// Such as `tokenizer [my_grams]`.
    owner: String,
    members: Map<String, Value>,
}

impl Options {
    pub fn new(owner: String, definition: Value) -> Result<Options> {
        match definition {
            Value::Object(members) => Ok(Options { owner, members }),
            _ => Err(Error::illegal_argument(format!("{owner} must be an object"))),
        }
    }

    pub fn invalid(&self, problem: impl std::fmt::Display) -> Error {
        Error::illegal_argument(format!("{}: {problem}", self.owner))
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        Error::unsupported(format_args!("{what}, in {}", self.owner))
    }

    pub fn value(&mut self, name: &str) -> Option<Value> {
        self.members.shift_remove(name).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.value(name).map(|value| self.plain(name, value)).transpose()
    }

    pub fn text_or(&mut self, name: &str, default: &str) -> Result<String> {
        Ok(self.text(name)?.unwrap_or_else(|| default.to_owned()))
    }

    pub fn required_text(&mut self, name: &str) -> Result<String> {
        self.text(name)?.ok_or_else(|| self.missing(name))
    }

    pub fn character(&mut self, name: &str, default: char) -> Result<char> {
        self.text(name)?.map_or(Ok(default), |text| {
            text.parse().map_err(|_| self.invalid(format_args!("[{name}] must be one character")))
        })
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        self.text(name)?.map_or(Ok(default), |text| {
            text.parse().map_err(|_| self.invalid(format_args!("[{name}] must be true or false")))
        })
    }

    pub fn number(
        &mut self,
        name: &str,
        default: usize,
        allowed: RangeInclusive<usize>,
    ) -> Result<usize> {
        let number = self.text(name)?.map_or(Some(default), |text| text.parse().ok());
        number.filter(|number| allowed.contains(number)).ok_or_else(|| {
            let (least, most) = allowed.into_inner();
            self.invalid(format_args!("[{name}] must be a whole number from {least} to {most}"))
        })
    }

    pub fn list(&mut self, name: &str) -> Result<Option<Vec<String>>> {
        Ok(Some(match self.value(name) {
            None => return Ok(None),
            Some(Value::Array(items)) => {
                items.into_iter().map(|item| self.plain(name, item)).collect::<Result<_>>()?
            }
            Some(value) => {
                let text = self.plain(name, value)?;
                let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                items.map(str::to_owned).collect()
            }
        }))
    }

    pub fn required_list(&mut self, name: &str) -> Result<Vec<String>> {
        self.list(name)?.ok_or_else(|| self.missing(name))
    }

    pub fn finish(self) -> Result<()> {
        let is_real = |name: &&String| name.ends_with("_path") || REFUSED.contains(&name.as_str());
        self.members.keys().find(is_real).map_or(Ok(()), |name| Err(self.unknown(name)))
    }

    fn plain(&self, name: &str, value: Value) -> Result<String> {
        match value {
            Value::String(text) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(self.invalid(format_args!("[{name}] must hold plain values"))),
        }
    }

    fn missing(&self, name: &str) -> Error {
        match self.members.keys().find(|name| name.ends_with("_path")) {
            Some(file) => self.unknown(file),
            None => self.invalid(format_args!("[{name}] is required")),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let advice = if name.ends_with("_path") { " (list the words in the settings)" } else { "" };
        self.unsupported(format_args!("the option [{name}]{advice}"))
    }
}

/// Reads escapes such as `\n` and `\u0020`, which say what trimming would lose.
pub(super) fn unescape(text: &str) -> Option<String> {
    let (mut chars, mut units) = (text.chars(), Vec::new());
    while let Some(char) = chars.next() {
        let char = match char {
            '\\' => match chars.next()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\u{8}',
                'f' => '\u{c}',
                'u' => {
                    let (digits, rest) = chars.as_str().split_at_checked(4)?;
                    units.push(u16::from_str_radix(digits, 16).ok()?);
                    chars = rest.chars();
                    continue;
                }
                other => other,
            },
            plain => plain,
        };
        units.extend_from_slice(char.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}
