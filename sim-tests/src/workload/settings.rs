//! Index settings that make a short run reach what takes a real node hours.

use serde_json::{Value, json};

use crate::dice;

const DYNAMIC: [(&str, &[&str]); 4] = [
    ("index.refresh_interval", &["-1", "200ms", "1s", "30s"]),
    ("index.translog.flush_threshold_size", &["1kb", "4kb", "32kb", "512mb"]),
    ("index.translog.durability", &["request", "request", "async"]),
    ("index.gc_deletes", &["2s", "60s"]),
];

pub fn random() -> Value {
    let mut settings = json!({
        "index.number_of_shards": dice::pick(&["1", "1", "2", "3"]),
        "index.translog.sync_interval": dice::pick(&["100ms", "2s"]),
    });
    for (name, values) in DYNAMIC {
        settings[name] = json!(dice::pick(values));
    }
    settings
}

pub fn random_change() -> (&'static str, &'static str) {
    let (name, values) = dice::pick(&DYNAMIC);
    (name, dice::pick(values))
}
