//! Aliases: further names for one or more indices, which may show only some of their documents.
//!
//! An alias is kept in each index that it points to, so it goes when its last index does.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::definitions::check_storable;
use super::{ClusterState, IndexExpression, IndexState, MasterTask, index_name, resolve_date_math};
use crate::error::{Error, ErrorKind, Result};
use crate::search::{Loose, Request};
use crate::settings::Level;
use crate::wildcard;

const MAX_ALIASES_OF_INDEX: usize = 10_000;

pub(crate) type Aliases = BTreeMap<Arc<str>, Alias>;

/// What an alias is to one of its indices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Spelling")]
pub(crate) struct Alias {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_routing: Option<String>,
    /// Values between commas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_routing: Option<String>,
    /// `None` takes writes only as the alias's one index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_write_index: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_hidden: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the options of an alias")]
struct Spelling {
    filter: Option<Map<String, Value>>,
    routing: Option<Loose<String>>,
    index_routing: Option<Loose<String>>,
    search_routing: Option<Loose<String>>,
    is_write_index: Option<Loose<bool>>,
    is_hidden: Option<Loose<bool>>,
}

impl TryFrom<Spelling> for Alias {
    type Error = Error;

    fn try_from(given: Spelling) -> Result<Alias> {
        let routing = |own: Option<Loose<String>>| {
            own.or(given.routing.clone()).map(|Loose(text)| text).filter(|text| !text.is_empty())
        };
        Ok(Alias {
            index_routing: routing(given.index_routing.clone()),
            search_routing: routing(given.search_routing.clone()),
            filter: given.filter.filter(|filter| !filter.is_empty()).map(Value::Object),
            is_write_index: given.is_write_index.map(|Loose(flag)| flag),
            is_hidden: given.is_hidden.map(|Loose(flag)| flag),
        })
    }
}

impl Alias {
    pub(super) fn check(&self, name: &str) -> Result<()> {
        index_name::validate_alias(name)?;
        if self.index_routing.as_ref().is_some_and(|routing| routing.contains(',')) {
            return Err(Error::illegal_argument(format!(
                "alias [{name}] has several index routing values associated with it"
            )));
        }
        let Some(filter) = &self.filter else { return Ok(()) };
        check_storable(filter)?;
        Request::of_query(filter.clone()).map(drop).map_err(|why| {
            Error::illegal_argument(format!("failed to parse filter for alias [{name}]"))
                .caused_by(why)
        })
    }

    /// The routing of a request for one document, which may bring its own.
    pub fn routing_for<'a>(&'a self, given: Option<&'a str>) -> Result<Option<&'a str>> {
        match (self.index_routing.as_deref(), given) {
            (Some(own), Some(given)) if own != given => Err(Error::illegal_argument(format!(
                "the alias has index routing associated with it [{own}], and was provided with \
                 routing value [{given}], rejecting operation"
            ))),
            (own, given) => Ok(own.or(given)),
        }
    }
}

impl ClusterState {
    /// The indices of an alias. There are none if no alias has that name.
    pub fn aliased<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a Arc<IndexState>, &'a Alias)> {
        self.indices.values().filter_map(move |index| Some((index, index.aliases.get(name)?)))
    }

    /// Whether the alias, as it now stands, is one that a request could have asked for.
    pub(super) fn check_alias(&self, name: &str) -> Result<()> {
        let members: Vec<_> = self.aliased(name).collect();
        let Some((_, first)) = members.first() else { return Ok(()) };
        if self.indices.contains_key(name) || self.backing_indices(name).next().is_some() {
            return Err(ErrorKind::InvalidAliasName.because(format!(
                "Invalid alias name [{name}]: an index or data stream exists with the same name \
                 as the alias"
            )));
        }
        let writers = members.iter().filter(|(_, alias)| alias.is_write_index == Some(true));
        let writers: Vec<_> = writers.map(|(index, _)| &*index.name).collect();
        let is_hidden = |alias: &Alias| alias.is_hidden == Some(true);
        let problem = if writers.len() > 1 {
            format!("has more than one write index [{}]", writers.join(","))
        } else if members.iter().any(|(_, alias)| is_hidden(alias) != is_hidden(first)) {
            "must have the same [is_hidden] on all of its indices".to_owned()
        } else if members.iter().any(|(index, _)| index.backing.is_some()) {
            "cannot point to an index of a data stream".to_owned()
        } else if members.iter().any(|(index, _)| index.aliases.len() > MAX_ALIASES_OF_INDEX) {
            format!("would give an index more than [{MAX_ALIASES_OF_INDEX}] aliases")
        } else {
            return Ok(());
        };
        Err(Error::illegal_argument(format!("alias [{name}] {problem}")))
    }

    pub(super) fn aliases_mut(&mut self, index: &str) -> Option<&mut Aliases> {
        Some(Arc::make_mut(&mut Arc::make_mut(self.indices.get_mut(index)?).aliases))
    }
}

/// All of its steps happen at once, or none does.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChangeAliases(pub Vec<(IndexExpression, AliasStep)>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum AliasStep {
    Add { names: Vec<String>, alias: Alias },
    Remove { patterns: Vec<String>, must_exist: bool },
    RemoveIndex,
}

impl MasterTask for ChangeAliases {
    const NAME: &'static str = "indices/change_aliases";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let before = state.clone();
        let (mut added, mut missing, mut has_effect) = (Vec::new(), Vec::new(), false);
        for (expression, step) in &self.0 {
            let level = match step {
                AliasStep::RemoveIndex => Level::Deletion,
                _ => Level::MetadataWrite,
            };
            for index in expression.resolve_with_closed(&before)? {
                before.check_blocks(level, &index)?;
                let Some(aliases) = state.aliases_mut(&index.name) else { continue };
                match step {
                    AliasStep::Add { names, alias } => {
                        for name in names {
                            let name = resolve_date_math(name)?;
                            alias.check(&name)?;
                            aliases.insert((*name).into(), alias.clone());
                            added.push(name);
                        }
                        has_effect = true;
                    }
                    AliasStep::Remove { patterns, must_exist } => {
                        let count = aliases.len();
                        aliases.retain(|name, _| {
                            !patterns.iter().any(|it| is_meant(it, name))
                                || !expression.permitted.includes(name)
                        });
                        if aliases.len() == count && *must_exist {
                            return Err(not_found(patterns));
                        }
                        has_effect |= aliases.len() < count;
                        missing.extend_from_slice(patterns);
                    }
                    AliasStep::RemoveIndex => {
                        state.remove_index(&index)?;
                        has_effect = true;
                    }
                }
            }
        }
        if !has_effect {
            missing.sort();
            missing.dedup();
            return Err(not_found(&missing));
        }
        added.sort();
        added.dedup();
        added.iter().try_for_each(|name| state.check_alias(name))
    }
}

fn is_meant(pattern: &str, alias: &str) -> bool {
    pattern == "_all" || wildcard::matches(pattern, alias)
}

fn not_found(patterns: &[String]) -> Error {
    ErrorKind::AliasNotFound.because(format!("aliases [{}] missing", patterns.join(", ")))
}
