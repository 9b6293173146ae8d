//! The analyzers of an index: those that its settings define, and then those that are built in.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::options::Options;
use super::{Analyzer, POSITION_GAP, built_in, char_filters, filters, tokenizers};
use crate::error::{Error, Result};

/// In one analyzer.
const MAX_COMPONENTS: usize = 64;
const MAX_POSITION_GAP: usize = 1_000_000;

/// How far the sizes of n-grams, and of shingles, may spread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub ngram_diff: usize,
    pub shingle_diff: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { ngram_diff: 1, shingle_diff: 3 }
    }
}

/// Each component is a name, or a definition.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recipe {
    pub char_filters: Vec<Value>,
    /// A normalizer has none.
    pub tokenizer: Option<Value>,
    pub filters: Vec<Value>,
}

/// The object `index.analysis`.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Definitions {
    analyzer: Map<String, Value>,
    normalizer: Map<String, Value>,
    char_filter: Map<String, Value>,
    tokenizer: Map<String, Value>,
    filter: Map<String, Value>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    definitions: Definitions,
    limits: Limits,
    analyzers: BTreeMap<String, Arc<Analyzer>>,
    normalizers: BTreeMap<String, Arc<Analyzer>>,
}

impl PartialEq for Catalog {
    fn eq(&self, other: &Catalog) -> bool {
        self.definitions == other.definitions
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.definitions.fmt(formatter)
    }
}

impl Catalog {
    /// Checks every definition, also those that nothing uses.
    pub fn new(analysis: Value, limits: Limits) -> Result<Catalog> {
        let definitions = Definitions::deserialize(analysis)
            .map_err(|error| Error::illegal_argument(format!("in [index.analysis]: {error}")))?;
        let mut catalog = Catalog { definitions, limits, ..Catalog::default() };
        catalog.check_components()?;
        for (name, definition) in catalog.definitions.analyzer.clone() {
            let analyzer = catalog.define_analyzer(&name, definition)?;
            catalog.analyzers.insert(name, Arc::new(analyzer));
        }
        for (name, definition) in catalog.definitions.normalizer.clone() {
            let normalizer = catalog.define_normalizer(&name, definition)?;
            catalog.normalizers.insert(name, Arc::new(normalizer));
        }
        Ok(catalog)
    }

    pub fn defines(&self, analyzer: &str) -> bool {
        self.analyzers.contains_key(analyzer)
    }

    /// Whether the index puts the analyzer together from components.
    pub fn is_custom(&self, analyzer: &str) -> bool {
        let definition = self.definitions.analyzer.get(analyzer);
        definition.is_some_and(|it| it.get("type").is_none_or(|kind| kind == "custom"))
    }

    pub fn analyzer(&self, name: &str) -> Result<Arc<Analyzer>> {
        let found = self.analyzers.get(name).cloned().or_else(|| built_in::analyzer(name));
        found.ok_or_else(|| unknown("analyzer", name))
    }

    pub fn normalizer(&self, name: &str) -> Result<Arc<Analyzer>> {
        let found = self.normalizers.get(name).cloned().or_else(|| built_in::normalizer(name));
        found.ok_or_else(|| unknown("normalizer", name))
    }

    pub fn assemble(&self, recipe: Recipe) -> Result<Analyzer> {
        let Recipe { char_filters, tokenizer, filters } = recipe;
        if char_filters.len() + filters.len() > MAX_COMPONENTS {
            return Err(Error::illegal_argument(format!(
                "an analyzer may have at most [{MAX_COMPONENTS}] filters"
            )));
        }
        let (defined, limits) = (&self.definitions, self.limits);
        let is_normalizer = tokenizer.is_none();
        let check = |kind: &str, name: &str, normalizes: bool| match is_normalizer && !normalizes {
            true => Err(Error::illegal_argument(format!(
                "Custom normalizer may not use {kind} [{name}]"
            ))),
            false => Ok(()),
        };

        let part = tokenizer.unwrap_or_else(|| json!("keyword"));
        let build = |kind: &str, options: &mut Options| tokenizers::build(kind, options, limits);
        let (name, tokenizer) = component("tokenizer", part, &defined.tokenizer, build)?;
        let mut analyzer = Analyzer::new(name, tokenizer);
        for part in char_filters {
            let (name, filter) =
                component("char_filter", part, &defined.char_filter, char_filters::build)?;
            check("char filter", &name, filter.normalizes)?;
            analyzer.char_filters.push((name, filter));
        }
        for part in filters {
            let build = |kind: &str, options: &mut Options| {
                filters::build(kind, options, limits, &analyzer)
            };
            let (name, filter) = component("filter", part, &defined.filter, build)?;
            check("filter", &name, filter.normalizer().is_some())?;
            analyzer.filters.push((name, filter));
        }
        Ok(analyzer)
    }

