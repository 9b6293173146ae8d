//! Users, roles and API keys. `src/route_walk.rs` shows that no route is left out.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::{FREE_PORTS, Server};
use crate::session::{BOOTSTRAP, PASSWORD, Session, column};

const NONE: Value = Value::Null;

struct Office {
    server: Server,
    admin: Session,
    folder: TempDir,
}

impl Office {
    /// With one document in each of `mine` and `secret`.
    fn new() -> Office {
        let folder = tempdir().unwrap();
        let arguments = [&FREE_PORTS[..], &BOOTSTRAP, &["--log-level", "trace"]].concat();
        let server = Server::listen(folder.path(), &arguments);
        let admin = Session::admin(server.client.0, None);
        for index in ["mine", "secret"] {
            admin.ok(&format!("PUT /{index}/_doc/1?refresh"), json!({"word": index}));
        }
        Office { server, admin, folder }
    }

    fn user(&self, name: &str, privileges: &[&str]) -> Session {
        self.admin
            .add_user(name, json!({"indices": [{"names": "mine*", "privileges": privileges}]}))
    }
}

fn found(session: &Session, indices: &str) -> Value {
    json!(column(&session.get(&format!("/{indices}/_search"))["hits"]["hits"], "_index"))
}

#[test]
fn a_password_counts_until_it_changes_and_is_never_shown() {
    let office = Office::new();
    let (admin, stranger) = (&office.admin, Session::anonymous(office.server.client.0, None));
    let ada = office.user("ada", &["read"]);
    assert_eq!(ada.get("/_security/_authenticate")["roles"], json!(["ada"]));
    for wrong in [stranger.clone(), admin.user("ada", PASSWORD), admin.user("nobody", PASSWORD)] {
        wrong.refused(401, "GET /", NONE);
    }
    stranger.with("authorization", "Bearer first-password").refused(401, "GET /", NONE);

    ada.ok("POST /_security/user/_password", json!({"password": "second-password"}));
    ada.refused(401, "GET /mine/_doc/1", NONE);
    let ada = ada.user("ada", "second-password");
    ada.refused(403, "POST /_security/user/elastic/_password", json!({"password": "my-password"}));
    for (line, body) in [
        ("POST /_security/user/ada/_password", json!({"password": 271828182})),
        ("PUT /_security/user/ada", json!({"password": 271828182, "roles": []})),
    ] {
        let refusal = admin.refused(400, line, body);
        assert!(refusal.contains("must be a string") && !refusal.contains("271828"), "{refusal}");
    }
    admin.ok("PUT /_security/user/ada/_disable", NONE);
    ada.refused(401, "GET /mine/_doc/1", NONE);
    admin.ok("PUT /_security/user/ada", json!({"roles": ["ada"]}));
    ada.get("/mine/_doc/1");

    let views =
        ["/_security/user", "/_cluster/state", "/_nodes", "/_cluster/settings?include_defaults"];
    let mut shown = views.map(|path| admin.get(path).to_string()).join("\n");
    admin.ok("POST /_security/user/elastic/_password", json!({"password": "third-password"}));
    admin.refused(401, "GET /", NONE);
    shown.extend(office.server.stop_and_read_log());
    assert!(!shown.contains("-password") && !shown.contains("$argon2"), "{shown}");

    for (more, first_counts) in [(&[][..], false), (&["-E", "bootstrap.reset_password=true"], true)]
    {
        let server =
            Server::listen(office.folder.path(), &[&FREE_PORTS[..], &BOOTSTRAP, more].concat());
        let admin = Session::admin(server.client.0, None);
        assert_eq!(admin.status("GET /", NONE) == 200, first_counts);
        admin.user("elastic", "third-password").get("/");
    }
}

