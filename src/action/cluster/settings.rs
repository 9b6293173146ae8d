//! Reading and changing the settings of the cluster.

use std::time::Duration;

use crate::action::indices::ChangeTimeouts;
use crate::action::{Access, Action, Claim, Context};
use crate::cluster::ChangeClusterSettings;
use crate::error::Result;
use crate::settings::{Layers, Texts};

pub(crate) struct GetClusterSettings {
    pub master_timeout: Duration,
}

pub(crate) struct ShownSettings {
    pub given: Layers<Texts>,
    /// What applies on this node where the cluster has no value.
    pub defaults: Texts,
}

impl Action for GetClusterSettings {
    const NAME: &'static str = "cluster:monitor/settings";
    const ACCESS: Access = Access::Monitor;
    type Response = ShownSettings;

    async fn run(self, context: &Context) -> Result<ShownSettings> {
        let settings = &context.cluster.ready_state(self.master_timeout).await?.settings;
        let mut defaults = settings.defaults(&context.settings);
        defaults.insert("node.name".to_owned(), context.cluster.local_name().to_owned());
        Ok(ShownSettings { given: settings.given().clone(), defaults })
    }
}

pub(crate) struct PutClusterSettings {
    pub change: ChangeClusterSettings,
    pub timeouts: ChangeTimeouts,
}

impl Action for PutClusterSettings {
    const NAME: &'static str = "cluster:admin/settings/update";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster().filter(|_| !self.change.0.changes_blocks())
    }

    async fn run(self, context: &Context) -> Result<bool> {
        self.timeouts.submit(context, self.change).await
    }
}
