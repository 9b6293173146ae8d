//! The one error type, and its place among Elasticsearch's error types and status codes.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! error_kinds {
    ($($(#[$doc:meta])* $kind:ident => $status:literal $name:literal,)*) => {
        /// What went wrong, as far as a caller's next step depends on it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub(crate) enum ErrorKind {
            $($(#[$doc])* $kind,)*
        }

        impl ErrorKind {
            /// The `type` of the error in a response.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            pub fn status(self) -> u16 {
                match self {
                    $(Self::$kind => $status,)*
                }
            }
        }
    };
}

error_kinds! {
    // The request itself.
    IllegalArgument => 400 "illegal_argument_exception",
    Validation => 400 "action_request_validation_exception",
    /// A body that is not JSON, or not of the shape that its API takes.
    Parse => 400 "x_content_parse_exception",
    MethodNotAllowed => 405 "illegal_argument_exception",
    MediaType => 406 "media_type_header_exception",
    BodyTimeout => 408 "timeout_exception",
    BodyTooLarge => 413 "content_too_long_exception",

    // Who asks.
    Unauthenticated => 401 "security_exception",
    Forbidden => 403 "security_exception",

    // Indices and mappings.
    IndexNotFound => 404 "index_not_found_exception",
    IndexExists => 400 "resource_already_exists_exception",
    IndexClosed => 400 "index_closed_exception",
    InvalidIndexName => 400 "invalid_index_name_exception",
    InvalidAliasName => 400 "invalid_alias_name_exception",
    AliasNotFound => 404 "aliases_not_found_exception",
    InvalidTemplate => 400 "invalid_index_template_exception",
    /// An index or the cluster is set not to allow this.
    Blocked => 403 "cluster_block_exception",
    /// As `Blocked`, by a block that is meant to be lifted soon.
    BlockedForNow => 429 "cluster_block_exception",
    MapperParsing => 400 "mapper_parsing_exception",

    // Documents.
    DocumentParsing => 400 "document_parsing_exception",
    StrictDynamicMapping => 400 "strict_dynamic_mapping_exception",
    RoutingMissing => 400 "routing_missing_exception",
    DocumentMissing => 404 "document_missing_exception",
    ResourceNotFound => 404 "resource_not_found_exception",
    VersionConflict => 409 "version_conflict_engine_exception",

    /// A pipeline that is not well defined.
    Pipeline => 400 "parse_exception",
    FailProcessor => 500 "fail_processor_exception",

    // Search.
    QueryParsing => 400 "parsing_exception",
    QueryShard => 400 "query_shard_exception",
    Script => 400 "script_exception",
    TooManyBuckets => 400 "too_many_buckets_exception",
    /// A request needs more memory than one may have.
    CircuitBreaking => 429 "circuit_breaking_exception",
    TaskCancelled => 400 "task_cancelled_exception",
    WaitTimeout => 429 "timeout_exception",
    SearchTimeout => 504 "search_timeout_exception",
    TooManyScrolls => 429 "too_many_scroll_contexts_exception",
    SearchContextMissing => 404 "search_context_missing_exception",
    NoSuchRemoteCluster => 404 "no_such_remote_cluster_exception",
    RemoteUnreachable => 503 "connect_transport_exception",

    // Snapshots.
    RepositoryMissing => 404 "repository_missing_exception",
    Repository => 500 "repository_exception",
    RepositoryVerification => 500 "repository_verification_exception",
    SnapshotMissing => 404 "snapshot_missing_exception",
    InvalidSnapshotName => 400 "invalid_snapshot_name_exception",
    SnapshotInUse => 503 "concurrent_snapshot_execution_exception",
    Snapshot => 500 "snapshot_exception",
    SnapshotRestore => 500 "snapshot_restore_exception",

    // The state of the node and the cluster.
    Overloaded => 429 "es_rejected_execution_exception",
    ClusterBlock => 503 "cluster_block_exception",
    NoMaster => 503 "master_not_discovered_exception",
    MasterTimeout => 503 "process_cluster_event_timeout_exception",
    ShardUnavailable => 503 "unavailable_shards_exception",
    NoShardAvailable => 503 "no_shard_available_action_exception",
    NodeUnreachable => 503 "node_not_connected_exception",
    NoSuchNode => 404 "no_such_node_exception",
    NodeClosed => 503 "node_closed_exception",

    // Failures of one node, which its peers would not share.
    Io => 500 "i_o_exception",
    Corruption => 500 "corrupt_index_exception",
    /// Stored by a release with a format that this one doesn't know.
    NewerFormat => 500 "index_format_too_new_exception",
    /// A bug in Keelson.
    Internal => 500 "illegal_state_exception",
}

impl ErrorKind {
    pub fn because(self, reason: impl Into<String>) -> Error {
        Error(Arc::new(Details {
            kind: self,
            reason: reason.into(),
            index: None,
            shard: None,
            cause: None,
            excerpt: None,
        }))
    }
}

/// Why a request failed, or a node could not start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    reason: String,
    index: Option<String>,
    shard: Option<u32>,
    cause: Option<Error>,
    excerpt: Option<Excerpt>,
}

