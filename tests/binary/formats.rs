//! What each format has stored opens in this release. `tests/fixtures/format-N` holds a node's data
//! folder as a kill left it, and a repository with a snapshot of it. Neither may ever change.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::{Server, run};
use crate::session::{BOOTSTRAP, Session, column};

const CURRENT: &str = "format-1";
const SETTINGS: [&str; 5] =
    ["node.name=old", "path.data=node", "path.repo=repository", BOOTSTRAP[1], BOOTSTRAP[3]];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// A node changes the folder that it opens.
fn copy_of(fixture: &Path) -> TempDir {
    let folder = tempdir().unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(fixture.join("."))
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    folder
}

fn book(n: usize) -> Value {
    json!({
        "title": format!("{} foxes were running {n}", ["Quick", "Lazy"][n % 2]),
        "code": format!("c-{}", n % 3),
        "pages": n * 10,
        "price": n as f64 + 0.5,
        "published": format!("2020-01-{:02}", n + 1),
        "host": format!("10.0.0.{n}"),
        "place": {"lat": n, "lon": n},
        "is_new": n > 5,
        "reviews": [{"stars": n % 5, "by": "ada"}, {"stars": 5, "by": "bo"}],
    })
}

#[test]
#[ignore = "run it once for each new format"]
fn make_the_fixture_of_the_current_format() {
    let folder = fixtures().join(CURRENT);
    fs::create_dir(&folder).expect("a fixture is never made anew");
    let server = Server::with_settings(&folder, &SETTINGS);
    let admin = Session::admin(server.client.0, None);
    let fields = json!({
        "title": {"type": "text", "analyzer": "english"},
        "code": {"type": "keyword"},
        "host": {"type": "ip"},
        "place": {"type": "geo_point"},
        "reviews": {"type": "nested"},
    });
    let aliases = json!({"new-books": {"filter": {"term": {"is_new": true}}}});
    admin.ok("PUT /books", json!({"mappings": {"properties": fields}, "aliases": aliases}));
    admin.ok("PUT /_index_template/events", json!({"index_patterns": "events", "data_stream": {}}));
    admin.ok(
        "PUT /_ingest/pipeline/mark",
        json!({"processors": [{"set": {"field": "marked", "value": 1}}]}),
    );
    admin.ok(
        "PUT /_scripts/double",
        json!({"script": {"lang": "painless", "source": "2 * doc.pages.value"}}),
    );
    admin.ok("PUT /_cluster/settings", json!({"persistent": {"search.max_buckets": 99}}));
    admin.ok("POST /events/_doc?pipeline=mark", json!({"@timestamp": 1}));
    let role = json!({"cluster": "manage_own_api_key", "indices": [{"names": "books", "privileges": "read"}]});
    admin.add_user("reader", role).ok("POST /_security/api_key", json!({"name": "old key"}));

    let write = |n: usize| drop(admin.ok(&format!("PUT /books/_doc/{n}"), book(n)));
    (0..8).for_each(write);
    admin.ok("POST /books/_refresh", Value::Null);
    admin.ok("DELETE /books/_doc/0", Value::Null);
    admin.ok("POST /_flush", Value::Null);
    // These are only in the translog.
    [1, 8, 9].into_iter().for_each(write);
    admin.ok("PUT /_snapshot/own", json!({"type": "fs", "settings": {"location": "."}}));
    admin.ok("PUT /_snapshot/own/all?wait_for_completion", Value::Null);
    server.end_with("KILL");
}

fn assert_is_whole(admin: &Session) {
    let documents = Value::from(admin.documents("books"));
    assert_eq!(json!(column(&documents, "_source")), Value::from_iter((1..10).map(book)));
    assert_eq!(column(&documents, "_version")[..2], [2, 1]);
    let reader = admin.user("reader", "reader-password");
    let review = json!({"bool": {"filter": [{"term": {"reviews.stars": 2}}, {"match": {"reviews.by": "ada"}}]}});
    for (query, count) in [
        (json!({"match_phrase": {"title": "quick fox"}}), 4),
        (json!({"term": {"code": "c-1"}}), 3),
        (json!({"range": {"price": {"gt": 7.5}}}), 2),
        (json!({"range": {"published": {"lt": "2020-01-04"}}}), 2),
        (json!({"term": {"host": "10.0.0.0/30"}}), 3),
        (json!({"geo_distance": {"distance": "200km", "place": [5, 5]}}), 3),
        (json!({"nested": {"path": "reviews", "query": review}}), 2),
    ] {
        assert_eq!(
            reader.ok("POST /books/_count", json!({"query": query}))["count"],
            count,
            "{query}"
        );
    }
    assert_eq!(column(&reader.get("/_security/api_key")["api_keys"], "name"), ["old key"]);
    let sum = json!({"aggs": {"pages": {"sum": {"script": {"id": "double"}}}}});
    assert_eq!(admin.ok("POST /new-books/_search", sum)["aggregations"]["pages"]["value"], 600.0);
    assert_eq!(admin.get("/_cluster/settings")["persistent"]["search"]["max_buckets"], "99");
    admin.ok("POST /events/_doc?pipeline=mark", json!({"@timestamp": 2}));
    assert_eq!(
        admin.documents("events").iter().filter(|it| it["_source"]["marked"] == 1).count(),
        2
    );
}

#[test]
fn the_data_folder_and_the_snapshot_of_each_format_open_whole() {
    assert!(fixtures().join(CURRENT).is_dir());
    for fixture in fs::read_dir(fixtures()).unwrap() {
        let folder = copy_of(&fixture.unwrap().path());
        assert_eq!(run(folder.path(), &["check", "node"]).code, 0);
        let server = Server::with_settings(folder.path(), &SETTINGS);
        let admin = Session::admin(server.client.0, None);
        admin.get("/_cluster/health?wait_for_status=yellow");
        assert_is_whole(&admin);

        let server = Server::with_settings(folder.path(), &SETTINGS[2..]);
        let admin = Session::admin(server.client.0, None);
        admin.ok(
            "PUT /_snapshot/old",
            json!({"type": "fs", "settings": {"location": ".", "readonly": true}}),
        );
        let everything = json!({"include_global_state": true, "feature_states": ["security"]});
        admin.ok("POST /_snapshot/old/all/_restore?wait_for_completion", everything);
        assert_is_whole(&admin);
    }
}
