use serde_json::{Value, json};

use super::*;
use crate::cluster::Definitions;

fn ingest(processors: Value, source: Value) -> Result<Option<Value>> {
    let pipeline = StoredPipeline::deserialize(json!({"processors": processors})).unwrap();
    let source = source.to_string().into();
    let draft =
        Draft { index: "logs".into(), id: None, routing: None, label: None, version: None, source };
    let outcome = pipeline.simulate(&Definitions::default(), &draft, None)?;
    Ok(outcome.map(|(draft, _)| serde_json::from_slice(&draft.source).unwrap()))
}

#[test]
fn a_log_line_becomes_typed_fields() {
    let processors = json!([
        {"grok": {"field": "line", "patterns": [r"%{IP:client.ip} \[%{HTTPDATE:at}\] %{NUMBER:bytes:int} %{GREEDYDATA:rest}"]}},
        {"date": {"field": "at", "formats": ["dd/MMM/yyyy:HH:mm:ss Z"]}},
        {"dissect": {"field": "rest", "pattern": "%{verb->} %{*key}=%{&key} %{tags}"}},
        {"split": {"field": "tags", "separator": ","}},
        {"uppercase": {"field": "tags"}},
        {"append": {"field": "tags", "value": ["A", "{{verb}}"], "allow_duplicates": false}},
        {"remove": {"field": ["line", "at", "rest"]}},
    ]);
    let line = "10.0.0.1 [10/Oct/2020:13:55:36 -0700] 512 get   user=tom a,b";
    let expected = json!({
        "client": {"ip": "10.0.0.1"}, "bytes": 512, "@timestamp": "2020-10-10T20:55:36.000Z",
        "verb": "get", "user": "tom", "tags": ["A", "B", "get"],
    });
    assert_eq!(ingest(processors, json!({"line": line})).unwrap(), Some(expected));
}

#[test]
fn a_failure_goes_to_its_handlers_and_the_pipeline_goes_on() {
    let note = json!({"set": {"field": "why", "value": "{{_ingest.on_failure_processor_type}}: {{_ingest.on_failure_message}}"}});
    let processors = json!([
        {"convert": {"field": "n", "type": "integer", "on_failure": [note]}},
        {"rename": {"field": "absent", "target_field": "other", "ignore_failure": true}},
        {"script": {"source": "ctx.seen = true"}},
        {"drop": {"if": "ctx.n == 7"}},
    ]);
    let expected =
        json!({"n": "x", "why": "convert: unable to convert [x] to integer", "seen": true});
    assert_eq!(ingest(processors.clone(), json!({"n": "x"})).unwrap(), Some(expected));
    assert_eq!(ingest(processors, json!({"n": "7"})).unwrap(), None);
}

#[test]
fn a_mistake_in_a_pipeline_is_named() {
    let cases = [
        (json!({"geoip": {"field": "ip"}}), "[geoip]"),
        (json!({"trim": {"field": "a", "target": "b"}}), "target"),
        (json!({"set": {"field": "a"}}), "[copy_from]"),
        (
            json!({"grok": {"field": "a", "patterns": ["%{A}"], "pattern_definitions": {"A": "%{A}"}}}),
            "itself",
        ),
    ];
    for (processor, named) in cases {
        let error = ingest(json!([processor]), json!({})).unwrap_err();
        assert!(error.reason().contains(named), "{error}");
    }
}

#[test]
fn a_document_that_doubles_at_each_step_runs_into_a_budget() {
    let double = json!({"set": {"field": "a", "value": "{{a}}{{a}}"}});
    let error = ingest(json!(vec![double; 60]), json!({"a": "x"})).unwrap_err();
    assert!(error.to_string().contains("at most"), "{error}");
}
