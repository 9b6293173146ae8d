//! A primary fails, or is taken for dead, and a replica takes its place.

use std::time::Duration;

use keelson::simulator::Moment;
use tokio::time::sleep;

use super::*;
use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::host::Cut;
use crate::model::Condition;

/// The primary is cut off, and can reach neither its replica nor a majority. If it acknowledged
/// anyway, the promotion of that replica would lose the write (Elasticsearch #7572).
pub async fn isolated_primary_acks() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.isolate(primary, Cut::Refusing);
    let (stranded, connected) = (client.through(primary), client.through(replica));
    futures::join!(index_acknowledged(&connected, "majority"), async {
        for id in 0..3 {
            assert_eq!(index_briefly(&stranded, id).await, Answer::Unknown, "ACKED: alone");
        }
    });
    assert_logged(replica, "promoting a replica");
    client.audit().await;
}

/// The primary is frozen until it has a successor, and wakes with requests waiting and no idea that
/// it was replaced (Elasticsearch #10426).
pub async fn paused_primary_wakes() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    let (sleeper, connected) = (client.through(primary), client.through(replica));
    futures::join!(keep_indexing(&sleeper, "sleeper", 12), async {
        sleep(dice::millis(0..=200)).await;
        cluster.pause(primary);
        index_acknowledged(&connected, "contested").await;
        assert_logged(replica, "promoting a replica");
        futures::join!(index_acknowledged(&sleeper, "contested"), async {
            sleep(Duration::from_millis(100)).await;
            cluster.heal(&[primary]).await;
        });
    });
    client.audit().await;
}

/// Two sides can't see each other, but each has a majority with the node in the middle. Both may
/// think that they are the cluster (Elasticsearch #2488).
pub async fn bridge_partition() {
    let cluster = Cluster::start(5).await;
    let client = Client::new(&cluster);
    let [primary, replica, _] = create_logs(&cluster, &client).await;

    let others = dice::shuffled(&cluster.all_but(&[primary, replica]));
    cluster.partition(&[primary, others[0]], &[replica, others[1]], Cut::Refusing);
    let clients = [primary, replica, others[2]].map(|machine| client.through(machine));
    let acknowledged = futures::future::join_all(clients.iter().map(|it| keep_indexing(it, "", 6)));
    assert!(acknowledged.await.iter().sum::<usize>() > 0, "LIVE: no side took a write");
    let has_split =
        is_logged("promoting a replica") || is_logged("removing copies from the in-sync set");
    assert_reached(has_split, "one side goes on without the other's copy");
    client.audit().await;
}

/// A copy misses a write and is removed from the in-sync set. Then its node and one that has not
/// heard of that are all that is left. Neither may make it the primary (Elasticsearch #20031).
pub async fn in_sync_removal_forgotten() {
    let cluster = Cluster::with_roles(&["master,data", "master,data", "master"]).await;
    let client = Client::new(&cluster);
    let [primary, stale] = create_logs(&cluster, &client).await;
    let third = &cluster.machines[2];

    cluster.isolate(stale, Cut::Refusing);
    index_acknowledged(&client.through(primary), "missed").await;
    assert_logged(primary, "removing copies from the in-sync set");
    // The third node has stored the removal, but need not know that it was committed.
    cluster.crash(third, Crash::PowerCut);
    cluster.crash(primary, Crash::PowerCut);
    cluster.heal(&[stale, third]).await;

    assert_stays_red(&cluster, &client, stale).await;
    client.audit().await;
}

/// The primary is cut off, its successor takes writes, and is cut off in turn. The old primary is
/// back first, and must wait for the copy that has those writes (Elasticsearch #14671).
pub async fn stale_copy_returns_first() {
    let cluster = Cluster::with_roles(&["master,data", "master,data", "master"]).await;
    let client = Client::new(&cluster);
    let [first, second] = create_logs(&cluster, &client).await;

    cluster.isolate(first, Cut::Refusing);
    index_acknowledged(&client.through(second), "missed").await;
    cluster.isolate(second, Cut::Refusing);
    cluster.heal(&cluster.all_but(&[second])).await;

    assert_stays_red(&cluster, &client, first).await;
    client.audit().await;
}

async fn assert_stays_red<'a>(cluster: &'a Cluster, client: &Client<'a>, stale: &'a Machine) {
    let is_red = |layout: &Layout| layout.primary("logs", 0).is_none();
    cluster.wait_for(stale, |layout| layout.id_of(stale).is_some() && is_red(layout)).await;
    sleep(Duration::from_secs(15)).await;
    assert_eq!(index_briefly(&client.through(stale), "refused").await, Answer::Unknown);
    assert!(is_red(&cluster.wait_for(stale, |_| true).await), "ACKED: a stale copy is the primary");
}

/// Only one of two replicas gets a write before the primary dies. The other is promoted, and both
/// must end up without it (Elasticsearch #32740).
pub async fn inflight_write_splits_replicas() {
    let cluster = Cluster::start(5).await;
    let client = Client::new(&cluster);
    let [primary, behind, ahead] = create_logs(&cluster, &client).await;

    split_replicas(&cluster, &client, [primary, ahead, behind]).await;
    index_acknowledged(&client.through(ahead), "after").await;
    assert_logged(behind, "promoting a replica");
    assert_logged(ahead, "dropping operations that the primary lacks");
    client.audit().await;
}

