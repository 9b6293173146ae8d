//! Snapshots, in a folder and in a real S3 service.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::Server;
use crate::session::{Session, column};

const NONE: Value = Value::Null;

struct Vault {
    client: Session,
    server: Server,
    folder: TempDir,
}

impl Vault {
    /// With the repository `r`.
    fn new(settings: &[String], repository: Value) -> Vault {
        let folder = tempdir().unwrap();
        let server = Server::with_settings(
            folder.path(),
            &[settings, &["path.repo=backups".to_owned()]].concat(),
        );
        let client = Session::anonymous(server.client.0, None);
        client.ok("PUT /_snapshot/r", repository);
        Vault { client, server, folder }
    }

    fn in_a_folder() -> Vault {
        Vault::new(&[], json!({"type": "fs", "settings": {"location": "r"}}))
    }

    fn write(&self, ids: std::ops::Range<usize>) {
        let lines = ids.flat_map(|n| {
            [json!({"index": {"_id": n}}), json!({"n": n, "text": format!("entry {n}")})]
        });
        assert_eq!(self.client.ok("POST /logs/_bulk", lines.collect())["errors"], false);
    }

    /// Returns how many files it has added, and how many it has.
    fn take(&self, name: &str) -> [u64; 2] {
        let taken = self.client.ok(&format!("PUT /_snapshot/r/{name}?wait_for_completion"), NONE);
        assert_eq!(taken["snapshot"]["state"], "SUCCESS");
        let stats =
            &self.client.get(&format!("/_snapshot/r/{name}/_status"))["snapshots"][0]["stats"];
        ["incremental", "total"].map(|part| stats[part]["file_count"].as_u64().unwrap())
    }

    fn restore(&self, name: &str, body: Value) -> Value {
        self.client.ok(&format!("POST /_snapshot/r/{name}/_restore?wait_for_completion"), body)["snapshot"].take()
    }

    fn parts(&self) -> Vec<PathBuf> {
        let data = fs::read_dir(self.folder.path().join("backups/r/data")).unwrap();
        data.map(|entry| entry.unwrap().path()).collect()
    }

    /// What any repository has to do.
    fn shares_files_and_keeps_them_for_whoever_needs_them(&self) {
        let client = &self.client;
        client
            .ok("PUT /logs", json!({"settings": {"number_of_shards": 2, "refresh_interval": -1}}));
        self.write(0..100);
        // A segment and a commit point for each shard.
        assert_eq!(self.take("first"), [4, 4]);
        let first = client.documents("logs");
        self.write(90..120);
        client.ok("DELETE /logs/_doc/1", NONE);
        assert_eq!(self.take("second"), [4, 6]);
        let second = client.documents("logs");
        client.refused(400, "PUT /_snapshot/r/second", NONE);

        self.restore("first", json!({"rename_pattern": "(.*)", "rename_replacement": "old-$1"}));
        assert_eq!(client.documents("old-logs"), first);
        client.ok("DELETE /_snapshot/r/first", NONE);
        assert!(
            client.refused(500, "POST /_snapshot/r/second/_restore", NONE).contains("open index")
        );
        self.write(0..5);
        client.ok("POST /logs/_close", NONE);
        assert_eq!(self.restore("second", NONE)["shards"]["successful"], 2);
        assert_eq!(client.documents("logs"), second);
        assert_eq!(client.ok("PUT /logs/_doc/95", json!({}))["_version"], 3);

        assert_eq!(column(&client.get("/_snapshot/r/_all")["snapshots"], "snapshot"), ["second"]);
        client.ok("DELETE /_snapshot/r/sec*", NONE);
        assert_eq!(client.ok("POST /_snapshot/r/_cleanup", NONE)["results"]["deleted_blobs"], 0);
    }
}

#[test]
fn a_folder_holds_snapshots_and_is_empty_without_them() {
    let vault = Vault::in_a_folder();
    vault.shares_files_and_keeps_them_for_whoever_needs_them();
    assert_eq!(vault.parts(), [] as [&Path; 0]);
    fs::remove_dir_all(vault.folder.path().join("backups/r")).unwrap();
    for request in ["GET /_snapshot/r/*", "PUT /_snapshot/r/later"] {
        assert!(vault.client.refused(500, request, NONE).contains("mount it"));
    }
    for outside in ["../r", "/etc"] {
        let repository = json!({"type": "fs", "settings": {"location": outside}});
        assert!(vault.client.refused(500, "PUT /_snapshot/x", repository).contains("path.repo"));
    }
}

#[test]
#[ignore = "it needs the SeaweedFS that ci/s3 starts"]
fn a_bucket_of_s3_holds_snapshots_and_no_key_is_shown() {
    let [endpoint, secret] = ["S3_ENDPOINT", "S3_SECRET"].map(|name| env::var(name).unwrap());
    let settings =
        [("default", secret.as_str()), ("wrong", "a-wrong-secret")].map(|(client, secret)| {
            [("endpoint", endpoint.as_str()), ("access_key", "keelson"), ("secret_key", secret)]
                .map(|(name, value)| format!("s3.client.{client}.{name}={value}"))
        });
    let repository = |client: &str| json!({"type": "s3", "settings": {"bucket": "backups", "base_path": "a b/é", "client": client}});
    let vault = Vault::new(settings.as_flattened(), repository("default"));
    vault.shares_files_and_keeps_them_for_whoever_needs_them();

    let client = &vault.client;
    let mut shown = client.refused(500, "PUT /_snapshot/x", repository("wrong"));
    assert!(shown.contains("403"), "{shown}");
    assert!(client.refused(500, "PUT /_snapshot/x", repository("absent")).contains("access_key"));
    let elsewhere = json!({"type": "s3", "settings": {"bucket": "backups", "endpoint": endpoint}});
    let (status, refusal) = client.try_send("PUT /_snapshot/x", elsewhere).unwrap();
    assert!(status >= 400 && refusal.to_string().contains("no other [endpoint]"), "{refusal}");
    shown.extend(["/_snapshot", "/_nodes", "/_cluster/state"].map(|it| client.get(it).to_string()));
    shown.extend(vault.server.stop_and_read_log());
    assert!(!shown.contains(&secret) && !shown.contains("a-wrong-secret"), "{shown}");
}

