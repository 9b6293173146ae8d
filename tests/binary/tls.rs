//! Nodes with certificates from `keelson certs`.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::{Server, run};
use crate::session::{BOOTSTRAP, PASSWORD, Session};

/// No other test takes ports here, so a node finds its own still free.
const HOST: &str = "127.0.0.3";
const GREEN: &str = "/_cluster/health?wait_for_status=green&wait_for_nodes=3&timeout=80s";

/// A node's folder, with the settings that `keelson certs` prints for it.
struct Machine {
    folder: TempDir,
    name: String,
    address: SocketAddr,
}

impl Machine {
    fn new(name: &str, certificates: &Path) -> Machine {
        let (folder, out) = (tempdir().unwrap(), certificates.to_str().unwrap());
        let printed = run(folder.path(), &["certs", "--out", out, &format!("{name}={HOST}")]);
        assert_eq!(printed.code, 0, "{printed:?}");
        fs::write(folder.path().join("keelson.yml"), printed.out).unwrap();
        let address = TcpListener::bind((HOST, 0)).unwrap().local_addr().unwrap();
        Machine { folder, name: name.to_owned(), address }
    }

    fn start(&self, more: &[String]) -> Server {
        let own = [
            format!("node.name={}", self.name),
            format!("network.host={HOST}"),
            format!("transport.port={}", self.address.port()),
            "http.port=0".to_owned(),
        ];
        let pairs = own.iter().chain(more).flat_map(|setting| ["-E", setting]);
        let arguments = pairs.chain(BOOTSTRAP).chain(["--config", "keelson.yml"]);
        Server::listen(self.folder.path(), &Vec::from_iter(arguments))
    }
}

fn document(n: usize) -> Value {
    json!({"n": n, "text": format!("entry {n}")})
}

#[test]
fn three_secured_nodes_restart_under_writes_and_are_restored_into_a_new_cluster() {
    let (certificates, backups) = (tempdir().unwrap(), tempdir().unwrap());
    let authority = certificates.path().join("ca.crt");
    let admin = |server: &Server| Session::admin(server.client.0, Some(&authority));
    let machines = ["a", "b", "c"].map(|name| Machine::new(name, certificates.path()));
    let seeds = machines.each_ref().map(|machine| machine.address.to_string()).join(",");
    let settings = [
        format!("path.repo={}", backups.path().display()),
        format!("discovery.seed_hosts={seeds}"),
        "cluster.initial_master_nodes=a,b,c".to_owned(),
        "xpack.security.transport.ssl.verification_mode=full".to_owned(),
    ];
    let mut servers = Vec::from(machines.each_ref().map(|machine| machine.start(&settings)));
    admin(&servers[0]).get(GREEN);
    admin(&servers[0]).ok("PUT /logs", json!({"settings": {"number_of_shards": 3}}));
    admin(&servers[0])
        .add_user("app", json!({"indices": [{"names": "logs", "privileges": "index"}]}));
    admin(&servers[0]).get(GREEN);

    let app = |server: &Server| admin(server).user("app", "app-password");
    let (entry, written, is_done) =
        (RwLock::new(app(&servers[1])), AtomicUsize::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            while !is_done.load(Relaxed) {
                let n = written.load(Relaxed);
                entry.read().unwrap().ok(&format!("PUT /logs/_doc/{n}"), document(n));
                written.store(n + 1, Relaxed);
                thread::sleep(Duration::from_millis(5));
            }
        });
        let let_it_write = || {
            let goal = written.load(Relaxed) + 20;
            while written.load(Relaxed) < goal && !writer.is_finished() {
                thread::sleep(Duration::from_millis(10));
            }
        };
        let _stop = StopOnDrop(&is_done);
        for machine in &machines {
            *entry.write().unwrap() = app(&servers[1]);
            let_it_write();
            assert_eq!(servers.remove(0).end_with("TERM").code(), Some(0));
            let_it_write();
            servers.push(machine.start(&settings));
            admin(&servers[2]).get(GREEN);
        }
    });
    let (old, count) = (admin(&servers[0]), written.into_inner());
    let documents = old.documents("logs");
    assert_eq!(documents.len(), count);
    for hit in &documents {
        assert_eq!(hit["_source"], document(hit["_id"].as_str().unwrap().parse().unwrap()));
    }
    old.ok("PUT /_snapshot/backups", json!({"type": "fs", "settings": {"location": "main"}}));
    let taken = old.ok("PUT /_snapshot/backups/all?wait_for_completion", Value::Null);
    assert_eq!(taken["snapshot"]["state"], "SUCCESS");
    drop(servers);

    let successor = Machine::new("d", certificates.path());
    let server = successor.start(&settings[..1]);
    let new = admin(&server);
    new.ok(
        "PUT /_snapshot/old",
        json!({"type": "fs", "settings": {"location": "main", "readonly": true}}),
    );
    new.ok(
        "POST /_snapshot/old/all/_restore?wait_for_completion",
        json!({"feature_states": ["security"]}),
    );
    assert_eq!(new.documents("logs"), documents);

    // The user has come along, and `keelson load` can be that user.
    fs::write(successor.folder.path().join("more.ndjson"), "{\"n\": -1}").unwrap();
    let loaded = Command::new(env!("CARGO_BIN_EXE_keelson"))
        .args(["load", "more.ndjson", "--index", "logs", "--user", "app", "--cacert"])
        .args([authority.to_str().unwrap(), "--url", &format!("https://{}", server.client.0)])
        .env("KEELSON_PASSWORD", "app-password")
        .current_dir(successor.folder.path())
        .status();
    assert!(loaded.unwrap().success());
    assert_eq!(new.documents("logs").len(), count + 1);
    let plain = format!("--url=http://{}", server.client.0);
    let plain = run(successor.folder.path(), &["load", "more.ndjson", "--index=logs", &plain]);
    assert!(plain.err.contains("takes https://"), "{}", plain.err);
}

