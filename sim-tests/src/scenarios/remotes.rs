//! Two clusters, of which one searches the other.

use super::*;
use crate::client::list;
use crate::cluster::Response;
use crate::dice;
use crate::disk::Crash;
use crate::host::Cut;

/// Longer than a connection may be silent, and then a knock.
const LONGEST_SEARCH: Duration = Duration::from_secs(35);

async fn with_documents(cluster: &Cluster, prefix: &str, count: usize) {
    let client = Client::new(cluster);
    let settings = json!({"index.number_of_shards": "2", "index.number_of_replicas": "1"});
    client.create_index("logs", settings).await;
    cluster.recover().await;
    assert_eq!(keep_indexing(&client, prefix, count).await, count);
    assert!(client.refresh("logs").await);
}

/// Returns whether the other cluster was searched, or `None` if the search failed. An answer has to
/// hold exactly what it says that it does.
async fn search_both(machine: &Machine) -> Option<bool> {
    let body =
        json!({"size": 20, "sort": "token", "aggs": {"where": {"terms": {"field": "_index"}}}});
    let (request, start) =
        (Request::new("POST", "/logs,far:logs/_search").body(body), trace::now());
    let Response { status, body } = machine.send(&request).await.expect("it runs");
    assert!(trace::now() - start < LONGEST_SEARCH, "LIVE: a search waits for long");
    if status != 200 {
        assert!(status == 503 && body.to_string().contains("[far]"), "HONEST: {body}");
        return None;
    }
    let is_whole = body["_clusters"]["skipped"] == 0;
    let mut expected = vec![json!({"key": "far:logs", "doc_count": 7}); usize::from(is_whole)];
    expected.push(json!({"key": "logs", "doc_count": 5}));
    let hits = list(&body["hits"]["hits"]);
    let far = hits.iter().filter(|hit| hit["_index"] == "far:logs").count();
    assert!(
        body["aggregations"]["where"]["buckets"] == json!(expected)
            && (far, hits.len() - far) == (if is_whole { 7 } else { 0 }, 5)
            && hits.is_sorted_by_key(|hit| hit["sort"][0].as_u64())
            && body["_clusters"]["successful"] == expected.len(),
        "HONEST: {body}"
    );
    Some(is_whole)
}

pub async fn a_partition_between_two_clusters() {
    let (home, far) = (Cluster::start(2).await, Cluster::start_another(3).await);
    with_documents(&home, "home", 5).await;
    with_documents(&far, "far", 7).await;
    let (client, entry) = (Client::new(&home), home.any_machine());
    let seeds = Vec::from_iter(far.machines.iter().map(|it| format!("{}:9300", it.address.ip())));
    client.change_cluster_setting("cluster.remote.far.seeds", json!(seeds)).await;
    let connected = async || {
        client.expect_ok(Request::new("GET", "/_remote/info")).await["far"]["num_nodes_connected"]
            .take()
    };
    assert_eq!((search_both(entry).await, connected().await), (Some(true), json!(3)));

    for skips in [false, true] {
        client.change_cluster_setting("cluster.remote.far.skip_unavailable", json!(skips)).await;
        let cutting = async {
            sleep(dice::millis(0..=30)).await;
            home.partition(
                &home.members(),
                &far.members(),
                dice::pick(&[Cut::Silent, Cut::Refusing]),
            );
        };
        let (met, ()) = futures::join!(search_both(entry), cutting);
        let without = skips.then_some(false);
        assert!(
            met == Some(true) || met == without,
            "HONEST: {met:?} with skip_unavailable {skips}"
        );
        assert_eq!((search_both(entry).await, connected().await), (without, json!(0)));

        home.mend_links(&[home.members(), far.members()].concat());
        home.recover().await;
        assert_eq!(search_both(entry).await, Some(true), "LIVE: the clusters do not meet again");
    }

    // One seed is as good as another.
    let lost = far.any_machine();
    far.crash(lost, Crash::Kill);
    far.wait_for(far.all_but(&[lost])[0], |layout| layout.id_of(lost).is_none()).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!((search_both(entry).await, connected().await), (Some(true), json!(2)));
}
