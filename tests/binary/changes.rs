//! Changes by query, and by pipelines, touch what they are meant to and no more.

use crate::server::Server;

#[test]
fn a_delete_spares_what_its_query_leaves_out() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    client.ok("PUT", "/kept", r#"{"aliases":{"precious":{}}}"#);
    for index in ["kept", "other", "other"] {
        client.ok("POST", &format!("/{index}/_doc?refresh"), "{}");
    }
    let limited = r#"{"query":{"match_all":{}},"terminate_after":1}"#;
    assert_eq!(client.send("POST", "/other/_delete_by_query", limited).unwrap().0, 400);
    let others = r#"{"query":{"bool":{"must_not":{"term":{"_index":"precious"}}}}}"#;
    assert_eq!(client.ok("POST", "/kept,other/_delete_by_query?refresh", others)["deleted"], 2);
    assert_eq!(client.ok("GET", "/precious/_count", "")["count"], 1);
}

#[test]
fn a_pipeline_that_refuses_an_upsert_spares_a_document_that_exists() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    let processors = r#"{"processors":[
        {"grok":{"field":"trace","patterns":["(?m)%{WORD:kind} %{GREEDYDATA:rest}"]}},
        {"date":{"field":"at","formats":["UNIX"]}}]}"#;
    client.ok("PUT", "/_ingest/pipeline/traces", processors);
    client.ok("PUT", "/logs", r#"{"settings":{"default_pipeline":"traces"}}"#);
    client.ok("PUT", "/logs/_doc/1", r#"{"trace":"Panic one\ntwo","at":1577836800.5,"seen":1}"#);
    let update = r#"{"script":"ctx._source.seen++","upsert":{"seen":1},"_source":true}"#;
    let source = &client.ok("POST", "/logs/_update/1", update)["get"]["_source"];
    assert_eq!((&source["seen"], &source["rest"]), (&2.into(), &"one\ntwo".into()));
    assert_eq!(source["@timestamp"], "2020-01-01T00:00:00.500Z");
    assert_eq!(client.send("POST", "/logs/_update/2", update).unwrap().0, 400);
}
