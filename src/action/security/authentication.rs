//! From a request's credentials to the caller that they prove.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::action::Context;
use crate::action::context::JOIN_TIMEOUT;
use crate::cluster::ClusterState;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::security::{
    self, ApiKey, BUILT_IN_USER, Credentials, Delegation, PasswordHash, Principal, Profile, User,
};

/// As many as there can be users.
const MAX_KNOWN_PASSWORDS: usize = 10_000;

/// By user, a fingerprint of the password that was last found right. It spares each further request
/// the slow hash, and ends with the hash that it was made from.
#[derive(Clone, Default)]
pub(crate) struct KnownPasswords(Arc<Mutex<BTreeMap<String, String>>>);

impl KnownPasswords {
    fn has(&self, user: &str, fingerprint: &str) -> bool {
        self.lock().get(user).is_some_and(|known| known == fingerprint)
    }

    fn add(&self, user: String, fingerprint: String) {
        let mut known = self.lock();
        if known.len() >= MAX_KNOWN_PASSWORDS {
            known.clear();
        }
        known.insert(user, fingerprint);
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Context {
    pub async fn authenticate(&self, credentials: Credentials) -> Result<Principal> {
        // Until then the node knows no users, nor whether the bootstrap password still counts.
        let state = self.cluster.ready_state(JOIN_TIMEOUT).await?;
        match credentials {
            Credentials::Password { user, password } => {
                let profile = self.check_password(&state, &user, password).await?;
                Ok(Principal::of_user(user, profile, |name| state.role(name)))
            }
            Credentials::ApiKey { id, secret } => {
                let key = state.definitions.get::<ApiKey>(&id);
                let key = key.filter(|key| key.fingerprint == security::fingerprint(&id, &secret));
                let key = key.ok_or_else(|| refusal("the API key is not known"))?;
                if key.ended_millis(clock::now_millis()).is_some() {
                    return Err(refusal("the API key has expired, or has been invalidated"));
                }
                let user = state.user(&key.user).filter(|user| user.profile.enabled);
                let user = user.ok_or_else(|| refusal("the API key's user is disabled"))?;
                let owner = Principal::of_user(key.user.clone(), user.profile, |it| state.role(it));
                Ok(owner.through(id, key))
            }
        }
    }

    /// For a request from another cluster, which has authenticated its caller.
    pub(in crate::action) fn for_visitor(&self, caller: Option<Delegation>) -> Result<Context> {
        if !self.settings.security.authenticates() {
            return Ok(self.clone());
        }
        let caller = caller.ok_or_else(|| {
            ErrorKind::Forbidden.because("it takes searches only from clusters that authenticate")
        })?;
        let state = self.cluster.state();
        Ok(self.for_client(None, Some(Principal::of_delegation(caller, |name| state.role(name)))))
    }

    async fn check_password(
        &self,
        state: &ClusterState,
        name: &str,
        password: String,
    ) -> Result<Profile> {
        let (settings, user) = (&self.settings.security, state.user(name));
        let is_untouched = |user: &User| user.password.is_none() && user.profile.enabled;
        if name == BUILT_IN_USER
            && (settings.resets_password || user.as_ref().is_some_and(is_untouched))
            && let Some(bootstrap) = &settings.bootstrap_password
            // How soon two fingerprints are seen to differ says nothing of the texts.
            && security::fingerprint(name, &password) == security::fingerprint(name, bootstrap.reveal())
        {
            return Ok(User::built_in().profile);
        }
        if settings.bootstrap_password.is_none() && user.as_ref().is_some_and(is_untouched) {
            return Err(refusal(&format!(
                "user [{name}] needs a [bootstrap.password] on this node"
            )));
        }
        let wrong = || refusal(&format!("the password of user [{name}] is not right"));
        let Some(User { password: Some(hash), profile }) = user.filter(|it| it.profile.enabled)
        else {
            // A quicker refusal would tell which users exist.
            self.pools.passwords.try_run(|| PasswordHash::new(BUILT_IN_USER)).await?;
            return Err(wrong());
        };
        let (known, fingerprint) = (self.known_passwords.clone(), hash.fingerprint_with(&password));
        if known.has(name, &fingerprint) {
            return Ok(profile);
        }
        let name = name.to_owned();
        let verify = move || {
            // A client's first requests come all at once, and one of them has been first.
            let is_right = known.has(&name, &fingerprint) || hash.is_of(&password);
            Ok(is_right.then(|| known.add(name, fingerprint)))
        };
        self.pools.passwords.try_run(verify).await?.map(|()| profile).ok_or_else(wrong)
    }
}

fn refusal(why: &str) -> Error {
    ErrorKind::Unauthenticated.because(format!("unable to authenticate: {why}"))
}
