//! Merges an update into a mapping. Nothing may change what indexed values mean, and nothing is
//! ever removed.

use std::collections::BTreeSet;

use super::definition::{FieldDefinition, ObjectDefinition, Property, RootDefinition};
use super::{Definitions, FieldType, Mapping, MappingUpdate, parent_of};
use crate::error::{Error, Result};
use crate::settings::IndexSettings;

impl Mapping {
    /// The mapping with the update applied. Existing fields keep their ids.
    pub fn merge(&self, update: MappingUpdate, settings: &IndexSettings) -> Result<Mapping> {
        let mut merged = Definitions::from(self.clone());
        if update.is_dynamic {
            merged.add_missing(update.definitions);
        } else {
            merged.merge_root(update.definitions.root)?;
            for (name, property) in update.definitions.properties {
                merged.merge_property(&name, property)?;
            }
        }
        merged.check_limits(self.entries.len(), settings)?;
        merged.check_references()?;
        let merged = Mapping::from(merged);
        merged.check_analysis(settings)?;
        Ok(merged)
    }
}

impl Definitions {
    /// Two documents may race to map a name in different ways. The first wins, and the other is
    /// parsed again: all it asked for is then either mapped, or inside a field and so refused.
    fn add_missing(&mut self, update: Definitions) {
        let mut added = BTreeSet::new();
        for (name, property) in update.properties {
            let has_a_place = parent_of(&name).is_none_or(|parent| match property {
                Property::MultiField(_) => added.contains(parent),
                _ => matches!(self.properties.get(parent), Some(Property::Object(_))),
            });
            if has_a_place && !self.properties.contains_key(&name) {
                added.insert(name.clone());
                self.properties.insert(name, property);
            }
        }
    }

    fn merge_root(&mut self, update: RootDefinition) -> Result<()> {
        // A new index starts from the empty mapping, in which nothing is settled yet.
        let is_new = *self == Definitions::default();
        let root = &mut self.root;
        if is_new {
            *root = update;
            return Ok(());
        }
        let was_required = root.routing_required.unwrap_or(false);
        if update.routing_required.is_some_and(|required| required != was_required) {
            return Err(conflict("_routing", "required"));
        }
        if update.timestamp_required && !root.timestamp_required {
            return Err(conflict("_data_stream_timestamp", "enabled"));
        }
        let had_source = root.source_enabled.unwrap_or(true);
        if update.source_enabled.is_some_and(|enabled| enabled != had_source) {
            return Err(conflict("_source", "enabled"));
        }
        for (parameter, old, new) in [
            ("includes", &root.source_includes, &update.source_includes),
            ("excludes", &root.source_excludes, &update.source_excludes),
        ] {
            if !new.is_empty() && new != old {
                return Err(conflict("_source", parameter));
            }
        }
        root.object.merge("_doc", update.object)?;
        root.date_detection = update.date_detection.or(root.date_detection);
        root.numeric_detection = update.numeric_detection.or(root.numeric_detection);
        root.dynamic_date_formats =
            update.dynamic_date_formats.or(root.dynamic_date_formats.take());
        root.dynamic_templates = update.dynamic_templates.or(root.dynamic_templates.take());
        root.meta = update.meta.or(root.meta.take());
        Ok(())
    }

    /// The parent of `name` must have been merged before.
    pub(super) fn merge_property(&mut self, name: &str, update: Property) -> Result<()> {
        match (self.properties.get_mut(name), update) {
            (None, update) => {
                self.properties.insert(name.to_owned(), update);
                Ok(())
            }
            (Some(Property::Object(object)), Property::Object(update)) => {
                object.merge(name, update)
            }
            (Some(Property::Field(field)), Property::Field(update))
            | (Some(Property::MultiField(field)), Property::MultiField(update)) => {
                field.merge(name, *update)
            }
            (Some(Property::Alias(path)), Property::Alias(update)) => {
                *path = update;
                Ok(())
            }
            (Some(Property::Alias(_)), _) | (_, Property::Alias(_)) => {
                Err(Error::illegal_argument(format!(
                    "Cannot merge a field alias mapping [{name}] with one that is no alias"
                )))
            }
            _ => Err(Error::illegal_argument(format!(
                "can't merge a non object mapping [{name}] with an object mapping"
            ))),
        }
    }
}

impl ObjectDefinition {
    fn merge(&mut self, name: &str, update: ObjectDefinition) -> Result<()> {
        if update.enabled.is_some_and(|enabled| enabled != self.is_enabled()) {
            return Err(conflict(name, "enabled"));
        }
        if self.nesting.is_some() != update.nesting.is_some() {
            return Err(Error::illegal_argument(format!(
                "can't merge a non-nested mapping [{name}] with a nested mapping"
            )));
        }
        if self.nesting != update.nesting {
            return Err(conflict(name, "include_in_*"));
        }
        self.dynamic = update.dynamic.or(self.dynamic);
        Ok(())
    }
}

impl FieldDefinition {
    /// An update replaces the definition: a parameter that it leaves out returns to its default.
    fn merge(&mut self, name: &str, update: FieldDefinition) -> Result<()> {
        let (old_type, new_type) = (self.type_name(), update.type_name());
        if old_type != new_type {
            return Err(Error::illegal_argument(format!(
                "mapper [{name}] cannot be changed from type [{old_type}] to [{new_type}]"
            )));
        }
        let type_parameter = match self.field_type {
            FieldType::Date(..) | FieldType::Range(_) => "format",
            _ => "scaling_factor",
        };
        let (text, new_text) = (&self.text, &update.text);
        let contexts = |field: &Self| field.completion.as_ref().map(|it| it.contexts.clone());
        let preserved = |field: &Self| {
            let options = field.completion.as_ref();
            options.map(|it| (it.preserve_separators, it.preserve_position_increments))
        };
        let fixed = [
            (type_parameter, self.field_type == update.field_type),
            ("index", self.index == update.index),
            ("doc_values", self.doc_values == update.doc_values),
            ("store", self.store == update.store),
            ("null_value", self.stored_null() == update.stored_null()),
            ("analyzer", text.analyzer == new_text.analyzer),
            ("normalizer", text.normalizer == new_text.normalizer),
            ("position_increment_gap", text.position_gap == new_text.position_gap),
            ("norms", new_text.omits_norms || !text.omits_norms),
            ("index_options", text.recorded == new_text.recorded),
            ("term_vector", text.term_vector == new_text.term_vector),
            ("enable_position_increments", self.token_count == update.token_count),
            ("contexts", contexts(self) == contexts(&update)),
            ("preserve_*", preserved(self) == preserved(&update)),
        ];
        if let Some((parameter, _)) = fixed.into_iter().find(|(_, is_same)| !is_same) {
            return Err(conflict(name, parameter));
        }
        *self = update;
        Ok(())
    }
}

fn conflict(name: &str, parameter: &str) -> Error {
    Error::illegal_argument(format!(
        "Mapper for [{name}] conflicts with existing mapper: Cannot update parameter [{parameter}]"
    ))
}
