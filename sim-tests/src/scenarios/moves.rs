//! Copies move, come and go while the cluster is in use.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use keelson::simulator::Moment;
use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::dice;
use crate::disk::Crash;
use crate::host::Cut;

/// Two nodes each hold one primary and the other's replica, and both primaries move while clients
/// write and read through every node. The nodes learn of a hand-over at different times, and must
/// neither wait for each other nor miss a write (Elasticsearch #12573 and #18553).
pub async fn crossed_relocations_deadlock() {
    let cluster = master_and_data_nodes(3).await;
    let client = Client::new(&cluster);
    let spare = &cluster.machines[3];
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
        let layout = cluster.layout().await;
        let [one, other] = [0, 1].map(|shard| layout.holders("logs", shard));
        assert_reached(one[0] == other[1] && one[1] == other[0], "the copies cross");
        // A disk that stalls holds both moves back until both have begun.
        cluster.stall_disk(spare, Duration::from_secs(1));
        let moves = [(0, one[0]), (1, other[0])]
            .map(|(shard, source)| client.move_shard("logs", shard, source, spare));
        let both_move = |it: &Layout| {
            it.copies_on(spare).len() == 2
                && (0..2).all(|shard| it.primary("logs", shard) != Some(spare))
        };
        futures::join!(join_all(moves), cluster.wait_for(one[0], both_move));
        cluster
            .wait_for(spare, |it| (0..2).all(|shard| it.primary("logs", shard) == Some(spare)))
            .await;
        busy.set(false);
    });
    client.audit().await;
}

/// A primary moves while a replica has a write that the new one lacks. The replica closes to drop
/// it. Nothing is wrong, so a flush or a refresh must not report that copy as failed.
pub async fn flush_meets_a_reopening_replica() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [mut primary, replica] = create_logs(&cluster, &client).await;

    let busy = Cell::new(true);
    let writer = async |id: usize| {
        while busy.get() {
            index_acknowledged(&client, id).await;
        }
    };
    let mover = async {
        let has_rewound = || {
            let rewinds = trace::logged("dropping operations that the primary lacks");
            rewinds.iter().any(|event| event.node == replica.name)
        };
        for _ in 0..100 {
            let target = cluster.all_but(&[primary, replica])[0];
            let flush = async {
                host::next_to_reach(Moment::HandOver).await;
                join_all((0..8).map(async |turn| {
                    sleep(Duration::from_millis(5 * turn)).await;
                    client.flush("logs").await;
                }))
                .await;
            };
            futures::join!(flush, client.move_shard("logs", 0, primary, target));
            cluster.recover().await;
            primary = target;
            if has_rewound() {
                break;
            }
        }
        assert_reached(has_rewound(), "the replica drops a write");
        busy.set(false);
    };
    futures::join!(join_all((0..3).map(writer)), mover);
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
            host::next_to_reach(Moment::Recovery).await;
            cluster.cut_one_way(&[master], &[source], Cut::Refusing);
            host::next_to_reach(Moment::HandOver).await;
            sleep(Duration::from_millis(300)).await;
            cluster.heal(&[master, source]).await;
        };
        let (is_moving, (), ()) =
            futures::join!(mover.move_shard("logs", 0, source, target), lag, async {
                cluster.wait_for(master, |it| it.holders("logs", 0).contains(&target)).await;
                index_acknowledged(&client.through(target), &id).await;
                assert_eq!(local_get(source, &id).await["found"], true, "ACKED: on the old node");
            });
        assert!(is_moving);
    }
    client.audit().await;
}

/// The master cancels a recovery whose link has fallen silent. If the primary went on waiting for
/// it, writes and the next move would hang (Elasticsearch #30316, OpenSearch #20177).
pub async fn recovery_never_finishes() {
    let cluster = master_and_data_nodes(3).await;
    let client = Client::new(&cluster).through(&cluster.machines[0]);
    let [primary] = create_logs(&cluster, &client).await;
    let set_replicas =
        async |count| client.change_setting("logs", "index.number_of_replicas", count).await;

    let cut_off = async {
        let target = cluster.named(&host::next_to_reach(Moment::Recovery).await);
        cluster.partition(&[primary], &[target], Cut::Silent);
        target
    };
    let (target, ()) = futures::join!(cut_off, set_replicas("1"));
    index_acknowledged(&client, "during").await;
    let layout = cluster.layout().await;
    assert_reached(layout.recovering_copies("logs", 0) == 1, "a recovery hangs");

    let cancelled = trace::now();
    set_replicas("0").await;
    let third = cluster.all_but(&[&cluster.machines[0], primary, target])[0];
    assert!(client.move_shard("logs", 0, primary, third).await);
    keep_indexing(&client, "after", 5).await;
    cluster.wait_for(third, |layout| layout.primary("logs", 0) == Some(third)).await;
    assert!(trace::now() - cancelled < Duration::from_secs(10), "LIVE: the move was held up");
    client.audit().await;
}

/// The replica's node is wiped, the index gives up its replica, and the primary's node restarts,
/// with no write in between. The one copy that exists must still count (Elasticsearch #21719).
pub async fn in_sync_trim_drops_only_copy() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.wipe(replica);
    let layout = cluster.wait_for(primary, |layout| layout.id_of(replica).is_none()).await;
    assert_reached(layout.in_sync_copies("logs", 0) == 2, "a wiped copy counts as in sync");
    client.through(primary).change_setting("logs", "index.number_of_replicas", "0").await;
    cluster.stop(primary).await;
    client.audit().await;
}

/// A search that forbids partial results meets a shard whose only reachable copy is still
/// recovering. It must fail, and not leave the shard out (Elasticsearch #45739).
pub async fn silent_partial_search() {
    let cluster = master_and_data_nodes(3).await;
    let client = Client::new(&cluster);
    let settings = json!({"index.number_of_shards": "3", "index.number_of_replicas": "0"});
    client.create_index("logs", settings).await;
    for id in 0..20 {
        index_acknowledged(&client, id).await;
    }
    client.refresh("logs").await;
    let lost = cluster.layout().await.primary("logs", 0).expect("it has taken writes");
    let witness = cluster.all_but(&[lost])[1];
    let search = async |allow_partial: bool| {
        let path = format!("/logs/_search?allow_partial_search_results={allow_partial}");
        witness.send(&Request::new("GET", path)).await.expect("the witness runs")
    };

    let rate = "indices.recovery.max_bytes_per_sec";
    client.change_cluster_setting(rate, json!("50b")).await;
    client.change_setting("logs", "index.number_of_replicas", "1").await;
    cluster.partition(&[witness], &[lost], Cut::Refusing);
    cluster.reset_connections(witness, &[lost]);
    for _ in 0..3 {
        let layout = cluster.wait_for(witness, |_| true).await;
        assert_reached(layout.recovering_copies("logs", 0) == 1, "a copy is recovering");
        let strict = search(false).await;
        assert_eq!(strict.status, 503, "HONEST: {strict:?}");
        let lenient = search(true).await;
        assert_eq!(lenient.body["_shards"]["failures"][0]["shard"], 0, "HONEST: {lenient:?}");
        sleep(dice::millis(0..=500)).await;
    }

    // The mirror image: a copy that fails is no failure while another answers.
    cluster.mend_links(&[witness, lost]);
    client.change_cluster_setting(rate, json!("40mb")).await;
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