#[test]
fn damage_is_named_and_the_next_snapshot_does_not_build_on_what_is_missing() {
    let vault = Vault::in_a_folder();
    vault.write(0..100);
    vault.take("first");
    let segment = vault.parts().into_iter().max_by_key(|it| it.metadata().unwrap().len()).unwrap();
    let (name, mut bytes) =
        (segment.file_name().unwrap().to_str().unwrap(), fs::read(&segment).unwrap());
    let renaming = json!({"rename_pattern": "logs", "rename_replacement": "copy"});

    bytes[100] ^= 1;
    fs::write(&segment, bytes).unwrap();
    let shards = &vault.restore("first", renaming.clone())["shards"];
    assert!(shards["failed"] == 1 && shards.to_string().contains(name), "{shards}");
    vault.client.refused(503, "DELETE /_snapshot/r/first", NONE);
    vault.client.ok("DELETE /copy", NONE);

    let documents = vault.client.documents("logs");
    vault.client.ok("POST /logs/_close", NONE);
    assert!(vault.client.refused(500, "POST /_snapshot/r/first/_restore", NONE).contains(name));
    vault.client.ok("POST /logs/_open", NONE);
    assert_eq!(vault.client.documents("logs"), documents);

    fs::remove_file(&segment).unwrap();
    assert!(
        vault
            .client
            .refused(500, "POST /_snapshot/r/first/_restore", renaming.clone())
            .contains(name)
    );
    assert_eq!(vault.take("second"), [2, 2]);
    vault.restore("second", renaming);
    assert_eq!(vault.client.documents("copy"), vault.client.documents("logs"));
}

#[test]
fn a_snapshot_in_progress_can_be_watched_and_deleted_and_fails_with_its_node() {
    let slow =
        json!({"type": "fs", "settings": {"location": "r", "max_snapshot_bytes_per_sec": "1b"}});
    let vault = Vault::new(&[], slow);
    vault.write(0..10);
    for name in ["one", "two"] {
        assert_eq!(
            vault.client.ok(&format!("PUT /_snapshot/r/{name}"), NONE),
            json!({"accepted": true})
        );
    }
    assert_eq!(
        column(&vault.client.get("/_snapshot/_status")["snapshots"], "state"),
        ["STARTED"; 2]
    );
    // They hold up no repository but their own.
    let brisk = json!({"type": "fs", "settings": {"location": "brisk", "max_snapshot_bytes_per_sec": "1gb"}});
    vault.client.ok("PUT /_snapshot/brisk", brisk);
    let started = Instant::now();
    vault.client.ok("PUT /_snapshot/brisk/three?wait_for_completion", NONE);
    assert!(started.elapsed() < Duration::from_secs(20));
    vault.client.ok("DELETE /_snapshot/r/one", NONE);
    assert_eq!(
        column(&vault.client.get("/_snapshot/r/_current")["snapshots"], "snapshot"),
        ["two"]
    );

    vault.server.end_with("KILL");
    let server = Server::with_settings(vault.folder.path(), &["path.repo=backups"]);
    let client = Session::anonymous(server.client.0, None);
    assert_eq!(column(&client.get("/_snapshot/r/*")["snapshots"], "state"), ["FAILED"]);
    client.refused(500, "POST /_snapshot/r/two/_restore", NONE);
}

#[test]
fn data_streams_aliases_and_the_global_state_come_back_when_asked_for() {
    let vault = Vault::in_a_folder();
    let client = &vault.client;
    client.ok("PUT /_index_template/t", json!({"index_patterns": ["events*"], "data_stream": {}}));
    client.ok("PUT /_cluster/settings", json!({"persistent": {"search.max_buckets": 7}}));
    client.ok(
        "PUT /logs",
        json!({"aliases": {"current": {}}, "settings": {"refresh_interval": "9s"}}),
    );
    client.ok("POST /events/_doc", json!({"@timestamp": 1}));
    client.ok("POST /events/_rollover", NONE);
    vault.take("all");
    client.ok("DELETE /_data_stream/events", NONE);
    client.ok("DELETE /_index_template/t", NONE);
    client.ok("DELETE /logs", NONE);
    client.ok("PUT /_cluster/settings", json!({"persistent": {"search.max_buckets": null}}));

    let changes = json!({"number_of_replicas": 0});
    let body = json!({"indices": "logs", "index_settings": changes, "ignore_index_settings": "index.refresh_interval"});
    vault.restore("all", body);
    let settings = &client.get("/current/_settings")["logs"]["settings"]["index"];
    assert!(settings["number_of_replicas"] == "0" && settings["refresh_interval"].is_null());
    client.refused(404, "GET /_index_template/t", NONE);

    let body = json!({"indices": "events", "include_global_state": true, "rename_pattern": "$", "rename_replacement": "-old"});
    vault.restore("all", body);
    assert_eq!(client.get("/_data_stream/events-old")["data_streams"][0]["generation"], 2);
    client.ok("POST /events-old/_doc", json!({"@timestamp": 2}));
    assert_eq!(client.documents("events-old").len(), 2);
    assert_eq!(client.get("/_cluster/settings")["persistent"]["search"]["max_buckets"], "7");
}
