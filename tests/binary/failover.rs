//! Three processes are one store, which outlives any of them.

use std::net::TcpListener;
use std::thread;

use serde_json::json;
use tempfile::tempdir;

use crate::restarts::{assert_holds, load};
use crate::server::Server;

/// No other test takes ports here, so a node finds its own still free.
const HOST: &str = "127.0.0.2";
const GREEN: &str = "/_cluster/health?wait_for_status=green&wait_for_nodes=3&timeout=50s";

#[test]
fn writes_go_on_when_the_master_is_killed_and_it_catches_up_after_a_restart() {
    let folders = [(); 3].map(|()| tempdir().unwrap());
    // Nodes must know each other's ports before any runs, so free ones are found first.
    let listeners = [(); 3].map(|()| TcpListener::bind((HOST, 0)).unwrap());
    let addresses = listeners.map(|listener| listener.local_addr().unwrap());
    let start = |number: usize| {
        let settings = [
            format!("node.name={number}"),
            format!("network.host={HOST}"),
            "http.port=0".to_owned(),
            format!("transport.port={}", addresses[number].port()),
            format!("discovery.seed_hosts={}", addresses.map(|it| it.to_string()).join(",")),
            "cluster.initial_master_nodes=0,1,2".to_owned(),
        ];
        let arguments: Vec<_> = settings.iter().flat_map(|setting| ["-E", setting]).collect();
        Server::listen(folders[number].path(), &arguments)
    };
    let mut servers = Vec::from([0, 1, 2].map(start));
    servers[0].client.ok("GET", GREEN, "");
    let settings = json!({"settings": {"number_of_shards": 3, "number_of_replicas": 1}});
    servers[0].client.ok("PUT", "/logs", &settings.to_string());
    servers[0].client.ok("GET", GREEN, "");

    let master = servers[0].client.ok("GET", "/_cat/master?format=json", "");
    let master: usize = master[0]["node"].as_str().unwrap().parse().unwrap();
    let victim = servers.remove(master);
    let client = servers[0].client;
    (0..5).for_each(|batch| assert!(load(client, batch)));
    let loading = thread::spawn(move || (5..20).all(|batch| load(client, batch)));
    assert!(!victim.end_with("KILL").success());
    assert!(loading.join().unwrap(), "a write failed, though two nodes were left");
    assert!(load(client, 20));
    assert_holds(servers[1].client, 21);

    // With one of the others gone, some shards have only the copy on the restarted node.
    let restarted = start(master);
    restarted.client.ok("GET", GREEN, "");
    assert_eq!(servers.remove(0).end_with("TERM").code(), Some(0));
    assert_holds(restarted.client, 21);
}
