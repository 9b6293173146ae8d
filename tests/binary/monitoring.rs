//! Metrics, the log as JSON, the slow log, and the console's files. `ci/console` tries its page.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::server::{FREE_PORTS, Server};

#[test]
fn metrics_follow_what_was_done() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    for id in 0..3 {
        client.ok("PUT", &format!("/logs/_doc/{id}?refresh"), "{}");
    }
    client.send("GET", "/no/such/route/at/all", "").unwrap();

    let page = client.text("/_prometheus/metrics");
    for line in [
        "# TYPE keelson_shard_indexed_total counter",
        r#"keelson_shard_indexed_total{index="logs",shard="0"} 3"#,
        r#"keelson_shard_documents{index="logs",shard="0"} 3"#,
        r#"keelson_cluster_status{status="yellow"} 1"#,
        r#"keelson_cluster_copies{state="unassigned"} 1"#,
        r#"keelson_http_request_seconds_count{route="/{index}/_doc/{id}",status="201"} 3"#,
        r#"keelson_http_request_seconds_count{route="unknown",status="400"} 1"#,
        "keelson_node_is_master 1",
    ] {
        assert!(page.lines().any(|it| it == line), "{line} is not in {page}");
    }
}

#[test]
fn the_slow_log_keeps_a_user_s_text_inside_one_json_line() {
    let folder = tempdir().unwrap();
    let arguments = [&FREE_PORTS[..], &["--log-format", "json"]].concat();
    let server = Server::start_with(folder.path(), &arguments);
    let settings = json!({"settings": {
        "search.slowlog.threshold": {"query": {"warn": "1h", "debug": "0ms"}, "fetch.warn": -1},
        "indexing.slowlog": {"threshold.index.warn": "0ms", "source": 12},
    }});
    server.client.ok("PUT", "/logs", &settings.to_string());
    server.client.ok("PUT", "/logs/_doc/a%0Ab?refresh", "{\n\"text\": \"cut short\"}");
    server.client.ok("POST", "/logs/_search", r#"{"size":7}"#);

    let next = || server.next_log_line().parse::<Value>().unwrap();
    let mut slow =
        std::iter::repeat_with(next).filter(|line| line["target"] == "keelson::slow_log");
    let mut fields =
        |names: [&str; 4]| slow.next().map(|line| json!(names.map(|name| line[name].clone())));
    assert_eq!(
        fields(["level", "message", "id", "source"]),
        Some(json!(["WARN", "a slow write", "a\nb", "{\n\"text\": \"c"]))
    );
    assert_eq!(
        fields(["level", "message", "index", "source"]),
        Some(json!(["DEBUG", "a slow query", "logs", r#"{"size":7}"#]))
    );
}

#[test]
fn the_console_comes_with_every_file_that_it_names_and_allows_no_other() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path());
    let mut paths = vec!["/_ui".to_owned()];
    for position in 0.. {
        let Some(path) = paths.get(position) else { break };
        let response = server.client.text(path);
        assert!(response.starts_with("HTTP/1.1 200"), "{path}: {response}");
        assert!(response.contains("content-security-policy: default-src 'none'"), "{path}");
        for quoted in response.split('"') {
            let named = quoted.strip_prefix("./").or(quoted.strip_prefix("/_ui/"));
            paths.extend(named.map(|name| format!("/_ui/{name}")).filter(|it| !paths.contains(it)));
        }
    }
    assert_eq!(paths.len(), 7, "{paths:?}");
}
