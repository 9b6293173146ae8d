//! Which machine plays which part, as a node tells it in `_cluster/state`.

use std::time::Duration;

use serde_json::Value;

use super::{Cluster, Machine, Request};
use crate::harness::trace;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Layout<'a> {
    cluster: &'a Cluster,
    pub state: Value,
}

impl Cluster {
    /// Waits until `witness` has a master, and a state that meets `condition`.
    pub async fn wait_for(
        &self,
        witness: &Machine,
        condition: impl Fn(&Layout<'_>) -> bool,
    ) -> Layout<'_> {
        let deadline = trace::now() + PATIENCE;
        loop {
            let layout = self.ask_for_layout(witness).await;
            let last = layout.as_ref().map(|layout| layout.state.to_string());
            if let Some(layout) = layout.filter(&condition) {
                return layout;
            }
            assert!(trace::now() < deadline, "LIVE: {} stays at {last:?}", witness.name);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// For a cluster that is whole.
    pub async fn layout(&self) -> Layout<'_> {
        self.wait_for(self.any_machine(), |_| true).await
    }

    pub async fn ask_for_layout(&self, witness: &Machine) -> Option<Layout<'_>> {
        let request = Request::new("GET", "/_cluster/state?master_timeout=1s");
        let response = witness.send(&request).await.ok().filter(|it| it.status == 200)?;
        Some(Layout { cluster: self, state: response.body })
    }
}

impl<'a> Layout<'a> {
    fn machine(&self, id: &Value) -> Option<&'a Machine> {
        let name = &self.state["nodes"][id.as_str()?]["name"];
        self.cluster.machines.iter().find(|machine| *name == machine.name)
    }

    pub fn master(&self) -> &'a Machine {
        self.machine(&self.state["master_node"]).expect("a state is shown only with a master")
    }

    pub fn id_of(&self, machine: &Machine) -> Option<&str> {
        let mut nodes = self.state["nodes"].as_object()?.iter();
        nodes.find(|(_, node)| node["name"] == machine.name).map(|(id, _)| id.as_str())
    }

    pub fn shards(&self, index: &str) -> usize {
        let shards = self.state["routing_table"]["indices"][index]["shards"].as_object();
        shards.map_or(0, |shards| shards.len())
    }

    pub fn primary(&self, index: &str, shard: usize) -> Option<&'a Machine> {
        self.active(index, shard, true).pop()
    }

    pub fn replicas(&self, index: &str, shard: usize) -> Vec<&'a Machine> {
        self.active(index, shard, false)
    }

    /// The machines with an active copy, the primary first.
    pub fn holders(&self, index: &str, shard: usize) -> Vec<&'a Machine> {
        [self.active(index, shard, true), self.replicas(index, shard)].concat()
    }

    fn active(&self, index: &str, shard: usize, is_primary: bool) -> Vec<&'a Machine> {
        let copies = &self.state["routing_table"]["indices"][index]["shards"][shard.to_string()];
        let copies = copies.as_array().into_iter().flatten();
        copies
            .filter(|copy| copy["state"] == "STARTED" || copy["state"] == "RELOCATING")
            .filter(|copy| copy["primary"] == is_primary)
            .filter_map(|copy| self.machine(&copy["node"]))
            .collect()
    }
}
