//! Making, listing and invalidating API keys.

use std::time::Duration;

use serde_json::{Map, Value};

use super::{caller, state_before, submit};
use crate::action::{Access, Action, Context, Guard};
use crate::cluster::{AddApiKey, ClusterState, InvalidateApiKeys};
use crate::error::{Error, Result};
use crate::platform::{clock, random};
use crate::security::pseudo_actions::OWN_API_KEYS;
use crate::security::{self, ApiKey, Principal, Roles};
use crate::wildcard;

/// Of what a user chooses about a key, all of which enters the cluster state.
const MAX_CHOSEN_BYTES: usize = 32 << 10;

pub(crate) struct CreateApiKey {
    pub name: String,
    pub lifetime: Option<Duration>,
    pub role_descriptors: Roles,
    pub metadata: Map<String, Value>,
}

pub(crate) struct NewApiKey {
    pub id: String,
    /// Which is kept nowhere.
    pub secret: String,
    pub key: ApiKey,
}

impl Action for CreateApiKey {
    const NAME: &'static str = "cluster:admin/xpack/security/api_key/create";
    const ACCESS: Access = Access::Write;
    type Response = NewApiKey;

    async fn run(self, context: &Context) -> Result<NewApiKey> {
        let CreateApiKey { name, lifetime, role_descriptors, metadata } = self;
        let (caller, state) = (caller(context)?, context.cluster.state());
        if caller.key.is_some() {
            return Err(Error::illegal_argument(
                "an API key cannot make another: log in as a user",
            ));
        }
        role_descriptors.values().try_for_each(|role| role.check())?;
        let chosen = serde_json::json!([name, role_descriptors, metadata]).to_string();
        if name.is_empty() || chosen.len() > MAX_CHOSEN_BYTES {
            return Err(Error::validation("an API key needs a [name], and may have 32kb in all"));
        }
        let (id, secret, now) = (random::uuid(), random::uuid(), clock::now_millis());
        let roles = caller.profile.roles.iter();
        let key = ApiKey {
            name,
            fingerprint: security::fingerprint(&id, &secret),
            user: caller.user.clone(),
            // A role that is not defined here may be in a remote cluster.
            limited_by: roles.map(|it| (it.clone(), state.role(it).unwrap_or_default())).collect(),
            role_descriptors,
            metadata,
            created_millis: now,
            expires_millis: lifetime.map(|lifetime| now + lifetime.as_millis() as i64),
            invalidated_millis: None,
        };
        submit(context, AddApiKey { id: id.clone(), key: key.clone() }).await?;
        Ok(NewApiKey { id, secret, key })
    }
}

/// An empty part lets every key pass.
#[derive(Default)]
pub(crate) struct KeyFilter {
    pub ids: Vec<String>,
    /// A pattern.
    pub name: Option<String>,
    pub user: Option<String>,
    pub only_own: bool,
    pub only_active: bool,
}

impl KeyFilter {
    /// Who may only manage their own keys is shown no others.
    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.cluster().or_else(|refusal| {
            self.only_own = true;
            guard.about(OWN_API_KEYS).cluster().map_err(|_| refusal)
        })
    }

    fn select(&self, state: &ClusterState, caller: &Principal) -> Vec<(String, ApiKey)> {
        let now = clock::now_millis();
        let is_own = |id: &str, key: &ApiKey| match &caller.key {
            Some((own, _)) => own == id,
            None => key.user == caller.user,
        };
        let chosen = state.definitions.all::<ApiKey>().filter(|(id, key)| {
            (self.ids.is_empty() || self.ids.iter().any(|asked| asked == id))
                && self.name.as_ref().is_none_or(|name| wildcard::matches(name, &key.name))
                && self.user.as_ref().is_none_or(|user| *user == key.user)
                && (!self.only_own || is_own(id, key))
                && (!self.only_active || key.ended_millis(now).is_none())
        });
        chosen.map(|(id, key)| (id.to_owned(), key.clone())).collect()
    }
}

pub(crate) struct GetApiKeys(pub KeyFilter);

impl Action for GetApiKeys {
    const NAME: &'static str = "cluster:admin/xpack/security/api_key/get";
    const ACCESS: Access = Access::Read;
    /// With their ids.
    type Response = Vec<(String, ApiKey)>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.0.authorize(guard)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        Ok(self.0.select(&context.cluster.state(), caller(context)?))
    }
}

pub(crate) struct InvalidateKeys(pub KeyFilter);

impl Action for InvalidateKeys {
    const NAME: &'static str = "cluster:admin/xpack/security/api_key/invalidate";
    const ACCESS: Access = Access::Write;
    /// As they were before.
    type Response = Vec<(String, ApiKey)>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.0.authorize(guard)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let keys = self.0.select(&*state_before(context).await?, caller(context)?);
        let ids = keys.iter().map(|(id, _)| id.clone()).collect();
        submit(context, InvalidateApiKeys(ids)).await.map(|()| keys)
    }
}
