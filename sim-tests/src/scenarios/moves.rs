//! Copies move, come and go while the cluster is in use.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use super::{create_logs, index_acknowledged};
use crate::client::{Client, WriteOptions};
use crate::cluster::{Cluster, Layout, Request};
use crate::dice;
use crate::disk::Crash;
use crate::harness::trace;
use crate::model::{Answer, Change, Write};

/// Two nodes each hold one primary and the other's replica, and both primaries move while clients
/// write and read through every node. The nodes learn of a hand-over at different times, and must
/// neither wait for each other nor miss a write (Elasticsearch #12573 and #18553).
pub async fn crossed_relocations() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let spare = &cluster.machines[2];
    let exclude = "index.routing.allocation.exclude._name";
    client.change_cluster_setting("cluster.routing.rebalance.enable", json!("none")).await;
    client.create_index("logs", json!({"index.number_of_shards": "2", exclude: spare.name})).await;
    cluster.recover().await;
    client.change_setting("logs", exclude, "nobody").await;

    let busy = Cell::new(true);
    let user = async |id: usize| {
        while busy.get() {
            index_acknowledged(&client, id).await;
            client.get("logs", &id.to_string()).await;
        }
    };
    futures::join!(join_all((0..4).map(user)), async {
        for _ in 0..2 {
            let layout = cluster.layout().await;
            let moves = [0, 1].map(async |shard| {
                let holders = layout.holders("logs", shard);
                let target = cluster.all_but(&holders)[0];
                assert!(client.move_shard("logs", shard, holders[0], target).await);
                cluster.wait_for(target, |it| it.primary("logs", shard) == Some(target)).await;
            });
            join_all(moves).await;
        }
        busy.set(false);
    });
    client.audit().await;
}

/// A copy has moved, and its old node is the last to hear of that. A write that is acknowledged
/// meanwhile must not be missing from what that node serves (Elasticsearch #15900).
pub async fn relocation_handoff_skew() {
    let cluster = Cluster::start(5).await;
    let client = Client::new(&cluster);
    let master = cluster.layout().await.master();
    let settings = json!({"index.routing.allocation.exclude._name": master.name});
    client.create_index("logs", settings).await;

    for copy in 0..2 {
        cluster.recover().await;
        let holders = cluster.layout().await.holders("logs", 0);
        let (source, target) =
            (holders[copy], cluster.all_but(&[holders[0], holders[1], master])[0]);
        let (id, mover) = (copy.to_string(), client.through(master));
        let lag = async {
            let recoveries = || trace::logged("recovering a replica by files").len();
            let before = recoveries();
            while recoveries() == before {
                sleep(Duration::from_millis(1)).await;
            }
            cluster.cut_one_way(&[master], &[source]);
            sleep(Duration::from_millis(500)).await;
            cluster.heal(&[master, source]).await;
        };
        let (is_moving, (), ()) =
            futures::join!(mover.move_shard("logs", 0, source, target), lag, async {
                cluster.wait_for(master, |it| it.holders("logs", 0).contains(&target)).await;
                index_acknowledged(&client.through(target), &id).await;
                let get = Request::new("GET", format!("/logs/_doc/{id}?preference=_local"));
                let found = source.send(&get).await.expect("it runs");
                assert_eq!(found.status, 200, "ACKED: {found:?}");
            });
        assert!(is_moving);
    }
    client.audit().await;
}

/// The replica's node is wiped, the index gives up its replica, and the primary's node restarts,
/// with no write in between. The one copy that exists must still count (Elasticsearch #21719).
pub async fn in_sync_trim_drops_only_copy() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.wipe(replica);
    cluster.wait_for(primary, |layout| layout.id_of(replica).is_none()).await;
    client.through(primary).change_setting("logs", "index.number_of_replicas", "0").await;
    cluster.stop(primary).await;
    client.audit().await;
}

/// A search that forbids partial results meets a shard whose only running copy is still
/// recovering. It must fail, and not leave the shard out (Elasticsearch #45739).
pub async fn silent_partial_search() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let settings = json!({"index.number_of_shards": "3", "index.number_of_replicas": "0"});
    client.create_index("logs", settings).await;
    for id in 0..20 {
        index_acknowledged(&client, id).await;
    }
    client.refresh("logs").await;
    let lost = cluster.layout().await.primary("logs", 0).expect("it has taken writes");
    let witness = cluster.all_but(&[lost])[0];
    let search = async |allow_partial: bool| {
        let path = format!("/logs/_search?allow_partial_search_results={allow_partial}");
        witness.send(&Request::new("GET", path)).await.expect("the witness runs")
    };

    let rate = "indices.recovery.max_bytes_per_sec";
    client.change_cluster_setting(rate, json!("200b")).await;
    client.change_setting("logs", "index.number_of_replicas", "1").await;
    cluster.crash(lost, Crash::Kill);
    for _ in 0..3 {
        let strict = search(false).await;
        assert_eq!(strict.status, 503, "HONEST: {strict:?}");
        let lenient = search(true).await;
        assert_eq!(lenient.body["_shards"]["failures"][0]["shard"], 0, "HONEST: {lenient:?}");
        sleep(dice::millis(0..=500)).await;
    }

    // The mirror image: a copy that fails is no failure while another answers.
    client.through(witness).change_cluster_setting(rate, json!("40mb")).await;
    cluster.recover().await;
    cluster.crash(lost, Crash::Kill);
    for _ in 0..3 {
        let strict = search(false).await;
        assert_eq!(strict.body["hits"]["total"]["value"], 20, "LIVE: {strict:?}");
    }
    client.audit().await;
}

/// A write that asks for more copies than are active waits for them, and does not start without.
pub async fn writes_wait_for_enough_copies() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, _, replica] = create_logs(&cluster, &client).await;
    let client = client.through(primary);
    let is_acknowledged = async |id: &str, parameters| {
        let write = Write::new("logs", id, Change::Index(client.new_source()));
        let answer = client.write(write, WriteOptions { parameters, ..Default::default() }).await;
        matches!(answer, Answer::Acknowledged { .. })
    };

    cluster.stop(replica).await;
    cluster.wait_for(primary, |layout: &Layout| layout.holders("logs", 0).len() == 2).await;
    assert!(is_acknowledged("two", "&wait_for_active_shards=2").await);
    assert!(is_acknowledged("quorum", "&consistency=quorum").await);
    assert!(!is_acknowledged("never", "&wait_for_active_shards=3&timeout=2s").await);
    assert!(!is_acknowledged("never", "&consistency=all&timeout=2000").await);

    let (waited, ()) =
        futures::join!(is_acknowledged("all", "&wait_for_active_shards=all"), async {
            sleep(Duration::from_secs(5)).await;
            cluster.recover().await;
        });
    assert!(waited, "LIVE: the third copy came in time");
    let documents = client.read_everything("logs").await.expect("the cluster is whole");
    assert!(!documents.contains_key("never"), "a write began with too few copies");
    client.audit().await;
}
