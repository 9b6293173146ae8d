//! Who belongs to the cluster, and what is left of it without a master.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::dice;
use crate::disk::Crash;
use crate::host::Cut;

async fn assert_has_no_master(cluster: &Cluster, machine: &Machine) {
    let layout = cluster.ask_for_layout(machine).await.map(|layout| layout.state);
    assert!(layout.is_none(), "META: {} has a master: {layout:?}", machine.name);
}

/// Two of three nodes are gone. The last holds writes until their time is up, and serves reads.
pub async fn without_a_master_only_reads_go_on() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let survivor = dice::pick(&create_logs::<3>(&cluster, &client).await);
    client.refresh("logs").await;

    for machine in cluster.all_but(&[survivor]) {
        cluster.crash(machine, Crash::Kill);
    }
    sleep(Duration::from_secs(5)).await;
    let (start, write) =
        (trace::now(), Request::new("PUT", "/logs/_doc/late?timeout=5s").body("{}"));
    let blocked = survivor.send(&write).await.expect("it runs");
    assert_eq!((blocked.status, blocked.error_type()), (503, "cluster_block_exception"));
    assert_eq!((trace::now() - start).as_secs(), 5);

    let reader = client.through(survivor);
    for _ in 0..3 {
        assert_eq!(reader.expect_ok(Request::new("GET", "/logs/_doc/first")).await["found"], true);
        assert_eq!(reader.expect_ok(Request::new("GET", "/logs/_count")).await["count"], 1);
    }
    client.audit().await;
}

/// A seed host is wrong: it leads to a cluster of another name, and later to another cluster of the
/// same name. The two stay apart, and both sides say why.
pub async fn a_node_of_another_cluster_is_refused() {
    let cluster = Cluster::start(3).await;
    let (member, stranger) = (&cluster.machines[0], cluster.stranger());
    let assert_both_log = async |reason: &str| {
        sleep(Duration::from_secs(5)).await;
        for node in [&stranger.name, &member.name] {
            assert!(trace::has_logged(node, reason), "{node} does not mention {reason}");
        }
    };

    let own_settings = stranger.settings.borrow().clone();
    let mistaken = ["cluster.name=staging", "discovery.seed_hosts=10.0.0.1"];
    stranger.settings.borrow_mut().extend(mistaken.map(String::from));
    stranger.start().await.expect("a refusal is no reason to exit");
    assert_both_log("staging").await;
    let layout = cluster.layout().await;
    assert_eq!(layout.id_of(&stranger), None);

    // It founds a cluster of its own, and is the only master that a member can then reach.
    cluster.crash(&stranger, Crash::Kill);
    stranger.settings.replace(own_settings);
    stranger.start().await.expect("it starts alone");
    cluster.stop(member).await;
    cluster.isolate(member, Cut::Refusing);
    member.settings.borrow_mut().retain(|setting| !setting.starts_with("discovery.seed_hosts"));
    member.settings.borrow_mut().push(format!("discovery.seed_hosts={}", stranger.address.ip()));
    member.start().await.expect("a refusal is no reason to exit");
    assert_both_log(layout.state["cluster_uuid"].as_str().expect("it has one")).await;
    assert_has_no_master(&cluster, member).await;

    cluster.recover().await;
    cluster.crash(&stranger, Crash::Kill);
}

/// A change is stored on two of three nodes. One of them is wiped and the other is down. If the
/// wiped node voted as before, or founded a cluster with the third, the change would be undone.
pub async fn a_wiped_node_neither_votes_nor_founds() {
    let cluster = Cluster::start(3).await;
    let client = Client::new(&cluster);
    let [keeper, wiped, ignorant] = create_logs(&cluster, &client).await;
    let old_id = cluster.layout().await.id_of(wiped).map(str::to_owned);

    cluster.stop(ignorant).await;
    let informed = client.through(keeper);
    informed.create_index("events", json!({"index.number_of_replicas": "1"})).await;
    cluster.wait_for(keeper, |layout| layout.holders("events", 0).len() == 2).await;
    index_acknowledged(&informed, "second").await;
    cluster.crash(keeper, Crash::PowerCut);
    cluster.wipe(wiped);
    cluster.heal(&[wiped, ignorant]).await;
    sleep(Duration::from_secs(20)).await;
    assert_has_no_master(&cluster, wiped).await;
    assert_has_no_master(&cluster, ignorant).await;

    client.audit().await;
    assert_ne!(cluster.layout().await.id_of(wiped), old_id.as_deref());
}
