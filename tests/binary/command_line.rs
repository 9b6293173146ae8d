//! Options, the settings file, and the one line with which a start is refused.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use tempfile::tempdir;

use crate::server::{FREE_PORTS, Process, Server, run};

fn assert_refused(folder: &Path, arguments: &[&str], reason: &str) {
    let (status, log) = Process::spawn(folder, arguments).finish();
    assert_eq!(status.code(), Some(1), "{log:?}");
    assert!(matches!(&log[..], [line] if line.contains(reason)), "expected [{reason}]: {log:?}");
}

fn printed_by(option: &str) -> String {
    let printed = run(Path::new("."), &[option]);
    assert_eq!(printed.code, 0);
    printed.out
}

#[test]
fn help_lists_the_settings() {
    let help = printed_by("--help");
    assert!(
        ["-E", "--config", "path.data", "http.port"].iter().all(|it| help.contains(it)),
        "{help}"
    );
}

#[test]
fn the_version_is_the_crate_s() {
    assert_eq!(printed_by("--version"), format!("keelson {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn options_override_a_settings_file() {
    let folder = tempdir().unwrap();
    let yaml = "\u{feff}node:\r\n  name: from-file\r\n\r\ncluster.name: from-file\r\n\
                http.port: 0\r\ntransport.port: 0\r\npath.data: deep/inside";
    fs::write(folder.path().join("keelson.yml"), yaml).unwrap();
    let arguments = ["--config", "keelson.yml", "-E", "cluster.name=from-option"];
    let server = Server::start_with(folder.path(), &arguments);

    let root = server.client.ok("GET", "/", "");
    assert_eq!(root["name"], "from-file");
    assert_eq!(root["cluster_name"], "from-option");
    assert_eq!(root["version"]["number"], "8.19.0");
    assert!(folder.path().join("deep/inside").is_dir());
}

#[test]
fn the_example_settings_start_a_node() {
    let folder = tempdir().unwrap();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keelson.yml");
    let arguments = [&FREE_PORTS[..], &["--config", example, "-E", "path.data=data"]].concat();
    let server = Server::start_with(folder.path(), &arguments);
    assert_eq!(server.client.ok("GET", "/", "")["cluster_name"], "production");
}

#[test]
fn a_mistake_in_the_settings_is_refused_before_anything_is_written() {
    let folder = tempdir().unwrap();
    let with = |extra: [&'static str; 2]| [&FREE_PORTS[..], &extra].concat();
    assert_refused(folder.path(), &with(["-E", "node.nmae=a"]), "unknown setting [node.nmae]");
    assert_refused(folder.path(), &with(["--config", "missing.yml"]), "missing.yml");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_port_in_use_is_refused() {
    let folder = tempdir().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    for (taken, free) in [("http", "transport"), ("transport", "http")] {
        let (taken, free) = (format!("{taken}.port={}", address.port()), format!("{free}.port=0"));
        assert_refused(folder.path(), &["-E", &taken, "-E", &free], &address.to_string());
    }
}

#[test]
fn a_data_folder_that_another_node_holds_is_refused() {
    let folder = tempdir().unwrap();
    let holder = Server::start(folder.path());
    assert_refused(folder.path(), &FREE_PORTS, "another process");
    holder.client.ok("PUT", "/still-serving", "");
}

#[test]
fn a_data_folder_of_a_newer_format_is_refused_and_left_alone() {
    let folder = tempdir().unwrap();
    assert!(Server::start(folder.path()).end_with("TERM").success());

    // The envelope is 8 bytes of magic, the version, the content, and a checksum of all that.
    let path = folder.path().join("data/node");
    let mut newer = fs::read(&path).unwrap();
    newer[8] += 1;
    newer.truncate(newer.len() - 4);
    newer.extend(crc32fast::hash(&newer).to_le_bytes());
    fs::write(&path, &newer).unwrap();

    assert_refused(folder.path(), &FREE_PORTS, "written by a newer Keelson");
    assert_eq!(fs::read(&path).unwrap(), newer);
}
