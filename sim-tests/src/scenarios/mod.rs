//! Incidents that Keelson must not have, each told as a story and run under several seeds.
//!
//! Every story asserts that it got into the state that it is about, and ends in an audit, which
//! reads everything back and checks it against the model.

mod durability;
mod failover;
mod membership;
mod moves;
mod remotes;
mod reordering;
mod snapshots;
mod watermarks;

use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::{Client, WriteOptions};
use crate::cluster::{Cluster, Layout, Machine, Request};
use crate::harness::{Report, Watch, simulate, trace};
use crate::host;
use crate::model::{Answer, Change, Source, Write};

#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    story: fn() -> LocalBoxFuture<'static, ()>,
}

impl Scenario {
    pub fn run(self, seed: u64, watch: Watch) -> Report {
        simulate(seed, watch, async || {
            // A story says which connections it loses, and counts on the others.
            let mut fault_points = host::some_fault_points();
            fault_points.retain(|name| name != "connection drops");
            host::enable_fault_points(&fault_points);
            (self.story)().await;
        })
    }

    #[cfg(test)]
    fn test(self) {
        let summary = crate::tool::Campaign::of(0..4).run(|seed| self.run(seed, Watch::default()));
        let (name, failures) = (self.name, summary.failures);
        assert!(failures.is_empty(), "cargo sim run --scenario {name} --seed …\n{failures:#?}");
    }
}

/// Names each story for the command line, and makes it a test.
macro_rules! scenarios {
    ($($module:ident::$story:ident,)*) => {
        pub const ALL: &[Scenario] = &[$(scenarios!(@ $module::$story)),*];

        #[cfg(test)]
        mod tests {
            use super::*;
            $(#[test]
            fn $story() {
                scenarios!(@ $module::$story).test();
            })*
        }
    };
    (@ $module:ident::$story:ident) => {
        Scenario { name: stringify!($story), story: || Box::pin($module::$story()) }
    };
}

scenarios! {
    failover::isolated_primary_acks,
    failover::paused_primary_wakes,
    failover::bridge_partition,
    failover::in_sync_removal_forgotten,
    failover::stale_copy_returns_first,
    failover::inflight_write_splits_replicas,
    failover::second_failover_during_resync,
    failover::resync_failure_ignored,
    failover::version_names_two_contents,
    failover::dying_primary_evicts_replicas,

    reordering::delete_overtakes_auto_id_insert,
    reordering::retry_overtakes_original,
    reordering::tombstone_expires_on_one_copy,
    reordering::stale_write_after_refresh,
    reordering::dynamic_mapping_race,
    reordering::retried_bulk_gives_no_false_answer,
    reordering::refresh_comes_by_itself,

    durability::crash_before_fsync,
    durability::torn_translog_tail,
    durability::power_cut_after_an_async_copy_has_moved,
    durability::disk_full_then_freed,
    durability::disk_full_during_refresh,
    durability::checkpoint_ahead_of_fsync,
    durability::unacked_op_resurrected,

    moves::relocation_handoff_skew,
    moves::crossed_relocations_deadlock,
    moves::flush_meets_a_reopening_replica,
    moves::recovery_never_finishes,
    moves::in_sync_trim_drops_only_copy,
    moves::silent_partial_search,
    moves::writes_wait_for_enough_copies,

    watermarks::a_flood_blocks_writes_until_there_is_room,
    watermarks::copies_leave_a_crowded_disk,
    watermarks::a_copy_that_would_not_fit_is_not_fetched,

    snapshots::a_crash_in_a_snapshot_or_a_deletion_harms_no_other,
    snapshots::a_full_repository_can_be_emptied,
    snapshots::a_restore_races_the_deletion_of_its_snapshot,
    snapshots::a_deletion_wakes_after_later_snapshots,
    snapshots::a_snapshot_wakes_after_it_was_given_up,

    remotes::a_partition_between_two_clusters,

    membership::without_a_master_only_reads_go_on,
    membership::a_node_of_another_cluster_is_refused,
    membership::a_wiped_node_neither_votes_nor_founds,
}

/// Whether some node has logged `message`.
fn is_logged(message: &str) -> bool {
    !trace::logged(message).is_empty()
}

/// Without `state`, the story has shown nothing.
#[track_caller]
fn assert_reached(is_reached: bool, state: &str) {
    assert!(is_reached, "STORY: it never came to this: {state}");
}

#[track_caller]
fn assert_logged(machine: &Machine, message: &str) {
    let is_reached = trace::logged(message).iter().any(|event| event.node == machine.name);
    assert_reached(is_reached, &format!("{} logs [{message}]", machine.name));
}

/// The first machine is the master and holds nothing, so no fault among the others unseats it.
async fn master_and_data_nodes(data_nodes: usize) -> Cluster {
    Cluster::with_roles(&[vec!["master"], vec!["data"; data_nodes]].concat()).await
}

/// The answer of the copy on `machine` to a get, be it right or wrong.
async fn local_get(machine: &Machine, id: &str) -> Value {
    let get = Request::new("GET", format!("/logs/_doc/{id}?preference=_local"));
    machine.send(&get).await.expect("it runs").body
}

async fn wait_until_applied(machine: &Machine, id: &str, version: u64) {
    let deadline = trace::now() + Duration::from_secs(30);
    while local_get(machine, id).await["_version"] != version {
        assert_reached(trace::now() < deadline, "a copy applies the write");
        sleep(Duration::from_millis(20)).await;
    }
}

async fn wait_for_successor<'a>(
    cluster: &'a Cluster,
    witness: &Machine,
    of: &Machine,
) -> &'a Machine {
    let has_successor = |layout: &Layout| layout.primary("logs", 0).is_some_and(|new| new != of);
    cluster.wait_for(witness, has_successor).await.primary("logs", 0).expect("it was waited for")
}

async fn index(client: &Client<'_>, id: impl ToString, source: Source) -> Answer {
    client.write(Write::new("logs", id, Change::Index(source)), WriteOptions::default()).await
}

async fn index_acknowledged(client: &Client<'_>, id: impl ToString) {
    let answer = index(client, id, client.new_source()).await;
    assert!(matches!(answer, Answer::Acknowledged { .. }), "LIVE: a write got {answer:?}");
}

/// Gives up after seconds, and not after a minute.
async fn index_briefly(client: &Client<'_>, id: impl ToString) -> Answer {
    let options = WriteOptions { parameters: "&timeout=3s", ..WriteOptions::default() };
    client.write(Write::new("logs", id, Change::Index(client.new_source())), options).await
}

/// Returns how many were acknowledged.
async fn keep_indexing(client: &Client<'_>, prefix: &str, count: usize) -> usize {
    let mut acknowledged = 0;
    for id in 0..count {
        let answer = index_briefly(client, format!("{prefix}{id}")).await;
        acknowledged += usize::from(answer != Answer::Unknown);
    }
    acknowledged
}

/// Creates an index of one shard with the document `first`. Returns its holders, the primary first.
async fn create_logs<'a, const COPIES: usize>(
    cluster: &'a Cluster,
    client: &Client<'_>,
) -> [&'a Machine; COPIES] {
    let settings = json!({
        "index.number_of_shards": "1",
        "index.number_of_replicas": (COPIES - 1).to_string(),
        "index.unassigned.node_left.delayed_timeout": "10s",
    });
    client.create_index("logs", settings).await;
    cluster.recover().await;
    index_acknowledged(client, "first").await;
    let holders = cluster.layout().await.holders("logs", 0);
    std::array::from_fn(|copy| holders[copy])
}
