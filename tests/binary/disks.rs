//! `keelson check`, and the watermarks on a real disk.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;

use crate::server::{Server, run};

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn a_check_names_any_file_that_is_damaged_or_missing() {
    let folder = tempdir().unwrap();
    let check = || run(folder.path(), &["check", "data"]);
    let server = Server::start(folder.path());
    server.client.ok("PUT", "/books/_doc/1", r#"{"title": "Kidnapped"}"#);
    server.client.ok("POST", "/books/_flush", "");
    server.client.ok("PUT", "/books/_doc/2", r#"{"title": "Catriona"}"#);
    assert!(check().err.contains("stop that node first"));
    server.end_with("KILL");
    assert_eq!(check().out, "found no damage in the cluster state and 1 copy of a shard\n");

    let mut files = files_under(&folder.path().join("data"));
    files.retain(|path| !path.ends_with("node.lock"));
    assert!(files.len() >= 7, "{files:?}");
    for path in files {
        let name = path.strip_prefix(folder.path()).unwrap().to_str().unwrap();
        let assert_named = || {
            let printed = check();
            assert!(
                printed.code == 1 && printed.out.contains(&format!("[{name}]")),
                "{name}: {printed:?}"
            );
            assert_eq!(printed.out.contains("index [books] shard [0]"), name.contains("indices"));
        };
        let intact = fs::read(&path).unwrap();
        for position in [0, intact.len() / 2, intact.len() - 1] {
            let mut damaged = intact.clone();
            damaged[position] ^= 1;
            fs::write(&path, &damaged).unwrap();
            assert_named();
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
        // The snapshot is needed only once the log has been cut.
        if !name.ends_with("snapshot") {
            fs::remove_file(&path).unwrap();
            assert_named();
        }
        fs::write(&path, intact).unwrap();
    }
    assert_eq!(check().code, 0);
}

#[test]
fn a_check_refuses_a_folder_that_is_no_node_s_and_leaves_it_empty() {
    let folder = tempdir().unwrap();
    let printed = run(folder.path(), &["check", "."]);
    assert!(printed.code == 1 && printed.err.contains("not a node's"), "{printed:?}");
    assert_eq!(files_under(folder.path()), Vec::<PathBuf>::new());
}

#[test]
fn a_flood_refuses_writes_but_not_reads_or_deletes() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path());
    let client = server.client;
    for path in ["/logs/_doc/1", "/logs/_doc/2", "/old/_doc/1"] {
        client.ok("PUT", &format!("{path}?refresh"), "{}");
    }
    client.set_flood(true);
    let (status, refusal) = client.send("PUT", "/logs/_doc/3", "{}").unwrap();
    assert!(status == 429 && refusal.to_string().contains("flood-stage"), "{refusal}");
    assert_eq!(client.ok("GET", "/logs/_count", "")["count"], 2);
    client.ok("DELETE", "/logs/_doc/1?refresh", "");
    let deletion = client.ok("POST", "/logs/_delete_by_query", r#"{"query": {"match_all": {}}}"#);
    assert_eq!(deletion["deleted"], 1);
    client.ok("DELETE", "/old", "");

    client.set_flood(false);
    client.ok("PUT", "/logs/_doc/3", "{}");
}
