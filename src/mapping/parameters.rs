//! The parameters in a user's mapping. Each is either taken or refused by name.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::DateFormat;
use super::scalar::{Scalar, preview};
use crate::error::{Error, ErrorKind, Result};

/// One JSON object of a mapping, from which parameters are taken until none may be left.
pub(super) struct Parameters {
    /// What they belong to, for errors.
    owner: String,
    remaining: Map<String, Value>,
}

impl Parameters {
    pub fn new(owner: String, json: Value) -> Result<Parameters> {
        match json {
            Value::Object(remaining) => Ok(Parameters { owner, remaining }),
            _ => Err(Parameters { owner, remaining: Map::new() }.invalid("it is not an object")),
        }
    }

    /// The parameters of an object among these.
    pub fn inner(&mut self, key: &str) -> Result<Option<Parameters>> {
        let owner = format!("[{key}] of {}", self.owner);
        self.take(key)?.map(|json| Parameters::new(owner, json)).transpose()
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.remaining.shift_remove(key) else { return Ok(None) };
        serde_json::from_value(value)
            .map_err(|error| self.invalid(&format!("[{key}]: {}", preview(&error.to_string()))))
    }

    pub fn scalar(&mut self, key: &str) -> Result<Option<Scalar<'static>>> {
        let Some(value) = self.take::<Value>(key)? else { return Ok(None) };
        match Scalar::from_json(&value) {
            Some(scalar) => Ok(Some(scalar.into_owned())),
            None => Err(self.invalid(&format!("[{key}] must be a single value"))),
        }
    }

    /// Numbers and booleans may come with or without quotes, so all are read as text.
    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.scalar(key)?.map(|scalar| scalar.text.into_owned()))
    }

    pub fn parse<T: std::str::FromStr>(&mut self, key: &str, expected: &str) -> Result<Option<T>> {
        let parsed = self.text(key)?.map(|text| text.parse()).transpose();
        parsed.map_err(|_| self.invalid(&format!("[{key}] must be {expected}")))
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.parse(key, "[true] or [false]")
    }

    pub fn count(&mut self, key: &str) -> Result<Option<u32>> {
        self.parse(key, "a whole number from 0 up")
    }

    pub fn date_format(&mut self, key: &str) -> Result<Option<DateFormat>> {
        self.text(key)?.map(|format| DateFormat::new(&format)).transpose()
    }

    /// A list of strings, or one string.
    pub fn strings(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        if self.remaining.get(key).is_some_and(Value::is_string) {
            return Ok(self.take(key)?.map(|only| vec![only]));
        }
        self.take(key)
    }

    /// For a parameter of which only the default is implemented.
    pub fn accept_only(&mut self, key: &str, default: Value) -> Result<()> {
        let spelled = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        match self.take::<Value>(key)?.as_ref().map(spelled) {
            Some(given) if given != spelled(&default) => Err(self.unsupported(key, &given)),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.remaining.keys().next() {
            Some(key) => Err(self.refusal(&format!("the parameter [{}]", preview(key)))),
            None => Ok(()),
        }
    }

    pub fn unsupported(&self, key: &str, value: &str) -> Error {
        self.refusal(&format!("[{key}] set to [{}]", preview(value)))
    }

    fn refusal(&self, what: &str) -> Error {
        let error = Error::unsupported(format_args!("{what} on {}", self.owner));
        ErrorKind::MapperParsing.because(error.reason())
    }

    pub fn invalid(&self, problem: &str) -> Error {
        ErrorKind::MapperParsing.because(format!("Failed to parse {}: {problem}", self.owner))
    }
}
