//! Templates: what a new index gets because of its name.
//!
//! Of the index templates that match, the one with the highest priority applies, after its
//! components. Only if none matches do the legacy templates apply, all of them by their order.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::blueprint::is_default;
use super::{Blueprint, ClusterState, index_name};
use crate::error::{Error, ErrorKind, Result};
use crate::{json, wildcard};

/// In the name of an alias, this stands for the name of the new index.
const INDEX_PLACEHOLDER: &str = "{index}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LegacyTemplate {
    #[serde(default)]
    pub order: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<i64>,
    #[serde(default, alias = "template", deserialize_with = "json::strings")]
    pub index_patterns: Vec<String>,
    #[serde(flatten)]
    pub blueprint: Blueprint,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct IndexTemplate {
    #[serde(deserialize_with = "json::strings")]
    pub index_patterns: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    template: Blueprint,
    pub composed_of: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    ignore_missing_component_templates: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub _meta: Option<Map<String, Value>>,
    /// With this, a name that matches becomes a data stream.
    #[serde(skip_serializing_if = "is_default")]
    pub data_stream: Option<StreamOptions>,
    /// Overrides `action.auto_create_index`.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_auto_create: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    deprecated: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StreamOptions {
    pub hidden: bool,
    allow_custom_routing: bool,
    /// As OpenSearch shows it.
    #[serde(skip_serializing_if = "is_default")]
    timestamp_field: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ComponentTemplate {
    template: Blueprint,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    _meta: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "is_default")]
    deprecated: Option<bool>,
}

impl LegacyTemplate {
    /// Its mappings may count on the analyzers of another, so they can't be tried here.
    pub(super) fn check(&self, name: &str) -> Result<()> {
        check_patterns(name, &self.index_patterns)?;
        check_aliases(&self.blueprint)
    }
}

impl ComponentTemplate {
    /// `state` has it already.
    pub(super) fn check(&self, name: &str, state: &ClusterState) -> Result<()> {
        check_aliases(&self.template)?;
        let users = state.definitions.all::<IndexTemplate>();
        let mut users = users.filter(|(_, user)| user.composed_of.iter().any(|part| part == name));
        users.try_for_each(|(name, user)| user.check_sum(name, state))
    }
}

impl IndexTemplate {
    /// `state` has it already.
    pub(super) fn check(&self, name: &str, state: &ClusterState) -> Result<()> {
        check_patterns(name, &self.index_patterns)?;
        check_aliases(&self.template)?;
        if self.data_stream.as_ref().is_some_and(|options| options.allow_custom_routing) {
            return Err(Error::unsupported("[allow_custom_routing] in a data stream"));
        }
        let timestamp = self.data_stream.as_ref().and_then(|it| it.timestamp_field.as_ref());
        if timestamp.is_some_and(|field| field["name"] != "@timestamp") {
            return Err(Error::unsupported("a [timestamp_field] other than [@timestamp]"));
        }
        let is_missing = |part: &&String| {
            self.requires(part) && state.definitions.get::<ComponentTemplate>(part).is_none()
        };
        if let Some(part) = self.composed_of.iter().find(is_missing) {
            return Err(invalid(name, &format!("the component template [{part}] does not exist")));
        }
        let is_rival = |(other, template): &(&str, &IndexTemplate)| {
            *other != name
                && template.rank() == self.rank()
                && overlap(&template.index_patterns, &self.index_patterns)
        };
        if let Some((rival, _)) = state.definitions.all().find(is_rival) {
            return Err(Error::illegal_argument(format!(
                "index template [{name}] has index patterns [{}] matching patterns from existing \
                 templates [{rival}] that have the same priority [{}]: give it another",
                self.index_patterns.join(", "),
                self.rank()
            )));
        }
        if let Some(stream) = state.data_streams().into_keys().find(|it| !state.makes_stream(it)) {
            let problem = format!("the data stream [{stream}] would be left without a template");
            return Err(invalid(name, &problem));
        }
        self.check_sum(name, state)
    }

    fn check_sum(&self, name: &str, state: &ClusterState) -> Result<()> {
        let sum = self.blueprint(state);
        if self.data_stream.is_some() && !sum.aliases.is_empty() {
            return Err(Error::unsupported("[aliases] for a data stream"));
        }
        sum.build().map(drop).map_err(|why| {
            let reason = format!("index template [{name}] is invalid together with its components");
            Error::illegal_argument(reason).caused_by(why)
        })
    }

