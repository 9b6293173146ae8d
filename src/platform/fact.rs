//! What a node tells the simulator about its insides, so that an invariant can be checked at the
//! moment that it breaks. Production makes none of these.

#![cfg_attr(not(madsim), expect(dead_code, reason = "only the simulator reads them"))]

use std::sync::Arc;

/// An index's UUID, and a shard's number.
pub type ShardName = (Arc<str>, u32);

pub enum Fact {
    Started {
        node_id: String,
    },
    /// Raft has applied this state of the cluster, perhaps not for the first time.
    Committed {
        cluster: Option<Arc<str>>,
        version: u64,
        digest: u64,
        shards: Vec<ShardOutline>,
    },
    Copy(ShardName, CopyFact),
    OpenSearchContexts(usize),
    Reached(Moment),
}

pub struct ShardOutline {
    pub name: ShardName,
    /// The ids of the nodes.
    pub in_sync: Vec<String>,
    pub syncs_each_write: bool,
}

/// About the node's copy of a shard. Plain numbers are sequence numbers, and -1 is before the first.
pub enum CopyFact {
    /// It is about to give up what follows this operation.
    DroppingAfter(i64),
    /// With a durable history: each term, and its last operation.
    Opened(Vec<(u64, i64)>),
    /// The history in its folder before it is opened, unless that is missing or damaged.
    Found(Option<Vec<(u64, i64)>>),
    Leading {
        term: u64,
    },
    Applied {
        term: u64,
        seq_no: i64,
        digest: u64,
        /// The coordinator, its request, and the item of that.
        origin: (u64, u64, u32),
    },
    Synced(i64),
    GlobalCheckpoint(i64),
    /// As the primary, it gives an answer that rests on the history up to here.
    Answering(i64),
}

/// The start of something delicate, at which a fault can be aimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Moment {
    Flush,
    Merge,
    /// A replica is being brought up to date.
    Recovery,
    /// A replica has been promoted, and the others have to agree with its history.
    Resync,
    /// A copy is taking over from one that has moved or been dropped, or a node is leaving.
    HandOver,
    BetweenQueryAndFetch,
    /// Files are about to be written to a repository, or removed from it.
    Snapshot,
}
