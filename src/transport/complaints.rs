//! Warnings about connections. Their causes last and their peers retry, so repeats are held back.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::platform::clock::Instant;

const REPEAT_AFTER: Duration = Duration::from_secs(60);
/// How many different warnings are logged within [`REPEAT_AFTER`].
const MAX_RECENT: usize = 100;

#[derive(Default)]
pub(super) struct Complaints(Mutex<BTreeMap<String, Instant>>);

impl Complaints {
    pub fn warn(&self, what: &str, peer: impl ToString, reason: impl ToString) {
        let (peer, reason) = (peer.to_string(), reason.to_string());
        if self.is_news(format!("{what} {peer} {reason}"), Instant::now()) {
            tracing::warn!(peer, reason, "{what}");
        }
    }

    fn is_news(&self, complaint: String, now: Instant) -> bool {
        let mut recent = self.0.lock().expect("no holder panics");
        recent.retain(|_, logged| now < *logged + REPEAT_AFTER);
        let is_news = recent.len() < MAX_RECENT && !recent.contains_key(&complaint);
        if is_news {
            recent.insert(complaint, now);
        }
        is_news
    }
}

#[cfg(all(test, not(madsim)))]
mod tests {
    use super::*;

    #[test]
    fn repeats_and_floods_are_held_back_for_a_while() {
        let (complaints, now) = (Complaints::default(), Instant::now());
        assert!(complaints.is_news("refused".into(), now));
        assert!(!complaints.is_news("refused".into(), now + REPEAT_AFTER / 2));
        let flood = (0..1000).filter(|number| complaints.is_news(number.to_string(), now));
        assert_eq!(flood.count(), MAX_RECENT - 1);
        assert!(complaints.is_news("refused".into(), now + REPEAT_AFTER));
    }
}
