//! Operations that meet in an unlucky order within one copy.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::dice;
use crate::disk::DiskFault;
use crate::host::Cut;
use crate::model::{CONTESTED, Query};

async fn insert(client: &Client<'_>, source: Source) -> Answer {
    let write = Write { id: None, ..Write::new("logs", "", Change::Index(source)) };
    client.write(write, WriteOptions::default()).await
}

async fn delete(client: &Client<'_>, id: &str) -> Answer {
    client.write(Write::new("logs", id, Change::Delete), WriteOptions::default()).await
}

/// A document with a generated id is found on the primary and deleted before its replica has heard
/// of it. A replica that got the delete first would keep it for ever (Elasticsearch #28787).
pub async fn delete_overtakes_auto_id_insert() {
    let cluster = master_and_data_nodes(2).await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    cluster.cut_one_way(&[primary], &[replica], Cut::Silent);
    let (client, source) = (client.through(primary), client.new_source());
    let search = format!("/logs/_search?preference=_only_nodes:{}", primary.name);
    let search =
        Request::new("POST", search).body(json!({"query": {"term": {"token": source.token()}}}));
    futures::join!(insert(&client, source), async {
        let id = loop {
            sleep(Duration::from_millis(100)).await;
            if let Some(id) =
                client.expect_ok(search.clone()).await["hits"]["hits"][0]["_id"].as_str()
            {
                break id.to_owned();
            }
        };
        futures::join!(delete(&client, &id), async {
            while local_get(primary, &id).await["found"] == true {}
            assert_eq!(local_get(replica, &id).await["found"], false);
            cluster.heal(&[primary, replica]).await;
        });
    });
    client.audit().await;
}

/// An insert with a generated id is slow to start, its connection is lost, and the retry gets there
/// first. The original must not add a second document (Elasticsearch #9468).
pub async fn retry_overtakes_original() {
    host::enable_fault_points(&["late request".to_owned()]);
    let cluster = master_and_data_nodes(2).await;
    let client = Client::new(&cluster);
    let [primary, _] = create_logs(&cluster, &client).await;
    let coordinator = &cluster.machines[0];

    let client = client.through(coordinator);
    while !is_logged("refusing an attempt that its retry has overtaken") {
        let inserts = (0..16).map(|_| insert(&client, client.new_source()));
        futures::join!(join_all(inserts), async {
            sleep(dice::millis(20..=50)).await;
            cluster.reset_connections(coordinator, &[primary]);
        });
        cluster.recover().await;
    }
    client.audit().await;
}

/// A document is deleted, and written again when one copy's clock says that the delete is long ago
/// and the other's does not. Both must take the primary's word for it (Elasticsearch #28790).
pub async fn tombstone_expires_on_one_copy() {
    let cluster = Cluster::assemble(&["master", "data", "data"], 3);
    let hasty = &cluster.machines[1];
    hasty.host(|host| host.clock.rate = 1100);
    cluster.machines[2].host(|host| host.clock.rate = 900);
    cluster.recover().await;
    let client = Client::new(&cluster);
    let [primary, replica] = create_logs(&cluster, &client).await;

    delete(&client, "first").await;
    sleep(Duration::from_secs(60)).await;
    // A copy looks at its tombstones when it builds a segment.
    index_acknowledged(&client, "other").await;
    client.refresh("logs").await;
    index_acknowledged(&client, "first").await;
    for copy in [primary, replica] {
        let expected = if primary == hasty { 1 } else { 3 };
        assert_eq!(local_get(copy, "first").await["_version"], expected, "CONVERGE: {}", copy.name);
    }
    client.audit().await;
}

/// A primary that has been replaced comes back with an old write, after a newer one and a refresh.
/// It must not overwrite the newer (Elasticsearch #158870). Replicas ask only their own primary, so
/// the old write can't reach them: it must be dropped where it is.
pub async fn stale_write_after_refresh() {
    let cluster = master_and_data_nodes(3).await;
    let client = Client::new(&cluster);
    let [old, one, other] = create_logs(&cluster, &client).await;

    cluster.isolate(old, Cut::Silent);
    let (stranded, connected) = (client.through(old), client.through(one));
    let (stale, newer) = (client.new_source(), client.new_source());
    let options = WriteOptions { parameters: "&timeout=1s", ..WriteOptions::default() };
    let stale = stranded.write(Write::new("logs", "first", Change::Index(stale)), options);
    assert_eq!(stale.await, Answer::Unknown, "ACKED: alone");
    assert_eq!(local_get(old, "first").await["_version"], 2);
    index(&connected, "first", newer.clone()).await;
    connected.refresh("logs").await;

    cluster.recover().await;
    assert_logged(old, "dropping operations that the primary lacks");
    for copy in [old, one, other] {
        assert_eq!(
            local_get(copy, "first").await["_source"],
            json!(newer),
            "CONVERGE: {}",
            copy.name
        );
    }
    client.audit().await;
}

