//! The random workload on three or five nodes, with an administrator who moves shards about.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::misfortune::Misfortune;
use super::settings;
use super::traffic::Traffic;
use crate::client::Client;
use crate::cluster::{self, Cluster};
use crate::dice;
use crate::disk::Crash;
use crate::harness::trace;
use crate::model::SCRATCH;

const OUTAGES: usize = 2;
const REPLICAS: &str = "index.number_of_replicas";

pub async fn cluster_workload() {
    let slowest = dice::pick(&[1, 10, 10, 40]);
    cluster::set_latency(Duration::from_micros(100)..Duration::from_millis(slowest));
    let roles = random_roles();
    let cluster = Cluster::with_roles(&roles).await;
    let client = Client::new(&cluster);
    let data_nodes = roles.iter().filter(|roles| roles.contains("data")).count();
    let administrator = Administrator {
        cluster: &cluster,
        client: &client,
        lasting: &["logs", "events"][..dice::between(1..=2)],
        replica_counts: if data_nodes > 2 { &["1", "2"] } else { &["1"] },
        chores: dice::subset(&Chore::ALL),
        spares_segments: !dice::one_in(4),
    };
    let mut indices = administrator.lasting.to_vec();
    for index in &indices {
        client.create_index(index, administrator.index_settings()).await;
    }
    if administrator.chores.contains(&Chore::Scratch) {
        indices.push(SCRATCH);
    }
    cluster.recover().await;

    let mut traffic = Traffic::random(&client, &indices);
    if administrator.spares_segments {
        traffic.spare_segments();
    }
    let busy = Cell::new(true);
    let user = async |_| {
        while busy.get() {
            traffic.run(dice::between(1..=8)).await;
            sleep(dice::millis(0..=1000)).await;
        }
    };
    let administration = async {
        while busy.get() && !administrator.chores.is_empty() {
            sleep(dice::millis(100..=4000)).await;
            administrator.carry_out(dice::pick(&administrator.chores)).await;
        }
    };
    let outages = async {
        let misfortune = Misfortune::random(&cluster, &client, administrator.lasting);
        for _ in 0..OUTAGES {
            sleep(dice::millis(500..=5000)).await;
            misfortune.cause_outage().await;
        }
        sleep(dice::millis(0..=3000)).await;
        busy.set(false);
    };
    futures::join!(join_all((0..dice::between(2..=5)).map(user)), administration, outages);

    // The first audit sees what is only in memory or in the cache, and the second what is not.
    client.audit().await;
    cluster.machines.iter().for_each(|machine| cluster.crash(machine, Crash::PowerCut));
    client.audit().await;
}

/// At least three nodes vote and two hold data, so that any one node may be lost for good.
fn random_roles() -> Vec<&'static str> {
    let mut roles = vec!["master,data"; dice::pick(&[3, 3, 5])];
    if dice::one_in(3) {
        roles[2] = dice::pick(&["master", "master,voting_only", "master,voting_only,data"]);
        for roles in &mut roles[3..] {
            *roles = dice::pick(&["master,data", "data", ""]);
        }
    }
    roles
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Chore {
    Setting,
    Replicas,
    Move,
    Drain,
    Throttle,
    Scratch,
}

impl Chore {
    const ALL: [Chore; 7] = {
        use Chore::*;
        [Setting, Replicas, Move, Move, Drain, Throttle, Scratch]
    };
}

struct Administrator<'a> {
    cluster: &'a Cluster,
    client: &'a Client<'a>,
    lasting: &'static [&'static str],
    replica_counts: &'static [&'static str],
    chores: Vec<Chore>,
    /// Building segments on every copy would take most of the time that seeds have.
    spares_segments: bool,
}

impl Administrator<'_> {
    fn index_settings(&self) -> Value {
        let mut settings = settings::random();
        settings[REPLICAS] = json!(dice::pick(self.replica_counts));
        settings["index.unassigned.node_left.delayed_timeout"] =
            json!(dice::pick(&["100ms", "2s", "10s"]));
        if self.spares_segments {
            settings["index.refresh_interval"] = json!("30s");
            settings["index.translog.flush_threshold_size"] = json!(dice::pick(&["32kb", "512mb"]));
        }
        settings
    }

    async fn carry_out(&self, chore: Chore) {
        let Administrator { cluster, client, .. } = *self;
        let index = dice::pick(self.lasting);
        match chore {
            Chore::Setting => {
                let (name, value) = settings::random_change();
                client.change_setting(index, name, value).await;
            }
            Chore::Replicas => {
                client.change_setting(index, REPLICAS, dice::pick(self.replica_counts)).await;
            }
            Chore::Move => self.move_a_copy(index).await,
            Chore::Drain => {
                let name = "cluster.routing.allocation.exclude._name";
                client.change_cluster_setting(name, json!(cluster.any_machine().name)).await;
                sleep(dice::millis(0..=3000)).await;
                client.change_cluster_setting(name, Value::Null).await;
            }
            // A slow recovery gives faults the time to hit it.
            Chore::Throttle => {
                let rate = json!(dice::pick(&["20kb", "40mb"]));
                client.change_cluster_setting("indices.recovery.max_bytes_per_sec", rate).await;
            }
            Chore::Scratch if dice::one_in(2) => client.delete_scratch_index().await,
            Chore::Scratch => client.create_index(SCRATCH, self.index_settings()).await,
        }
    }

    async fn move_a_copy(&self, index: &str) {
        let Some(layout) = self.cluster.ask_for_layout(self.cluster.any_machine()).await else {
            return;
        };
        let shard = dice::between(0..=layout.shards(index) - 1);
        let holders = layout.holders(index, shard);
        let others = self.cluster.all_but(&holders);
        if holders.is_empty() || others.is_empty() {
            return;
        }
        if self.client.move_shard(index, shard, dice::pick(&holders), dice::pick(&others)).await {
            trace::count("administrator: moved a copy");
        }
    }
}