/// As above, and the new primary dies too while the last copy is rewinding to follow it. What that
/// copy drops must not include acknowledged writes (Elasticsearch #33616).
pub async fn second_failover_during_resync() {
    let cluster = Cluster::start(5).await;
    let client = Client::new(&cluster);
    let [primary, behind, ahead] = create_logs(&cluster, &client).await;

    split_replicas(&cluster, &client, [primary, ahead, behind]).await;
    while host::next_to_reach(Moment::Recovery).await != ahead.name {}
    assert_logged(ahead, "dropping operations that the primary lacks");
    sleep(dice::millis(0..=10)).await;
    cluster.crash(behind, Crash::PowerCut);

    // The voters may have shrunk to three, of which the second was one.
    sleep(Duration::from_secs(5)).await;
    client.through(ahead).read_everything("logs").await;
    client.audit().await;
    assert_logged(behind, "promoting a replica");
}

/// A replica's disk fails on the first operation from its new primary. If that were ignored, later
/// writes would succeed around a hole in an in-sync copy (Elasticsearch #28534).
pub async fn resync_failure_ignored() {
    let cluster = master_and_data_nodes(3).await;
    let client = Client::new(&cluster);
    let [primary, one, other] = create_logs(&cluster, &client).await;

    cluster.partition(&[one], &[other], Cut::Refusing);
    cluster.crash(primary, Crash::Kill);
    let promoted = wait_for_successor(&cluster, one, primary).await;
    let follower = if promoted == one { other } else { one };
    wait_for_successor(&cluster, follower, primary).await;
    let writer = client.through(promoted);
    futures::join!(index_acknowledged(&writer, "resynced"), async {
        wait_until_applied(promoted, "resynced", 1).await;
        sleep(Duration::from_secs(1)).await;
        cluster.break_disk(follower, DiskFault::FailedSyncs { one_in: 1 });
        cluster.mend_links(&[one, other]);
    });
    assert_logged(follower, "a copy of a shard has failed, and will be recovered");
    let layout = cluster.wait_for(promoted, |_| true).await;
    assert_eq!(layout.in_sync_copies("logs", 0), 1, "ACKED: the failed copy is in sync");
    client.audit().await;
}

/// A client reads a write on a primary that is cut off, and the successor gives the same `_version`
/// to another. A condition on what the client read must fail (Elasticsearch #19269).
pub async fn version_names_two_contents() {
    let cluster = master_and_data_nodes(2).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.isolate(primary, Cut::Refusing);
    assert_eq!(index_briefly(&client.through(primary), "first").await, Answer::Unknown);
    let connected = client.through(replica);
    index_acknowledged(&connected, "first").await;
    let (doomed, lasting) = (local_get(primary, "first").await, local_get(replica, "first").await);
    assert!(doomed["_version"] == lasting["_version"] && doomed["_source"] != lasting["_source"]);

    let write = Write::new("logs", "first", Change::Index(client.new_source()));
    let write = Write { condition: Condition::Unchanged(crate::client::stamp(&doomed)), ..write };
    let answer = connected.write(write, WriteOptions::default()).await;
    assert_eq!(answer, Answer::Conflict, "UNIQUE: {doomed} passed for {lasting}");
    client.audit().await;
}

/// The primary's disk fails in the middle of replicating. If it blamed its replicas, no copy would
/// be left to promote (Elasticsearch #101180).
pub async fn dying_primary_evicts_replicas() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, replica, _] = create_logs(&cluster, &client).await;

    let healthy = client.through(replica);
    futures::join!(keep_indexing(&healthy, "a", 8), keep_indexing(&healthy, "b", 8), async {
        sleep(dice::millis(0..=200)).await;
        cluster.break_disk(primary, DiskFault::Errors { one_in: 1 });
    });
    index_acknowledged(&healthy, "after").await;
    wait_for_successor(&cluster, replica, primary).await;
    assert_logged(primary, "a copy of a shard has failed, and will be recovered");
    let removals = trace::logged("removing copies from the in-sync set");
    assert!(removals.iter().all(|it| it.node != primary.name), "LIVE: {removals:?}");
    client.audit().await;
}

async fn split_replicas<'a>(cluster: &Cluster, client: &Client<'a>, copies: [&'a Machine; 3]) {
    let [primary, ahead, behind] = copies;
    let client = client.through(primary);
    index_acknowledged(&client, "just-before").await;
    cluster.partition(&[primary], &[behind], Cut::Refusing);
    let (answer, ()) = futures::join!(index(&client, "split", client.new_source()), async {
        wait_until_applied(ahead, "split", 1).await;
        assert_eq!(local_get(behind, "split").await["found"], false);
        cluster.crash(primary, Crash::PowerCut);
    });
    assert_eq!(answer, Answer::Unknown, "ACKED: a replica lacks the write");
}
