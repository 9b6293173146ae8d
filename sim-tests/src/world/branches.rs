//! The rare branches. Checks that pass prove little about one that no seed has reached.
//!
//! Those of the node go by the message that it logs there.

use crate::harness::Counts;
use crate::host::FAULT_POINTS;

/// `cargo test` insists that its hundred seeds reach each of these.
const RARE: &[&str] = &[
    "a majority went on alone",
    "aimed at: BetweenQueryAndFetch",
    "aimed at: Flush",
    "aimed at: HandOver",
    "aimed at: Merge",
    "aimed at: Recovery",
    "aimed at: Resync",
    "audit: a replica equals its primary",
    "client: hung up",
    "client: server error",
    "disk: Kill at a call",
    "disk: PowerCut at a call",
    "disk: call failed",
    "disk: creation undone",
    "disk: full",
    "disk: removal undone",
    "disk: sector garbled",
    "disk: sector lost",
    "disk: sector torn",
    "disk: sector zeroed",
    "disk: sync failed",
    "disk: write failed",
    "flipped bit: start refused",
    "index: closed",
    "index: deleted",
    "ledger: rolled over",
    "ledger: view swapped",
    "node: a copy of a shard has failed, and will be recovered",
    "node: a shard's search timed out",
    "node: answered from the request cache",
    "node: answering a retry from its receipt",
    "node: cannot store the cluster state",
    "node: changed the voters",
    "node: dropped the torn tail of a translog",
    "node: dropping a connection on purpose",
    "node: dropping operations that the primary lacks",
    "node: elected master",
    "node: handing over the master's role",
    "node: leading a shard",
    "node: lost the master",
    "node: promoting a replica",
    "node: recovering a replica by files",
    "node: recovering a replica by operations",
    "node: reduced a batch of shard results",
    "node: splitting a shard's search",
    "node: removing copies from the in-sync set",
    "node: sending a snapshot of the cluster state",
    "node: skipped shards that cannot match",
    "node: stepping down as the master",
    "node: stopping without a hand-over",
    "node: the disk is flooded, so its indices take only deletes",
    "operator: moved a copy",
    "search: a shard failed",
    "search: aggregated",
    "search: cancelled",
    "search: expanded a group",
    "search: hits",
    "search: hung up",
    "search: no hits",
    "search: paged through a point in time",
    "search: scrolled in slices",
    "search: scrolled to the end",
    "task: deleted by query",
    "task: reindexed",
    "task: result stored",
    "task: updated by query",
    "write: Conflict",
    "write: Invalid",
    "write: Missing",
    "write: Noop",
    "write: NotFound",
    "write: Unknown",
    "write: by a script",
];

/// These take a campaign.
pub const VERY_RARE: &[&str] = &[
    "disk: a start failed",
    "disk: rename undone",
    "flipped bit: shard red",
    "node: an in-sync replica needs files",
    "node: refusing an attempt that its retry has overtaken",
    "node: the disk is above the high watermark",
    "node: the disk is above the low watermark",
    "task: cancelled",
    "task: met a conflict",
    "two nodes lost at once",
];

/// Each rare branch and fault point, and how often it ran.
pub fn tally(counts: &Counts) -> Vec<(String, u64)> {
    let fault_points = FAULT_POINTS.map(|(name, _)| format!("fault point: {name}"));
    let names = RARE.iter().chain(VERY_RARE).map(|name| name.to_string()).chain(fault_points);
    names.map(|name| (name.clone(), counts.get(&name).copied().unwrap_or_default())).collect()
}
