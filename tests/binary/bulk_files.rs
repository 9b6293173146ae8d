//! A bulk file loads the same however an editor or a script saved it.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::server::Server;

const CLEAN: &str = r#"{"index": {"_id": "1"}}
{"name": "Åse", "note": "two\r\nlines"}
{"create": {"_id": "2"}}
{"name": "Bo"}
{"delete": {"_id": "2"}}
{"update": {"_id": "1"}}
{"doc": {"age": 7}}
{"index": {"_id": "3"}}
{"name": "Cy"}
"#;

#[test]
fn line_endings_a_byte_order_mark_and_blank_lines_change_nothing() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path());
    let files = [
        ("clean", CLEAN.to_owned()),
        ("crlf", CLEAN.replace('\n', "\r\n")),
        ("bom", format!("\u{feff}{CLEAN}")),
        ("blank-lines", format!("\n{}", CLEAN.replace('\n', "\n\n"))),
        ("no-last-newline", CLEAN.trim_end().to_owned()),
        ("all", format!("\u{feff}{}", CLEAN.trim_end().replace('\n', "\r\n \r\n"))),
    ];
    for (index, file) in files {
        let loaded = server.client.ok("POST", &format!("/{index}/_bulk?refresh=true"), &file);
        assert_eq!(loaded["errors"], false, "{index}: {loaded}");
        let found =
            server.client.ok("POST", &format!("/{index}/_search"), r#"{"sort": "name.keyword"}"#);
        let sources =
            found["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit["_source"].clone());
        let expected = json!([{"name": "Cy"}, {"name": "Åse", "note": "two\r\nlines", "age": 7}]);
        assert_eq!(Value::from_iter(sources), expected, "{index}");
    }
}
