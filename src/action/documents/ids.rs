//! The ids that a coordinator gives to documents and to its requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use compact_str::CompactString;
use rand::Rng;

use crate::engine::RequestId;
use crate::platform::random;
use crate::shard::ShardId;

pub(crate) struct Ids {
    /// Tells this run of the node from every other.
    run: [u8; 9],
    documents: AtomicU64,
    requests: Mutex<Requests>,
}

#[derive(Default)]
struct Requests {
    next: u64,
    /// Those that may yet be sent again.
    unsettled: BTreeMap<ShardId, BTreeSet<u64>>,
}

impl Ids {
    pub fn new() -> Ids {
        Ids {
            run: random::generator().random(),
            documents: AtomicU64::new(0),
            requests: Mutex::default(),
        }
    }

    /// 20 characters. Neighbours share most of them, which keeps a segment's list of ids small.
    pub fn document(&self) -> CompactString {
        let count = self.documents.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        URL_SAFE_NO_PAD.encode([&self.run[..], &count[2..]].concat()).into()
    }

    pub fn request(&self, shard: &ShardId) -> UnsettledRequest<'_> {
        let mut requests = self.requests();
        let number = requests.next;
        requests.next += 1;
        let unsettled = requests.unsettled.entry(shard.clone()).or_default();
        let settled_below = unsettled.first().copied().unwrap_or(number);
        unsettled.insert(number);
        let coordinator = u64::from_le_bytes(*self.run.first_chunk().expect("it has nine bytes"));
        UnsettledRequest {
            id: RequestId { coordinator, number, settled_below },
            shard: shard.clone(),
            ids: self,
        }
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        self.requests.lock().expect("no holder panics")
    }
}

/// Dropping it promises that the request is not sent again.
pub(crate) struct UnsettledRequest<'a> {
    pub id: RequestId,
    shard: ShardId,
    ids: &'a Ids,
}

impl Drop for UnsettledRequest<'_> {
    fn drop(&mut self) {
        let unsettled = &mut self.ids.requests().unsettled;
        if let Some(numbers) = unsettled.get_mut(&self.shard)
            && numbers.remove(&self.id.number)
            && numbers.is_empty()
        {
            unsettled.remove(&self.shard);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_request_holds_back_only_its_own_shard() {
        let ids = Ids::new();
        let [first, second] = [0, 1].map(|number| ShardId { index: "uuid".into(), number });
        let slow = ids.request(&first);
        assert_eq!(ids.request(&first).id.settled_below, 0);
        assert_eq!(ids.request(&second).id.settled_below, 2);
        drop(slow);
        assert_eq!(ids.request(&first).id.settled_below, 3);
        assert!(ids.requests().unsettled.is_empty());
    }
}
