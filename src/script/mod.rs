//! Scripts in a part of Painless: one expression over numbers, booleans, strings and `params`.
//!
//! A source is cut into tokens and parsed into a tree when its request is read, so a script that
//! cannot run is refused before any search starts. Arithmetic is Java's. There are no loops, and
//! the source's length and the tree's height are bounded, so every run is short.

mod evaluate;
mod functions;
mod parser;
#[cfg(test)]
mod tests;
mod tokens;
mod value;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use self::parser::Expression;
pub(crate) use self::value::Value;
use crate::error::{Error, ErrorKind, Result};

const MAX_SOURCE_BYTES: usize = 65_535;

/// A source, or an object with its `source`, `lang` and `params`.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct Script {
    expression: Expression,
    language: Language,
    params: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Language {
    #[default]
    Painless,
    /// Lucene's expressions, in which parameters are bare names and all values are doubles.
    Expression,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Definition {
    #[serde(alias = "inline")]
    source: Option<String>,
    id: Option<String>,
    lang: Language,
    params: Map<String, Json>,
}

impl TryFrom<Json> for Script {
    type Error = Error;

    fn try_from(json: Json) -> Result<Script> {
        let definition = match json {
            Json::String(source) => Definition { source: Some(source), ..Definition::default() },
            other => Definition::deserialize(&other)
                .map_err(|why| ErrorKind::Parse.because(format!("[script] {why}")))?,
        };
        let Definition { source, id, lang: language, params } = definition;
        if id.is_some() {
            return Err(Error::unsupported("stored scripts"));
        }
        let source = source.ok_or_else(|| Error::illegal_argument("[script] needs a [source]"))?;
        if source.len() > MAX_SOURCE_BYTES {
            return Err(compile_error(format!("a script has at most {MAX_SOURCE_BYTES} bytes")));
        }
        let params = Value::from_members(&params);
        Ok(Script { expression: parser::parse(&source, language)?, language, params })
    }
}

impl Script {
    /// `variables` are added to the script's own `params`.
    pub fn run(&self, variables: &[(&str, Value)]) -> Result<Value> {
        evaluate::Scope { script: self, variables }.evaluate(&self.expression)
    }

    /// Runs a script that has to say yes or no.
    pub fn test(&self, variables: &[(&str, Value)]) -> Result<bool> {
        let result = self.run(variables)?;
        match self.language {
            Language::Painless => result.boolean(),
            Language::Expression => Ok(result.double()? == 1.0),
        }
    }
}

fn compile_error(why: impl std::fmt::Display) -> Error {
    ErrorKind::Script.because(format!("compile error: {why}"))
}

fn runtime_error(why: impl std::fmt::Display) -> Error {
    ErrorKind::Script.because(format!("runtime error: {why}"))
}
