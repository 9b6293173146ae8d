//! The request cache: what a node's shards have lately found, least recently used first out.
//!
//! A key names the very snapshot, mapping and settings that were searched, by their addresses. An
//! entry keeps those addresses from being reused, and no more. So no entry can be stale: after a
//! change it is merely never asked for again, and is swept away.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use bytes::Bytes;
use lru::LruCache;
use serde::{Deserialize, Serialize};

use crate::engine::Snapshot;
use crate::error::{ErrorKind, Result};
use crate::mapping::Mapping;
use crate::search::{Findings, Job, Request, ShardSearch};
use crate::settings::IndexSettings;
use crate::shard::{ShardConfig, ShardId};

/// Besides its key and its value.
const ENTRY_BYTES: usize = 256;

#[derive(Clone)]
pub(crate) struct RequestCache(Arc<Mutex<Store>>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CacheStats {
    pub bytes: u64,
    pub evictions: u64,
    pub hits: u64,
    pub misses: u64,
}

#[derive(Clone)]
pub(super) struct CacheKey {
    identity: Identity,
    pins: Pins,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    shard: ShardId,
    addresses: [usize; 4],
    fingerprint: Bytes,
}

type Pins = (Weak<Snapshot>, Weak<Mapping>, Weak<IndexSettings>, Weak<Vec<Arc<str>>>);

struct Entry {
    findings: Bytes,
    bytes: u64,
    pins: Pins,
}

struct Store {
    capacity: u64,
    bytes: u64,
    entries: LruCache<Identity, Entry>,
    stats: BTreeMap<ShardId, CacheStats>,
}

impl CacheKey {
    /// `None` for a search that is not to be cached. By default, those without hits are.
    pub fn new(
        shard: &ShardId,
        snapshot: &Arc<Snapshot>,
        config: &ShardConfig,
        search: &ShardSearch,
        filter: Option<&Request>,
    ) -> Option<CacheKey> {
        let by_default = config.settings.requests_cache && search.request.size == 0;
        if !search.uses_cache.unwrap_or(by_default)
            || search.is_scroll
            || search.statistics.is_some()
        {
            return None;
        }
        let pins = (
            Arc::downgrade(snapshot),
            Arc::downgrade(&config.mapping),
            Arc::downgrade(&config.settings),
            Arc::downgrade(&config.other_names),
        );
        let addresses = [
            pins.0.as_ptr().addr(),
            pins.1.as_ptr().addr(),
            pins.2.as_ptr().addr(),
            pins.3.as_ptr().addr(),
        ];
        let fingerprint = search.fingerprint(filter).into();
        Some(CacheKey { identity: Identity { shard: shard.clone(), addresses, fingerprint }, pins })
    }
}

impl RequestCache {
    pub fn new(capacity: usize) -> RequestCache {
        let (entries, stats) = (LruCache::unbounded(), BTreeMap::new());
        RequestCache(Arc::new(Mutex::new(Store {
            capacity: capacity as u64,
            bytes: 0,
            entries,
            stats,
        })))
    }

    pub fn stats(&self, shard: &ShardId) -> CacheStats {
        self.lock().stats.get(shard).copied().unwrap_or_default()
    }

    pub fn clear(&self, shard: &ShardId) {
        self.lock().remove_where(|identity, _| identity.shard == *shard);
    }

    /// Drops what can never be asked for again.
    pub(super) fn sweep(&self, is_local: impl Fn(&ShardId) -> bool) {
        let mut store = self.lock();
        store.remove_where(|identity, Entry { pins, .. }| {
            let counts = [pins.0.strong_count(), pins.1.strong_count(), pins.2.strong_count()];
            counts.contains(&0) || !is_local(&identity.shard)
        });
        store.stats.retain(|shard, stats| stats.bytes > 0 || is_local(shard));
    }

    pub(super) fn find_or_compute(
        &self,
        key: Option<&CacheKey>,
        job: &Job,
        compute: &dyn Fn() -> Result<Findings>,
    ) -> Result<Findings> {
        let Some(key) = key else { return compute() };
        let broken = |why: &dyn ToString| ErrorKind::Internal.because(why.to_string());
        let cached = self.lock().get(&key.identity);
        if let Some(findings) = cached {
            tracing::debug!("answered from the request cache");
            return rmp_serde::from_slice(&findings).map_err(|why| broken(&why));
        }
        let findings = compute()?;
        if !job.depends_on_time() && !findings.timed_out {
            let encoded = rmp_serde::to_vec_named(&findings).map_err(|why| broken(&why))?;
            self.lock().put(key.clone(), encoded.into_boxed_slice().into());
        }
        Ok(findings)
    }

    fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().expect("no holder panics")
    }
}