    pub(super) fn requires(&self, component: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == component);
        is_in(&self.composed_of) && !is_in(&self.ignore_missing_component_templates)
    }

    fn rank(&self) -> u64 {
        self.priority.unwrap_or(0)
    }

    /// With its components.
    pub fn blueprint(&self, state: &ClusterState) -> Blueprint {
        let mut sum = self.data_stream.as_ref().map_or_else(Blueprint::default, |_| {
            let mappings = serde_json::json!({
                "_data_stream_timestamp": {"enabled": true},
                "properties": {"@timestamp": {"type": "date"}},
            });
            Blueprint {
                mappings: mappings.as_object().cloned().unwrap_or_default(),
                ..Blueprint::default()
            }
        });
        let components = self.composed_of.iter().filter_map(|name| state.definitions.get(name));
        components.for_each(|component: &ComponentTemplate| sum.overlay(&component.template));
        sum.overlay(&self.template);
        sum
    }
}

impl ClusterState {
    pub fn template_for(&self, index: &str) -> Option<(&str, &IndexTemplate)> {
        let all = self.definitions.all::<IndexTemplate>();
        all.filter(|(_, it)| applies(&it.index_patterns, index)).max_by_key(|(_, it)| it.rank())
    }

    pub(super) fn makes_stream(&self, name: &str) -> bool {
        self.template_for(name).is_some_and(|(_, template)| template.data_stream.is_some())
    }

    /// What templates give the index or data stream of this name.
    pub fn blueprint_for(&self, index: &str) -> Blueprint {
        let mut sum = Blueprint::default();
        if let Some((_, template)) = self.template_for(index) {
            sum = template.blueprint(self);
        } else {
            let all = self.definitions.all::<LegacyTemplate>().map(|(_, template)| template);
            let mut legacy: Vec<_> = all.filter(|it| applies(&it.index_patterns, index)).collect();
            legacy.sort_by_key(|template| template.order);
            legacy.into_iter().for_each(|template| sum.overlay(&template.blueprint));
        }
        let aliases = std::mem::take(&mut sum.aliases).into_iter();
        let aliases = aliases.map(|(name, it)| (name.replace(INDEX_PLACEHOLDER, index).into(), it));
        Blueprint { aliases: aliases.collect(), ..sum }
    }

    /// The names and patterns of the templates, legacy ones first, that share a name with these.
    pub fn templates_overlapping(&self, patterns: &[String]) -> Vec<(&str, &[String])> {
        let legacy = self.definitions.all::<LegacyTemplate>();
        let legacy = legacy.map(|(name, template)| (name, &template.index_patterns[..]));
        let others = self.definitions.all::<IndexTemplate>();
        let others = others.map(|(name, template)| (name, &template.index_patterns[..]));
        legacy.chain(others).filter(|(_, own)| overlap(own, patterns)).collect()
    }
}

fn applies(patterns: &[String], index: &str) -> bool {
    // An alias would show every user's tasks, and a pipeline would write with the node's rights.
    index != super::TASK_RESULTS && patterns.iter().any(|it| wildcard::matches(it, index))
}

fn overlap(some: &[String], others: &[String]) -> bool {
    some.iter().any(|one| others.iter().any(|other| wildcard::intersect(one, other)))
}

fn check_patterns(name: &str, patterns: &[String]) -> Result<()> {
    if patterns.is_empty() {
        return Err(Error::validation("index patterns are missing"));
    }
    for pattern in patterns {
        if let Some(problem) = index_name::problem_of_any(&pattern.replace('*', "x")) {
            return Err(invalid(name, &format!("the index pattern [{pattern}] {problem}")));
        }
    }
    Ok(())
}

fn check_aliases(blueprint: &Blueprint) -> Result<()> {
    let mut aliases = blueprint.aliases.iter();
    aliases.try_for_each(|(name, alias)| alias.check(&super::resolve_date_math(name)?))
}

fn invalid(name: &str, problem: &str) -> Error {
    ErrorKind::InvalidTemplate
        .because(format!("index_template [{name}] invalid, cause [{problem}]"))
}