/// The part of a script around a mistake. Places are bytes of the whole script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub text: String,
    pub start: usize,
    pub offset: usize,
}

/// To either side of a mistake.
const EXCERPT_BYTES: usize = 25;

impl Error {
    pub(crate) fn illegal_argument(reason: impl Into<String>) -> Error {
        ErrorKind::IllegalArgument.because(reason)
    }

    /// Refuses a part of Elasticsearch's API that Keelson lacks. `what` names it.
    pub(crate) fn unsupported(what: impl fmt::Display) -> Error {
        Error::illegal_argument(format!("Keelson does not support {what}"))
    }

    /// Refuses a request whose parts contradict each other or are missing.
    pub(crate) fn validation(problem: impl fmt::Display) -> Error {
        ErrorKind::Validation.because(format!("Validation Failed: 1: {problem};"))
    }

    pub(crate) fn index_not_found(index: &str) -> Error {
        ErrorKind::IndexNotFound.because(format!("no such index [{index}]")).in_index(index)
    }

    pub(crate) fn search_timeout() -> Error {
        ErrorKind::SearchTimeout.because("the search took longer than its [timeout]")
    }

    pub(crate) fn is_search_timeout(&self) -> bool {
        self.kind() == ErrorKind::SearchTimeout
    }

    pub(crate) fn in_index(mut self, index: &str) -> Error {
        Arc::make_mut(&mut self.0).index = Some(index.to_owned());
        self
    }

    pub(crate) fn in_shard(mut self, index: &str, shard: u32) -> Error {
        Arc::make_mut(&mut self.0).shard = Some(shard);
        self.in_index(index)
    }

    pub(crate) fn in_script(mut self, source: &str, offset: usize) -> Error {
        let start = source.floor_char_boundary(offset.saturating_sub(EXCERPT_BYTES));
        let text = source[start..source.ceil_char_boundary(offset + EXCERPT_BYTES)].to_owned();
        Arc::make_mut(&mut self.0).excerpt = Some(Excerpt { text, start, offset });
        self
    }

    pub(crate) fn caused_by(mut self, cause: Error) -> Error {
        Arc::make_mut(&mut self.0).cause = Some(cause);
        self
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the same request may succeed later, or on another copy of its shard.
    pub(crate) fn may_pass(&self) -> bool {
        use ErrorKind::{NodeClosed, NodeUnreachable, ShardUnavailable};
        matches!(self.kind(), ShardUnavailable | NodeUnreachable | NodeClosed)
    }

    pub(crate) fn status(&self) -> u16 {
        self.0.kind.status()
    }

    pub(crate) fn reason(&self) -> &str {
        &self.0.reason
    }

    pub(crate) fn index(&self) -> Option<&str> {
        self.0.index.as_deref()
    }

    pub(crate) fn shard(&self) -> Option<u32> {
        self.0.shard
    }

    pub(crate) fn excerpt(&self) -> Option<&Excerpt> {
        self.0.excerpt.as_ref()
    }

    pub(crate) fn cause(&self) -> Option<&Error> {
        self.0.cause.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause() {
            Some(cause) => write!(formatter, "{}: {cause}", self.reason()),
            None => formatter.write_str(self.reason()),
        }
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        ErrorKind::Io.because(error.to_string())
    }
}
