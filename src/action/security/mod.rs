//! Authentication, and the actions that manage users, roles and API keys.

mod api_keys;
mod authentication;
mod identity;
mod roles;
mod users;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::api_keys::{CreateApiKey, GetApiKeys, InvalidateKeys, KeyFilter};
pub(super) use self::authentication::KnownPasswords;
pub(crate) use self::identity::{HasPrivileges, WhoAmI};
pub(crate) use self::roles::{DeleteRole, PutRole};
pub(crate) use self::users::{DeleteUser, PutUser, SetEnabled, SetPassword};
use super::indices::ChangeTimeouts;
use super::{Access, Action, Context};
use crate::cluster::{ClusterState, MasterTask};
use crate::error::{Error, Result};
use crate::security::Principal;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The state, for its users or roles. It holds the name of the action that wants it.
pub(crate) struct ReadAccounts(pub &'static str);

impl Action for ReadAccounts {
    const NAME: &'static str = "cluster:admin/xpack/security/user/get";
    const ACCESS: Access = Access::Read;
    type Response = Arc<ClusterState>;

    fn name(&self) -> &'static str {
        self.0
    }

    async fn run(self, context: &Context) -> Result<Arc<ClusterState>> {
        caller(context).map(|_| context.cluster.state())
    }
}

/// Without authentication, users and roles would seem to protect what they don't.
fn caller(context: &Context) -> Result<&Arc<Principal>> {
    context.principal().ok_or_else(|| {
        Error::illegal_argument(
            "security is not enabled on this node: set [xpack.security.enabled] and \
             [bootstrap.password]",
        )
    })
}

/// The state that a change is about to be made to.
async fn state_before(context: &Context) -> Result<Arc<ClusterState>> {
    caller(context)?;
    context.cluster.latest_state(TIMEOUT).await
}

/// Returns once every node that is in touch enforces the change.
async fn submit(context: &Context, task: impl MasterTask) -> Result<()> {
    caller(context)?;
    let timeouts = ChangeTimeouts { master: TIMEOUT, acknowledgement: TIMEOUT };
    timeouts.submit(context, task).await.map(drop)
}