#[test]
fn names_must_be_permitted_and_wildcards_match_only_what_is() {
    let office = Office::new();
    let (admin, ada) = (&office.admin, office.user("ada", &["all"]));
    let filter = json!({"filter": {"term": {"word": "other"}}});
    admin.ok("PUT /secret/_alias/mine-filtered", filter);
    admin.ok("PUT /mine/_alias/their-name", NONE);

    for everything in ["*", "_all", "mine*,s*"] {
        assert_eq!(found(&ada, everything), json!(["mine"]), "{everything}");
    }
    assert_eq!(ada.get("/mine,secret/_count?ignore_unavailable")["count"], 1);
    for forbidden in
        ["secret", "mine,secret", "their-name", "missing", "%3Csecre%7Bnow%7B't'%7D%7D%3E"]
    {
        ada.refused(403, &format!("GET /{forbidden}/_search"), NONE);
    }
    admin.ok("PUT /secret/_alias/their-view", NONE);
    assert!(!ada.get("/mine-filtered/_alias").to_string().contains("their-view"));
    let boosting = |pattern: &str| {
        let body = json!({"indices_boost": [{pattern: 1}]});
        ada.status("POST /none*:a/_search?allow_no_indices=false", body)
    };
    assert_eq!(boosting("sec*"), boosting("absent*"));
    admin.ok("PUT /secret/_alias/mine-whole", NONE);
    assert_eq!(found(&ada, "mine-whole"), json!(["secret"]));
    admin.ok("DELETE /secret/_alias/mine-whole,mine-filtered", NONE);
    assert_eq!(column(&ada.get("/_cat/indices?format=json"), "index"), ["mine"]);
    assert!(!ada.get("/_resolve/index/*").to_string().contains("secret"));

    // No alias leads in, whichever way it is made.
    ada.refused(403, "PUT /secret/_alias/mine-door", NONE);
    ada.refused(403, "PUT /mine/_alias/their-door", NONE);
    ada.refused(403, "PUT /mine-2", json!({"aliases": {"their-door": {}}}));
    ada.refused(403, "POST /_aliases", json!({"actions": [{"remove_index": {"index": "secret"}}]}));
    ada.ok("PUT /*/_alias/mine-all", NONE);
    assert_eq!(found(&ada, "mine-all"), json!(["mine"]));
    ada.refused(403, "POST /mine-all/_rollover/their-2", NONE);
    ada.ok("DELETE /mine/_alias/*", NONE);
    admin.get("/_alias/their-name");

    admin.ok(
        "PUT /_cluster/settings",
        json!({"persistent": {"action.destructive_requires_name": false}}),
    );
    ada.ok("DELETE /*", NONE);
    assert_eq!(found(admin, "*"), json!(["secret"]));
}

#[test]
fn each_item_lookup_and_copy_is_authorised() {
    let office = Office::new();
    let (admin, ada) = (&office.admin, office.user("ada", &["read", "create_doc"]));
    admin.ok(
        "PUT /_ingest/pipeline/away",
        json!({"processors": [{"set": {"field": "_index", "value": "secret"}}]}),
    );
    let items = [
        json!({"create": {"_index": "mine", "_id": "2"}}),
        json!({"index": {"_index": "mine", "_id": "1"}}),
        json!({"update": {"_index": "mine", "_id": "1"}}),
        json!({"index": {"_index": "secret"}}),
        json!({"index": {"_index": "mine", "pipeline": "away"}}),
        json!({"index": {"_index": "mine-new"}}),
    ];
    let answer =
        ada.ok("POST /_bulk", items.into_iter().flat_map(|it| [it, json!({"doc": {}})]).collect());
    let statuses =
        answer["items"].as_array().unwrap().iter().flat_map(|it| it.as_object().unwrap().values());
    assert_eq!(Vec::from_iter(statuses.map(|it| &it["status"])), [201, 403, 403, 403, 403, 403]);
    ada.refused(403, "DELETE /mine/_doc/1", NONE);

    let docs = json!({"docs": [{"_index": "mine", "_id": "1"}, {"_index": "secret", "_id": "1"}]});
    let docs = &ada.ok("POST /_mget", docs)["docs"];
    assert!(docs[0]["found"] == true && docs[1]["error"]["type"] == "security_exception", "{docs}");
    let searches =
        ada.ok("POST /_msearch", json!([{"index": "mine"}, {}, {"index": "secret"}, {}]));
    assert_eq!(column(&searches["responses"], "status"), [200, 403]);
    let lookup = json!({"terms": {"word": {"index": "secret", "id": "1", "path": "word"}}});
    ada.refused(403, "POST /mine/_search", json!({"aggs": {"a": {"filter": lookup}}}));
    ada.refused(403, "POST /mine/_explain/1", json!({"query": lookup}));
    admin.ok("PUT /mine/_alias/mine-filtered", json!({"filter": lookup}));
    // It would keep the alias's filter, but not the values that were looked up.
    assert!(admin.refused(400, "POST /mine-filtered/_pit?keep_alive=1m", NONE).contains("lookup"));
    admin.ok("DELETE /mine/_alias/mine-filtered", NONE);

    let bo = office.user("bo", &["all"]);
    let copy = |from: &str, to: &str| json!({"source": {"index": from}, "dest": {"index": to}});
    bo.refused(403, "POST /_reindex", copy("secret", "mine"));
    bo.refused(403, "POST /_reindex?wait_for_completion=false", copy("mine", "secret"));
    let mut scripted = copy("mine", "mine-2");
    scripted["script"] = json!({"source": "ctx._index = 'secret'"});
    assert_eq!(bo.status("POST /_reindex", scripted), 403);
    bo.ok("POST /_reindex?refresh", copy("*", "mine-2"));
    assert_eq!(bo.get("/mine-2/_count?q=secret")["count"], 0);
    assert_eq!(admin.documents("secret").len(), 1);
}

