//! What was acknowledged is there after the process ends, however it ends.

use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::server::{Client, Server};

const BATCH: usize = 50;

fn document(n: usize) -> Value {
    json!({"n": n, "text": format!("entry {n} of the log"), "parity": (["even", "odd"][n % 2])})
}

/// Whether the batch was acknowledged.
pub fn load(client: Client, batch: usize) -> bool {
    let lines = (batch * BATCH..(batch + 1) * BATCH)
        .map(|n| format!("{}\n{}\n", json!({"index": {"_id": n.to_string()}}), document(n)));
    let answer = client.send("POST", "/logs/_bulk", &lines.collect::<String>());
    answer.is_ok_and(|(status, body)| status == 200 && body["errors"] == false)
}

pub fn assert_holds(client: Client, batches: usize) {
    let count = batches * BATCH;
    let ids: Vec<_> = (0..count).map(|n| n.to_string()).collect();
    let found = client.ok("POST", "/logs/_mget", &json!({"ids": ids}).to_string());
    for n in 0..count {
        assert_eq!(found["docs"][n]["_source"], document(n));
    }
    client.ok("POST", "/logs/_refresh", "");
    let query = json!({"query": {"bool": {
        "must": {"match": {"parity": "odd"}},
        "filter": {"range": {"n": {"lt": count}}},
    }}});
    assert_eq!(client.ok("POST", "/logs/_count", &query.to_string())["count"], count / 2);
}

#[test]
fn a_kill_in_the_middle_of_a_load_loses_nothing_that_was_acknowledged() {
    let folder = tempdir().unwrap();
    let mut server = Server::start(folder.path());
    let settings = json!({"number_of_shards": 2, "translog.flush_threshold_size": "32kb"});
    server.client.ok("PUT", "/logs", &json!({"settings": settings}).to_string());

    let mut batches = 0;
    for _ in 0..3 {
        let (client, (acknowledge, acknowledged)) = (server.client, mpsc::channel());
        thread::spawn(move || {
            for batch in (batches..).take_while(|batch| load(client, *batch)) {
                acknowledge.send(batch).unwrap();
            }
        });
        let before_the_kill = acknowledged.iter().nth(10).expect("the load goes on");
        assert!(!server.end_with("KILL").success());
        batches = acknowledged.iter().last().unwrap_or(before_the_kill) + 1;

        server = Server::start(folder.path());
        assert_holds(server.client, batches);
    }
}

#[test]
fn a_stop_signal_saves_even_unsynced_writes_and_exits_with_zero() {
    let folder = tempdir().unwrap();
    let mut server = Server::start(folder.path());
    let settings = json!({"translog": {"durability": "async", "sync_interval": "1h"}});
    server.client.ok("PUT", "/logs", &json!({"settings": settings}).to_string());

    for (batch, signal) in ["TERM", "INT"].into_iter().enumerate() {
        assert!(load(server.client, batch));
        assert_eq!(server.end_with(signal).code(), Some(0));
        server = Server::start(folder.path());
        assert_holds(server.client, batch + 1);
    }
}
