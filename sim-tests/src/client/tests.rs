//! Each test deceives a client of a healthy cluster, and sees a check object.

use serde_json::json;

use super::reads::Hits;
use super::*;
use crate::harness::{Watch, simulate};
use crate::model::{Change, Query, Write};

/// The invariant that `story` breaks, given an index with the document `a` on two nodes.
fn verdict(story: impl AsyncFnOnce(&Client<'_>) + Send) -> &'static str {
    let report = simulate(0, Watch::default(), async || {
        let cluster = Cluster::start(2).await;
        let client = Client::new(&cluster);
        client.create_index("logs", json!({"index.refresh_interval": "-1"})).await;
        cluster.recover().await;
        let write = Write::new("logs", "a", Change::Index(client.new_source()));
        client.write(write, WriteOptions::default()).await;
        story(&client).await;
    });
    report.failure.map_or("fine", |failure| failure.invariant)
}

#[test]
fn an_audit_misses_a_document_a_setting_or_a_field() {
    let after = |request: Request| {
        verdict(async |client| {
            client.expect_ok(request).await;
            client.audit().await;
        })
    };
    assert_eq!(after(Request::new("GET", "/logs")), "fine");
    assert_eq!(after(Request::new("DELETE", "/logs")), "META");
    assert!(matches!(after(Request::new("DELETE", "/logs/_doc/a")), "ACKED" | "HONEST"));
    let settings = json!({"index.refresh_interval": "1s"});
    assert_eq!(after(Request::new("PUT", "/logs/_settings").body(settings)), "META");

    let lost_field = verdict(async |client| {
        client.added_fields.borrow_mut().push(("logs", "never".to_owned()));
        client.audit().await;
    });
    assert_eq!(lost_field, "META");
}

#[test]
fn a_count_must_equal_the_models() {
    let miscounted = verdict(async |client| {
        client.refresh("logs").await;
        client.check_query("logs", Query::All, &Hits::new()).await;
    });
    assert_eq!(miscounted, "HONEST");
}

#[test]
fn copies_that_show_different_documents_are_noticed() {
    let diverged = verdict(async |client| {
        let primary = client.cluster.layout().await.holders("logs", 0)[0];
        let path = format!("/logs/_doc/a?refresh=true&preference=_only_nodes:{}", primary.name);
        client.expect_ok(Request::new("GET", path)).await;
        client.check_copies("logs", &Hits::new()).await;
    });
    assert_eq!(diverged, "CONVERGE");
}

#[test]
fn a_page_must_account_for_every_shard_and_show_no_id_twice() {
    let page = |total: u64, successful: u64, ids: &[&str]| {
        let hits = Vec::from_iter(ids.iter().map(|id| json!({"_id": id, "_source": {}})));
        let shards = json!({"total": total, "successful": successful, "failed": 0});
        let page =
            Response { status: 200, body: json!({"_shards": shards, "hits": {"hits": hits}}) };
        verdict(async |client| {
            _ = client.collect_hits(Span::open(), "logs", &page, &mut Hits::new())
        })
    };
    assert_eq!(page(1, 1, &["a", "b"]), "fine");
    assert_eq!(page(1, 0, &[]), "HONEST");
    assert_eq!(page(0, 0, &[]), "HONEST");
    assert_eq!(page(1, 1, &["a", "a"]), "UNIQUE");
}