/// Two shards meet a new field at once, one as a number and one as a word. If each chose its own
/// type, one of them would hold data that the cluster's mapping can't read (Elasticsearch #8688).
pub async fn dynamic_mapping_race() {
    let cluster = master_and_data_nodes(3).await;
    let (master, client) = (&cluster.machines[0], Client::new(&cluster));
    client.create_index("logs", json!({"index.number_of_shards": "3"})).await;
    cluster.recover().await;

    let values = [(); 3].map(|()| [Source::random_number(), Source::random_word()]).concat();
    let sources = values.iter().map(|value| client.new_source().with(CONTESTED, value.clone()));
    // While the master is frozen, every shard meets the field unmapped.
    cluster.pause(master);
    let (writer, answered) = (client.through(&cluster.machines[1]), Cell::new(0));
    let writes = sources.enumerate().map(async |(id, source)| {
        let answer = index(&writer, id, source).await;
        answered.update(|count| count + 1);
        answer
    });
    let (answers, ()) = futures::join!(join_all(writes), async {
        sleep(Duration::from_secs(1)).await;
        assert_reached(answered.get() == 0, "all writes wait for the mapping");
        cluster.recover().await;
    });
    let mapping = client.expect_ok(Request::new("GET", "/logs/_mapping")).await;
    let is_number = mapping["logs"]["mappings"]["properties"][CONTESTED]["type"] == "long";
    let refused = answers.iter().filter(|answer| **answer == Answer::Invalid).count();
    assert_eq!(refused, if is_number { 3 } else { 0 }, "CONVERGE: {answers:?} in {mapping}");
    // Its copies are rebuilt elsewhere, under the cluster's mapping.
    cluster.wipe(&cluster.machines[1]);
    client.audit().await;

    // Whichever type won, each document that was accepted is found by its value.
    for (id, (value, answer)) in values.iter().zip(answers).enumerate() {
        let query = json!({"query": {"bool": {"filter": [
            {"ids": {"values": [id.to_string()]}},
            {"term": {CONTESTED: value}},
        ]}}});
        if answer != Answer::Invalid {
            let found = client.expect_ok(Request::new("POST", "/logs/_count").body(query)).await;
            assert_eq!(found["count"], 1, "HONEST: [{id}] is not found by {value:?}");
        }
    }
}

/// A shard fails with a bulk request in its log, and gets the request again once it is back. The
/// items that changed nothing are not in the log. Judged against what the later items left, they
/// would be told of a conflict or a missing document that they never met.
pub async fn retried_bulk_gives_no_false_answer() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.number_of_shards": "1"})).await;
    let source = client.new_source();
    index(&client, "old", source.clone()).await;

    let update = |id, fields| Write::new("logs", id, Change::Update { fields, upsert: false });
    let needs_the_master = client.new_source().with("unmapped", Source::random_number());
    let bulk = vec![
        update("never", client.new_source()),
        Write::new("logs", "dynamic", Change::Index(needs_the_master)),
        update("new", client.new_source()),
        update("old", source),
        Write::new("logs", "new", Change::Index(client.new_source())),
        Write::new("logs", "old", Change::Delete),
    ];
    cluster.break_disk(cluster.any_machine(), DiskFault::FailedSyncs { one_in: 1 });
    let (answers, ()) = futures::join!(client.bulk(bulk, WriteOptions::default()), async {
        sleep(Duration::from_secs(1)).await;
        cluster.recover().await;
    });
    assert_eq!(answers[0], Answer::Missing);
    assert!(matches!(answers[5], Answer::Acknowledged { .. }), "LIVE: {answers:?}");
    client.audit().await;
}

/// The model lets a search lag until somebody asks for a refresh. Nobody should have to ask.
pub async fn refresh_comes_by_itself() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.refresh_interval": "-1"})).await;
    let visible = async || client.search("logs", Query::All).await.map(|hits| hits.len());

    index_acknowledged(&client, 1).await;
    sleep(Duration::from_secs(60)).await;
    assert_eq!(visible().await, Some(0));

    client.change_setting("logs", "index.refresh_interval", "1s").await;
    index_acknowledged(&client, 2).await;
    sleep(Duration::from_secs(3)).await;
    assert_eq!(visible().await, Some(2), "LIVE: no refresh came");
    client.audit().await;
}
