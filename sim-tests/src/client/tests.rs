//! Each test deceives a client of a healthy cluster, and sees a check object.

use serde_json::json;

use super::reads::Hits;
use super::*;
use crate::harness::{Watch, simulate};
use crate::model::{Aggregation, Change, Query, Write};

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

fn hit(id: &str, token: u64, n: u64) -> Value {
    json!({"_id": id, "_source": {"token": token, "n": n}, "fields": {"n": [n]}})
}

fn page(hits: &[Value]) -> Value {
    json!({"hits": {"total": {"value": hits.len()}, "hits": hits}})
}

/// A response that claims to be complete.
fn answer(mut body: Value) -> Response {
    body["_shards"] = json!({"total": 1, "successful": 1, "failed": 0});
    Response { status: 200, body }
}

#[test]
fn an_aggregation_must_be_that_of_the_documents_listed_with_it() {
    let judged = |has_hits: bool, spoil: fn(&mut Value)| {
        let mut body = page(&[hit("a", 1, 5), hit("b", 2, 6)]);
        body["aggregations"] =
            json!({"asked": {"value": 2}, "documents": {"buckets": [{"found": body}]}});
        if !has_hits {
            body["hits"]["hits"] = json!([]);
        }
        spoil(&mut body);
        let aggregation = Aggregation::Cardinality("n".into());
        let (survey, response) =
            (Survey { query: Query::All, aggregation, has_hits }, answer(body));
        verdict(async |client| {
            client.judge_survey(Span::open(), "logs", &survey, &response, false);
        })
    };
    for has_hits in [true, false] {
        assert_eq!(judged(has_hits, |_| {}), "fine");
        assert_eq!(
            judged(has_hits, |it| it["aggregations"]["asked"]["value"] = json!(1)),
            "HONEST"
        );
        assert_eq!(judged(has_hits, |it| it["hits"]["total"]["value"] = json!(3)), "HONEST");
        assert_eq!(judged(has_hits, |it| it["timed_out"] = json!(true)), "HONEST");
    }
}

#[test]
fn a_collapse_must_show_the_best_of_the_best_groups_and_all_their_members() {
    let all = [hit("a", 1, 5), hit("b", 2, 5), hit("c", 3, 6), hit("d", 4, 7), hit("e", 5, 8)];
    let documents: Hits = all.iter().map(|it| (text(&it["_id"]).to_owned(), source(it))).collect();
    let judged = |groups: &[(usize, &[usize])]| {
        let leaders = groups.iter().map(|(leader, members)| {
            let members = Vec::from_iter(members.iter().map(|member| all[*member].clone()));
            let mut leader = all[*leader].clone();
            leader["inner_hits"] = json!({"group": page(&members)});
            leader
        });
        let response = answer(page(&Vec::from_iter(leaders)));
        verdict(async |client| {
            let searches = client.judge_collapse(Span::open(), "logs", &Query::All, &response);
            assert!(searches.iter().all(|it| it.fits(&documents)), "HONEST: it does not fit");
        })
    };
    assert_eq!(judged(&[(0, &[0, 1]), (2, &[2]), (3, &[3])]), "fine");
    assert_eq!(judged(&[(0, &[0, 1]), (3, &[3]), (2, &[2])]), "HONEST", "out of order");
    assert_eq!(judged(&[(1, &[0, 1]), (2, &[2]), (3, &[3])]), "HONEST", "not a group's best");
    assert_eq!(judged(&[(0, &[0, 1]), (1, &[0, 1]), (2, &[2])]), "HONEST", "a group twice");
    assert_eq!(judged(&[(0, &[0, 1]), (2, &[2]), (4, &[4])]), "HONEST", "a group passed over");
    assert_eq!(judged(&[(0, &[0, 1]), (2, &[2])]), "HONEST", "too few groups");
    assert_eq!(judged(&[(0, &[0]), (2, &[2]), (3, &[3])]), "HONEST", "a member missing");
    assert_eq!(judged(&[(0, &[0, 1]), (2, &[2, 3]), (3, &[3])]), "HONEST", "a stranger");
}

#[test]
fn a_page_must_go_on_where_the_last_one_ended() {
    let after_a_five =
        |n| verdict(async |_| paging::continue_in_order(&mut vec![5], &[hit("a", 1, n)]));
    assert_eq!((after_a_five(5), after_a_five(4)), ("fine", "HONEST"));
}

#[test]
fn a_search_may_be_cancelled_only_while_somebody_cancels() {
    let cancelled = |is_asked_for: bool| {
        verdict(async |client| {
            client.cancellations.borrow_mut().extend(is_asked_for.then(Span::open));
            let body = json!({"error": {"type": "task_cancelled_exception"}});
            assert!(client.failed(Span::open(), "logs", &Response { status: 400, body }));
            client.check();
        })
    };
    assert_eq!((cancelled(true), cancelled(false)), ("fine", "LIVE"));
}
