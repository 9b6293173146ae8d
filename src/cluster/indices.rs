//! The master's tasks that change and delete indices.
//!
//! Expressions are resolved and mappings merged here, against the newest state, so two requests
//! can't undo each other. A task that names several indices changes all of them or none.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::creation::{AutoCreate, copies};
use super::{
    AddDataStream, AddIndex, ChangeAliases, Cluster, ClusterState, Define, IndexExpression,
    IndexState, MasterTask, RemoveDataStreams, RollOver, Undefine,
};
use crate::error::{Error, Result};
use crate::mapping::MappingUpdate;
use crate::settings::SettingsUpdate;

impl Cluster {
    pub(super) fn register_index_tasks(&self) {
        self.register::<AddIndex>();
        self.register::<AutoCreate>();
        self.register::<AddDataStream>();
        self.register::<RemoveDataStreams>();
        self.register::<RollOver>();
        self.register::<ChangeAliases>();
        self.register::<Define>();
        self.register::<Undefine>();
        self.register::<RemoveIndices>();
        self.register::<MergeMappings>();
        self.register::<MergeDynamicMapping>();
        self.register::<ChangeSettings>();
        self.register::<SetClosed>();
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
pub(crate) struct RemoveIndices {
    pub indices: IndexExpression,
}

impl MasterTask for RemoveIndices {
    const NAME: &'static str = "indices/remove";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        for index in self.indices.resolve_with_closed(state)? {
            state.remove_index(&index)?;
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
            state.check_room(copies(&settings).saturating_sub(copies(&index.settings)))?;
            if settings != *index.settings {
                state.put_index(IndexState { settings: Arc::new(settings), ..(*index).clone() });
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
        state.put_index(IndexState { mapping: Arc::new(mapping), ..index.clone() });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::{Blueprint, NewName};
    use crate::error::ErrorKind;

    fn add(state: &mut ClusterState, name: &str, settings: Value, mapping: Value) -> Result<()> {
        let blueprint = Blueprint::of(json!({"settings": settings, "mappings": mapping}))?;
        AddIndex { name: NewName::new(name)?, blueprint }.apply(state)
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
        AutoCreate(NewName::new("logs").unwrap()).apply(&mut state).unwrap();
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
