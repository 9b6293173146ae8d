//! What a search asks of each shard.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sort::SortType;
use super::{Lookup, Request, Statistics};
use crate::settings::ClusterSettings;

/// A request, and what its coordinator has settled for all shards.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShardSearch {
    pub request: Request,
    /// Up to where the number of matches must be exact. `None` if it is not wanted.
    pub count_up_to: Option<u64>,
    pub is_scroll: bool,
    /// Whether hits show their mapping type.
    pub shows_types: bool,
    /// Kept with the rest so that each page of a scroll follows it.
    pub allows_partial_results: bool,
    /// `None` leaves it to the index.
    pub uses_cache: Option<bool>,
    /// What `now` means in dates, so that all shards and pages agree. In milliseconds.
    pub now: i64,
    pub limits: Limits,
    /// For each key of the sort, the type in which all indices can be compared.
    pub sort_types: Vec<Option<SortType>>,
    pub looked_up: Arc<[(Lookup, Vec<Value>)]>,
    pub index_boosts: BTreeMap<Arc<str>, f32>,
    /// From a DFS phase.
    pub statistics: Option<Arc<Statistics>>,
    /// For a search from another cluster, what that calls this one.
    pub cluster: Option<Arc<str>>,
}

/// The cluster's settings, as the coordinator knew them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub max_buckets: usize,
    pub allows_expensive_queries: bool,
    pub memory_bytes: usize,
}

impl Limits {
    pub fn new(settings: &ClusterSettings) -> Limits {
        Limits {
            max_buckets: settings.max_buckets,
            allows_expensive_queries: settings.allows_expensive_queries,
            memory_bytes: settings.request_memory_bytes,
        }
    }
}

impl ShardSearch {
    pub fn new(request: Request, now: i64) -> ShardSearch {
        ShardSearch {
            request,
            count_up_to: Some(u64::MAX),
            is_scroll: false,
            shows_types: false,
            allows_partial_results: true,
            uses_cache: None,
            now,
            limits: Limits::default(),
            sort_types: Vec::new(),
            looked_up: Arc::default(),
            index_boosts: BTreeMap::new(),
            statistics: None,
            cluster: None,
        }
    }

    /// What the response calls an index of this cluster, or an alias.
    pub fn shown_name(&self, name: &Arc<str>) -> Arc<str> {
        self.cluster.as_ref().map_or_else(|| name.clone(), |it| format!("{it}:{name}").into())
    }

    /// All but the time that decides what a given shard finds.
    pub fn fingerprint(&self, filter: Option<&Request>) -> Vec<u8> {
        let ShardSearch {
            request,
            count_up_to,
            shows_types,
            limits,
            sort_types,
            looked_up,
            index_boosts,
            ..
        } = self;
        let settled = (count_up_to, shows_types, limits, sort_types, looked_up, index_boosts);
        serde_json::to_vec(&(request, settled, filter)).expect("its keys are text")
    }
}
