//! A caller who has proved who they are, and the questions that their roles answer.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ApiKey, Privileges, Profile, Role};
use crate::error::{Error, ErrorKind};
use crate::wildcard;

/// It holds the results of all users' tasks, so a role has to ask for it expressly.
pub(crate) const RESTRICTED_INDEX: &str = ".tasks";

pub(crate) struct Principal {
    pub user: String,
    pub profile: Profile,
    /// The id and name of the key that stands for the user.
    pub key: Option<(String, String)>,
    delegation: Delegation,
    /// Something is allowed if a role in each of them allows it.
    layers: Vec<Vec<Arc<Role>>>,
}

/// What a cluster tells another of its caller. The other looks the roles up among its own.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Delegation {
    user: String,
    role_names: Vec<String>,
    /// An API key's own, which can only take away.
    limits: Vec<Arc<Role>>,
}

impl Delegation {
    /// A key without roles of its own is not limited by them.
    fn layer_of_limits(&self) -> Option<Vec<Arc<Role>>> {
        (!self.limits.is_empty()).then(|| self.limits.clone())
    }
}

/// Whose a task or a scroll is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Owner {
    User(Arc<str>),
    ApiKey(Arc<str>),
}

/// The names of the indices, aliases and data streams that a caller may do something to. By default
/// all. A name has to match a pattern in each list. The flag lets that match [`RESTRICTED_INDEX`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Permitted(Vec<Vec<(String, bool)>>);

impl Permitted {
    pub fn includes(&self, name: &str) -> bool {
        let matches = |(pattern, with_restricted): &(String, bool)| {
            wildcard::matches(pattern, name) && (*with_restricted || name != RESTRICTED_INDEX)
        };
        self.0.iter().all(|patterns| patterns.iter().any(matches))
    }

    pub fn is_nothing(&self) -> bool {
        self.0.iter().any(Vec::is_empty)
    }

    pub fn narrow_to(&mut self, other: Permitted) {
        self.0.extend(other.0);
    }
}

impl Principal {
    /// `find` looks a role up. One that does not exist grants nothing.
    pub fn of_user(
        user: String,
        profile: Profile,
        find: impl Fn(&str) -> Option<Arc<Role>>,
    ) -> Principal {
        let role_names = profile.roles.clone();
        let delegation = Delegation { user, role_names, limits: Vec::new() };
        Principal { profile, ..Principal::of_delegation(delegation, find) }
    }

    pub fn of_delegation(
        delegation: Delegation,
        find: impl Fn(&str) -> Option<Arc<Role>>,
    ) -> Principal {
        let mut layers = vec![delegation.role_names.iter().filter_map(|it| find(it)).collect()];
        layers.extend(delegation.layer_of_limits());
        let user = delegation.user.clone();
        Principal { user, profile: Profile::default(), key: None, delegation, layers }
    }

    /// The same user, acting through one of their keys.
    pub fn through(mut self, id: String, key: &ApiKey) -> Principal {
        self.delegation.role_names.retain(|name| key.limited_by.contains_key(name));
        self.delegation.limits = key.role_descriptors.values().cloned().collect();
        self.layers.push(key.limited_by.values().cloned().collect());
        self.layers.extend(self.delegation.layer_of_limits());
        Principal { key: Some((id, key.name.clone())), ..self }
    }

    pub fn delegation(&self) -> &Delegation {
        &self.delegation
    }

    pub fn owner(&self) -> Owner {
        match &self.key {
            Some((id, _)) => Owner::ApiKey(id.as_str().into()),
            None => Owner::User(self.user.as_str().into()),
        }
    }

    pub fn may_on_cluster(&self, action: &str) -> bool {
        self.layers.iter().all(|roles| roles.iter().any(|role| role.allows_on_cluster(action)))
    }

    pub fn permitted(&self, action: &str) -> Permitted {
        let patterns = |roles: &Vec<Arc<Role>>| {
            let grants = roles.iter().flat_map(|role| role.grants_of(action));
            let patterns = grants.flat_map(|grant| {
                grant.names.iter().map(|name| (name.clone(), grant.allow_restricted_indices))
            });
            patterns.collect()
        };
        Permitted(self.layers.iter().map(patterns).collect())
    }

    /// Says what would have allowed it.
    pub fn refusal(&self, action: &str, privileges: Privileges, index: Option<&str>) -> Error {
        let (user, roles) = (&self.user, self.delegation.role_names.join(","));
        let caller = match &self.key {
            Some((id, _)) => format!("API key id [{id}] of user [{user}]"),
            None => format!("user [{user}] with effective roles [{roles}]"),
        };
        let place = index.map(|index| format!(" on indices [{index}]")).unwrap_or_default();
        let enough = privileges.names().filter(|privilege| privileges.allows(privilege, action));
        let (scope, enough) = (privileges.scope(), Vec::from_iter(enough).join(","));
        ErrorKind::Forbidden.because(format!(
            "action [{action}] is unauthorized for {caller}{place}: it takes one of the {scope} \
             privileges [{enough}]"
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const SEARCH: &str = "indices:data/read/search";

    fn role(json: Value) -> Arc<Role> {
        serde_json::from_value(json).unwrap()
    }

    fn reader_of(names: &[&str]) -> Arc<Role> {
        role(json!({"indices": [{"names": names, "privileges": ["read"]}]}))
    }

    fn user_with(role: Arc<Role>) -> Principal {
        let profile = Profile { roles: vec!["own".into(), "gone".into()], ..Profile::default() };
        Principal::of_user("ada".into(), profile, |name| (name == "own").then(|| role.clone()))
    }

    #[test]
    fn what_no_privilege_names_is_denied() {
        let manager = user_with(role(json!({"cluster": ["manage"]})));
        assert!(manager.may_on_cluster("cluster:admin/reroute"));
        assert!(!manager.may_on_cluster("cluster:admin/xpack/security/user/put"));
        assert!(manager.permitted(SEARCH).is_nothing());
        assert!(!user_with(Arc::new(Role::superuser())).may_on_cluster(SEARCH));
    }

    #[test]
    fn only_a_role_that_asks_for_it_reaches_the_restricted_index() {
        let all = user_with(reader_of(&["*", RESTRICTED_INDEX])).permitted(SEARCH);
        assert!(all.includes(".other") && !all.includes(RESTRICTED_INDEX));
        assert!(
            user_with(Arc::new(Role::superuser())).permitted(SEARCH).includes(RESTRICTED_INDEX)
        );
    }

    #[test]
    fn a_key_has_what_its_user_had_and_has_and_what_it_was_given() {
        let key = ApiKey {
            name: "key".into(),
            fingerprint: String::new(),
            user: "ada".into(),
            limited_by: [("own".into(), reader_of(&["a", "b", "c"]))].into(),
            role_descriptors: [("given".into(), reader_of(&["a", "b", "d"]))].into(),
            metadata: Default::default(),
            created_millis: 0,
            expires_millis: None,
            invalidated_millis: None,
        };
        let caller = user_with(reader_of(&["a", "c", "d"])).through("id".into(), &key);
        let permitted = caller.permitted(SEARCH);
        assert_eq!(
            ["a", "b", "c", "d"].map(|it| permitted.includes(it)),
            [true, false, false, false]
        );
    }
}
