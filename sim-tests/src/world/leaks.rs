//! Checks that nodes give back what they no longer need: search contexts, files and tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use madsim::runtime::Handle;
use serde_json::Value;
use tokio::time::sleep;

use super::World;
use crate::cluster::{Machine, Request};
use crate::harness::trace;
use crate::model::SCRATCH;

const PATIENCE: Duration = Duration::from_secs(20);
/// A context whose closing was lost on the way lasts for five minutes, by the node's clock.
const EXPIRY: Duration = Duration::from_secs(6 * 60);
/// For a point in time that could not be closed.
const SHORT_EXPIRY: Duration = Duration::from_secs(60);
const INDICES: &str = "/var/data/indices";
/// A node has this many connections to each peer, and as many from it.
const LANES: usize = 5;

type Verdict = Result<(), String>;

impl World<'_> {
    /// For a cluster at rest.
    pub(super) async fn check_for_leaks(&self) {
        let (cluster, client) = (self.cluster, &self.client);
        client
            .expect_ok(Request::new("POST", "/_forcemerge?max_num_segments=1&expand_wildcards=all"))
            .await;
        self.eventually(PATIENCE, async |machine| {
            let layout = cluster.layout().await;
            let copies = layout.copies_on(machine);
            let folders = copies.iter().map(|(uuid, shard)| format!("{INDICES}/{uuid}/{shard}"));
            let verdict = check_files(&machine.disk.files(), &folders.map(PathBuf::from).collect());
            if verdict.is_err() {
                client.expect_ok(Request::new("POST", "/_flush?expand_wildcards=all")).await;
            }
            verdict
        })
        .await;
        self.check_contexts().await;
        self.eventually(PATIENCE, async |machine| {
            let request = Request::new("GET", "/_tasks?nodes=_local&group_by=none");
            check_reads(&client.through(machine).expect_ok(request).await)
        })
        .await;
    }

    async fn check_contexts(&self) {
        let may_have_lost_a_message =
            self.cluster.outages().iter().any(|it| it.cut_off_from.is_some())
                || !trace::logged("dropping a connection on purpose").is_empty();
        // Scrolls that a fault has interrupted are the client's to close.
        let has_left_a_scroll = trace::counted("scroll: cleared") < trace::counted("scroll: begun");
        let has_left_a_point =
            trace::counted("point in time: closed") < trace::counted("point in time: begun");
        let patience = match (may_have_lost_a_message, has_left_a_point) {
            (true, _) => EXPIRY,
            (false, true) => SHORT_EXPIRY,
            (false, false) => PATIENCE,
        };
        self.eventually(patience, async |machine| {
            let (open, said_at) = machine.host(|host| host.search_contexts);
            if open == 0 && trace::now() - said_at < Duration::from_secs(6) {
                return Ok(());
            }
            if has_left_a_scroll {
                _ = machine.send(&Request::new("DELETE", "/_search/scroll/_all")).await;
            }
            Err(format!("{open} search contexts stay open"))
        })
        .await;
    }

    /// Deletes every index first.
    pub(super) async fn check_that_nothing_is_left(&self) {
        for index in self.lasting.iter().chain(&[SCRATCH]) {
            self.client.discard_index(index).await;
        }
        if self.ledger.is_some() {
            self.client.discard_ledger().await;
        }
        let nodes = self.cluster.members().len();
        self.eventually(PATIENCE, async |machine| {
            check_files(&machine.disk.files(), &BTreeSet::new())?;
            check_tasks(&tasks_of(machine), nodes)
        })
        .await;
    }

    async fn eventually(&self, patience: Duration, check: impl AsyncFn(&Machine) -> Verdict) {
        let deadline = trace::now() + patience;
        for machine in self.cluster.members() {
            let mut pause = Duration::from_millis(250);
            while let Err(leak) = check(machine).await {
                assert!(trace::now() < deadline, "LEAK: on {}, {leak}", machine.name);
                sleep(pause).await;
                pause = Duration::from_secs(5).min(pause * 2);
            }
        }
    }
}

