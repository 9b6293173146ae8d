//! What each privilege allows, by the names of actions.

use crate::error::{Error, Result};
use crate::wildcard;

/// Names that are asked about like those of actions, though no task has them.
pub(crate) mod pseudo_actions {
    pub const CREATE_DOCUMENT: &str = "indices:data/write/index:op_type/create";
    pub const INDEX_DOCUMENT: &str = "indices:data/write/index";
    pub const UPDATE_DOCUMENT: &str = "indices:data/write/update";
    pub const DELETE_DOCUMENT: &str = "indices:data/write/delete";
    pub const AUTO_CREATE: &str = "indices:admin/auto_create";
    /// To see the details of other users' tasks, and to close their scrolls.
    pub const OVERSEE: &str = "cluster:admin/tasks/oversee";
    pub const OWN_API_KEYS: &str = "cluster:admin/xpack/security/api_key/own";
    pub const RESTORE_SECURITY: &str = "cluster:admin/xpack/security/restore";
}

use self::pseudo_actions::{AUTO_CREATE, CREATE_DOCUMENT, OWN_API_KEYS};

/// Each name with its patterns. One that starts with `-` takes away from the others.
#[derive(Clone, Copy)]
pub(crate) struct Privileges {
    scope: &'static str,
    table: &'static [(&'static str, &'static [&'static str])],
}

const TEMPLATES: &str = "indices:admin/*template/*";
const SNAPSHOTS: [&str; 3] =
    ["cluster:admin/repository/get", "cluster:admin/snapshot/get", "cluster:admin/snapshot/status"];
const BULK: &str = "indices:data/write/bulk";
const FIELD_CAPS: &str = "indices:data/read/field_caps";
const RESOLVE: &str = "indices:admin/resolve/index";
const SEARCH_SHARDS: &str = "indices:admin/shards/search_shards";

impl Privileges {
    /// Narrow ones come first, as a refusal suggests them in this order.
    pub const ON_CLUSTER: Privileges = Privileges {
        scope: "cluster",
        table: &[
            ("none", &[]),
            ("cancel_task", &["cluster:admin/tasks/cancel"]),
            ("monitor_snapshot", &SNAPSHOTS),
            (
                "create_snapshot",
                &["cluster:admin/snapshot/create", SNAPSHOTS[0], SNAPSHOTS[1], SNAPSHOTS[2]],
            ),
            (
                "read_pipeline",
                &["cluster:admin/ingest/pipeline/get", "cluster:admin/ingest/pipeline/simulate"],
            ),
            ("manage_pipeline", &["cluster:admin/ingest/pipeline/*"]),
            ("manage_ingest_pipelines", &["cluster:admin/ingest/pipeline/*"]),
            ("manage_index_templates", &[TEMPLATES, "cluster:admin/component_template/*"]),
            (
                "monitor",
                &[
                    "cluster:monitor/*",
                    "indices:admin/*template/get",
                    "cluster:admin/component_template/get",
                ],
            ),
            ("manage", &["cluster:*", TEMPLATES, "-cluster:admin/xpack/security/*"]),
            ("manage_own_api_key", &["cluster:admin/xpack/security/api_key/create", OWN_API_KEYS]),
            ("manage_api_key", &["cluster:admin/xpack/security/api_key/*"]),
            ("read_security", &["cluster:admin/xpack/security/*/get"]),
            ("manage_security", &["cluster:admin/xpack/security/*"]),
            // The last pattern keeps `manage` from passing for it.
            ("all", &["cluster:*", TEMPLATES, "cluster:admin/xpack/security/*"]),
        ],
    };

    pub const ON_INDICES: Privileges = Privileges {
        scope: "index",
        table: &[
            ("none", &[]),
            ("read_cross_cluster", &[SEARCH_SHARDS]),
            ("read", &["indices:data/read/*", RESOLVE]),
            ("create_doc", &[BULK, CREATE_DOCUMENT]),
            ("create", &[BULK, "indices:data/write/index*"]),
            ("index", &[BULK, "indices:data/write/index*", "indices:data/write/update*"]),
            ("delete", &[BULK, "indices:data/write/delete*"]),
            ("write", &["indices:data/write/*"]),
            ("auto_configure", &[AUTO_CREATE]),
            (
                "create_index",
                &[AUTO_CREATE, "indices:admin/create", "indices:admin/data_stream/create"],
            ),
            ("delete_index", &["indices:admin/delete", "indices:admin/data_stream/delete"]),
            (
                "view_index_metadata",
                &[
                    "indices:admin/get",
                    "indices:admin/data_stream/get",
                    "indices:admin/validate/query",
                    FIELD_CAPS,
                    RESOLVE,
                    SEARCH_SHARDS,
                ],
            ),
            (
                "maintenance",
                &["indices:admin/refresh", "indices:admin/flush", "indices:admin/forcemerge"],
            ),
            ("monitor", &["indices:monitor/*"]),
            ("manage", &["indices:admin/*", "indices:monitor/*", FIELD_CAPS]),
            ("all", &["indices:*"]),
        ],
    };

    pub fn scope(self) -> &'static str {
        self.scope
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.table.iter().map(|(name, _)| *name)
    }

    /// The patterns that a privilege adds.
    pub fn actions_of(self, privilege: &str) -> Result<impl Iterator<Item = &'static str>> {
        let patterns = self.patterns(privilege).ok_or_else(|| {
            let (scope, known) = (self.scope, Vec::from_iter(self.names()).join(", "));
            Error::illegal_argument(format!(
                "unknown {scope} privilege [{privilege}]: Keelson has [{known}]"
            ))
        })?;
        Ok(patterns.iter().copied().filter(|pattern| !pattern.starts_with('-')))
    }

    pub fn allows(self, privilege: &str, action: &str) -> bool {
        let patterns = self.patterns(privilege).unwrap_or_default();
        let matches = |pattern: &&&str| wildcard::matches(pattern.trim_start_matches('-'), action);
        patterns.iter().rfind(matches).is_some_and(|last| !last.starts_with('-'))
    }

    fn patterns(self, privilege: &str) -> Option<&'static [&'static str]> {
        self.table.iter().find(|(name, _)| *name == privilege).map(|(_, patterns)| *patterns)
    }
}
