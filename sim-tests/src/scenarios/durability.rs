//! The translog and commits, under crashes and full disks.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::host::Cut;

/// The power of some nodes fails again and again, the moment that a write is acknowledged and while
/// others are in flight. A log that is synced on a timer loses a tenth of them (Elasticsearch
/// #10933).
pub async fn crash_before_fsync() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let holders = create_logs::<2>(&cluster, &client).await;

    let mut round = 0;
    // Until a power cut has come between a write and its sync.
    while round < 4 || trace::counted("disk: sector lost") == 0 {
        round += 1;
        let others = (0..8).map(async |n| {
            sleep(dice::millis(0..=40)).await;
            index_briefly(&client, format!("{round}-{n}")).await
        });
        futures::join!(join_all(others), async {
            index_acknowledged(&client, round).await;
            let victims =
                if round == 1 { holders.to_vec() } else { dice::subset(&cluster.members()) };
            for machine in victims {
                let calls = if round % 2 == 0 { dice::between(0..=3) } else { 0 };
                cluster
                    .break_disk(machine, DiskFault::CrashAfter { calls, crash: Crash::PowerCut });
            }
        });
        cluster.recover().await;
    }
    client.audit().await;
}

/// The power fails between the append of a long batch and its sync. A node that can't tell the
/// torn tail from damage won't open the shard again (Elasticsearch #9699).
pub async fn torn_translog_tail() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    let [machine] = create_logs(&cluster, &client).await;

    while !is_logged("dropped the torn tail of a translog") {
        cluster.break_disk(machine, DiskFault::CrashAfter { calls: 1, crash: Crash::PowerCut });
        let batch = (0..30).map(|id| Write::new("logs", id, Change::Index(client.new_source())));
        let answers = client.bulk(batch.collect(), WriteOptions::default()).await;
        assert_eq!(answers[0], Answer::Unknown, "ACKED: an answer came before the sync");
        cluster.recover().await;
    }
    // What is appended after the tear must not be hidden behind it.
    index_acknowledged(&client, "after").await;
    cluster.crash(machine, Crash::PowerCut);
    client.audit().await;
}

/// A merge fills the disk, an append is cut short, and then there is room again. Repeating the
/// append in place would leave garbage among the synced operations (Elasticsearch #15333).
pub async fn disk_full_then_freed() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.number_of_shards": "1"})).await;
    let machine = cluster.any_machine();

    while !is_logged("dropped the torn tail of a translog") {
        for id in 0..4 {
            index_acknowledged(&client, id).await;
            client.refresh("logs").await;
        }
        let capacity = machine.disk.used_bytes() + dice::between(1..=1500);
        cluster.break_disk(machine, DiskFault::Full { capacity });
        futures::join!(client.force_merge("logs", "max_num_segments=1"), async {
            while index_briefly(&client, "filler").await != Answer::Unknown {}
        });
        cluster.recover().await;
    }
    index_acknowledged(&client, "after").await;
    cluster.crash(machine, Crash::PowerCut);
    client.audit().await;
}

/// The disk is full when a segment's sections spill to it. That is an I/O error, however tantivy
/// wraps it, and must not be reported as a bug in the node.
pub async fn disk_full_during_refresh() {
    host::enable_fault_points(&["section outgrows memory".to_owned()]);
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.refresh_interval": "-1"})).await;

    let machine = cluster.any_machine();
    for id in 0..12 {
        index_acknowledged(&client, id).await;
        cluster.break_disk(machine, DiskFault::Full { capacity: machine.disk.used_bytes() });
        client.refresh("logs").await;
        cluster.recover().await;
    }
    assert_reached(trace::counted("disk: full") > 0, "a refresh meets the full disk");
    client.audit().await;
}

/// A replica has applied a write that its disk has not synced, and then both copies lose power. Had
/// the global checkpoint covered the write, the history below it would change (Elasticsearch #43205).
pub async fn checkpoint_ahead_of_fsync() {
    let cluster = master_and_data_nodes(2).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.stall_disk(replica, Duration::from_secs(3));
    let writer = client.through(primary);
    let (answer, ()) = futures::join!(index_briefly(&writer, "unsynced"), async {
        wait_until_applied(replica, "unsynced", 1).await;
        sleep(Duration::from_millis(500)).await;
        cluster.crash(replica, Crash::PowerCut);
        cluster.crash(primary, Crash::PowerCut);
    });
    assert_eq!(answer, Answer::Unknown, "ACKED: the replica had not synced");

    cluster.heal(&[replica]).await;
    index_acknowledged(&client.through(replica), "after").await;
    client.audit().await;
}

/// A primary has synced a write that nobody else got. It returns as a replica, recovers from its own
/// files, and is promoted again. The write must not come back with it (Elasticsearch #44756).
pub async fn unacked_op_resurrected() {
    let cluster = master_and_data_nodes(2).await;
    let client = Client::new(&cluster);
    let [first, second] = create_logs(&cluster, &client).await;

    cluster.isolate(first, Cut::Silent);
    let stranded = client.through(first);
    futures::join!(index_briefly(&stranded, "ghost"), async {
        wait_until_applied(first, "ghost", 1).await;
        sleep(Duration::from_secs(1)).await;
        cluster.crash(first, Crash::Kill);
    });
    index_acknowledged(&client.through(second), "after").await;
    cluster.recover().await;
    assert_logged(first, "dropping operations that the primary lacks");

    cluster.crash(second, Crash::PowerCut);
    cluster.crash(first, Crash::PowerCut);
    cluster.heal(&[first]).await;
    index_acknowledged(&stranded, "promoted").await;
    assert_eq!(local_get(first, "ghost").await["found"], false, "PREFIX: a dropped write is back");
    client.audit().await;
}

/// With `async`, only the latest writes may be lost. A copy that has just recovered has written
/// all of them lately, however old they are.
pub async fn power_cut_after_an_async_copy_has_moved() {
    let cluster = master_and_data_nodes(2).await;
    let (client, master) = (Client::new(&cluster), &cluster.machines[0]);
    let [source] = create_logs(&cluster, &client).await;
    // Or the writes would travel in a segment.
    client.change_setting("logs", "index.refresh_interval", "-1").await;
    client.change_setting("logs", "index.translog.sync_interval", "2s").await;
    client.change_setting("logs", "index.translog.durability", "async").await;
    keep_indexing(&client, "old", 20).await;
    sleep(Duration::from_secs(5)).await;

    let target = cluster.all_but(&[master, source])[0];
    assert_reached(client.move_shard("logs", 0, source, target).await, "a move");
    wait_for_successor(&cluster, master, source).await;
    cluster.crash(target, Crash::PowerCut);
    client.audit().await;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The monitor believes what a node says of its syncs, but not what it opens afterwards.
    #[test]
    fn a_disk_that_lies_about_its_syncs_is_found_out() {
        let story = async || {
            let cluster = Cluster::start(1).await;
            let client = Client::new(&cluster);
            let [machine] = create_logs(&cluster, &client).await;
            cluster.break_disk(machine, DiskFault::LyingSyncs);
            index_acknowledged(&client, 1).await;
            cluster.crash(machine, Crash::PowerCut);
            client.audit().await;
        };
        let mut failures =
            (0..20).filter_map(|seed| simulate(seed, Watch::default(), story).failure);
        assert!(failures.any(|failure| failure.invariant == "REOPEN"));
    }
}
