//! Every route asks who is calling, and refuses a caller who has no privilege for it.

#![expect(clippy::disallowed_types, reason = "nothing is simulated")]

use std::net::TcpListener;

use serde_json::{Value, json};
use ureq::http::Request;

use crate::{Node, Settings, rest};

const ADMIN: &str = "Basic ZWxhc3RpYzpzZWNyZXQ=";
/// Both have the password `secret`.
const NOBODY: &str = "Basic bm9ib2R5OnNlY3JldA==";
const NEIGHBOUR: &str = "Basic bmVpZ2hib3VyOnNlY3JldA==";

/// They tell nothing of the cluster, or only of the caller.
const FOR_ANY_USER: [&str; 7] = [
    "/_cat",
    "/_ingest/processor/grok",
    "/_script_language",
    "/_security/_authenticate",
    "/_security/user/_has_privileges",
    "/_security/user/_password",
    "/_ui",
];
/// They only say that they are outdated.
const RETIRED: [&str; 3] =
    ["/{index}/_doc/_mapping", "/{index}/{type}/_mapping", "/{index}/_mapping/{type}"];

/// A request has to be well formed before it is authorised. Each route takes one of these.
fn bodies(scroll: &Value, point_in_time: &Value) -> Vec<String> {
    let objects = [
        json!({}),
        json!({"query": {"match_all": {}}}),
        json!({"doc": {}}),
        json!({"docs": [{"_index": "logs", "_id": "1", "_source": {}}]}),
        json!({"docs": [{"_source": {}}], "pipeline": {"processors": []}}),
        json!({"docs": [{"_index": "logs", "_id": "1"}]}),
        json!({"scroll_id": scroll}),
        json!({"id": point_in_time}),
        json!({"text": "a"}),
        json!({"fields": ["*"]}),
        json!({"index": {"hidden": true}}),
        json!({"persistent": {"search.max_buckets": 1}}),
        json!({"actions": [{"add": {"index": "logs", "alias": "a"}}]}),
        json!({"source": {"index": "logs"}, "dest": {"index": "copy"}}),
        json!({"index_patterns": ["a"]}),
        json!({"template": {}}),
        json!({"processors": []}),
        json!({"script": {"lang": "painless", "source": "1"}}),
        json!({"type": "fs", "settings": {"location": "a"}}),
        json!({"indices": "logs"}),
        json!({"name": "a"}),
        json!({"password": "another"}),
        json!({"roles": []}),
    ];
    let lines = ["", "{\"index\": \"logs\"}\n{}\n", "{\"index\": {\"_index\": \"logs\"}}\n{}\n"];
    lines.map(str::to_owned).into_iter().chain(objects.iter().map(Value::to_string)).collect()
}

const PARAMETERS: [&str; 5] =
    ["", "?keep_alive=1m", "?requests_per_second=1", "?node_names=a", "?fields=*"];

fn filled_in(pattern: &str, scroll: &str) -> String {
    let fill = |segment| match segment {
        "{index}" => "logs",
        "{metric}" | "{part}" | "{nodes}" | "{all}" => "_all",
        "{block}" => "write",
        "{scroll_id}" => scroll,
        "{task_id}" => "node:1",
        _ if segment.starts_with('{') => "a",
        _ => segment,
    };
    Vec::from_iter(pattern.split('/').map(fill)).join("/")
}

fn walk(url: &str) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let send = |caller: &str, method: &str, path: &str, body: &str| {
        let request = Request::builder().method(method).uri(format!("{url}{path}"));
        let request =
            request.header("authorization", caller).header("content-type", "application/json");
        let mut response = agent.run(request.body(body).unwrap()).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    };
    let prepare = |method, path, body: Value| {
        let (status, answer) = send(ADMIN, method, path, &body.to_string());
        assert!(status < 300, "{path}: {answer}");
        answer.parse::<Value>().unwrap()
    };
    prepare("PUT", "/logs/_doc/a?refresh", json!({"word": "classified"}));
    prepare(
        "PUT",
        "/_security/role/other",
        json!({"indices": [{"names": "other", "privileges": "all"}]}),
    );
    prepare("PUT", "/_security/user/nobody", json!({"password": "secret", "roles": []}));
    prepare("PUT", "/_security/user/neighbour", json!({"password": "secret", "roles": ["other"]}));
    let scroll = prepare("POST", "/logs/_search?scroll=1h", json!({}))["_scroll_id"].take();
    let point_in_time =
        send(ADMIN, "POST", "/logs/_pit?keep_alive=1h", "").1.parse::<Value>().unwrap()["id"]
            .take();
    let view = || ["/_cluster/state", "/logs/_doc/a"].map(|path| send(ADMIN, "GET", path, "").1);
    prepare("PUT", "/logs/_settings", json!({"number_of_replicas": 0}));
    let (bodies, before) = (bodies(&scroll, &point_in_time), view());

    let (routes, mut unguarded) = (rest::served(), Vec::new());
    assert!(routes.len() > 300);
    for (method, pattern) in routes {
        let path = filled_in(pattern, scroll.as_str().unwrap());
        assert_eq!(send("", method, &path, "").0, 401, "{method} {pattern}");
        if FOR_ANY_USER.contains(&pattern)
            || pattern.starts_with("/_ui/")
            || RETIRED.contains(&pattern)
        {
            continue;
        }
        let attempts = PARAMETERS.iter().flat_map(|it| bodies.iter().map(move |body| (it, body)));
        let mut answers = attempts.map(|(parameters, body)| {
            let path = format!("{path}{parameters}");
            (send(NOBODY, method, &path, body).0, path, body)
        });
        match answers.find(|(status, ..)| *status != 400) {
            Some((403, path, body)) => {
                // Privileges on one index show nothing of another.
                let (_, answer) = send(NEIGHBOUR, method, &path, body);
                let is_named = path.contains("logs")
                    || body.contains("logs")
                    || answer.contains("unauthorized");
                assert!(!answer.contains("classified"), "{method} {path}: {answer}");
                assert!(is_named || !answer.contains("logs"), "{method} {path}: {answer}");
            }
            other => unguarded.push(format!("{method} {pattern}: {other:?}")),
        }
    }
    assert!(unguarded.is_empty(), "{unguarded:#?}");
    assert_eq!(view(), before);
    prepare("POST", "/_search/scroll", json!({"scroll_id": scroll}));
}

#[test]
fn every_route_is_guarded() {
    let folder = tempfile::tempdir().unwrap();
    // No other test takes ports on this address.
    let address = TcpListener::bind("127.0.0.4:0").unwrap().local_addr().unwrap();
    let settings = [
        format!("path.data={}", folder.path().display()),
        format!("network.host={}", address.ip()),
        format!("http.port={}", address.port()),
        "transport.port=0".to_owned(),
        "xpack.security.enabled=true".to_owned(),
        "bootstrap.password=secret".to_owned(),
    ];
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let node = runtime.block_on(Node::start(Settings::from_pairs(settings).unwrap())).unwrap();
    walk(&format!("http://{address}"));
    runtime.block_on(node.stop());
}
