//! The S3 clients that a node keeps, each with its connections and its temporary credentials.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard};

use lru::LruCache;

use crate::error::Result;
use crate::platform::{Bucket, BucketAddress, Pool};

const KEPT: NonZeroUsize = NonZeroUsize::new(16).expect("it is not zero");

#[derive(Clone)]
pub(super) struct Buckets(Arc<Mutex<LruCache<BucketAddress, Bucket>>>);

impl Buckets {
    pub fn new() -> Buckets {
        Buckets(Arc::new(Mutex::new(LruCache::new(KEPT))))
    }

    pub async fn open(&self, address: BucketAddress, pool: &Pool) -> Result<Bucket> {
        if let Some(bucket) = self.kept().get(&address) {
            return Ok(bucket.clone());
        }
        let key = address.clone();
        let bucket = pool.run(|| Bucket::open(address)).await?;
        self.kept().put(key, bucket.clone());
        Ok(bucket)
    }

    fn kept(&self) -> MutexGuard<'_, LruCache<BucketAddress, Bucket>> {
        self.0.lock().expect("no holder panics")
    }
}
