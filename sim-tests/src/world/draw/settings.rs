//! Index settings that make a short run reach what takes a real node hours.

use serde_json::{Value, json};

use crate::dice;

pub struct Settings {
    /// Refreshes, flushes and merges all the time. That takes the processor's time, and leaves
    /// little in memory or in the translog for a fault to hit.
    pub is_hectic: bool,
    /// Those that may change, with the values that they take in this world.
    dynamic: Vec<(&'static str, Vec<&'static str>)>,
    replicas: Vec<&'static str>,
}

const REPLICAS: &str = "index.number_of_replicas";

impl Settings {
    pub fn draw(data_nodes: usize) -> Settings {
        let is_hectic = dice::one_in(5);
        let replicas = match data_nodes {
            _ if dice::one_in(8) => vec!["0", "0", "1"],
            1 => vec!["0", "1"],
            2 => vec!["1"],
            3 => vec!["1", "2"],
            _ => vec!["1", "2", "2", "3"],
        };
        let (intervals, thresholds) = match is_hectic {
            true => (vec!["-1", "500ms", "2s"], vec!["2kb", "8kb", "32kb"]),
            false => (vec!["-1", "10s", "30s"], vec!["16kb", "64kb", "512mb"]),
        };
        // Much less can be said of an index that has ever been `async`.
        let durabilities = if dice::one_in(5) { vec!["request", "async"] } else { vec!["request"] };
        let dynamic = vec![
            (REPLICAS, replicas.clone()),
            ("index.refresh_interval", intervals),
            ("index.translog.flush_threshold_size", thresholds),
            ("index.translog.durability", durabilities),
            ("index.gc_deletes", vec!["2s", "60s"]),
            ("index.unassigned.node_left.delayed_timeout", vec!["100ms", "2s", "10s"]),
        ];
        Settings { is_hectic, dynamic, replicas }
    }

    /// Whether every shard always has a second copy.
    pub fn has_replicas(&self) -> bool {
        !self.replicas.contains(&"0")
    }

    pub fn for_index(&self) -> Value {
        let mut settings = json!({
            "index.number_of_shards": dice::pick(&["1", "1", "1", "1", "2", "2", "3"]),
            "index.translog.sync_interval": dice::pick(&["100ms", "2s"]),
        });
        for (name, values) in &self.dynamic {
            settings[name] = json!(dice::pick(values));
        }
        settings
    }

    pub fn any_change(&self) -> (String, String) {
        let (name, values) = dice::pick(&self.dynamic);
        (name.to_owned(), dice::pick(&values).to_owned())
    }

    pub fn change_of_replicas(&self) -> (String, String) {
        (REPLICAS.to_owned(), dice::pick(&self.replicas).to_owned())
    }
}
