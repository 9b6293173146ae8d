//! Adding, replacing and removing roles.

use std::sync::Arc;

use super::{state_before, submit};
use crate::action::{Access, Action, Context};
use crate::cluster::{Define, Defined, Kind, Undefine};
use crate::error::{Error, Result};
use crate::security::{self, Role, SUPERUSER};

pub(crate) struct PutRole {
    pub name: String,
    pub role: Role,
}

impl Action for PutRole {
    const NAME: &'static str = "cluster:admin/xpack/security/role/put";
    const ACCESS: Access = Access::Write;
    /// Whether it is new.
    type Response = bool;

    async fn run(self, context: &Context) -> Result<bool> {
        let PutRole { name, role } = self;
        check_name(&name).and_then(|()| role.check())?;
        let is_new = state_before(context).await?.role(&name).is_none();
        let definition = Arc::new(role).into_definition();
        submit(context, Define { name, definition, must_be_new: false }).await.map(|()| is_new)
    }
}

pub(crate) struct DeleteRole(pub String);

impl Action for DeleteRole {
    const NAME: &'static str = "cluster:admin/xpack/security/role/delete";
    const ACCESS: Access = Access::Write;
    /// Whether there was one.
    type Response = bool;

    async fn run(self, context: &Context) -> Result<bool> {
        check_name(&self.0)?;
        if state_before(context).await?.role(&self.0).is_none() {
            return Ok(false);
        }
        submit(context, Undefine { kind: Kind::Role, patterns: vec![self.0] }).await.map(|()| true)
    }
}

fn check_name(name: &str) -> Result<()> {
    if name == SUPERUSER {
        return Err(Error::validation(format!("role [{name}] is reserved, and cannot change")));
    }
    security::check_name("role", name)
}
