//! Recent deletes, whose versions still count when their ids are written again.

use std::collections::BTreeMap;
use std::time::Duration;

use compact_str::CompactString;

use super::{SeqNo, Stamp};
use crate::platform::clock::Instant;

/// Beyond this many in a shard, the oldest go before `index.gc_deletes` is over.
const MAX_TOMBSTONES: usize = 1_000_000;

#[derive(Default)]
pub(super) struct Tombstones {
    by_id: BTreeMap<CompactString, Tombstone>,
    by_age: BTreeMap<SeqNo, CompactString>,
}

#[derive(Clone, Copy)]
pub(crate) struct Tombstone {
    pub stamp: Stamp,
    pub deleted_at: Instant,
}

impl Tombstones {
    pub fn get(&self, id: &str) -> Option<Tombstone> {
        self.by_id.get(id).copied()
    }

    pub fn insert(&mut self, id: CompactString, tombstone: Tombstone) {
        self.remove(&id);
        self.by_age.insert(tombstone.stamp.seq_no, id.clone());
        self.by_id.insert(id, tombstone);
        if self.by_id.len() > MAX_TOMBSTONES {
            self.remove_oldest();
        }
    }

    pub fn remove(&mut self, id: &str) {
        if let Some(tombstone) = self.by_id.remove(id) {
            self.by_age.remove(&tombstone.stamp.seq_no);
        }
    }

    pub fn expire(&mut self, lifetime: Duration) {
        while self
            .by_age
            .first_key_value()
            .is_some_and(|(_, id)| self.by_id[id].deleted_at.elapsed() > lifetime)
        {
            self.remove_oldest();
        }
    }

    pub fn to_stored(&self) -> Vec<(CompactString, Stamp)> {
        self.by_id.iter().map(|(id, tombstone)| (id.clone(), tombstone.stamp)).collect()
    }

    /// Their lifetimes start again, as no clock can be trusted across a restart.
    pub fn from_stored(stored: Vec<(CompactString, Stamp)>) -> Tombstones {
        let (mut tombstones, deleted_at) = (Tombstones::default(), Instant::now());
        for (id, stamp) in stored {
            tombstones.insert(id, Tombstone { stamp, deleted_at });
        }
        tombstones
    }

    fn remove_oldest(&mut self) {
        if let Some((_, id)) = self.by_age.pop_first() {
            self.by_id.remove(&id);
        }
    }
}
