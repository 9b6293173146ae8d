//! A user, and the hash of their password.

use std::fmt;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::SUPERUSER;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::random;
use crate::settings::MIN_PASSWORD_CHARS;

/// Exists from the start, with the role [`SUPERUSER`].
pub(crate) const BUILT_IN_USER: &str = "elastic";

const MAX_PASSWORD_CHARS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct User {
    /// `None` while the built-in user has the password in each node's settings.
    pub password: Option<PasswordHash>,
    pub profile: Profile,
}

/// All that may be shown of a user. Its JSON is that of the REST API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub roles: Vec<String>,
    pub full_name: Option<String>,
    pub email: Option<String>,
    pub metadata: Map<String, Value>,
    pub enabled: bool,
}

impl User {
    pub fn built_in() -> User {
        let profile = Profile {
            roles: vec![SUPERUSER.to_owned()],
            metadata: Map::from_iter([("_reserved".to_owned(), true.into())]),
            enabled: true,
            ..Profile::default()
        };
        User { password: None, profile }
    }
}

/// Argon2id. The text names its own parameters, so later releases may raise them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PasswordHash(String);

impl PasswordHash {
    /// Blocks, and takes 19 MiB.
    pub fn new(password: &str) -> Result<PasswordHash> {
        if !(MIN_PASSWORD_CHARS..=MAX_PASSWORD_CHARS).contains(&password.chars().count()) {
            return Err(Error::validation(format!(
                "passwords must be at least [{MIN_PASSWORD_CHARS}] characters long, and at most \
                 [{MAX_PASSWORD_CHARS}]"
            )));
        }
        let salt = random::uuid();
        let hash = Argon2::default().hash_password_with_salt(password.as_bytes(), salt.as_bytes());
        let hash = hash.map_err(|error| ErrorKind::Internal.because(error.to_string()))?;
        Ok(PasswordHash(hash.to_string()))
    }

    /// Blocks.
    pub fn is_of(&self, password: &str) -> bool {
        Argon2::default().verify_password(password.as_bytes(), self.0.as_str()).is_ok()
    }

    /// Quick to work out, and so not to be stored.
    pub fn fingerprint_with(&self, password: &str) -> String {
        super::fingerprint(&self.0, password)
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hash>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_salted_argon2_and_takes_only_its_password() {
        let [one, other] = ["pässword"; 2].map(|password| PasswordHash::new(password).unwrap());
        assert!(one.0.starts_with("$argon2id$") && one != other);
        assert!(one.is_of("pässword") && !one.is_of("password") && !one.is_of(""));
    }
}
