//! The parameters in a request's query string.

use std::fmt::Display;
use std::str::FromStr;

use crate::error::{Error, Result};

/// Each method takes its parameter out, and what no one takes is refused.
pub(super) struct Params {
    pairs: Vec<(String, String)>,
    /// Names that may be left over.
    offered: Vec<&'static str>,
}

impl Params {
    pub fn parse(query: &str) -> Params {
        Params {
            pairs: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            offered: Vec::new(),
        }
    }

    /// Of several values, the last one counts.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.pairs.extract_if(.., |(key, _)| key == name).last().map(|(_, value)| value)
    }

    /// A number, or anything else that parses itself.
    pub fn value<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>> {
        self.convert(name, str::parse)
    }

    /// A name without a value means true.
    pub fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        self.convert(name, |value| match value {
            "" | "true" => Ok(true),
            "false" => Ok(false),
            _ => Err("only [true] or [false] are allowed"),
        })
    }

    /// Values between commas, without the empty ones.
    pub fn list(&mut self, name: &str) -> Option<Vec<String>> {
        let text = self.text(name)?;
        Some(
            text.split(',')
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    }

    /// Accepts parameters that can't change the answer.
    pub fn ignore(&mut self, names: &[&str]) {
        self.pairs.retain(|(key, _)| !names.contains(&key.as_str()));
    }

    /// Puts a parameter back that a handler may take, but need not.
    pub fn offer(&mut self, name: &'static str, value: String) {
        self.pairs.push((name.to_owned(), value));
        self.offered.push(name);
    }

    pub fn leftover(&self) -> Option<&str> {
        self.pairs.iter().map(|(name, _)| name.as_str()).find(|name| !self.offered.contains(name))
    }

    pub fn convert<T, E: Display>(
        &mut self,
        name: &str,
        convert: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let Some(value) = self.text(name) else {
            return Ok(None);
        };
        convert(&value).map(Some).map_err(|error| {
            Error::illegal_argument(format!(
                "failed to parse parameter [{name}] with value [{value}]: {error}"
            ))
        })
    }
}
