//! A role: privileges on the cluster, and on the indices whose names match its patterns.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Privileges;
use crate::error::{Error, Result};
use crate::json::strings;

/// The one role that is built in.
pub(crate) const SUPERUSER: &str = "superuser";

/// Every request of its users goes through them.
const MAX_PATTERNS: usize = 1000;

pub(crate) type Roles = BTreeMap<String, Arc<Role>>;

/// Its JSON is that of the REST API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with [cluster] and [indices]")]
pub(crate) struct Role {
    #[serde(deserialize_with = "strings")]
    cluster: Vec<String>,
    #[serde(alias = "index")]
    indices: Vec<Grant>,
    /// These three are only there so that a role that was read can be put again.
    applications: Vec<Value>,
    run_as: Vec<Value>,
    transient_metadata: Transient,
    metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with [names] and [privileges]")]
pub(super) struct Grant {
    #[serde(deserialize_with = "strings")]
    pub names: Vec<String>,
    #[serde(deserialize_with = "strings")]
    privileges: Vec<String>,
    #[serde(default)]
    pub allow_restricted_indices: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Transient {
    #[serde(skip_deserializing, default = "yes")]
    enabled: bool,
}

impl Default for Transient {
    fn default() -> Transient {
        Transient { enabled: true }
    }
}

fn yes() -> bool {
    true
}

impl Role {
    pub fn superuser() -> Role {
        let all = || vec!["all".to_owned()];
        let names = vec!["*".to_owned()];
        Role {
            cluster: all(),
            indices: vec![Grant { names, privileges: all(), allow_restricted_indices: true }],
            metadata: Map::from_iter([("_reserved".to_owned(), true.into())]),
            ..Role::default()
        }
    }

    /// Refuses what would silently grant more or less than its author meant.
    pub fn check(&self) -> Result<()> {
        if !self.applications.is_empty() || !self.run_as.is_empty() {
            return Err(Error::unsupported("[applications] or [run_as] in a role"));
        }
        for privilege in &self.cluster {
            Privileges::ON_CLUSTER.actions_of(privilege).map(drop)?;
        }
        for Grant { names, privileges, .. } in &self.indices {
            if names.is_empty() || privileges.is_empty() {
                return Err(Error::validation("each of [indices] needs [names] and [privileges]"));
            }
            let is_other =
                |name: &&String| name.contains(['?', '/', '\\', ':', ',']) || name.starts_with('-');
            if let Some(name) = names.iter().find(is_other) {
                return Err(Error::unsupported(format!("[{name}] in a role: only '*' is special")));
            }
            for privilege in privileges {
                Privileges::ON_INDICES.actions_of(privilege).map(drop)?;
            }
        }
        let sizes = self.indices.iter().map(|grant| grant.names.len() + grant.privileges.len());
        if self.cluster.len() + sizes.sum::<usize>() > MAX_PATTERNS {
            return Err(Error::validation(format!(
                "a role may have {MAX_PATTERNS} names and privileges at most"
            )));
        }
        Ok(())
    }

    pub(super) fn allows_on_cluster(&self, action: &str) -> bool {
        self.cluster.iter().any(|privilege| Privileges::ON_CLUSTER.allows(privilege, action))
    }

    pub(super) fn grants_of(&self, action: &str) -> impl Iterator<Item = &Grant> {
        let allows = move |privilege: &String| Privileges::ON_INDICES.allows(privilege, action);
        self.indices.iter().filter(move |grant| grant.privileges.iter().any(allows))
    }
}
