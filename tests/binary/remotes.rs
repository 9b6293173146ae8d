//! Searching another cluster.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::Server;
use crate::session::{BOOTSTRAP, Session, column};

const NONE: Value = Value::Null;

struct Site {
    admin: Session,
    server: Server,
    _folder: TempDir,
}

impl Site {
    fn new(name: &str, is_secured: bool) -> Site {
        let (folder, name) = (tempdir().unwrap(), format!("cluster.name={name}"));
        let settings = [name.as_str(), BOOTSTRAP[1], BOOTSTRAP[3]];
        let server = Server::with_settings(
            folder.path(),
            if is_secured { &settings } else { &settings[..1] },
        );
        Site { admin: Session::admin(server.client.0, None), server, _folder: folder }
    }

    fn add_remote(&self, far: &Site) {
        let nodes = far.admin.get("/_nodes")["nodes"].take();
        let seeds =
            Vec::from_iter(nodes.as_object().unwrap().values().map(|it| &it["transport_address"]));
        self.admin.ok(
            "PUT /_cluster/settings",
            json!({"persistent": {"cluster.remote.far.seeds": seeds}}),
        );
    }

    fn fill(&self, index: &str, size_type: &str, ids: std::ops::Range<usize>) {
        let fields = json!({"size": {"type": size_type}, "kind": {"type": "keyword"}, "at": {"type": "date"}});
        let settings = json!({"number_of_shards": 2});
        self.admin.ok(
            &format!("PUT /{index}"),
            json!({"settings": settings, "mappings": {"properties": fields}}),
        );
        let lines = ids.flat_map(|n| {
            let text = ["red fox", "red red hen", "a blue fox in a hat"][n % 3].repeat(1 + n % 2);
            let document = json!({"n": n, "size": n * 37 % 101, "kind": n % 7, "at": n * 30_000_000, "text": text});
            [json!({"index": {"_id": n}}), document]
        });
        self.admin.ok(&format!("POST /{index}/_bulk?refresh"), lines.collect());
    }
}

#[test]
fn two_clusters_answer_as_one_that_has_all_their_indices() {
    let (home, far) = (Site::new("home", false), Site::new("far", false));
    home.fill("logs", "long", 0..40);
    // The twin is at home, under the name that the other will be shown by, but for the colon.
    home.fill("far_logs-1", "double", 40..100);
    far.fill("logs-1", "double", 40..100);
    home.add_remote(&far);
    assert_eq!(home.admin.get("/_remote/info")["far"]["connected"], true);

    let top = json!({"top_hits": {"size": 2, "sort": "n"}});
    for (options, body) in [
        (
            "",
            json!({"sort": [{"size": "desc"}, "n"], "from": 5, "size": 30, "track_total_hits": 50}),
        ),
        (
            "?search_type=dfs_query_then_fetch",
            json!({"query": {"match": {"text": "red hen"}}, "sort": ["_score", "n"]}),
        ),
        ("", json!({"sort": [{"at": {"format": "date"}}], "search_after": ["1970-01-14"]})),
        (
            "",
            json!({"sort": "size", "collapse": {"field": "kind", "inner_hits": {"name": "all", "sort": "n", "size": 9}}}),
        ),
        (
            "",
            json!({"size": 0, "suggest": {"s": {"text": "bluu", "term": {"field": "text"}}}, "aggs": {
                "kinds": {"terms": {"field": "kind"}, "aggs": {"top": top, "sizes": {"stats": {"field": "size"}}}},
                "indices": {"terms": {"field": "_index"}},
                "weeks": {"date_histogram": {"field": "at", "calendar_interval": "week"}},
                "distinct": {"cardinality": {"field": "kind"}},
                "fullest": {"max_bucket": {"buckets_path": "weeks._count"}},
            }}),
        ),
        (
            "",
            json!({"sort": "n", "query": {"term": {"_index": "far:logs-1"}}, "indices_boost": [{"far:logs-1": 2}], "track_scores": true}),
        ),
    ] {
        let mut across =
            home.admin.ok(&format!("POST /logs,far:logs-*/_search{options}"), body.clone());
        let twin = body.to_string().replace("far:", "far_").parse().unwrap();
        let mut within = home.admin.ok(&format!("POST /logs,far_logs-1/_search{options}"), twin);
        let clusters = across.as_object_mut().unwrap().shift_remove("_clusters").unwrap();
        assert!(clusters["successful"] == 2 && clusters["details"]["far"]["_shards"]["total"] == 2);
        (across["took"], within["took"]) = (NONE, NONE);
        assert_eq!(across.to_string(), within.to_string().replace("far_", "far:"), "{body}");
    }
    assert_eq!(home.admin.get("/*:*/_count")["count"], 60);
    home.admin.refused(404, "GET /near:logs/_search", NONE);
    home.admin.refused(404, "GET /far:missing/_search", NONE);
    home.admin.refused(400, "GET /far:logs-1/_search?scroll=1m", NONE);

    far.server.end_with("KILL");
    assert!(home.admin.refused(503, "GET /logs,far:logs-*/_search", NONE).contains("[far]"));
    home.admin.ok(
        "PUT /_cluster/settings",
        json!({"persistent": {"cluster.remote.far.skip_unavailable": true}}),
    );
    let count = home.admin.get("/logs,far:logs-*/_count");
    assert!(count["count"] == 40 && count["_clusters"]["skipped"] == 1, "{count}");
    assert_eq!(home.admin.get("/_remote/info")["far"]["connected"], false);
}

#[test]
fn the_remote_cluster_decides_what_a_caller_may_read() {
    let (home, open, far) =
        (Site::new("home", true), Site::new("open", false), Site::new("far", true));
    for index in ["shared", "secret"] {
        far.admin.ok(&format!("PUT /{index}/_doc/1?refresh"), json!({}));
    }
    home.add_remote(&far);
    open.add_remote(&far);
    let reads = |names: &str| json!({"indices": [{"names": names, "privileges": "read"}]});
    let ada = home.admin.add_user("ada", reads("*"));
    ada.refused(403, "GET /far:*/_search", NONE);

    far.admin.ok("PUT /_security/role/ada", reads("shared"));
    assert_eq!(column(&ada.get("/far:*/_search")["hits"]["hits"], "_index"), ["far:shared"]);
    ada.refused(403, "GET /far:secret/_search", NONE);
    open.admin.refused(403, "GET /far:shared/_search", NONE);
}
