//! Which shard a document belongs to: the same one as in Elasticsearch.
//!
//! The routing value, or else the id, is hashed onto a ring of `number_of_routing_shards` slots,
//! of which each shard owns an equal run. In a partitioned index the id then moves the document on
//! by up to `routing_partition_size` slots.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::str::EncodeUtf16;

use super::IndexState;
use crate::error::{ErrorKind, Result};

impl IndexState {
    pub fn shard_for(&self, id: &str, routing: Option<&str>) -> Result<u32> {
        let Some(routing) = routing.filter(|routing| !routing.is_empty()) else {
            if self.mapping.routing_required() || self.settings.routing_partition_size > 1 {
                let reason = format!("routing is required for [{}]/[{id}]", self.name);
                return Err(ErrorKind::RoutingMissing.because(reason).in_index(&self.name));
            }
            return Ok(self.shard_at(hash(id)));
        };
        let offset = match self.settings.routing_partition_size {
            1 => 0,
            partition_size => hash(id).rem_euclid(partition_size as i32),
        };
        Ok(self.shard_at(hash(routing).wrapping_add(offset)))
    }

    /// The shards that may hold a document with this routing value.
    pub fn shards_for_routing(&self, routing: &str) -> BTreeSet<u32> {
        let start = hash(routing);
        let offsets = 0..self.settings.routing_partition_size as i32;
        offsets.map(|offset| self.shard_at(start.wrapping_add(offset))).collect()
    }

    fn shard_at(&self, hash: i32) -> u32 {
        let slots = self.settings.number_of_routing_shards;
        let slot = i64::from(hash).rem_euclid(slots.into()) as u32;
        slot / (slots / self.settings.number_of_shards)
    }
}

fn hash(text: &str) -> i32 {
    let hash = murmur3::murmur3_32(&mut Utf16Bytes(text.encode_utf16()), 0);
    hash.expect("reading a string cannot fail") as i32
}

/// A string as UTF-16LE, for a reader that asks for an even number of bytes.
struct Utf16Bytes<'a>(EncodeUtf16<'a>);

impl Read for Utf16Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        for (pair, unit) in buffer.as_chunks_mut().0.iter_mut().zip(&mut self.0) {
            *pair = unit.to_le_bytes();
            filled += 2;
        }
        Ok(filled)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::mapping::Mapping;
    use crate::settings::IndexSettings;

    fn index(settings: Value) -> IndexState {
        IndexState::new("logs", IndexSettings::from_json(settings).unwrap(), Mapping::default())
    }

    // The expected shards in both tests are OpenSearch's answers.
    #[test]
    fn an_id_and_a_routing_value_hash_alike() {
        let index = index(json!({"number_of_shards": 7}));
        for (key, shard) in
            [("1", 0), ("a", 4), ("hello", 5), ("user-42", 2), ("été", 0), ("🦀x", 1)]
        {
            assert_eq!(index.shard_for(key, None), Ok(shard), "{key}");
            assert_eq!(index.shard_for(key, Some("")), Ok(shard), "{key}");
            assert_eq!(index.shard_for("other", Some(key)), Ok(shard), "{key}");
            assert_eq!(index.shards_for_routing(key), [shard].into(), "{key}");
        }
    }

    #[test]
    fn a_partition_spreads_one_routing_value_by_id() {
        let index = index(
            json!({"number_of_shards": 12, "number_of_routing_shards": 12, "routing_partition_size": 3}),
        );
        assert_eq!(index.shards_for_routing("1"), [11, 0, 1].into());
        assert_eq!(index.shards_for_routing("🦀x"), [4, 5, 6].into());
        let shards = ["1", "2", "3", "4"].map(|id| index.shard_for(id, Some("a")).unwrap());
        assert_eq!(shards, [4, 2, 4, 2]);
        assert_eq!(index.shard_for("1", None).unwrap_err().kind(), ErrorKind::RoutingMissing);
    }
}
