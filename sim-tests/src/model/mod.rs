//! What Keelson promises, as a model simple enough to trust, and the checks against it.
//!
//! Clients note each request and its answer in a [`History`]. The model of a document is a
//! register, and a history is right if, for each document, its requests can be put in an order
//! that respects time and in which the register gives the same answers. `register.rs` has the
//! rules, `order.rs` searches for the order, and `history.rs` says how long each request may take
//! to show and which writes a crash may undo. `replicas.rs` adds what reads of several copies may see.
//! `ledger.rs` is a model of its own, for rollovers and tasks.

mod aggregation;
mod history;
mod ledger;
mod order;
mod query;
mod register;
mod replicas;
mod source;
#[cfg(test)]
mod tests;

pub use aggregation::{Aggregation, Scope};
pub use history::{History, Outage, SETTLE, Search, Span, Violation, Written};
pub use ledger::{Entry, KINDS, Ledger, Task, Work};
pub use query::Query;
pub use register::{Answer, Change, Condition, Found, Outcome, Stamp, Write};
pub use source::{CONTESTED, Field, LARGEST_NUMBER, NOTE, PARTS, Source};

/// The one index that is ever deleted. All others must last once they are created.
pub const SCRATCH: &str = "scratch";

/// The message of a check that fails has one of these and a colon. `docs/simulation.md` explains
/// them.
pub const INVARIANTS: [&str; 15] = [
    "ACKED",
    "BACKUP",
    "CHECKPOINT",
    "CONVERGE",
    "HONEST",
    "LEAK",
    "LIVE",
    "META",
    "ONCE",
    "ONE-PRIMARY",
    "PANIC",
    "PREFIX",
    "REOPEN",
    "STORY",
    "UNIQUE",
];
