//! A long search gives its threads back as soon as nobody waits for it.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::server::{Client, Server};

/// Generous, and still a small part of what the search would take.
const PROMPTLY: Duration = Duration::from_secs(5);
const SEARCH: &str = "/logs/_search?max_concurrent_shard_requests=100";
const SHARD_TASKS: &str = "/_tasks?group_by=none&actions=*phase/query*";

/// Each test here loads every core and watches the clock, so they take turns.
static CORES: Mutex<()> = Mutex::new(());

/// With more shards than the search pool has threads, so that one search takes them all.
fn load(client: Client) {
    let shards = (2 * thread::available_parallelism().unwrap().get()).min(24);
    let settings = json!({"settings": {"number_of_shards": shards}});
    client.ok("PUT", "/logs", &settings.to_string());
    let entry = format!("{{\"index\":{{}}}}\n{}\n", json!({"text": "tick tock ".repeat(100)}));
    client.ok("POST", "/logs/_bulk?refresh=true", &entry.repeat(500 * shards));
}

fn long_search() -> String {
    let phrase = |slop| json!({"match_phrase": {"text": {"query": "tock tick", "slop": slop}}});
    let phrases = Value::from_iter((1..=500).map(phrase));
    json!({"query": {"bool": {"must": phrases}}}).to_string()
}

fn is_searching(client: Client) -> bool {
    client.ok("GET", SHARD_TASKS, "")["tasks"] != json!([])
}

fn wait_until_it_runs(client: Client) {
    let started = Instant::now();
    while !is_searching(client) {
        assert!(started.elapsed() < 4 * PROMPTLY, "the search is never listed");
        thread::sleep(Duration::from_millis(10));
    }
    thread::sleep(Duration::from_millis(200));
}

fn assert_ends_promptly(client: Client, end: impl FnOnce()) {
    let started = Instant::now();
    end();
    while is_searching(client) {
        assert!(started.elapsed() < PROMPTLY, "the search is still listed");
        thread::sleep(Duration::from_millis(10));
    }
    client.ok("GET", "/logs/_search?size=1", "");
    assert!(started.elapsed() < PROMPTLY, "the search has kept its threads");
}

#[test]
fn a_cancel_a_closed_connection_and_a_timeout_each_end_a_long_search() {
    let _turn = CORES.lock();
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    load(client);

    let search = thread::spawn(move || client.send("POST", SEARCH, &long_search()).unwrap());
    wait_until_it_runs(client);
    assert_ends_promptly(client, || {
        client.ok("POST", "/_tasks/_cancel?actions=indices:data/read/search", "");
        let (status, answer) = search.join().unwrap();
        assert_eq!((status, &answer["error"]["type"]), (400, &json!("task_cancelled_exception")));
    });

    let connection = client.begin("POST", SEARCH, &long_search()).unwrap();
    wait_until_it_runs(client);
    assert_ends_promptly(client, || drop(connection));

    assert_ends_promptly(client, || {
        let answer = client.ok("POST", &format!("{SEARCH}&timeout=200ms"), &long_search());
        assert_eq!(answer["timed_out"], true);
    });
}

/// Each runs in place, and together they once kept every thread from other connections.
#[test]
fn many_short_searches_in_one_request_hold_nobody_up() {
    let _turn = CORES.lock();
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    let entry = "{\"index\":{}}\n{\"text\":\"tick tock tick tock\"}\n";
    client.ok("POST", "/logs/_bulk?refresh=true", &entry.repeat(5000));
    let query = json!({"match_phrase": {"text": {"query": "tock tick", "slop": 3}}});
    let searches = format!("{{}}\n{}\n", json!({"query": query, "size": 1})).repeat(5000);

    let threads = 0..thread::available_parallelism().unwrap().get();
    let begin = |_| client.begin("POST", "/logs/_msearch", &searches).unwrap();
    let _connections = Vec::from_iter(threads.map(begin));
    let started = Instant::now();
    while started.elapsed() < PROMPTLY / 2 {
        client.ok("GET", "/", "");
    }
    assert!(started.elapsed() < 2 * PROMPTLY, "the searches have kept their threads");
}
