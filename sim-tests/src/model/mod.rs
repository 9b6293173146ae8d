//! What Keelson promises, as a model simple enough to trust, and the checks against it.
//!
//! Clients note each request and its answer in a [`History`]. The model of a document is a
//! register, and a history is right if, for each document, its requests can be put in an order
//! that respects time and in which the register gives the same answers. `register.rs` has the
//! rules, `order.rs` searches for the order, and `history.rs` says how long each request may take
//! to show and which writes a crash may undo. `replicas.rs` adds what reads of several copies may see.
//!
//! A failure starts with the name of the invariant that broke:
//!
//! | Name | Statement |
//! |---|---|
//! | ACKED | Reads and conditional writes reflect every acknowledged write |
//! | ONCE | A request takes effect at most once |
//! | UNIQUE | One live document for each id; one content for each term and sequence number |
//! | CONVERGE | Once traffic stops, all active copies are equal |
//! | ONE-PRIMARY | One primary for each shard and term |
//! | REOPEN | After a crash or an I/O error a node opens all that it synced, or reports corruption |
//! | HONEST | A response that claims all shards succeeded is complete and right |
//! | META | An acknowledged change of the cluster state is never undone |
//! | LIVE | Requests fail only during faults, and shards come back once the faults stop |

mod history;
mod order;
mod query;
mod register;
mod replicas;
mod source;
#[cfg(test)]
mod tests;

pub use history::{History, Outage, SETTLE, Search, Span, Written};
pub use query::Query;
pub use register::{Answer, Change, Condition, Found, Outcome, Stamp, Write};
pub use source::{CONTESTED, Field, Source};

/// The one index that is ever deleted. All others must last once they are created.
pub const SCRATCH: &str = "scratch";
