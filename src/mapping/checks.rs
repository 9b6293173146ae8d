//! What must hold between the parts of a mapping, and between it and the settings of its index.

use super::definition::Property;
use super::{Definitions, Mapping, ancestors};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::IndexSettings;

/// Holds whatever `index.mapping.depth.limit` says, since showing a mapping recurses.
pub(super) const MAX_DEPTH: usize = 50;

impl Mapping {
    /// Fails if a field names an analyzer or a normalizer that the index lacks.
    pub fn check_analysis(&self, settings: &IndexSettings) -> Result<()> {
        self.fields.iter().try_for_each(|field| {
            field.definition.text.check(settings.analysis()).map_err(|error| {
                let reason = format!("Failed to parse field [{}]: {error}", field.name);
                ErrorKind::MapperParsing.because(reason)
            })
        })
    }
}

impl Definitions {
    /// A limit that was lowered later only keeps new things out, which are those from `first_new`.
    pub(super) fn check_limits(&self, first_new: usize, settings: &IndexSettings) -> Result<()> {
        let added = &self.properties[first_new..];
        if !added.is_empty() {
            check_field_count(self.properties.len(), settings)?;
        }
        for (name, property) in added {
            if let Property::Object(_) = property {
                check_depth(name, settings.depth_limit)?;
            }
        }
        let limit = settings.nested_fields_limit;
        let nested_count = || self.properties.values().filter(|it| is_nested(it)).count();
        if added.values().any(is_nested) && nested_count() > limit {
            return Err(Error::illegal_argument(format!(
                "Limit of nested fields [{limit}] has been exceeded: see [index.mapping.nested_fields.limit]"
            )));
        }
        Ok(())
    }

    /// Checks what aliases and `copy_to` name.
    pub(super) fn check_references(&self) -> Result<()> {
        self.properties.iter().try_for_each(|(name, property)| match property {
            Property::Alias(path) => self.check_alias(name, path),
            Property::Field(field) => {
                field.copy_to.iter().try_for_each(|target| self.check_copy(name, target))
            }
            Property::Object(_) | Property::MultiField(_) => Ok(()),
        })
    }

    fn check_alias(&self, name: &str, path: &str) -> Result<()> {
        let problem = match self.properties.get(path) {
            Some(Property::Alias(_)) => "an alias cannot refer to another alias",
            None | Some(Property::Object(_)) => "an alias must refer to an existing field",
            _ if self.scopes(name).next() != self.scopes(path).next() => {
                "an alias must have the same nested scope as its target"
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::MapperParsing
            .because(format!("Invalid [path] value [{path}] for field alias [{name}]: {problem}")))
    }

    fn check_copy(&self, name: &str, target: &str) -> Result<()> {
        let is_above = |scope| self.scopes(name).any(|own| own == scope);
        let problem = match self.properties.get(target) {
            Some(Property::Object(_) | Property::MultiField(_)) => "an object or a multi-field",
            Some(Property::Alias(_)) => "an alias",
            _ if !self.scopes(target).next().is_none_or(is_above) => {
                "which is in a nested object that does not hold it"
            }
            _ => return Ok(()),
        };
        Err(Error::illegal_argument(format!(
            "[copy_to] of [{name}] cannot name [{target}], {problem}"
        )))
    }

    /// The nested objects that hold `name`, from the nearest outwards.
    fn scopes<'a>(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        ancestors(name).filter(|object| self.properties.get(*object).is_some_and(is_nested))
    }
}

fn is_nested(property: &Property) -> bool {
    matches!(property, Property::Object(object) if object.nesting.is_some())
}

/// Objects and multi-fields count too.
pub(super) fn check_field_count(count: usize, settings: &IndexSettings) -> Result<()> {
    let limit = settings.total_fields_limit;
    if count <= limit {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "Limit of total fields [{limit}] has been exceeded: see [index.mapping.total_fields.limit]"
    )))
}

/// Fields of the root are at depth 1, so those of an object without a dot in its name are at 2.
pub(super) fn check_depth(object: &str, limit: usize) -> Result<()> {
    let limit = limit.min(MAX_DEPTH);
    if object.matches('.').count() + 2 <= limit {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "Limit of mapping depth [{limit}] has been exceeded due to object field [{object}]"
    )))
}