/// A copy that has been merged and flushed is a commit, a segment and a translog. Others have no file.
fn check_files(files: &[PathBuf], copies: &BTreeSet<PathBuf>) -> Verdict {
    let mut seen = BTreeSet::new();
    for file in files.iter().filter(|file| file.starts_with(INDICES)) {
        let folder = file.parent().expect("a file is in a folder");
        let kind = file.extension().or(file.file_name()).and_then(|kind| kind.to_str());
        let is_needed = copies.contains(folder)
            && matches!(kind, Some("commit" | "segment" | "translog"))
            && seen.insert((folder, kind));
        if !is_needed {
            return Err(format!("{} stays, among {files:?}", file.display()));
        }
    }
    Ok(())
}

/// Once nobody waits for an answer, `_tasks` lists no read.
fn check_reads(listing: &Value) -> Verdict {
    let tasks = listing["tasks"].as_array().expect("tasks are listed");
    let is_read = |action: &str| action.starts_with("indices:data/read/");
    let read = tasks.iter().find(|task| task["action"].as_str().is_some_and(is_read));
    read.map_or(Ok(()), |task| Err(format!("the task {task} stays")))
}

/// By the place in the source that spawned them.
fn tasks_of(machine: &Machine) -> BTreeMap<String, usize> {
    let listing = Handle::current().metrics().num_tasks_by_node_by_spawn();
    let lines = listing.lines().skip_while(|line| !line.contains(&machine.name)).skip(1);
    let entries = lines.map_while(|line| line.trim().trim_end_matches(',').rsplit_once(": "));
    let tasks: BTreeMap<_, _> = entries
        .filter_map(|(place, count)| {
            Some((place.trim_matches('"').to_owned(), count.parse().ok()?))
        })
        .collect();
    assert!(!tasks.is_empty(), "madsim's listing has changed: {listing}");
    tasks
}

/// Without an index, a node has no job and nothing to do for shards, and for each peer only so much.
fn check_tasks(tasks: &BTreeMap<String, usize>, nodes: usize) -> Verdict {
    for (place, count) in tasks {
        let is_work = ["src/shard/", "src/cluster/local_copy/", "src/platform/"]
            .iter()
            .any(|it| place.contains(it));
        let limit = if place.starts_with("src/transport/") { LANES * nodes } else { nodes };
        if is_work || *count > limit {
            return Err(format!("{count} tasks from {place} stay, among {tasks:#?}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_no_copy_needs_is_a_leak() {
        let copies = BTreeSet::from([PathBuf::from(INDICES).join("logs/0")]);
        let verdict = |extra: &str| {
            let names = ["logs/0/commit", "logs/0/7.segment", "logs/0/3.translog", extra];
            check_files(&names.map(|name| PathBuf::from(INDICES).join(name)), &copies)
        };
        assert_eq!(verdict("/var/data/node"), Ok(()));
        for leak in ["logs/0/6.segment", "logs/0/2.translog", "logs/0/8.spill", "logs/1/commit"] {
            assert!(verdict(leak).is_err(), "{leak}");
        }
    }

    #[test]
    fn a_search_that_is_still_listed_is_a_leak() {
        let verdict = |action| check_reads(&serde_json::json!({"tasks": [{"action": action}]}));
        assert_eq!(verdict("cluster:monitor/tasks/lists"), Ok(()));
        assert!(verdict("indices:data/read/search[phase/query]").is_err());
    }

    #[test]
    fn a_task_of_a_shard_or_one_too_many_for_the_peers_is_a_leak() {
        let verdict = |place: &str, count| check_tasks(&BTreeMap::from([(place.into(), count)]), 3);
        assert_eq!(verdict("src/transport/link.rs:1", 15), Ok(()));
        assert!(verdict("src/transport/link.rs:1", 16).is_err());
        assert!(verdict("src/rest/server.rs:1", 4).is_err());
        assert!(verdict("src/shard/mod.rs:1", 1).is_err());
    }
}
