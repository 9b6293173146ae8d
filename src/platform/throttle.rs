//! A limit on how fast data is copied.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::clock::{self, Instant};

/// For each rate, the time at which all bytes so far are paid for. So slow work holds up no other.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<BTreeMap<u64, Instant>>);

impl Throttle {
    /// Waits for as long as `bytes` may take.
    pub async fn pass(&self, bytes: u64, bytes_per_second: Option<u64>) {
        let Some(rate) = bytes_per_second else {
            return;
        };
        let due = {
            let (mut debts, now) = (self.0.lock().expect("no holder panics"), Instant::now());
            debts.retain(|_, paid| *paid > now);
            let paid = debts.entry(rate).or_insert(now);
            // Capped, so that a rate set far too low by mistake can be put right.
            let cost =
                Duration::from_secs_f64(bytes as f64 / rate as f64).min(Duration::from_secs(30));
            *paid += cost;
            *paid
        };
        clock::sleep_until(due).await;
    }
}
