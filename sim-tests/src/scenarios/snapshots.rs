//! Snapshots that are taken or deleted at a bad moment.

use keelson::simulator::Moment;

use super::*;
use crate::dice;
use crate::disk::{Crash, DiskFault};

/// Returns a client that has made one snapshot, of a few segments.
async fn with_a_snapshot(cluster: &Cluster) -> Client<'_> {
    let client = Client::new(cluster);
    create_logs::<2>(cluster, &client).await;
    client.create_repository().await;
    add_a_segment(&client, "early").await;
    assert_reached(client.take_snapshot("logs", true).await.1, "a first snapshot");
    client
}

async fn add_a_segment(client: &Client<'_>, prefix: &str) {
    keep_indexing(client, prefix, 3).await;
    client.refresh("logs").await;
}

/// The second holds no copy, so a pause of it stops only the work that it coordinates.
async fn master_and_idle_node(cluster: &Cluster) -> (&Machine, &Machine) {
    let holders = cluster.layout().await.holders("logs", 0);
    (&cluster.machines[0], cluster.all_but(&holders)[1])
}

/// Each snapshot shares files with those before it, whose deletion must leave them alone.
pub async fn a_crash_in_a_snapshot_or_a_deletion_harms_no_other() {
    let cluster = Cluster::start(3).await;
    let client = with_a_snapshot(&cluster).await;
    for round in 0..6 {
        add_a_segment(&client, &format!("{round}-")).await;
        let victim = cluster.layout().await.primary("logs", 0).expect("it is whole");
        let work = async {
            let client = client.through(victim);
            client.take_snapshot("logs", true).await;
            if round % 2 == 1 {
                client.delete_a_snapshot(dice::below(4)).await;
            }
        };
        let blow = async {
            host::next_to_reach(Moment::Snapshot).await;
            if round % 2 == 1 {
                // There is none if the snapshot to be deleted never got into the catalog.
                let deletion = host::next_to_reach(Moment::Snapshot);
                let _ = tokio::time::timeout(Duration::from_secs(10), deletion).await;
            }
            // The victim is the last to run, so its crash cuts the share's power too.
            if dice::one_in(2) {
                cluster.all_but(&[victim]).iter().for_each(|it| cluster.crash(it, Crash::PowerCut));
            }
            let crash = Crash::PowerCut;
            cluster.break_disk(victim, DiskFault::CrashAfter { calls: dice::below(40), crash });
        };
        futures::join!(work, blow);
        cluster.recover().await;
    }
    assert_reached(trace::counted("disk: PowerCut at a call") > 0, "a crash at a call");
    client.audit().await;
    client.discard_snapshots().await;
}

/// Even a deletion begins with a write.
pub async fn a_full_repository_can_be_emptied() {
    let cluster = Cluster::start(3).await;
    let client = with_a_snapshot(&cluster).await;
    add_a_segment(&client, "late").await;
    cluster.share.fill(dice::below(2000));
    let snapshot = Request::new("PUT", "/_snapshot/backups/late?wait_for_completion");
    let answer = cluster.machines[dice::below(3)].send(&snapshot).await.expect("no node fails");
    assert_reached(answer.body["snapshot"]["state"] != "SUCCESS", "a snapshot that does not fit");
    client.discard_snapshots().await;
}

/// Either the restore is refused, or it finds all of its files.
pub async fn a_restore_races_the_deletion_of_its_snapshot() {
    let cluster = Cluster::start(3).await;
    let client = with_a_snapshot(&cluster).await;
    let send = async |request: Request| {
        sleep(dice::millis(0..=150)).await;
        cluster.machines[dice::below(3)].send(&request).await.expect("no node fails")
    };
    let restore = Request::new("POST", "/_snapshot/backups/0/_restore?wait_for_completion")
        .body(json!({"rename_pattern": ".+", "rename_replacement": "copy"}));
    let (restored, _) =
        futures::join!(send(restore), send(Request::new("DELETE", "/_snapshot/backups/0")));
    let is_whole = restored.body["snapshot"]["shards"]["failed"] == 0;
    assert!(restored.status != 200 || is_whole, "BACKUP: {restored:?}");
    client.discard_snapshots().await;
}

/// It has seen that nobody needs some files, and removes them only after others have been at work.
pub async fn a_deletion_wakes_after_later_snapshots() {
    let cluster = master_and_data_nodes(3).await;
    let client = with_a_snapshot(&cluster).await;
    let (master, sleeper) = master_and_idle_node(&cluster).await;
    let others = async {
        host::next_to_reach(Moment::Snapshot).await;
        sleep(dice::millis(0..=25)).await;
        cluster.pause(sleeper);
        let client = client.through(master);
        add_a_segment(&client, "late").await;
        assert_reached(client.take_snapshot("logs", true).await.1, "a later snapshot");
        // This one is under way as the sleeper goes on.
        add_a_segment(&client, "later").await;
        let waking = async {
            host::next_to_reach(Moment::Snapshot).await;
            cluster.heal(&[sleeper]).await;
        };
        futures::join!(client.take_snapshot("logs", true), waking);
    };
    let deleter = client.through(sleeper);
    futures::join!(deleter.delete_a_snapshot(0), others);
    client.audit().await;
    client.discard_snapshots().await;
}

/// The others give its snapshot up, and remove the files that it was going to share.
pub async fn a_snapshot_wakes_after_it_was_given_up() {
    let cluster = master_and_data_nodes(3).await;
    let client = with_a_snapshot(&cluster).await;
    let (master, sleeper) = master_and_idle_node(&cluster).await;
    let others = async {
        host::next_to_reach(Moment::Snapshot).await;
        cluster.pause(sleeper);
        cluster.wait_for(master, |layout| layout.id_of(sleeper).is_none()).await;
        client.through(master).delete_a_snapshot(0).await;
        let has_data =
            cluster.share.files().iter().any(|it| it.to_string_lossy().ends_with(".part"));
        assert_reached(!has_data, "the first snapshot's files are removed");
        cluster.heal(&[sleeper]).await;
    };
    let coordinator = client.through(sleeper);
    let ((_, is_complete), ()) = futures::join!(coordinator.take_snapshot("logs", true), others);
    assert!(!is_complete, "BACKUP: a snapshot succeeded without its files");
    client.audit().await;
}
