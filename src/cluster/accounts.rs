//! The master's tasks that change users and API keys. Roles are plain definitions.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::{Cluster, ClusterState, Define, Defined, Kind, MasterTask};
use crate::error::{Error, Result};
use crate::platform::clock;
use crate::security::{ApiKey, BUILT_IN_USER, PasswordHash, Role, SUPERUSER, User};

/// How long a key that has ended is still listed.
const RETENTION_MILLIS: i64 = 7 * 86_400_000;
/// Leaves room for the keys of others.
const MAX_KEYS_OF_USER: usize = 2000;

impl Cluster {
    pub(super) fn register_account_tasks(&self) {
        self.register::<ChangeUser>();
        self.register::<AddApiKey>();
        self.register::<InvalidateApiKeys>();
    }
}

impl ClusterState {
    pub fn user(&self, name: &str) -> Option<User> {
        self.definitions.get(name).cloned().or_else(|| (name == BUILT_IN_USER).then(User::built_in))
    }

    pub fn role(&self, name: &str) -> Option<Arc<Role>> {
        static BUILT_IN: LazyLock<Arc<Role>> = LazyLock::new(|| Arc::new(Role::superuser()));
        match name {
            SUPERUSER => Some(BUILT_IN.clone()),
            _ => self.definitions.get(name).cloned(),
        }
    }

    fn define(&mut self, name: String, value: impl Defined) -> Result<()> {
        Define { name, definition: value.into_definition(), must_be_new: false }.apply(self)
    }

    fn keys_where(&self, condition: impl Fn(&ApiKey) -> bool) -> Vec<String> {
        let keys = self.definitions.all::<ApiKey>().filter(|(_, key)| condition(key));
        keys.map(|(id, _)| id.to_owned()).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChangeUser {
    pub name: String,
    pub change: UserChange,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum UserChange {
    /// Without a password, it keeps the one that it has.
    Put(User),
    Password(PasswordHash),
    Enabled(bool),
    Remove,
}

impl MasterTask for ChangeUser {
    const NAME: &'static str = "security/change_user";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let ChangeUser { name, change } = self;
        let user = match (change, state.user(&name)) {
            (UserChange::Put(_) | UserChange::Remove, _) if name == BUILT_IN_USER => {
                return Err(Error::validation(format!(
                    "user [{name}] is reserved: only its password can change"
                )));
            }
            (UserChange::Put(User { password: None, .. }), None) => {
                return Err(Error::validation("a new user needs a [password]"));
            }
            (UserChange::Put(new), old) => {
                User { password: new.password.or(old.and_then(|old| old.password)), ..new }
            }
            (UserChange::Remove, _) => {
                Arc::make_mut(&mut state.definitions).remove(Kind::User, &name);
                // Else a later user of that name would bring them back to life.
                return InvalidateApiKeys(state.keys_where(|key| key.user == name)).apply(state);
            }
            (_, None) => return Err(Error::validation(format!("user [{name}] does not exist"))),
            (UserChange::Password(hash), Some(old)) => User { password: Some(hash), ..old },
            (UserChange::Enabled(enabled), Some(mut user)) => {
                user.profile.enabled = enabled;
                user
            }
        };
        state.define(name, user)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AddApiKey {
    pub id: String,
    pub key: ApiKey,
}

impl MasterTask for AddApiKey {
    const NAME: &'static str = "security/add_api_key";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let (user, now) = (&self.key.user, clock::now_millis());
        if state.user(user).is_none() {
            return Err(Error::validation(format!("user [{user}] does not exist")));
        }
        let is_full = |state: &ClusterState| {
            state.keys_where(|key| key.user == *user).len() >= MAX_KEYS_OF_USER
        };
        let needs_room = is_full(state);
        let is_spent = |key: &ApiKey| {
            key.ended_millis(now).is_some_and(|ended| {
                ended < now - RETENTION_MILLIS || (needs_room && key.user == *user)
            })
        };
        for id in state.keys_where(is_spent) {
            Arc::make_mut(&mut state.definitions).remove(Kind::ApiKey, &id);
        }
        if is_full(state) {
            return Err(Error::validation(format!("a user may have {MAX_KEYS_OF_USER} API keys")));
        }
        state.define(self.id, self.key)
    }
}

/// By their ids.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InvalidateApiKeys(pub Vec<String>);

impl MasterTask for InvalidateApiKeys {
    const NAME: &'static str = "security/invalidate_api_keys";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        for id in self.0 {
            if let Some(mut key) = state.definitions.get::<ApiKey>(&id).cloned() {
                key.invalidated_millis.get_or_insert_with(clock::now_millis);
                state.define(id, key)?;
            }
        }
        Ok(())
    }
}
