//! A script as a request spells it, and as the cluster stores it.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::parser;
use super::tree::{Global, Language, Program};
use crate::error::{Error, ErrorKind, Result};

/// A source, or an object with its `source` or `id`, `lang` and `params`.
///
/// It is compiled on first use, so that a mistake in it is a `script_exception` wherever it stands.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
pub(crate) struct Script(Arc<Parts>);

struct Parts {
    definition: Definition,
    program: OnceLock<Result<Arc<Program>>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a source, or an object with a [source]")]
struct Definition {
    #[serde(alias = "inline")]
    source: Option<String>,
    id: Option<String>,
    lang: Language,
    params: Map<String, Json>,
    /// Only templates have any that matter.
    options: Map<String, Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredScript {
    lang: Language,
    source: String,
}

impl StoredScript {
    pub fn check(&self) -> Result<()> {
        parser::parse(&self.source, self.lang).map(drop)
    }
}

impl TryFrom<Json> for Script {
    type Error = Error;

    fn try_from(json: Json) -> Result<Script> {
        let definition = match json {
            Json::String(source) => Definition { source: Some(source), ..Definition::default() },
            other => Definition::deserialize(&other)
                .map_err(|why| ErrorKind::Parse.because(format!("[script] {why}")))?,
        };
        if definition.source.is_some() == definition.id.is_some() {
            return Err(Error::illegal_argument("[script] needs either a [source] or an [id]"));
        }
        Ok(definition.into())
    }
}

impl From<Definition> for Script {
    fn from(definition: Definition) -> Script {
        Script(Arc::new(Parts { definition, program: OnceLock::new() }))
    }
}

impl From<Script> for Json {
    fn from(script: Script) -> Json {
        json!(script.0.definition)
    }
}

impl Script {
    /// With the source of the stored script that it names, if it does.
    pub fn filled_in<'a>(&self, find: impl Fn(&str) -> Option<&'a StoredScript>) -> Result<Script> {
        let Some(id) = &self.0.definition.id else {
            return Ok(self.clone());
        };
        let StoredScript { lang, source } = find(id).ok_or_else(|| not_stored(id))?.clone();
        Ok(Definition { source: Some(source), id: None, lang, ..self.0.definition.clone() }.into())
    }

    pub fn check(&self) -> Result<()> {
        self.program().map(drop)
    }

    pub fn source(&self) -> &str {
        self.0.definition.source.as_deref().unwrap_or_default()
    }

    pub fn uses_score(&self) -> bool {
        self.program().is_ok_and(|program| program.globals.contains(&Global::Score))
    }

    /// Whether it reads the clock or draws random numbers.
    pub fn is_volatile(&self) -> bool {
        self.program().is_ok_and(|program| program.is_volatile)
    }

    pub(super) fn params(&self) -> &Map<String, Json> {
        &self.0.definition.params
    }

    pub(super) fn program(&self) -> Result<&Arc<Program>> {
        let compile = || match &self.0.definition {
            Definition { id: Some(id), .. } => Err(not_stored(id)),
            Definition { lang, .. } => parser::parse(self.source(), *lang).map(Arc::new),
        };
        self.0.program.get_or_init(compile).as_ref().map_err(Error::clone)
    }
}

/// Fills in every stored script that is named anywhere in a search. Returns whether there was one.
pub(crate) fn fill_in_stored<'a>(
    json: &mut Json,
    find: &impl Fn(&str) -> Option<&'a StoredScript>,
) -> Result<bool> {
    let mut has_changed = false;
    match json {
        Json::Array(items) => {
            for item in items {
                has_changed |= fill_in_stored(item, find)?;
            }
        }
        Json::Object(members) => {
            for (key, value) in members {
                let names_script = key == "script" && value.get("id").is_some_and(Json::is_string);
                // A `terms` lookup on a field of that name has an id too, but is no script.
                if let Some(Ok(script)) = names_script.then(|| Script::try_from(value.clone())) {
                    *value = script.filled_in(find)?.into();
                    has_changed = true;
                } else {
                    has_changed |= fill_in_stored(value, find)?;
                }
            }
        }
        _ => {}
    }
    Ok(has_changed)
}

fn not_stored(id: &str) -> Error {
    ErrorKind::ResourceNotFound.because(format!("unable to find script [{id}] in cluster state"))
}
