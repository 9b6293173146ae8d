//! Checks on the single copies of a shard, which ordinary requests don't tell apart.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::reads::Hits;
use super::{Client, list, source, text};
use crate::cluster::{Machine, Request};
use crate::harness::trace;

/// Checks the nodes' logs for two primaries in one term, and returns when each primary began.
pub(super) fn check_one_primary() -> Vec<Duration> {
    let leaders = trace::logged("leading a shard");
    let mut by_shard_and_term = BTreeMap::new();
    for leader in &leaders {
        let first = by_shard_and_term.entry(&leader.fields).or_insert(leader);
        assert!(first.node == leader.node, "ONE-PRIMARY: both {first:?} and {leader:?}");
    }
    leaders.iter().map(|leader| leader.time).collect()
}

impl Client<'_> {
    /// Each copy of a refreshed index at rest must hold its share of `documents`, which the model
    /// has explained, and hold them with the same stamps and versions as the others.
    pub(super) async fn check_copies(&self, index: &str, documents: &Hits) {
        let layout = self.cluster.layout().await;
        let mut found = Hits::new();
        for shard in 0..layout.shards(index) {
            let primary = layout.primary(index, shard).expect("LIVE: a shard has no primary");
            let expected = self.read_copy(index, shard, primary).await;
            for replica in layout.replicas(index, shard) {
                let held = self.read_copy(index, shard, replica).await;
                for id in held.keys().chain(expected.keys()) {
                    assert_eq!(
                        held.get(id),
                        expected.get(id),
                        "CONVERGE: [{index}][{id}] on {} and on its primary",
                        replica.name
                    );
                }
                trace::count("audit: a replica equals its primary");
            }
            found.extend(expected.iter().map(|(id, hit)| (id.clone(), source(hit))));
        }
        assert_eq!(&found, documents, "ACKED: the primaries of [{index}] differ from a search");
    }

    async fn read_copy(&self, index: &str, shard: usize, on: &Machine) -> BTreeMap<String, Value> {
        let path = format!("/{index}/_search?preference=_shards:{shard}%7C_only_nodes:{}", on.name);
        let body = json!({"size": 10_000, "version": true, "seq_no_primary_term": true});
        let found = self.expect_ok(Request::new("POST", path).body(body)).await;
        assert_eq!(found["_shards"]["successful"], 1, "LIVE: {found}");
        let hits = list(&found["hits"]["hits"]).iter();
        hits.map(|hit| (text(&hit["_id"]).to_owned(), hit.clone())).collect()
    }
}
