//! Adding, changing and removing users.

use super::{caller, state_before, submit};
use crate::action::{Access, Action, Context, Guard};
use crate::cluster::{ChangeUser, UserChange};
use crate::error::{Error, Result};
use crate::security::{self, PasswordHash, Profile, User};

const MAX_ROLES: usize = 1000;

pub(crate) struct PutUser {
    pub name: String,
    pub password: Option<String>,
    pub profile: Profile,
}

impl Action for PutUser {
    const NAME: &'static str = "cluster:admin/xpack/security/user/put";
    const ACCESS: Access = Access::Write;
    /// Whether it is new.
    type Response = bool;

    async fn run(self, context: &Context) -> Result<bool> {
        let PutUser { name, password, profile } = self;
        security::check_name("user", &name)?;
        if profile.roles.len() > MAX_ROLES {
            return Err(Error::validation(format!("a user may have {MAX_ROLES} roles at most")));
        }
        let is_new = state_before(context).await?.user(&name).is_none();
        let password = match password {
            Some(password) => Some(hash(context, password).await?),
            None => None,
        };
        let change = UserChange::Put(User { password, profile });
        submit(context, ChangeUser { name, change }).await.map(|()| is_new)
    }
}

pub(crate) struct DeleteUser(pub String);

impl Action for DeleteUser {
    const NAME: &'static str = "cluster:admin/xpack/security/user/delete";
    const ACCESS: Access = Access::Write;
    /// Whether there was one.
    type Response = bool;

    async fn run(self, context: &Context) -> Result<bool> {
        let was_there = state_before(context).await?.user(&self.0).is_some();
        let removal = ChangeUser { name: self.0, change: UserChange::Remove };
        submit(context, removal).await.map(|()| was_there)
    }
}

pub(crate) struct SetPassword {
    /// `None` is the caller.
    pub name: Option<String>,
    pub password: String,
}

impl Action for SetPassword {
    const NAME: &'static str = "cluster:admin/xpack/security/user/change_password";
    const ACCESS: Access = Access::Write;
    type Response = ();

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        let caller = guard.principal;
        // A key that could do this would be as good as its user.
        let is_own = caller.key.is_none() && self.name.as_ref().is_none_or(|it| *it == caller.user);
        if is_own { Ok(()) } else { guard.cluster() }
    }

    async fn run(self, context: &Context) -> Result<()> {
        let name = self.name.unwrap_or(caller(context)?.user.clone());
        let change = UserChange::Password(hash(context, self.password).await?);
        submit(context, ChangeUser { name, change }).await
    }
}

pub(crate) struct SetEnabled {
    pub name: String,
    pub enabled: bool,
}

impl Action for SetEnabled {
    const NAME: &'static str = "cluster:admin/xpack/security/user/set_enabled";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        let SetEnabled { name, enabled } = self;
        if !enabled && name == caller(context)?.user {
            return Err(Error::validation("users may not disable themselves"));
        }
        submit(context, ChangeUser { name, change: UserChange::Enabled(enabled) }).await
    }
}

async fn hash(context: &Context, password: String) -> Result<PasswordHash> {
    context.pools.passwords.try_run(move || PasswordHash::new(&password)).await
}
