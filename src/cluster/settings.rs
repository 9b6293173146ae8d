//! The master's task that changes the settings of the cluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ClusterState, MasterTask};
use crate::error::Result;
use crate::settings::ClusterSettingsUpdate;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChangeClusterSettings(pub ClusterSettingsUpdate);

impl MasterTask for ChangeClusterSettings {
    const NAME: &'static str = "cluster/change_settings";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        state.settings = Arc::new(state.settings.updated(&self.0)?);
        Ok(())
    }
}
