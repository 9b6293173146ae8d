//! Checks on the single copies of a shard, which ordinary requests don't tell apart.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::reads::{EVERYTHING, Hits};
use super::{Client, list, source, text};
use crate::cluster::{Machine, Request};
use crate::harness::trace;

/// Hits with their stamps and versions, by id.
type Copy = BTreeMap<String, Value>;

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
                if let Some(id) = first_difference(&held, &expected) {
                    let (held, expected, name) = (held.get(id), expected.get(id), &replica.name);
                    panic!("CONVERGE: {name} has {held:?}, and its primary {expected:?}");
                }
                trace::count("audit: a replica equals its primary");
            }
            found.extend(expected.iter().map(|(id, hit)| (id.clone(), source(hit))));
        }
        assert_eq!(&found, documents, "ACKED: the primaries of [{index}] differ from a search");
    }

    async fn read_copy(&self, index: &str, shard: usize, on: &Machine) -> Copy {
        let path = format!("/{index}/_search?preference=_shards:{shard}%7C_only_nodes:{}", on.name);
        let body = json!({"size": EVERYTHING, "version": true, "seq_no_primary_term": true});
        let found = self.expect_ok(Request::new("POST", path).body(body)).await;
        assert_eq!(found["_shards"]["successful"], 1, "LIVE: {found}");
        let hits = list(&found["hits"]["hits"]).iter();
        hits.map(|hit| (text(&hit["_id"]).to_owned(), hit.clone())).collect()
    }
}

fn first_difference<'a>(one: &'a Copy, other: &'a Copy) -> Option<&'a String> {
    one.keys().chain(other.keys()).find(|id| one.get(*id) != other.get(*id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_differ_by_a_document_or_by_a_stamp() {
        let copy = |seq_no| Copy::from([("a".to_owned(), json!({"_seq_no": seq_no}))]);
        assert_eq!(first_difference(&copy(1), &copy(1)), None);
        for other in [copy(2), Copy::new()] {
            assert!(first_difference(&copy(1), &other).is_some());
            assert!(first_difference(&other, &copy(1)).is_some());
        }
    }
}