impl Store {
    fn get(&mut self, identity: &Identity) -> Option<Bytes> {
        let findings = self.entries.get(identity)?.findings.clone();
        self.stats_of(&identity.shard).hits += 1;
        Some(findings)
    }

    /// A miss is counted here, since only now is it known that the search could have been cached.
    fn put(&mut self, CacheKey { identity, pins }: CacheKey, findings: Bytes) {
        let bytes = (ENTRY_BYTES + identity.fingerprint.len() + findings.len()) as u64;
        self.stats_of(&identity.shard).misses += 1;
        if bytes > self.capacity || self.entries.contains(&identity) {
            return;
        }
        while self.bytes + bytes > self.capacity
            && let Some((oldest, entry)) = self.entries.pop_lru()
        {
            self.release(&oldest, &entry).evictions += 1;
        }
        self.bytes += bytes;
        self.stats_of(&identity.shard).bytes += bytes;
        self.entries.put(identity, Entry { findings, bytes, pins });
    }

    fn remove_where(&mut self, is_removed: impl Fn(&Identity, &Entry) -> bool) {
        let removed = self.entries.iter().filter(|(identity, entry)| is_removed(identity, entry));
        for identity in removed.map(|(identity, _)| identity.clone()).collect::<Vec<_>>() {
            self.entries.pop(&identity).map(|entry| self.release(&identity, &entry));
        }
    }

    fn release(&mut self, identity: &Identity, entry: &Entry) -> &mut CacheStats {
        self.bytes -= entry.bytes;
        let stats = self.stats_of(&identity.shard);
        stats.bytes -= entry.bytes;
        stats
    }

    fn stats_of(&mut self, shard: &ShardId) -> &mut CacheStats {
        self.stats.entry(shard.clone()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::search::Request;

    #[test]
    fn the_least_recently_used_goes_first_and_a_new_snapshot_finds_nothing() {
        let shard = ShardId { index: "uuid".into(), number: 0 };
        let config = ShardConfig {
            index_name: "logs".into(),
            other_names: Arc::default(),
            settings: Arc::default(),
            mapping: Arc::default(),
        };
        let key = |snapshot: &Arc<Snapshot>, from: u8| {
            let body = json!({"size": 0, "from": from}).as_object().unwrap().clone();
            let search = ShardSearch::new(Request::parse(body).unwrap(), 0);
            CacheKey::new(&shard, snapshot, &config, &search, None).unwrap()
        };
        let (cache, snapshot) = (RequestCache::new(5000), Arc::default());
        let has = |key: CacheKey| cache.lock().get(&key.identity).is_some();
        for from in 0..3 {
            cache.lock().put(key(&snapshot, from), vec![0; 2000].into());
            assert!(has(key(&snapshot, 0)));
        }
        assert!(!has(key(&snapshot, 1)) && has(key(&snapshot, 2)) && !has(key(&Arc::default(), 2)));
        let CacheStats { bytes, evictions, hits, misses } = cache.stats(&shard);
        assert!((4000..=5000).contains(&bytes));
        assert_eq!((evictions, hits, misses), (1, 4, 3));

        drop(snapshot);
        cache.sweep(|_| true);
        assert_eq!(cache.stats(&shard).bytes, 0);
    }
}
