//! An API key: a long random secret that stands for a user, or for less.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Roles;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApiKey {
    pub name: String,
    /// Of the secret, with the key's id for a salt.
    pub fingerprint: String,
    pub user: String,
    /// The user's roles when the key was made. It gains nothing that the user gains later.
    pub limited_by: Roles,
    /// A further limit, unless there are none.
    pub role_descriptors: Roles,
    pub metadata: Map<String, Value>,
    pub created_millis: i64,
    pub expires_millis: Option<i64>,
    pub invalidated_millis: Option<i64>,
}

impl ApiKey {
    /// Since when it no longer works.
    pub fn ended_millis(&self, now: i64) -> Option<i64> {
        self.invalidated_millis.or(self.expires_millis.filter(|expiry| *expiry <= now))
    }
}