/// Ends the writer even if the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn only_a_node_with_a_certificate_of_the_same_authority_joins() {
    let (ours, theirs) = (tempdir().unwrap(), tempdir().unwrap());
    let (founder, authority) = (Machine::new("a", ours.path()), ours.path().join("ca.crt"));
    let server = founder.start(&["cluster.initial_master_nodes=a".to_owned()]);
    let seed = format!("discovery.seed_hosts={}", founder.address);
    let wait_for = |words: &str| while !server.next_log_line().contains(words) {};

    // It trusts the founder, so that it is the founder who has to refuse.
    let trust =
        format!("xpack.security.transport.ssl.certificate_authorities={}", authority.display());
    let stranger = Machine::new("b", theirs.path());
    let _stranger = stranger.start(&[seed.clone(), trust]);
    wait_for("invalid peer certificate");
    let plain = tempdir().unwrap();
    let _plain = Server::with_settings(plain.path(), &[&seed]);
    wait_for("it does not use TLS");

    let friend = Machine::new("c", ours.path());
    let _friend = friend.start(&[seed]);
    let health =
        Session::admin(server.client.0, Some(&authority)).get("/_cluster/health?wait_for_nodes=2");
    assert_eq!(health["number_of_nodes"], 2);
    let (status, answer) =
        Session::admin(server.client.0, None).try_send("GET /", Value::Null).unwrap();
    assert!(
        status == 400
            && answer.to_string().contains("https")
            && !answer.to_string().contains(PASSWORD)
    );
}

#[test]
fn certs_overwrites_nothing_and_a_wrong_file_is_named() {
    let folder = tempdir().unwrap();
    assert_eq!(run(folder.path(), &["certs", "a", "b"]).code, 0);
    let again = run(folder.path(), &["certs", "c", "a"]);
    assert!(again.code == 1 && again.err.contains("a.crt] exists"), "{again:?}");
    for (certificate, key, named) in [
        ("a.crt", "b.key", "certs/b.key"),
        ("a.key", "a.key", "holds no certificate"),
        ("a.crt", "c.key", "c.key] does not exist"),
    ] {
        let settings = [("certificate", certificate), ("key", key)];
        let settings =
            settings.map(|(name, file)| format!("-Expack.security.http.ssl.{name}=certs/{file}"));
        let refusal = run(folder.path(), &[&settings[0], &settings[1]]);
        assert!(refusal.code == 1 && refusal.err.contains(named), "{refusal:?}");
    }
}