    fn check_components(&self) -> Result<()> {
        let Definitions { char_filter, tokenizer, filter, .. } = &self.definitions;
        let plain = || Recipe { tokenizer: Some(json!("whitespace")), ..Recipe::default() };
        let recipes = (char_filter.keys())
            .map(|name| Recipe { char_filters: vec![json!(name)], ..plain() })
            .chain(tokenizer.keys().map(|name| Recipe { tokenizer: Some(json!(name)), ..plain() }))
            .chain(filter.keys().map(|name| Recipe { filters: vec![json!(name)], ..plain() }));
        recipes.into_iter().try_for_each(|recipe| self.assemble(recipe).map(drop))
    }

    fn define_analyzer(&self, name: &str, definition: Value) -> Result<Analyzer> {
        let mut options = Options::new(format!("analyzer [{name}]"), definition)?;
        if name.starts_with('_') {
            return Err(options.invalid("its name must not start with [_]"));
        }
        let mut analyzer = match options.text_or("type", "custom")?.as_str() {
            "custom" => {
                let tokenizer = Some(options.required_text("tokenizer")?.into());
                self.assemble(Recipe { tokenizer, ..filters_of(&mut options)? })?
            }
            // Its components are the built-in ones, whatever this index calls by their names.
            kind => Catalog::default().assemble(built_in::recipe(kind, &mut options)?)?,
        };
        analyzer.position_gap =
            options.number("position_increment_gap", POSITION_GAP, 0..=MAX_POSITION_GAP)?;
        options.finish().map(|()| analyzer)
    }

    fn define_normalizer(&self, name: &str, definition: Value) -> Result<Analyzer> {
        let mut options = Options::new(format!("normalizer [{name}]"), definition)?;
        let recipe = match options.text_or("type", "custom")?.as_str() {
            "custom" => filters_of(&mut options)?,
            "lowercase" => {
                Recipe { filters: vec![json!({"type": "lowercase"})], ..Recipe::default() }
            }
            kind => return Err(unknown("normalizer", kind)),
        };
        options.finish()?;
        self.assemble(recipe)
    }
}

fn filters_of(options: &mut Options) -> Result<Recipe> {
    let mut names = |option| -> Result<Vec<Value>> {
        Ok(options.list(option)?.into_iter().flatten().map(Value::from).collect())
    };
    Ok(Recipe { char_filters: names("char_filter")?, tokenizer: None, filters: names("filter")? })
}

/// `build` takes the component's type and options, and finds nothing for a type that it lacks.
fn component<T>(
    role: &str,
    part: Value,
    defined: &Map<String, Value>,
    build: impl FnOnce(&str, &mut Options) -> Result<Option<T>>,
) -> Result<(String, T)> {
    let (name, definition) = match part {
        Value::String(name) => {
            let definition =
                defined.get(&name).cloned().unwrap_or_else(|| built_in::preset(role, &name));
            (name, definition)
        }
        inline => (format!("__anonymous__{}", inline["type"].as_str().unwrap_or_default()), inline),
    };
    let mut options = Options::new(format!("{role} [{name}]"), definition)?;
    let kind = options.required_text("type")?;
    let component = build(&kind, &mut options)?.ok_or_else(|| unknown(role, &kind))?;
    options.finish().map(|()| (name, component))
}

pub(super) fn unknown(role: &str, name: &str) -> Error {
    Error::illegal_argument(format!(
        "failed to find {role} [{name}]: it is not defined in the index's settings, and not one that Keelson supports"
    ))
}
