//! What one request may still use on a node: time, and memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, ErrorKind, Result};
use crate::settings::units::format_bytes;

/// Shared by the job that computes, and the task that waits for it.
#[derive(Clone)]
pub(crate) struct Budget(Arc<Account>);

struct Account {
    limit: usize,
    spent: AtomicUsize,
    /// What is left of the work that no plan can foresee.
    allowance: AtomicUsize,
    /// Why the work has to end. The first reason counts.
    failure: OnceLock<Error>,
}

impl Budget {
    pub fn new(limit: usize) -> Budget {
        let (spent, allowance) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
        Budget(Arc::new(Account { limit, spent, allowance, failure: OnceLock::new() }))
    }

    /// Fails once the request was cancelled, has timed out, or has failed elsewhere.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.0.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Makes the next [`Budget::check`] fail.
    pub fn fail(&self, error: Error) {
        self.0.failure.get_or_init(|| error);
    }

    pub(super) fn allow_work(&self, effort: usize) {
        self.0.allowance.store(effort, Ordering::Relaxed);
    }

    /// Fails the budget once the work has used up what was allowed.
    pub(super) fn foresee_work(&self, effort: usize) {
        let left = self.0.allowance.load(Ordering::Relaxed).saturating_sub(effort);
        self.allow_work(left);
        if left == 0 {
            self.fail(ErrorKind::Overloaded.because("the search needs a worker"));
        }
    }

    pub(super) fn is_out_of_work(&self) -> bool {
        self.0.allowance.load(Ordering::Relaxed) == 0
    }

    /// Asks for memory that the request keeps until it ends.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.afford(bytes)?;
        self.0.spent.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Asks for memory that the request gives back before it asks again.
    pub fn afford(&self, bytes: usize) -> Result<()> {
        if self.0.spent.load(Ordering::Relaxed).saturating_add(bytes) <= self.0.limit {
            return Ok(());
        }
        Err(ErrorKind::CircuitBreaking.because(format!(
            "Data too large: this request needs more memory than the [{}] that \
             [indices.breaker.request.limit] allows",
            format_bytes(self.0.limit as u64)
        )))
    }
}