#[test]
fn a_snapshot_holds_accounts_unless_they_are_left_out() {
    let folder = tempdir().unwrap();
    let arguments = [&FREE_PORTS[..], &BOOTSTRAP, &["-E", "path.repo=backups"]].concat();
    let server = Server::listen(folder.path(), &arguments);
    let admin = Session::admin(server.client.0, None);
    let ada = admin.add_user("ada", json!({"cluster": ["monitor"]}));
    admin.ok("PUT /_snapshot/r", json!({"type": "fs", "settings": {"location": "r"}}));
    admin.ok("PUT /_snapshot/r/with?wait_for_completion", NONE);
    admin.ok("PUT /_snapshot/r/without?wait_for_completion", json!({"feature_states": ["none"]}));
    admin.ok("DELETE /_security/user/ada", NONE);

    let accounts = json!({"feature_states": ["security"]});
    let refusal = admin.refused(500, "POST /_snapshot/r/without/_restore", accounts.clone());
    assert!(refusal.contains("has no users"), "{refusal}");
    ada.refused(401, "GET /_cluster/health", NONE);
    admin.ok("POST /_snapshot/r/with/_restore?wait_for_completion", accounts);
    ada.get("/_cluster/health");
}

#[test]
fn scrolls_and_tasks_are_their_owners() {
    let office = Office::new();
    let (admin, ada, bo) =
        (&office.admin, office.user("ada", &["all"]), office.user("bo", &["all"]));
    let scroll = json!({"scroll_id": ada.get("/mine/_search?scroll=5m")["_scroll_id"]});
    let point = json!({"pit": {"id": ada.ok("POST /mine/_pit?keep_alive=5m", NONE)["id"]}});
    bo.refused(404, "POST /_search/scroll", scroll.clone());
    bo.refused(404, "POST /_search", point.clone());
    bo.refused(404, "DELETE /_search/scroll", scroll.clone());
    bo.refused(404, "DELETE /_search/scroll/_all", NONE);
    ada.ok("POST /_search/scroll", scroll.clone());
    ada.ok("POST /_search", point.clone());

    admin.ok("PUT /mine/_doc/2?refresh", json!({}));
    let door = json!({"index_patterns": ".t*", "template": {"aliases": {"mine-tasks": {}}}});
    admin.ok("PUT /_index_template/door", door);
    let slowly = "POST /mine/_update_by_query?wait_for_completion=false&scroll_size=1&requests_per_second=0.01";
    let task = ada.ok(slowly, NONE)["task"].as_str().unwrap().to_owned();
    let watcher = admin.add_user("watcher", json!({"cluster": ["monitor"]}));
    for other in [&bo, &watcher] {
        other.refused(404, &format!("GET /_tasks/{task}"), NONE);
        other.try_send(&format!("POST /_tasks/{task}/_cancel"), NONE).unwrap();
        other
            .try_send(&format!("POST /_reindex/{task}/_rethrottle?requests_per_second=-1"), NONE)
            .unwrap();
    }
    let listing = "/_tasks?detailed&actions=*byquery&group_by=none";
    assert_eq!(column(&watcher.get(listing)["tasks"], "description"), [""]);
    assert_eq!(column(&admin.get(listing)["tasks"], "cancelled"), [false]);
    ada.ok(&format!("POST /_tasks/{task}/_cancel?wait_for_completion"), NONE);
    assert_eq!(ada.get(&format!("/_tasks/{task}?wait_for_completion"))["completed"], true);
    bo.refused(404, &format!("GET /_tasks/{task}"), NONE);
    bo.refused(404, "GET /mine-tasks/_search", NONE);
    let reader =
        admin.add_user("reader", json!({"indices": [{"names": "*", "privileges": "read"}]}));
    reader.refused(403, &format!("GET /.tasks/_doc/{task}"), NONE);

    admin.ok(
        "PUT /_security/role/ada",
        json!({"indices": [{"names": "other", "privileges": "read"}]}),
    );
    ada.refused(403, "POST /_search/scroll", scroll);
    ada.refused(403, "POST /_search", point);
}

