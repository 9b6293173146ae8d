//! Incidents that Keelson must not have, each told as a story and run under several seeds.
//!
//! Every story ends in an audit, which reads everything back and checks it against the model.

mod failover;
mod membership;
mod moves;

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use crate::client::{Client, WriteOptions};
use crate::cluster::{Cluster, Machine, Request};
use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::harness::Scenario;
use crate::model::{Answer, CONTESTED, Change, Query, Source, Write};
use failover::*;
use membership::*;
use moves::*;

pub const WORKLOAD: Scenario =
    Scenario { name: "workload", story: || Box::pin(crate::workload::random_workload()) };

pub const CLUSTER: Scenario =
    Scenario { name: "cluster", story: || Box::pin(crate::workload::cluster_workload()) };

/// Names each story for the command line, and makes it a test with seeds `0..count`.
macro_rules! scenarios {
    ($($story:ident: $count:literal,)*) => {
        pub const ALL: &[Scenario] = &[WORKLOAD, CLUSTER, $(scenarios!(@ $story)),*];

        #[cfg(test)]
        mod stories {
            use super::Scenario;
            $(#[test]
            fn $story() {
                use super::$story;
                scenarios!(@ $story).explore(0..$count).unwrap();
            })*
        }
    };
    (@ $story:ident) => {
        Scenario { name: stringify!($story), story: || Box::pin($story()) }
    };
}

scenarios! {
    dynamic_mapping_race: 6,
    crash_before_fsync: 4,
    torn_translog_tail: 6,
    disk_full_then_freed: 6,
    // Only about one seed in six makes a section spill at the right moment.
    disk_full_during_refresh: 32,
    retried_bulk_gives_no_false_answer: 2,
    refresh_comes_by_itself: 2,

    isolated_primary_acks: 2,
    paused_primary_wakes: 2,
    bridge_partition: 2,
    in_sync_removal_forgotten: 2,
    stale_copy_returns_first: 2,
    inflight_write_splits_replicas: 2,
    second_failover_during_resync: 4,
    dying_primary_evicts_replicas: 2,

    relocation_handoff_skew: 2,
    crossed_relocations: 2,
    in_sync_trim_drops_only_copy: 2,
    silent_partial_search: 2,
    writes_wait_for_enough_copies: 1,

    without_a_master_only_reads_go_on: 2,
    a_node_of_another_cluster_is_refused: 1,
    a_wiped_node_neither_votes_nor_founds: 2,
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

/// Two shards meet a new field at once, one as a number and one as a word. If each chose its own
/// type, one of them would hold data that the cluster's mapping can't read (Elasticsearch #8688).
async fn dynamic_mapping_race() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.number_of_shards": "3"})).await;

    let values = [(); 3].map(|()| [Source::random_number(), Source::random_word()]).concat();
    let sources = values.iter().map(|value| client.new_source().with(CONTESTED, value.clone()));
    let answers = join_all(sources.enumerate().map(|(id, it)| index(&client, id, it))).await;
    cluster.crash(cluster.any_machine(), Crash::PowerCut);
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

/// The power fails again and again, the moment that a write is acknowledged and while others are
/// in flight. A log that is synced on a timer loses a tenth of them (Elasticsearch #10933).
async fn crash_before_fsync() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.number_of_shards": "2"})).await;

    for round in 0..5 {
        let others = (0..4).map(|n| index(&client, format!("{round}-{n}"), client.new_source()));
        futures::join!(join_all(others), async {
            index_acknowledged(&client, round).await;
            cluster.crash(cluster.any_machine(), Crash::PowerCut);
        });
        cluster.recover().await;
    }
    client.audit().await;
}

/// The power fails between the append of a long batch and its sync. A node that can't tell the
/// torn tail from damage won't open the shard again (Elasticsearch #9699).
async fn torn_translog_tail() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.number_of_shards": "1"})).await;

    for calls in 1..=3 {
        index_acknowledged(&client, format!("before-{calls}")).await;
        let fault = DiskFault::CrashAfter { calls, crash: Crash::PowerCut };
        cluster.break_disk(cluster.any_machine(), fault);
        let batch = (0..30).map(|id| Write::new("logs", id, Change::Index(client.new_source())));
        let answers = client.bulk(batch.collect(), WriteOptions::default()).await;
        assert!(
            calls > 1 || answers[0] == Answer::Unknown,
            "ACKED: an answer came before the sync"
        );
        cluster.recover().await;
    }
    // What is appended after the tear must not be hidden behind it.
    index_acknowledged(&client, "after").await;
    cluster.crash(cluster.any_machine(), Crash::PowerCut);
    client.audit().await;
}

/// A merge fills the disk, an append is cut short, and then there is room again. Repeating the
/// append in place would leave garbage among the synced operations (Elasticsearch #15333).
async fn disk_full_then_freed() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.number_of_shards": "1"})).await;
    for id in 0..4 {
        index_acknowledged(&client, id).await;
        client.refresh("logs").await;
    }

    let machine = cluster.any_machine();
    let capacity = machine.disk.used_bytes() + dice::between(1..=1500);
    cluster.break_disk(machine, DiskFault::Full { capacity });
    futures::join!(client.force_merge("logs", "max_num_segments=1"), async {
        let mut id = 4;
        while index(&client, id, client.new_source()).await != Answer::Unknown {
            id += 1;
        }
    });

    cluster.recover().await;
    index_acknowledged(&client, "after").await;
    cluster.crash(machine, Crash::PowerCut);
    client.audit().await;
}

/// The disk is full when a segment's sections spill to it. That is an I/O error, however tantivy
/// wraps it, and must not be reported as a bug in the node.
async fn disk_full_during_refresh() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    client.create_index("logs", json!({"index.refresh_interval": "-1"})).await;

    let machine = cluster.any_machine();
    for id in 0..4 {
        index_acknowledged(&client, id).await;
        cluster.break_disk(machine, DiskFault::Full { capacity: machine.disk.used_bytes() });
        client.refresh("logs").await;
        cluster.recover().await;
    }
    client.audit().await;
}

/// A shard fails with a bulk request in its log, and gets the request again once it is back. The
/// items that changed nothing are not in the log. Judged against what the later items left, they
/// would be told of a conflict or a missing document that they never met.
async fn retried_bulk_gives_no_false_answer() {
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
async fn refresh_comes_by_itself() {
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

#[cfg(test)]
mod planted_faults {
    use super::*;
    use crate::harness::simulate;

    /// The run of a disk that lies about its syncs can't be right, so the checks must say so.
    #[test]
    fn a_write_that_was_never_synced_is_missed() {
        let story = async || {
            let cluster = Cluster::start(1).await;
            let client = Client::new(&cluster);
            client.create_index("logs", json!({"index.number_of_shards": "1"})).await;
            cluster.break_disk(cluster.any_machine(), DiskFault::LyingSyncs);
            index_acknowledged(&client, 1).await;
            cluster.crash(cluster.any_machine(), Crash::PowerCut);
            client.audit().await;
        };
        let mut failures = (0..20).filter_map(|seed| simulate(seed, false, story).failure);
        assert!(
            failures
                .any(|failure| failure.contains("ACKED: no order of the requests for [logs][1]"))
        );
    }
}
