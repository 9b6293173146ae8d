//! What a snapshot keeps of the cluster state. It is a stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::data_streams::Backing;
use super::{Aliases, ClusterState, Definitions, IndexState, Kind};
use crate::mapping::Mapping;
use crate::settings::{IndexSettings, Texts};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SnapshotMetadata {
    pub indices: Vec<IndexRecord>,
    pub global: Option<GlobalState>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IndexRecord {
    pub name: Arc<str>,
    provided_name: Arc<str>,
    created_millis: i64,
    settings: IndexSettings,
    mapping: Mapping,
    aliases: Aliases,
    backing: Option<Backing>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GlobalState {
    pub persistent_settings: Texts,
    pub definitions: Definitions,
}

impl GlobalState {
    pub fn of(state: &ClusterState, with_accounts: bool) -> GlobalState {
        // A cluster that took over another's repositories might write where it should not.
        let is_kept =
            |kind: Kind| kind != Kind::Repository && (with_accounts || !kind.is_account());
        GlobalState {
            persistent_settings: state.settings.given().persistent.clone(),
            definitions: state.definitions.only(is_kept),
        }
    }
}

impl IndexRecord {
    pub fn of(index: &IndexState) -> IndexRecord {
        IndexRecord {
            name: index.name.clone(),
            provided_name: index.provided_name.clone(),
            created_millis: index.created_millis,
            settings: (*index.settings).clone(),
            mapping: (*index.mapping).clone(),
            aliases: (*index.aliases).clone(),
            backing: index.backing.clone(),
        }
    }

    /// As a new, empty index.
    pub fn revive(self) -> IndexState {
        IndexState {
            provided_name: self.provided_name,
            created_millis: self.created_millis,
            aliases: Arc::new(self.aliases),
            backing: self.backing,
            ..IndexState::new(&self.name, self.settings, self.mapping)
        }
    }
}
