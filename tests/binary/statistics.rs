//! The figures of the statistics APIs follow what was done.

use serde_json::json;

use crate::server::Server;

#[test]
fn counters_count_and_tables_show_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    for id in ["a", "b", "c"] {
        client.ok("PUT", &format!("/logs/_doc/{id}"), "{}");
    }
    client.ok("DELETE", "/logs/_doc/c?refresh", "");
    client.ok("POST", "/logs/_update/a", r#"{"doc":{}}"#);
    client.ok("POST", "/logs/_mget", r#"{"ids":["a","b","c"]}"#);
    client.ok("POST", "/logs/_search?scroll=1m", r#"{"size":1,"stats":["shop"]}"#);

    let stats = &client.ok("GET", "/logs/_stats?groups=*", "")["_all"]["total"];
    for (path, count) in [
        ("/docs/count", 2),
        ("/indexing/index_total", 3),
        ("/indexing/delete_total", 1),
        ("/indexing/noop_update_total", 1),
        ("/get/exists_total", 2),
        ("/get/missing_total", 1),
        ("/search/groups/shop/query_total", 1),
        ("/search/scroll_current", 1),
        ("/translog/uncommitted_operations", 4),
    ] {
        assert_eq!(stats.pointer(path), Some(&json!(count)), "{path}");
    }
    let nodes = client.ok("GET", "/_nodes/stats", "");
    let node = nodes["nodes"].as_object().unwrap().values().next().unwrap();
    assert_eq!(node["indices"]["docs"], stats["docs"]);
    assert!(node["process"]["mem"]["resident_in_bytes"].as_u64() > Some(1 << 20), "{node}");
    assert_eq!(client.ok("GET", "/_cluster/stats", "")["indices"]["docs"], stats["docs"]);

    client.ok("POST", "/logs/_forcemerge?max_num_segments=1", "");
    let segments = client.ok("GET", "/_cat/segments?format=json&h=index,docs.count,committed", "");
    assert_eq!(segments, json!([{"index": "logs", "docs.count": "2", "committed": "true"}]));

    client.ok("PUT", "/logs/_doc/d", "{}");
    server.end_with("KILL");
    let server = Server::start(folder.path());
    let recovery = &server.client.ok("GET", "/logs/_recovery", "")["logs"]["shards"][0];
    assert_eq!(recovery["index"]["files"]["reused"], 1, "{recovery}");
    assert_eq!(recovery["translog"]["recovered"], 1, "{recovery}");
}
