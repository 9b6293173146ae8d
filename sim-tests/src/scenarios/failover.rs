//! A primary fails, or is taken for dead, and a replica takes its place.

use std::time::Duration;

use tokio::time::sleep;

use super::{create_logs, index, index_acknowledged, index_briefly, keep_indexing};
use crate::client::Client;
use crate::cluster::{Cluster, Layout, Machine};
use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::harness::trace;
use crate::model::Answer;

async fn wait_for_successor<'a>(
    cluster: &'a Cluster,
    witness: &Machine,
    of: &Machine,
) -> &'a Machine {
    let has_successor = |layout: &Layout| layout.primary("logs", 0).is_some_and(|new| new != of);
    cluster.wait_for(witness, has_successor).await.primary("logs", 0).expect("it was waited for")
}

/// The primary is cut off, and can reach neither its replica nor a majority. If it acknowledged
/// anyway, the promotion of that replica would lose the write (Elasticsearch #7572).
pub async fn isolated_primary_acks() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.isolate(primary);
    let (stranded, connected) = (client.through(primary), client.through(replica));
    futures::join!(index_acknowledged(&connected, "majority"), async {
        for id in 0..3 {
            assert_eq!(index_briefly(&stranded, id).await, Answer::Unknown, "ACKED: alone");
        }
    });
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
    cluster.partition(&[primary, others[0]], &[replica, others[1]]);
    let clients = [primary, replica, others[2]].map(|machine| client.through(machine));
    let acknowledged = futures::future::join_all(clients.iter().map(|it| keep_indexing(it, "", 6)));
    assert!(acknowledged.await.iter().sum::<usize>() > 0, "LIVE: no side took a write");
    client.audit().await;
}

/// A copy misses a write and is removed from the in-sync set. Then its node and one that has not
/// heard of that are all that is left. Neither may make it the primary (Elasticsearch #20031).
pub async fn in_sync_removal_forgotten() {
    let cluster = Cluster::with_roles(&["master,data", "master,data", "master"]).await;
    let client = Client::new(&cluster);
    let [primary, stale] = create_logs(&cluster, &client).await;
    let third = &cluster.machines[2];

    cluster.isolate(stale);
    index_acknowledged(&client.through(primary), "missed").await;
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

    cluster.isolate(first);
    index_acknowledged(&client.through(second), "missed").await;
    cluster.isolate(second);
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

/// Only one of two replicas gets a write before the primary dies. Whichever is promoted, both must
/// end up with it, or both without (Elasticsearch #32740).
pub async fn inflight_write_splits_replicas() {
    let cluster = Cluster::start(5).await;
    let client = Client::new(&cluster);
    let [primary, ahead, behind] = create_logs(&cluster, &client).await;

    split_replicas(&cluster, &client, primary, behind).await;
    index_acknowledged(&client.through(ahead), "after").await;
    client.audit().await;
}

/// As above, and the new primary dies too while the last copy is rewinding to follow it. What that
/// copy drops must not include acknowledged writes (Elasticsearch #33616).
pub async fn second_failover_during_resync() {
    let cluster = Cluster::start(5).await;
    let client = Client::new(&cluster);
    let [primary, ahead, behind] = create_logs(&cluster, &client).await;

    let takeovers = trace::logged("leading a shard").len();
    split_replicas(&cluster, &client, primary, behind).await;
    while trace::logged("leading a shard").len() == takeovers {
        sleep(Duration::from_millis(2)).await;
    }
    let promoted = trace::logged("leading a shard").remove(takeovers).node;
    let (second, last) = if promoted == ahead.name { (ahead, behind) } else { (behind, ahead) };
    sleep(dice::millis(0..=60)).await;
    cluster.crash(second, Crash::PowerCut);

    // The voters may have shrunk to three, of which the second was one.
    sleep(Duration::from_secs(5)).await;
    client.through(last).read_everything("logs").await;
    client.audit().await;
}

async fn split_replicas<'a>(
    cluster: &Cluster,
    client: &Client<'a>,
    primary: &'a Machine,
    behind: &Machine,
) {
    let client = client.through(primary);
    index_acknowledged(&client, "just-before").await;
    cluster.partition(&[primary], &[behind]);
    let (answer, ()) = futures::join!(index(&client, "split", client.new_source()), async {
        sleep(Duration::from_millis(200)).await;
        cluster.crash(primary, Crash::PowerCut);
    });
    assert_eq!(answer, Answer::Unknown, "ACKED: a replica lacks the write");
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
    let removals = trace::logged("removing copies from the in-sync set");
    assert!(removals.iter().all(|it| it.node != primary.name), "LIVE: {removals:?}");
    client.audit().await;
}
