//! One setting of a node as the user wrote it, and the kinds of value that it may be.

use std::fmt;

use super::units::invalid_value;
use crate::error::{Error, Result};

pub(super) struct Given<'a> {
    pub name: &'a str,
    pub values: &'a [String],
}

/// A setting's value that no message, log or response may show.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}

impl Given<'_> {
    pub fn parse<T>(&self, parser: fn(&str) -> Result<T>) -> Result<T> {
        let text = self.only_value()?;
        parser(text).map_err(|problem| invalid_value(self.name, text, &problem))
    }

    pub fn secret(&self) -> Result<Secret> {
        parse_text(self.only_value()?).map(Secret).map_err(|problem| {
            Error::illegal_argument(format!("setting [{}] is not valid: {problem}", self.name))
        })
    }

    /// Takes a YAML list, or text with commas, which may be in brackets.
    pub fn parse_list<T>(&self, parser: fn(&[&str]) -> Result<T>) -> Result<T> {
        let text = self.values.join(",");
        let bracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        // Brackets may also be those of IPv6 addresses.
        let list = bracketed.filter(|inner| !inner.contains(']')).unwrap_or(&text);
        let items = list.split(',').map(|item| item.trim().trim_matches('"'));
        let items: Vec<&str> = items.filter(|item| !item.is_empty()).collect();
        parser(&items).map_err(|problem| invalid_value(self.name, &text, &problem))
    }

    pub fn texts<T: From<String>>(&self) -> Result<Vec<T>> {
        self.parse_list(|items| items.iter().map(|item| Ok(parse_text(item)?.into())).collect())
    }

    pub fn unknown(&self) -> Error {
        Error::illegal_argument(format!("unknown setting [{}]", self.name))
    }

    fn only_value(&self) -> Result<&str> {
        let [text] = self.values else {
            let name = self.name;
            return Err(Error::illegal_argument(format!(
                "setting [{name}] takes exactly one value"
            )));
        };
        Ok(text)
    }
}

pub(super) fn parse_text(text: &str) -> Result<String> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(Error::illegal_argument("it must not be empty or hold control characters"));
    }
    // Taken literally, this would put the data in a folder that the user never meant.
    if text.contains("${") {
        return Err(Error::unsupported("${...} placeholders"));
    }
    Ok(text.to_owned())
}
