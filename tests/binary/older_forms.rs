//! Requests that name mapping types.

use serde_json::json;

use crate::server::Server;

#[test]
fn a_type_is_a_label_that_filters_reads_guards_writes_and_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    assert_eq!(client.ok("PUT", "/site/blog/1", r#"{"views":1}"#)["_type"], "blog");
    assert_eq!(client.ok("POST", "/site/user", "{}")["_type"], "user");
    let bulk = "{\"create\":{\"_id\":2}}\n{}\n{\"index\":{\"_index\":\"shop\",\"_type\":\"item\",\"_routing\":\"r\"}}\n{}\n";
    assert_eq!(client.ok("POST", "/site/blog/_bulk", bulk)["errors"], false);
    client.ok("POST", "/site/blog/1/_update", r#"{"script":"ctx._source.views++"}"#);
    for (method, body) in [("PUT", "{}"), ("DELETE", "")] {
        assert_eq!(client.send(method, "/site/user/1", body).unwrap().0 / 100, 4, "{method}");
    }
    server.end_with("KILL");

    let server = Server::start(folder.path());
    let client = server.client;
    assert_eq!(client.ok("GET", "/site/blog/1/_source", ""), json!({"views": 2}));
    assert_eq!(client.send("GET", "/site/user/1", "").unwrap().0, 404);
    assert_eq!(client.ok("GET", "/site/_doc/1", "").get("_type"), None);
    assert_eq!(client.ok("POST", "/site/blog/_mget", r#"{"ids":[2]}"#)["docs"][0]["found"], true);
    client.ok("POST", "/_refresh", "");
    for (path, count) in
        [("/site/blog", 2), ("/site,shop/user,item", 2), ("/_all/blog,item", 3), ("/site", 3)]
    {
        assert_eq!(client.ok("GET", &format!("{path}/_count"), "")["count"], count, "{path}");
    }
    client.ok("PUT", "/own/item/1?refresh", r#"{"_type":"mine"}"#);
    assert_eq!(client.ok("GET", "/own/item/_count?q=_type:mine", "")["count"], 1);
    assert_eq!(client.ok("GET", "/_all/item/_search", "")["hits"]["hits"][0]["_type"], "item");
}
