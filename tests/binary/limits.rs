//! Each stated limit gives a quick refusal that names it, on a node with little memory.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::server::{Client, Server};

/// For an unoptimised build that shares its machine with other tests.
const QUICK: Duration = Duration::from_secs(20);
const MEGABYTE: usize = 1 << 20;

#[track_caller]
fn assert_refused(send: impl FnOnce() -> (u16, Value), status: u16, sign: &str) {
    let started = Instant::now();
    let (actual, body) = send();
    let body = body.to_string();
    assert!(actual == status && body.contains(sign), "[{sign}]: {actual} {body:.600}");
    assert!(started.elapsed() < QUICK, "[{sign}] took {:?}", started.elapsed());
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

fn head(path: &str, headers: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\nContent-Length: {length}\r\n\r\n"
    )
}

fn post(client: Client, path: &str, headers: &str, body: &[u8]) -> (u16, Value) {
    client.exchange(&[head(path, headers, body.len()).as_bytes(), body].concat()).unwrap()
}

fn is_answered(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let is_silent = stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    stream.set_nonblocking(false).unwrap();
    !is_silent
}

#[test]
fn what_is_too_large_or_too_deep_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    server.cap_memory(768 * MEGABYTE);
    let client = server.client;
    client.ok("PUT", "/docs", r#"{"mappings":{"properties":{"tag":{"type":"keyword"}}}}"#);
    client.ok("PUT", "/docs/_doc/1?refresh", "{}");
    client.ok("PUT", "/_cluster/settings", r#"{"persistent":{"cluster.max_shards_per_node":10}}"#);

    let fields = Value::from_iter((0..1001).map(|number| (format!("f{number}"), 1)));
    let script = |source: &str| json!({"script": source}).to_string();
    let query = |depth| {
        format!(
            r#"{{"query":{}}}"#,
            nested(r#"{"bool":{"must":"#, r#"{"match_all":{}}"#, "}}", depth)
        )
    };
    let long_id = format!("/docs/_doc/{}", "x".repeat(513));
    for (method, path, body, sign) in [
        ("PUT", "/docs/_doc/2", nested(r#"{"a":"#, "1", "}", 30), "depth"),
        ("PUT", "/docs/_doc/2", nested(r#"{"a":"#, "1", "}", 100_000), "depth"),
        (
            "PUT",
            "/docs/_doc/2",
            format!(r#"{{"a":{}}}"#, nested("[", "1", "]", 100_000)),
            "100 levels",
        ),
        ("PUT", "/docs/_doc/2", fields.to_string(), "[1000]"),
        ("PUT", "/docs/_doc/2", json!({"tag": "x".repeat(32_767)}).to_string(), "32766"),
        ("PUT", &long_id, "{}".to_owned(), "512"),
        ("PUT", "/wide", r#"{"settings":{"number_of_shards":1025}}"#.to_owned(), "1024"),
        (
            "PUT",
            "/wide",
            r#"{"settings":{"number_of_shards":6}}"#.to_owned(),
            "max_shards_per_node",
        ),
        ("POST", "/docs/_search", query(50), "40"),
        ("POST", "/docs/_search", query(100_000), "128 levels"),
        ("POST", "/docs/_update/1", script(&nested("(", "1", ")", 10_000)), "64"),
        ("POST", "/docs/_update/1", script("int n = 1; while (n > 0) {}"), "steps"),
        ("POST", "/docs/_update/1", script("int f(int n) { return f(n + 1) } f(0)"), "256"),
        ("POST", "/docs/_update/1", script("def s = 'x'; while (s != null) s += s"), "32mb"),
        ("POST", "/docs/_update/1", script("def l = [1]; while (l != null) l.addAll(l)"), "128mb"),
    ] {
        assert_refused(|| client.send(method, path, &body).unwrap(), 400, sign);
    }

    let json = "Content-Type: application/json";
    let announced = head("/docs/_doc", json, 100 * MEGABYTE + 1);
    assert_refused(|| client.exchange(announced.as_bytes()).unwrap(), 413, "100mb");
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(&vec![b' '; MEGABYTE]).unwrap();
    let bomb = packer.finish().unwrap().repeat(2000);
    let packed = format!("{json}\r\nContent-Encoding: gzip");
    assert_refused(|| post(client, "/docs/_doc", &packed, &bomb), 413, "100mb");

    assert_eq!(client.ok("GET", "/docs/_doc/1", "")["_version"], 1);
}

#[test]
fn bodies_that_are_only_announced_take_no_memory() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    server.cap_memory(1024 * MEGABYTE);
    let headers = "Content-Type: application/json\r\nExpect: 100-continue";
    let announce = |_| {
        let (mut stream, mut invitation) = (TcpStream::connect(server.client.0).unwrap(), [0; 12]);
        stream.set_read_timeout(Some(QUICK)).unwrap();
        stream.write_all(head("/docs/_doc", headers, 100 * MEGABYTE).as_bytes()).unwrap();
        stream.read_exact(&mut invitation).unwrap();
        assert_eq!(&invitation, b"HTTP/1.1 100");
        stream.write_all(b"{").unwrap();
        stream
    };
    let _waiting = Vec::from_iter((0..50).map(announce));
    server.client.ok("PUT", "/docs/_doc/1", "{}");
}

#[test]
fn a_bulk_in_another_shape_is_told_what_to_change() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    let (json, form) =
        ("Content-Type: application/json", "Content-Type: application/x-www-form-urlencoded");
    let cases: [(_, &[u8], _, _); 5] = [
        (json, b"{\n  \"index\": {}\n}\n{\n  \"a\": 1\n}\n", 400, "one line"),
        (json, br#"[{"index": {}}, {"a": 1}]"#, 400, "array"),
        (json, b"\xff\xfe{\0\"\0i\0", 400, "UTF-8"),
        (json, b"{\"index\":{\"_id\":\"caf\xe9\"}}\n{}\n", 400, "UTF-8"),
        (form, b"{\"index\":{}}\n{}\n", 406, "send application/json"),
    ];
    for (headers, body, status, sign) in cases {
        assert_refused(|| post(server.client, "/docs/_bulk", headers, body), status, sign);
    }
}

#[test]
fn bodies_beyond_a_gigabyte_get_a_429_until_their_stalled_senders_are_timed_out() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path());
    server.cap_memory(2048 * MEGABYTE);
    let (client, json) = (server.client, "Content-Type: application/json");
    let stall_after = |parts: &[&[u8]]| {
        let mut stream = TcpStream::connect(client.0).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        parts.iter().for_each(|part| stream.write_all(part).unwrap());
        stream
    };
    let mut idle = stall_after(&[b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n"]);
    let mut headless = stall_after(&[b"GET / HTTP/1.1\r\nHo"]);
    let (start, part) = (head("/docs/_doc", json, 65 * MEGABYTE), vec![b' '; 64 * MEGABYTE]);
    let stall = || stall_after(&[start.as_bytes(), &part]);
    let mut stalled = Vec::from_iter((0..16).map(|_| stall()));

    // The last of those bytes may still be on their way, and may be refused in place of a probe's.
    let probe = || post(client, "/_count", json, b"{}");
    let probe_again = |_| {
        stalled.iter_mut().filter(|stream| is_answered(stream)).for_each(|it| *it = stall());
        probe()
    };
    let refusal = (0..10_000).map(probe_again).find(|(status, _)| *status != 200);
    assert_refused(|| refusal.unwrap(), 429, "1gb");

    for mut stream in stalled {
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 408"), "{response}");
    }
    assert_eq!(headless.read(&mut [0]).unwrap(), 0);
    assert_eq!(probe().0, 200);
    idle.write_all(b"HEAD / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    let mut responses = String::new();
    idle.read_to_string(&mut responses).unwrap();
    assert_eq!(responses.matches("HTTP/1.1 200").count(), 2);
}
