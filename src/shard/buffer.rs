//! The bound on a node's operations that are applied but not yet in a segment.

use tokio::sync::watch;

const BYTES_PER_BUILDER: usize = 48 << 20;
const MIN_BYTES: usize = 96 << 20;
const MAX_BYTES: usize = 1 << 30;

/// Writers wait for room before each chunk and are charged after it, since an update's size is only
/// known then. So each running request may go over the limit by one chunk.
#[derive(Clone)]
pub(super) struct IndexingBuffer {
    /// Wakes its watchers only when it crosses the limit.
    used: watch::Sender<usize>,
    limit: usize,
}

/// Gives its bytes back when dropped.
pub(super) struct Charge {
    buffer: IndexingBuffer,
    bytes: usize,
}

impl IndexingBuffer {
    pub fn for_builders(builders: usize) -> IndexingBuffer {
        let limit = if crate::platform::fault_point("tiny indexing buffer") {
            2 << 10
        } else {
            (builders * BYTES_PER_BUILDER).clamp(MIN_BYTES, MAX_BYTES)
        };
        IndexingBuffer { used: watch::Sender::new(0), limit }
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.change(|used| used + bytes);
        Charge { buffer: self.clone(), bytes }
    }

    pub async fn has_room(&self) {
        self.used.subscribe().wait_for(|&used| used < self.limit).await.ok();
    }

    pub async fn is_full(&self) {
        self.used.subscribe().wait_for(|&used| used >= self.limit).await.ok();
    }

    fn change(&self, change: impl FnOnce(usize) -> usize) {
        self.used.send_if_modified(|used| {
            let was_full = *used >= self.limit;
            *used = change(*used);
            was_full != (*used >= self.limit)
        });
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.buffer.change(|used| used - self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_writer_waits_until_enough_is_given_back() {
        let buffer = IndexingBuffer { used: watch::Sender::new(0), limit: 10 };
        let [first, second, _third] = [2, 6, 6].map(|bytes| buffer.charge(bytes));
        let mut room = buffer.has_room().boxed();
        drop(first);
        assert!((&mut room).now_or_never().is_none());
        assert!(buffer.is_full().now_or_never().is_some());
        drop(second);
        assert!(room.now_or_never().is_some());
    }
}
