//! `keelson load`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::server::{Printed, Server, run};

const NDJSON: &str = r#"{"name": "Åse, \"the\" first", "zip": "01067", "size": 1.0, "new": true}
{"name": "Bo", "zip": "10115", "size": 2.5}
"#;
const CSV: &str = "name,zip,size,new\n\"Åse, \"\"the\"\" first\",01067,1,TRUE\nBo,10115,2.5,\n";

struct Bench {
    server: Server,
    folder: TempDir,
}

impl Bench {
    fn new() -> Bench {
        let folder = tempdir().unwrap();
        Bench { server: Server::start(folder.path()), folder }
    }

    fn load(&self, index: &str, content: &[u8], options: &[&str]) -> Printed {
        load(
            self.folder.path(),
            &format!("http://{}", self.server.client.0),
            index,
            content,
            options,
        )
    }

    fn documents(&self, index: &str) -> Value {
        let found = self.server.client.ok("GET", &format!("/{index}/_search?sort=_doc"), "");
        found["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit["_source"].clone()).collect()
    }
}

fn load(folder: &Path, url: &str, index: &str, content: &[u8], options: &[&str]) -> Printed {
    fs::write(folder.join(index), content).unwrap();
    run(folder, &[&["load", index, "--index", index, "--url", url], options].concat())
}

#[test]
fn every_format_gives_the_same_documents_however_it_was_saved() {
    let bench = Bench::new();
    let expected: Value = NDJSON.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    let bulk: String =
        NDJSON.lines().map(|line| format!("{{\"index\": {{}}}}\n{line}\n")).collect();
    let formats =
        [("ndjson", NDJSON), ("bulk", &bulk), ("array", &format!("{expected:#}")), ("csv", CSV)];
    for (format, clean) in formats {
        let untidy = format!("\u{feff}\r\n{}", clean.trim_end().replace('\n', "\r\n\r\n"));
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(untidy.as_bytes()).unwrap();
        for (form, content) in [
            ("clean", clean.into()),
            ("utf-16", untidy.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("gzip", gzip.finish().unwrap()),
        ] {
            let index = format!("{format}-{form}");
            let printed = bench.load(&index, &content, &[]);
            assert_eq!(printed.out, format!("loaded 2 documents into [{index}]\n"), "{printed:?}");
            assert_eq!((printed.code, bench.documents(&index)), (0, expected.clone()), "{index}");
        }
    }
}

#[test]
fn each_rejected_document_is_named_by_its_line_and_the_rest_is_loaded() {
    let bench = Bench::new();
    let files: [(&str, &[u8], [usize; 2]); 4] = [
        ("ndjson", b"{\"n\":1}\n\n{\"n\":\"x\"}\n{\"t\":\"\xff\"}\n{\"n\":2}", [3, 4]),
        ("array", b"[{\"n\":1},\r\n{\r\n\"n\":\"x\"\r\n},\r\n[],\r\n{\"n\":2}]", [2, 5]),
        ("csv", b"n\r\n1\r\n\r\n\"x\r\ny\",z\r\n\xff\r\n2\r\n", [4, 6]),
        (
            "bulk",
            b"{\"index\":{}}\n{\"n\":1}\n{\"delete\":{\"nmae\":1}}\n{\"create\":{}}\n{\"n\":2}\n{\"index\":{}}",
            [3, 6],
        ),
    ];
    for (index, content, lines) in files {
        let printed = bench.load(index, content, &[]);
        let is_named =
            |line| printed.err.lines().any(|it| it.starts_with(&format!("line {line}: ")));
        assert!(printed.code == 1 && lines.into_iter().all(is_named), "{index}: {printed:?}");
        assert!(printed.err.ends_with("2 documents were rejected\n"), "{index}: {printed:?}");
        assert_eq!(bench.documents(index), json!([{"n": 1}, {"n": 2}]), "{index}");
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused_with_the_cause() {
    let bench = Bench::new();
    for (content, cause) in [
        ("a;b\n1;2\n", "--delimiter ';'"),
        ("Report,\na,b\n", "column 2 has no name"),
        ("Report\na,b\n1,2\n", "most rows have more cells"),
        ("a,a\n1,2\n", "[a] twice"),
        ("a,b\n1,\"x\n2,y\n", "not closed, in the row on line 2"),
        ("a,b\n0,w\n1,\"x", "not closed, in the row on line 3"),
        ("{\"index\":{}}\n\n{\"index\":{}}\n", "line 1: the action is not followed"),
        ("{\n\"a\": 1\n}\n", "pretty-printed"),
        ("[{\"a\": 1", "to its end"),
    ] {
        let printed = bench.load("refused", content.as_bytes(), &[]);
        assert!(printed.code == 1 && printed.err.contains(cause), "{printed:?}");
        assert_eq!(printed.out, "");
    }
}

#[test]
fn numbers_that_end_up_as_text_are_pointed_out() {
    let bench = Bench::new();
    let printed = bench.load("mixed", b"price\n2.5\nn/a\n", &[]);
    assert!(printed.code == 0 && printed.err.contains("as text because of line 3"), "{printed:?}");
    assert_eq!(bench.documents("mixed"), json!([{"price": "2.5"}, {"price": "n/a"}]));
}

#[test]
fn with_ids_a_second_load_adds_nothing() {
    let bench = Bench::new();
    for _ in 0..2 {
        let options = ["--id-field", "id", "--delimiter", ";", "--missing", "NA"];
        assert_eq!(bench.load("twice", b"id;n\n7;NA\n8;1\n", &options).code, 0);
    }
    assert_eq!(bench.documents("twice"), json!([{"id": 7}, {"id": 8, "n": 1}]));
}

/// The flood lets the delete overtake the write before it.
#[test]
fn a_load_waits_out_a_429_and_keeps_the_order() {
    let bench = Bench::new();
    let client = bench.server.client;
    client.ok("PUT", "/busy", "");
    client.set_flood(true);
    let url = format!("http://{}", client.0);
    let file =
        "{\"index\":{\"_id\":1}}\n{\"n\":1}\n{\"delete\":{\"_id\":1}}\n{\"index\":{}}\n{\"n\":2}\n";
    let folder = bench.folder.path();
    thread::scope(|scope| {
        let loading = scope.spawn(|| load(folder, &url, "busy", file.as_bytes(), &[]));
        let deletes = || {
            client.ok("GET", "/busy/_stats", "")["_all"]["total"]["indexing"]["delete_total"]
                .as_u64()
        };
        while deletes() < Some(2) && !loading.is_finished() {
            thread::sleep(Duration::from_millis(20));
        }
        client.set_flood(false);
        assert_eq!(loading.join().unwrap().out, "loaded 3 documents into [busy]\n");
    });
    assert_eq!(bench.documents("busy"), json!([{"n": 2}]));
}
