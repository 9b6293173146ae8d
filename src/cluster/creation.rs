//! The master's tasks that create an index.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::data_streams::AddDataStream;
use super::{
    Blueprint, Cluster, ClusterState, IndexState, MasterTask, index_name, resolve_date_math,
};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::{IndexSettings, Level};

/// The hidden index that keeps the results of tasks that nobody waited for.
pub(crate) const TASK_RESULTS: &str = crate::security::RESTRICTED_INDEX;

/// A node that takes longer is as good as cut off.
const ACKNOWLEDGEMENT_PATIENCE: Duration = Duration::from_secs(1);

/// The name of a new index.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NewName {
    pub resolved: String,
    /// With its date math, which a rollover works out anew.
    pub provided: String,
}

impl NewName {
    pub fn new(provided: &str) -> Result<NewName> {
        let resolved = resolve_date_math(provided)?.into_owned();
        Ok(NewName { resolved, provided: provided.to_owned() })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AddIndex {
    pub name: NewName,
    /// Goes on top of the templates.
    pub blueprint: Blueprint,
}

impl MasterTask for AddIndex {
    const NAME: &'static str = "indices/add";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let name = &self.name.resolved;
        state.check_free(name)?;
        if state.makes_stream(name) {
            return Err(Error::illegal_argument(format!(
                "cannot create index with name [{name}], because it matches a template that \
                 creates data streams only: use the create data stream API instead"
            )));
        }
        let mut blueprint = state.blueprint_for(name);
        blueprint.overlay(&self.blueprint);
        let index = state.design_index(&self.name, &blueprint)?;
        let aliases = index.aliases.clone();
        state.put_index(index);
        aliases.keys().try_for_each(|alias| state.check_alias(alias))
    }
}

#[cfg(test)]
impl AddIndex {
    pub fn with_settings(name: &str, settings: serde_json::Value) -> AddIndex {
        let blueprint = Blueprint::of(serde_json::json!({"settings": settings})).unwrap();
        AddIndex { name: NewName::new(name).unwrap(), blueprint }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AutoCreate(pub(super) NewName);

impl MasterTask for AutoCreate {
    const NAME: &'static str = "indices/auto_create";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let name = &self.0.resolved;
        if state.has_name(name) {
            return Ok(());
        }
        state.allow_auto_create(name)?;
        if state.makes_stream(name) {
            return AddDataStream { name: self.0.resolved }.apply(state);
        }
        AddIndex { name: self.0, blueprint: Blueprint::default() }.apply(state)
    }
}

impl Cluster {
    /// Creates an index or a data stream for a write, unless the name is taken. Its shards may
    /// still be opening.
    pub async fn auto_create(&self, name: NewName, timeout: Duration) -> Result<()> {
        index_name::validate(&name.resolved)?;
        self.submit(AutoCreate(name), timeout).await?;
        // Or a read through another node, after the write's answer, would find no index.
        self.wait_until_acknowledged(ACKNOWLEDGEMENT_PATIENCE).await;
        Ok(())
    }
}

impl ClusterState {
    pub fn allow_auto_create(&self, name: &str) -> Result<()> {
        self.settings.blocks.check(Level::MetadataWrite, None)?;
        match self.template_for(name).and_then(|(_, template)| template.allow_auto_create) {
            None => self.settings.auto_create.check(name),
            Some(true) => Ok(()),
            Some(false) => {
                let reason =
                    format!("no such index [{name}] and its template forbids auto creation");
                Err(ErrorKind::IndexNotFound.because(reason).in_index(name))
            }
        }
    }

    pub(super) fn check_free(&self, name: &str) -> Result<()> {
        index_name::validate(name)?;
        if let Some(existing) = self.indices.get(name) {
            let reason = format!("index [{name}/{}] already exists", existing.uuid);
            return Err(ErrorKind::IndexExists.because(reason).in_index(name));
        }
        if self.has_name(name) {
            return Err(index_name::invalid(name, "already exists as alias or data stream"));
        }
        Ok(())
    }

    pub(super) fn design_index(&self, name: &NewName, blueprint: &Blueprint) -> Result<IndexState> {
        let (settings, mapping) = blueprint.build()?;
        self.check_room(copies(&settings))?;
        let mut index = IndexState::new(&name.resolved, settings, mapping);
        index.provided_name = name.provided.as_str().into();
        for (alias_name, alias) in &blueprint.aliases {
            let alias_name = resolve_date_math(alias_name)?;
            alias.check(&alias_name)?;
            Arc::make_mut(&mut index.aliases).insert(alias_name.into(), alias.clone());
        }
        Ok(index)
    }

    /// Counts replicas too, whether or not they are assigned.
    pub(super) fn check_room(&self, added: u64) -> Result<()> {
        let present: u64 = self.indices.values().map(|index| copies(&index.settings)).sum();
        let data_nodes = self.nodes.values().filter(|node| node.holds_data()).count();
        let limit = (self.settings.max_shards_per_node * data_nodes.max(1)) as u64;
        if added > 0 && present + added > limit {
            return Err(Error::validation(format!(
                "this would add [{added}] shards to the cluster's [{present}], and its limit by \
                 [cluster.max_shards_per_node] is [{limit}], replicas included"
            )));
        }
        Ok(())
    }
}

pub(super) fn copies(settings: &IndexSettings) -> u64 {
    u64::from(settings.number_of_shards) * (u64::from(settings.number_of_replicas) + 1)
}
