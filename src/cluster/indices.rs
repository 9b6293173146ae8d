//! The master's tasks that create, change and delete indices.
//!
//! Expressions are resolved and mappings merged here, against the newest state, so two requests
//! can't undo each other. A task that names several indices changes all of them or none.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cluster, ClusterState, IndexExpression, IndexState, MasterTask, index_name};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{Mapping, MappingUpdate};
use crate::settings::{IndexSettings, SettingsUpdate};

impl Cluster {
    pub(super) fn register_index_tasks(&self) {
        self.register::<AddIndex>();
        self.register::<EnsureIndex>();
        self.register::<RemoveIndices>();
        self.register::<MergeMappings>();
        self.register::<MergeDynamicMapping>();
        self.register::<ChangeSettings>();
        self.register::<SetClosed>();
    }

    /// Creates an index with default settings, unless it exists. Its shards may still be opening.
    pub async fn auto_create(&self, name: &str, timeout: Duration) -> Result<()> {
        index_name::validate(name)?;
        self.submit(EnsureIndex { name: name.to_owned() }, timeout).await
    }

    /// Adds the fields that a document brought.
    pub async fn update_mapping(
        &self,
        index_uuid: &str,
        update: MappingUpdate,
        timeout: Duration,
    ) -> Result<()> {
        self.submit(MergeDynamicMapping { index_uuid: index_uuid.to_owned(), update }, timeout)
            .await
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AddIndex {
    pub name: String,
    pub settings: IndexSettings,
    pub mapping: Option<MappingUpdate>,
}

impl MasterTask for AddIndex {
    const NAME: &'static str = "indices/add";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let AddIndex { name, settings, mapping } = self;
        index_name::validate(&name)?;
        if let Some(existing) = state.indices.get(name.as_str()) {
            let reason = format!("index [{name}/{}] already exists", existing.uuid);
            return Err(ErrorKind::IndexExists.because(reason).in_index(&name));
        }
        let mapping = match mapping {
            Some(update) => Mapping::default().merge(update, &settings)?,
            None => Mapping::default(),
        };
        if settings.routing_partition_size > 1 && !mapping.routing_required() {
            return Err(Error::illegal_argument(format!(
                "partitioned index [{name}] must have routing required: set [_routing.required] \
                 in its mapping"
            )));
        }
        check_room(state, copies(&settings))?;
        put(state, IndexState::new(&name, settings, mapping));
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct EnsureIndex {
    name: String,
}

impl MasterTask for EnsureIndex {
    const NAME: &'static str = "indices/ensure";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        if state.indices.contains_key(self.name.as_str()) {
            return Ok(());
        }
        AddIndex { name: self.name, settings: IndexSettings::default(), mapping: None }.apply(state)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RemoveIndices {
    pub indices: IndexExpression,
}

impl MasterTask for RemoveIndices {
    const NAME: &'static str = "indices/remove";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        for index in self.indices.resolve_with_closed(state)? {
            state.indices.remove(&index.name);
        }
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MergeMappings {
    pub indices: IndexExpression,
    pub update: MappingUpdate,
}

impl MasterTask for MergeMappings {
    const NAME: &'static str = "indices/merge_mappings";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        for index in self.indices.resolve_with_closed(state)? {
            merge_mapping(state, &index, self.update.clone())?;
        }
        Ok(())
    }
}

/// Goes by UUID, so that it never reaches a later index of the same name.
#[derive(Clone, Serialize, Deserialize)]
struct MergeDynamicMapping {
    index_uuid: String,
    update: MappingUpdate,
}

impl MasterTask for MergeDynamicMapping {
    const NAME: &'static str = "indices/merge_dynamic_mapping";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let index = state.index_by_uuid(&self.index_uuid).cloned();
        let index = index.ok_or_else(|| Error::index_not_found(&self.index_uuid))?;
        merge_mapping(state, &index, self.update)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChangeSettings {
    pub indices: IndexExpression,
    pub update: SettingsUpdate,
    pub preserve_existing: bool,
}

impl MasterTask for ChangeSettings {
    const NAME: &'static str = "indices/change_settings";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        for index in self.indices.resolve_with_closed(state)? {
            let settings =
                index.settings.updated(&self.update, self.preserve_existing, index.is_closed)?;
            index.mapping.check_analysis(&settings)?;
            check_room(state, copies(&settings).saturating_sub(copies(&index.settings)))?;
            if settings != *index.settings {
                put(state, IndexState { settings: Arc::new(settings), ..(*index).clone() });
            }
        }
        Ok(())
    }
}

