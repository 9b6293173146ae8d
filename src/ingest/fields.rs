//! The processors that add, move and remove fields.

use serde::Deserialize;

use super::Document;
use super::document::{absent, refusal};
use super::pipeline::Processor;
use super::template::{Template, ValueTemplate};
use crate::error::{Error, Result};
use crate::script::{Key, Value};
use crate::search::Loose;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Set {
    field: Template,
    value: Option<ValueTemplate>,
    copy_from: Option<String>,
    #[serde(rename = "override")]
    overrides: Option<Loose<bool>>,
    #[serde(default)]
    ignore_empty_value: Loose<bool>,
}

impl Processor for Set {
    fn check(&self) -> Result<()> {
        one_of("[value] or [copy_from]", self.value.is_some(), self.copy_from.is_some())
    }

    fn run(&self, document: &mut Document) -> Result<()> {
        let (path, skips_empty) = (self.field.render(document)?, self.ignore_empty_value.0);
        if self.overrides.is_some_and(|it| !it.0) && document.get(&path, true)?.is_some() {
            return Ok(());
        }
        let value = match (&self.value, self.copy_from.as_deref().unwrap_or_default()) {
            (Some(template), _) => template.render(document)?,
            (None, origin) => {
                let found = document.find(origin).or(skips_empty.then_some(Value::Null));
                document.heap.duplicate(&found.ok_or_else(|| absent(origin))?)?
            }
        };
        let is_empty = value.is_null() || value.as_text().is_some_and(|text| text.is_empty());
        if is_empty && skips_empty { Ok(()) } else { document.set(&path, value) }
    }
}

fn one_of(options: &str, has_one: bool, has_other: bool) -> Result<()> {
    if has_one != has_other {
        return Ok(());
    }
    Err(Error::illegal_argument(format!("it needs either {options}")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Append {
    field: Template,
    value: ValueTemplate,
    allow_duplicates: Option<Loose<bool>>,
}

impl Processor for Append {
    fn run(&self, document: &mut Document) -> Result<()> {
        let path = self.field.render(document)?;
        let values = match self.value.render(document)? {
            list @ Value::List(_) => document.heap.items(&list)?,
            one => vec![one],
        };
        document.append(&path, values, self.allow_duplicates.is_none_or(|it| it.0))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Remove {
    field: Option<Paths>,
    /// Removes all but these.
    keep: Option<Paths>,
    #[serde(default)]
    ignore_missing: Loose<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a field, or a list of them")]
enum Paths {
    One(Template),
    Many(Vec<Template>),
}

impl Paths {
    fn render(&self, document: &mut Document) -> Result<Vec<String>> {
        match self {
            Paths::One(path) => Ok(vec![path.render(document)?]),
            Paths::Many(paths) => paths.iter().map(|path| path.render(document)).collect(),
        }
    }
}

impl Processor for Remove {
    fn check(&self) -> Result<()> {
        one_of("[field] or [keep]", self.field.is_some(), self.keep.is_some())
    }

    fn run(&self, document: &mut Document) -> Result<()> {
        let Some(paths) = self.field.as_ref().or(self.keep.as_ref()) else { return Ok(()) };
        let mut paths = paths.render(document)?;
        if self.field.is_some() {
            return paths.iter().try_for_each(|path| match document.remove(path)? {
                None if !self.ignore_missing.0 => Err(absent(path)),
                _ => Ok(()),
            });
        }
        paths.extend(["_index", "_id", "_routing", "_type", "_version"].map(str::to_owned));
        let kept: Vec<_> = paths.iter().filter_map(|it| Some((it, document.find(it)?))).collect();
        if let Some(Value::Map(root)) = document.find("") {
            document.heap.map_mut(root, 0)?.clear();
        }
        kept.into_iter().try_for_each(|(path, value)| document.set(path, value))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rename {
    field: Template,
    target_field: Template,
    #[serde(default)]
    ignore_missing: Loose<bool>,
    #[serde(default, rename = "override")]
    overrides: Loose<bool>,
}

impl Processor for Rename {
    fn run(&self, document: &mut Document) -> Result<()> {
        let (from, to) = (self.field.render(document)?, self.target_field.render(document)?);
        match document.find(&from) {
            None if self.ignore_missing.0 => Ok(()),
            None => Err(refusal(&from, "doesn't exist")),
            // Metadata that is not given is there as null.
            Some(_) if !self.overrides.0 && document.get(&to, true)?.is_some() => {
                Err(refusal(&to, "already exists"))
            }
            Some(value) => {
                document.remove(&from)?;
                let moved = document.set(&to, value.clone());
                moved.or_else(|error| document.set(&from, value).and(Err(error)))
            }
        }
    }
}

/// Turns a key with dots into objects.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DotExpander {
    /// Or `*` for all.
    field: String,
    #[serde(default)]
    path: String,
    #[serde(default, rename = "override")]
    overrides: Loose<bool>,
}

impl Processor for DotExpander {
    fn run(&self, document: &mut Document) -> Result<()> {
        let Some(Value::Map(map)) = document.find(&self.path) else { return Ok(()) };
        let keys = document.heap.map(map).keys().filter_map(|key| match key {
            Key::Text(key) if key.contains('.') && (self.field == "*" || self.field == **key) => {
                Some(key.clone())
            }
            _ => None,
        });
        for key in keys.collect::<Vec<_>>() {
            let value = document.heap.remove(map, &Key::Text(key.clone()))?.into();
            let path =
                if self.path.is_empty() { key.to_string() } else { format!("{}.{key}", self.path) };
            match document.find(&path) {
                Some(_) if !self.overrides.0 => document.append(&path, vec![value], true)?,
                _ => document.set(&path, value)?,
            }
        }
        Ok(())
    }
}
