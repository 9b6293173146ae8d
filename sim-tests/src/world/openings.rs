//! The losses and changes of membership with which a round may begin.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::plan::{Loss, Opening};
use super::{World, count_fault, nth};
use crate::client::WriteOptions;
use crate::cluster::Machine;
use crate::dice;
use crate::disk::Crash;
use crate::harness::trace;
use crate::host::Cut;
use crate::model::{Answer, Change, Write};

/// For a majority that has been healed to take writes again.
const PROGRESS_LIMIT: Duration = Duration::from_secs(120);

impl<'a> World<'a> {
    /// Comes before the round's traffic, which might create a shard that has only one copy yet.
    pub(super) async fn spoil_a_disk(&self, opening: Option<Opening>) {
        let (cluster, Some(Opening::Wipe(node) | Opening::FlipBit(node))) = (self.cluster, opening)
        else {
            return;
        };
        let machine = nth(&cluster.members(), node);
        cluster.wait_for(machine, |layout| layout.has_a_majority_without(&[machine])).await;
        if let Some(Opening::FlipBit(_)) = opening {
            cluster.stop(machine).await;
            if self.starts_with_a_flipped_bit(machine).await {
                return;
            }
        }
        // Also what an operator does with a node that says that its files are damaged.
        count_fault("wiped disk");
        cluster.wipe(machine);
    }

    /// Returns the machine that is lost for the round.
    pub(super) async fn open(&self, opening: Option<Opening>) -> Option<&'a Machine> {
        let cluster = self.cluster;
        match opening? {
            Opening::Lose(node, loss) => {
                count_fault("lasting loss of a node");
                let lost = nth(&cluster.members(), node);
                let others = cluster.all_but(&[lost]);
                match loss {
                    Loss::PowerCut => cluster.crash(lost, Crash::PowerCut),
                    Loss::Pause => cluster.pause(lost),
                    Loss::Isolation(cut) => cluster.isolate(lost, cut),
                    Loss::Muteness => cluster.cut_one_way(&[lost], &others, Cut::Silent),
                    Loss::Deafness => cluster.cut_one_way(&others, &[lost], Cut::Silent),
                }
                // Until then, a second fault could leave it with the only in-sync copy of a shard.
                cluster.wait_for(others[0], |layout| layout.id_of(lost).is_none()).await;
                return Some(lost);
            }
            Opening::Join(node) if !cluster.machines[node].is_member.get() => {
                count_fault("a node joins");
                cluster.admit(&cluster.machines[node]);
                cluster.heal(&cluster.members()).await;
            }
            Opening::Leave(node) if cluster.machines[node].is_member.get() => {
                count_fault("a node leaves");
                self.retire(&cluster.machines[node]).await;
            }
            Opening::Join(_) | Opening::Leave(_) | Opening::Wipe(_) | Opening::FlipBit(_) => {}
        }
        None
    }

    /// The node may refuse to start, if it names the file.
    pub(super) async fn starts_with_a_flipped_bit(&self, machine: &Machine) -> bool {
        count_fault("flipped bit");
        let file = self.cluster.flip_a_bit(machine).display().to_string();
        let Err(refusal) = machine.start().await else {
            return true;
        };
        assert!(refusal.contains(&file), "REOPEN: {file} is damaged, but the node says: {refusal}");
        trace::count("flipped bit: start refused");
        false
    }

    async fn retire(&self, machine: &Machine) {
        // The operator's own drains go by name, and would undo one that did too.
        let exclusion = "cluster.routing.allocation.exclude._ip";
        self.client.change_cluster_setting(exclusion, json!(machine.address.ip())).await;
        self.cluster.wait_for(machine, |layout| layout.copies_on(machine).is_empty()).await;
        machine.is_member.set(false);
        self.cluster.stop(machine).await;
        self.client.change_cluster_setting(exclusion, Value::Null).await;
    }

    /// Healing everything would hide a cluster that gets on only once all its nodes are back.
    pub(super) async fn get_on_without(&self, lost: &Machine) {
        let majority = self.cluster.all_but(&[lost]);
        self.cluster.heal(&majority).await;

        let client = self.client.through(dice::pick(&majority));
        let deadline = trace::now() + PROGRESS_LIMIT;
        loop {
            let writes = self.lasting.iter().flat_map(|index| [*index; 16]).map(|index| Write {
                id: None,
                ..Write::new(index, "", Change::Index(client.new_source()))
            });
            let answers = client.bulk(writes.collect(), WriteOptions::default()).await;
            if !answers.contains(&Answer::Unknown) {
                return trace::count("a majority went on alone");
            }
            assert!(trace::now() < deadline, "LIVE: no writes succeed without {}", lost.name);
            sleep(Duration::from_secs(1)).await;
        }
    }
}
