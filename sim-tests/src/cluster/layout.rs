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

    pub fn in_sync_copies(&self, index: &str, shard: usize) -> usize {
        let copies = &self.state["metadata"]["indices"][index]["in_sync_allocations"];
        copies[shard.to_string()].as_array().map_or(0, Vec::len)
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

    /// The index's UUID and the shard's number of each copy that is on `machine` or on its way there.
    pub fn copies_on(&self, machine: &Machine) -> Vec<(&str, &str)> {
        let mut found = Vec::new();
        for (index, routing) in entries(&self.state["routing_table"]["indices"]) {
            let uuid = &self.state["metadata"]["indices"][index]["settings"]["index"]["uuid"];
            for (shard, copies) in entries(&routing["shards"]) {
                let copies = copies.as_array().into_iter().flatten();
                let mut nodes = copies.flat_map(|copy| [&copy["node"], &copy["relocating_node"]]);
                if nodes.any(|node| self.machine(node) == Some(machine)) {
                    found.push((uuid.as_str().expect("an index has a UUID"), shard.as_str()));
                }
            }
        }
        found
    }

    /// Whether a master could be elected if these machines were lost for good.
    pub fn has_a_majority_without(&self, lost: &[&Machine]) -> bool {
        let voters = &self.state["metadata"]["cluster_coordination"]["last_committed_config"];
        let voters = voters.as_array().expect("a state lists its voters");
        let left = voters.iter().filter_map(|id| self.machine(id)).filter(|it| !lost.contains(it));
        left.clone().count() > voters.len() / 2
            && left.clone().any(|it| !it.has_role("voting_only"))
    }

    pub fn recovering_copies(&self, index: &str, shard: usize) -> usize {
        self.copies(index, shard).filter(|copy| copy["state"] == "INITIALIZING").count()
    }

    fn copies(&self, index: &str, shard: usize) -> impl Iterator<Item = &Value> {
        let copies = &self.state["routing_table"]["indices"][index]["shards"][shard.to_string()];
        copies.as_array().into_iter().flatten()
    }

    fn active(&self, index: &str, shard: usize, is_primary: bool) -> Vec<&'a Machine> {
        self.copies(index, shard)
            .filter(|copy| copy["state"] == "STARTED" || copy["state"] == "RELOCATING")
            .filter(|copy| copy["primary"] == is_primary)
            .filter_map(|copy| self.machine(&copy["node"]))
            .collect()
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
