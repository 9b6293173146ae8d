//! Disks that are nearly full.

use super::*;
use crate::disk::Crash;
use crate::model::Outcome;

fn is_blocked(layout: &Layout<'_>) -> bool {
    !layout.state["blocks"]["indices"]["logs"]["12"].is_null()
}

/// A replica's disk floods, and no other node can take the copy. The block outlasts the master that
/// was told of the disk, and lifts with nobody's help.
pub async fn a_flood_blocks_writes_until_there_is_room() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    create_logs::<3>(&cluster, &client).await;
    let master = cluster.layout().await.master();
    let (flooded, witness) = (cluster.all_but(&[master])[0], cluster.all_but(&[master])[1]);
    let client = client.through(witness);

    cluster.crowd_disk(flooded, 97);
    cluster.wait_for(witness, is_blocked).await;
    cluster.crash(master, Crash::Kill);
    cluster.wait_for(witness, |layout| layout.master() != master).await;
    let write = Request::new("PUT", "/logs/_doc/refused").body(json!(client.new_source()));
    let refusal = witness.send(&write).await.expect("it runs");
    assert_eq!((refusal.status, refusal.error_type()), (429, "cluster_block_exception"));
    assert_eq!(local_get(flooded, "first").await["found"], true);
    let deleted =
        client.write(Write::new("logs", "first", Change::Delete), WriteOptions::default()).await;
    assert!(
        matches!(deleted, Answer::Acknowledged { outcome: Outcome::Deleted, .. }),
        "LIVE: a delete got {deleted:?}"
    );

    cluster.crowd_disk(flooded, 92);
    sleep(Duration::from_secs(5)).await;
    assert_reached(is_blocked(&cluster.wait_for(witness, |_| true).await), "the block lasts");
    cluster.crowd_disk(flooded, 89);
    cluster.wait_for(witness, |layout| !is_blocked(layout)).await;
    index_acknowledged(&client, "after").await;
    client.audit().await;
}

/// Above the high watermark a node hands on even a primary, and no write fails meanwhile.
pub async fn copies_leave_a_crowded_disk() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [primary, _] = create_logs(&cluster, &client).await;

    cluster.crowd_disk(primary, 92);
    let writer = async {
        for id in 0..20 {
            index_acknowledged(&client, id).await;
            sleep(Duration::from_millis(100)).await;
        }
    };
    futures::join!(writer, cluster.wait_for(primary, |it| it.copies_on(primary).is_empty()));
    client.audit().await;
}

/// The only node for a replica is just at the high watermark, which the replica would take it past.
pub async fn a_copy_that_would_not_fit_is_not_fetched() {
    let cluster = Cluster::start(2).await;
    let client = Client::new(&cluster);
    let [primary] = create_logs(&cluster, &client).await;
    let other = cluster.all_but(&[primary])[0];
    keep_indexing(&client, "id", 10).await;
    client.flush("logs").await;

    client
        .change_cluster_setting("cluster.routing.allocation.disk.watermark.low", json!("90%"))
        .await;
    cluster.crowd_disk(other, 90);
    client.change_setting("logs", "index.number_of_replicas", "1").await;
    cluster.wait_for(primary, |it| it.state.to_string().contains("would take the disk")).await;
    let is_segment = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "segment");
    assert!(!other.disk.files().iter().any(is_segment), "LEAK: it has fetched a segment");
    client.audit().await;
}
