//! What a request or a template says about an index to come, and how several of those add up.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Aliases;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{Mapping, MappingUpdate};
use crate::settings::{GivenSettings, IndexSettings};

type Members = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Members")]
pub(crate) struct Blueprint {
    #[serde(skip_serializing_if = "is_default")]
    pub settings: GivenSettings,
    /// As they were written.
    #[serde(skip_serializing_if = "is_default")]
    pub mappings: Members,
    #[serde(skip_serializing_if = "is_default")]
    pub aliases: Aliases,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TryFrom<Members> for Blueprint {
    type Error = Error;

    fn try_from(members: Members) -> Result<Blueprint> {
        let mut blueprint = Blueprint::default();
        for (key, value) in members.into_iter().filter(|(_, value)| !value.is_null()) {
            let malformed =
                |why| ErrorKind::Parse.because(format!("failed to parse [{key}]: {why}"));
            match key.as_str() {
                "settings" => blueprint.settings = value.try_into()?,
                "aliases" => blueprint.aliases = Aliases::deserialize(value).map_err(malformed)?,
                "mappings" => {
                    MappingUpdate::from_json(value.clone())?;
                    blueprint.mappings = Members::deserialize(value).map_err(malformed)?;
                }
                _ => {
                    return Err(ErrorKind::Parse.because(format!(
                        "unknown key [{key}]: an index has [settings], [mappings] and [aliases]"
                    )));
                }
            }
        }
        Ok(blueprint)
    }
}

impl Blueprint {
    /// `later` replaces the settings, aliases and fields that it names.
    pub fn overlay(&mut self, later: &Blueprint) {
        self.settings.0.extend(later.settings.0.clone());
        self.aliases.extend(later.aliases.clone());
        overlay_object(&mut self.mappings, later.mappings.clone());
    }

    /// Fails where the parts don't fit each other.
    pub fn build(&self) -> Result<(IndexSettings, Mapping)> {
        let settings = IndexSettings::try_from(self.settings.0.clone())?;
        let update = MappingUpdate::from_json(self.mappings.clone().into())?;
        let mapping = Mapping::default().merge(update, &settings)?;
        if settings.routing_partition_size > 1 && !mapping.routing_required() {
            return Err(Error::illegal_argument(
                "a partitioned index must have routing required: set [_routing.required] in its \
                 mapping",
            ));
        }
        Ok((settings, mapping))
    }

    #[cfg(test)]
    pub fn of(json: Value) -> Result<Blueprint> {
        Members::deserialize(json).unwrap().try_into()
    }
}

/// A mapping was checked when it was read, which bounds these recursions.
fn overlay_object(earlier: &mut Members, later: Members) {
    for (key, value) in later {
        match (key.as_str(), earlier.entry(&key).or_insert(Value::Null), value) {
            ("properties", properties, Value::Object(later)) => {
                later.into_iter().for_each(|(name, field)| overlay_field(properties, &name, field));
            }
            ("dynamic_templates", Value::Array(earlier), Value::Array(later)) => {
                let name = |template: &Value| template.as_object()?.keys().next().cloned();
                for template in later {
                    match earlier.iter_mut().find(|other| name(other) == name(&template)) {
                        Some(namesake) => *namesake = template,
                        None => earlier.push(template),
                    }
                }
            }
            (_, Value::Object(earlier), Value::Object(later)) => earlier.extend(later),
            (_, earlier, later) => *earlier = later,
        }
    }
}

fn overlay_field(properties: &mut Value, name: &str, later: Value) {
    let is_object = |field: &Value| {
        matches!(field["type"].as_str(), None | Some("object" | "nested")) && field.is_object()
    };
    let dotted = name.split_once('.').filter(|(first, rest)| !first.is_empty() && !rest.is_empty());
    let earlier = &mut properties[dotted.map_or(name, |(first, _)| first)];
    if dotted.is_none() && !is_object(&later) {
        return *earlier = later;
    }
    if !is_object(earlier) {
        *earlier = Members::new().into();
    }
    match (dotted, earlier, later) {
        (Some((_, rest)), object, later) => overlay_field(&mut object["properties"], rest, later),
        (None, Value::Object(earlier), Value::Object(later)) => overlay_object(earlier, later),
        _ => unreachable!("both are objects"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_later_field_replaces_its_namesake_however_it_is_spelt() {
        let layers = [
            json!({"properties": {"a.b": {"type": "keyword", "ignore_above": 5}, "a.c": {"type": "ip"}}}),
            json!({"properties": {"a": {"dynamic": "strict", "properties": {"b": {"type": "long"}}}}}),
        ];
        let mut sum = Blueprint::default();
        for mappings in layers {
            sum.overlay(&Blueprint::of(json!({"mappings": mappings})).unwrap());
        }
        let inner = json!({"b": {"type": "long"}, "c": {"type": "ip"}});
        let expected = json!({"properties": {"a": {"dynamic": "strict", "properties": inner}}});
        assert_eq!(sum.build().unwrap().1.to_json(), expected);
    }
}
