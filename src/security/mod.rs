//! Who a caller is, and what they may do.
//!
//! Users, roles and API keys are part of the cluster state. A request's credentials become a
//! [`Principal`], which holds the roles of that moment. A role grants privileges, and a privilege
//! is a list of patterns for the names of actions. So an action that no privilege names is denied.

mod api_key;
mod principal;
mod privileges;
mod role;
mod user;

pub(crate) use self::api_key::ApiKey;
pub(crate) use self::principal::{Delegation, Owner, Permitted, Principal, RESTRICTED_INDEX};
pub(crate) use self::privileges::{Privileges, pseudo_actions};
pub(crate) use self::role::{Role, Roles, SUPERUSER};
pub(crate) use self::user::{BUILT_IN_USER, PasswordHash, Profile, User};
use crate::error::{Error, Result};

/// What a request offers as proof. It can't be printed.
pub(crate) enum Credentials {
    Password { user: String, password: String },
    ApiKey { id: String, secret: String },
}

/// For secrets that are too long to guess, or that stay in memory.
pub(crate) fn fingerprint(salt: &str, secret: &str) -> String {
    crate::digest::of(format!("{salt}\0{secret}").as_bytes())
}

/// Of a user or a role.
pub(crate) fn check_name(noun: &str, name: &str) -> Result<()> {
    let is_plain = |symbol: char| (' '..='~').contains(&symbol) && !"*,:".contains(symbol);
    if name.chars().all(is_plain) && name.trim() == name && !name.starts_with('_') {
        return Ok(());
    }
    Err(Error::validation(format!(
        "the name of a {noun} is printable ASCII without '*', ',' or ':', has no space at an end, \
         and does not start with '_'"
    )))
}