/// Opens or closes indices. Goes by UUID, and passes over those that were deleted.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SetClosed {
    pub index_uuids: BTreeSet<Arc<str>>,
    pub is_closed: bool,
}

impl MasterTask for SetClosed {
    const NAME: &'static str = "indices/set_closed";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        for index in state.indices.values_mut() {
            if self.index_uuids.contains(&index.uuid) {
                Arc::make_mut(index).is_closed = self.is_closed;
            }
        }
        Ok(())
    }
}

fn merge_mapping(
    state: &mut ClusterState,
    index: &IndexState,
    update: MappingUpdate,
) -> Result<()> {
    let mapping = index.mapping.merge(update, &index.settings)?;
    if mapping != *index.mapping {
        put(state, IndexState { mapping: Arc::new(mapping), ..index.clone() });
    }
    Ok(())
}

fn put(state: &mut ClusterState, index: IndexState) {
    state.indices.insert(index.name.clone(), Arc::new(index));
}

fn copies(settings: &IndexSettings) -> u64 {
    u64::from(settings.number_of_shards) * (u64::from(settings.number_of_replicas) + 1)
}

/// Counts replicas too, whether or not they are assigned.
fn check_room(state: &ClusterState, added: u64) -> Result<()> {
    let present: u64 = state.indices.values().map(|index| copies(&index.settings)).sum();
    let data_nodes = state.nodes.values().filter(|node| node.holds_data()).count();
    let limit = (state.settings.max_shards_per_node * data_nodes.max(1)) as u64;
    if added > 0 && present + added > limit {
        return Err(Error::validation(format!(
            "this would add [{added}] shards to the cluster's [{present}], and its limit is \
             [{limit}], replicas included"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn add(state: &mut ClusterState, name: &str, settings: Value, mapping: Value) -> Result<()> {
        let settings = IndexSettings::from_json(settings)?;
        let mapping = Some(MappingUpdate::from_json(mapping)?);
        AddIndex { name: name.to_owned(), settings, mapping }.apply(state)
    }

    fn field_of_type(kind: &str) -> Value {
        json!({"properties": {"field": {"type": kind}}})
    }

    #[test]
    fn an_existing_index_is_never_replaced() {
        let mut state = ClusterState::default();
        add(&mut state, "logs", json!({}), field_of_type("long")).unwrap();
        let before = state.clone();

        let again = add(&mut state, "logs", json!({}), json!({}));
        assert_eq!(again.unwrap_err().kind(), ErrorKind::IndexExists);
        EnsureIndex { name: "logs".to_owned() }.apply(&mut state).unwrap();
        assert_eq!(state, before);
    }

    #[test]
    fn new_fields_never_reach_a_later_index_of_the_same_name() {
        let mut state = ClusterState::default();
        add(&mut state, "logs", json!({}), json!({})).unwrap();
        let index_uuid = state.indices["logs"].uuid.to_string();
        RemoveIndices { indices: IndexExpression::default() }.apply(&mut state).unwrap();
        add(&mut state, "logs", json!({}), json!({})).unwrap();

        let update = MappingUpdate::from_json(field_of_type("text")).unwrap();
        let outcome = MergeDynamicMapping { index_uuid, update }.apply(&mut state);
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::IndexNotFound);
    }

    #[test]
    fn shards_and_replicas_count_against_one_limit() {
        let mut state = ClusterState::default();
        add(&mut state, "a", json!({"number_of_shards": 500}), json!({})).unwrap();
        assert!(add(&mut state, "b", json!({}), json!({})).is_err());

        let mut set_replicas = |count: u32| {
            let update = SettingsUpdate::from_json(json!({"number_of_replicas": count})).unwrap();
            let indices = IndexExpression::default();
            ChangeSettings { indices, update, preserve_existing: false }.apply(&mut state)
        };
        assert!(set_replicas(2_000_000_000).is_err());
        set_replicas(0).unwrap();
        add(&mut state, "b", json!({}), json!({})).unwrap();
    }

    #[test]
    fn a_partitioned_index_must_require_routing() {
        let mut state = ClusterState::default();
        let settings = json!({"number_of_shards": 4, "routing_partition_size": 2});
        assert!(add(&mut state, "a", settings.clone(), json!({})).is_err());
        add(&mut state, "a", settings, json!({"_routing": {"required": true}})).unwrap();
    }
}