#[test]
fn a_key_does_no_more_than_its_user_and_ends_with_them() {
    let office = Office::new();
    let role = json!({"cluster": "manage_own_api_key", "indices": [{"names": "mine", "privileges": "all"}]});
    let (admin, ada) = (&office.admin, office.admin.add_user("ada", role));
    let make = |maker: &Session, body: Value| {
        let made = maker.ok("POST /_security/api_key", body);
        (
            made["id"].clone(),
            maker.with("authorization", format!("ApiKey {}", made["encoded"].as_str().unwrap())),
        )
    };
    let reads_all = json!({"r": {"indices": [{"names": "*", "privileges": "read"}]}});
    let (narrow_id, narrow) = make(&ada, json!({"name": "narrow", "role_descriptors": reads_all}));
    let (_, whole) = make(&ada, json!({"name": "whole"}));
    let (admins_id, admins) = make(admin, json!({"name": "admin's"}));
    make(&ada, json!({"name": "brief", "expiration": "0s"})).1.refused(
        401,
        "GET /mine/_doc/1",
        NONE,
    );

    assert_eq!(found(&narrow, "*"), json!(["mine"]));
    narrow.refused(403, "PUT /mine/_doc/2", json!({}));
    whole.ok("PUT /mine/_doc/2", json!({}));
    whole.refused(400, "POST /_security/api_key", json!({"name": "child"}));
    whole.refused(403, "POST /_security/user/ada/_password", json!({"password": "my-password"}));
    let questions = json!({"cluster": ["monitor"], "index": [{"names": ["mine", "*"], "privileges": ["read"]}]});
    let held = narrow.ok("POST /_security/user/_has_privileges", questions);
    assert_eq!(held["index"], json!({"*": {"read": false}, "mine": {"read": true}}));

    assert_eq!(column(&ada.get("/_security/api_key")["api_keys"], "username"), ["ada"; 3]);
    let ended = ada.ok("DELETE /_security/api_key", json!({"ids": [narrow_id, admins_id]}));
    assert_eq!(ended["invalidated_api_keys"], json!([narrow_id]));
    narrow.refused(401, "GET /mine/_doc/1", NONE);
    admins.get("/secret/_doc/1");
    admin.ok("DELETE /_security/user/ada", NONE);
    office.user("ada", &["all"]);
    whole.refused(401, "GET /mine/_doc/1", NONE);
}

#[test]
fn a_role_that_would_not_do_what_it_says_is_refused() {
    let office = Office::new();
    for (role, named) in [
        (json!({"cluster": ["manage_ml"]}), "manage_ml"),
        (json!({"indices": [{"names": "a", "privileges": "read", "query": "{}"}]}), "query"),
        (json!({"indices": [{"names": "/a.*/", "privileges": "read"}]}), "/a.*/"),
        (json!({"indices": [{"names": "other:a", "privileges": "read"}]}), "other:a"),
        (json!({"run_as": ["elastic"]}), "run_as"),
    ] {
        assert!(office.admin.refused(400, "PUT /_security/role/r", role).contains(named));
    }
    office.admin.refused(400, "DELETE /_security/role/*", NONE);
    office.admin.refused(400, "PUT /_security/role/superuser", json!({}));
    office.admin.refused(400, "DELETE /_security/user/elastic", NONE);
}

#[test]
fn a_node_without_security_keeps_web_pages_out_and_takes_no_users() {
    let folder = tempdir().unwrap();
    let server = Server::start_with(
        folder.path(),
        &[&FREE_PORTS[..], &["-E", "http.allowed_hosts=proxy.test"]].concat(),
    );
    let anyone = Session::anonymous(server.client.0, None);
    assert!(
        anyone.with("host", "site.test").refused(403, "GET /", NONE).contains("http.allowed_hosts")
    );
    anyone.with("origin", "https://site.test").refused(403, "POST /_flush", NONE);
    anyone.with("host", "proxy.test:443").get("/");
    let user = json!({"password": "my-password", "roles": []});
    assert!(anyone.refused(400, "PUT /_security/user/ada", user).contains("not enabled"));
}
