//! The losses and changes of membership with which a round may begin.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::plan::{Fault, Opening};
use super::{World, nth};
use crate::client::WriteOptions;
use crate::cluster::{Machine, names};
use crate::dice;
use crate::harness::trace::{self, count_fault};
use crate::model::{Answer, Change, Write};

/// For a majority that has been healed to take writes again.
const PROGRESS_LIMIT: Duration = Duration::from_secs(120);

impl<'a> World<'a> {
    /// What comes before the round's traffic, which might create a shard that has only one copy yet,
    /// or lower the number of replicas. Returns the machines that are lost for the round.
    pub(super) async fn open_at_rest(&self, opening: Option<Opening>) -> Vec<&'a Machine> {
        let member = |node| nth(&self.cluster.members(), node);
        match opening {
            Some(Opening::Wipe(node)) => self.spoil_disk(member(node), false).await,
            Some(Opening::FlipBit(node)) => self.spoil_disk(member(node), true).await,
            Some(Opening::LoseTwo(losses)) => {
                let losses = losses.map(|(node, fault)| (member(node), fault));
                let both = losses.map(|(machine, _)| machine);
                let is_bearable = both[0] != both[1] && self.can_do_without(&both).await;
                if is_bearable {
                    trace::count("two nodes lost at once");
                }
                return self.lose(&losses[..if is_bearable { 2 } else { 1 }]).await;
            }
            _ => {}
        }
        Vec::new()
    }

    /// What comes with the traffic. Returns the machines that are lost for the round.
    pub(super) async fn open(&self, opening: Option<Opening>) -> Vec<&'a Machine> {
        let cluster = self.cluster;
        match opening {
            Some(Opening::Lose(node, fault)) => {
                return self.lose(&[(nth(&cluster.members(), node), fault)]).await;
            }
            Some(Opening::Join(node)) if !cluster.machines[node].is_member.get() => {
                count_fault("a node joins");
                cluster.admit(&cluster.machines[node]);
                cluster.heal(&cluster.members()).await;
            }
            Some(Opening::Leave(node)) if cluster.machines[node].is_member.get() => {
                count_fault("a node leaves");
                self.retire(&cluster.machines[node]).await;
            }
            _ => {}
        }
        Vec::new()
    }

    async fn spoil_disk(&self, machine: &Machine, by_one_bit: bool) {
        self.cluster.wait_for(machine, |layout| layout.has_a_majority_without(&[machine])).await;
        if by_one_bit {
            self.cluster.stop(machine).await;
            if self.starts_with_a_flipped_bit(machine).await {
                return;
            }
        }
        // Also what an operator does with a node that says that its files are damaged.
        count_fault("wiped disk");
        self.cluster.wipe(machine);
    }

    async fn can_do_without(&self, lost: &[&Machine]) -> bool {
        let layout = self.cluster.layout().await;
        let keeps_every_shard = |index: &&str| {
            (0..layout.shards(index))
                .all(|shard| layout.holders(index, shard).iter().any(|it| !lost.contains(it)))
        };
        layout.has_a_majority_without(lost) && self.lasting.iter().all(keeps_every_shard)
    }

    async fn lose(&self, losses: &[(&'a Machine, Fault)]) -> Vec<&'a Machine> {
        let cluster = self.cluster;
        for &(machine, fault) in losses {
            self.deal(fault, &[vec![machine], cluster.all_but(&[machine])].concat()).await;
        }
        let lost = Vec::from_iter(losses.iter().map(|(machine, _)| *machine));
        // Until they are gone, a further fault could leave one with the only in-sync copy of a
        // shard. A broken disk shows only once there is something to store.
        let witness = cluster.all_but(&lost)[0];
        self.client.through(witness).touch_the_cluster_state().await;
        cluster.wait_for(witness, |layout| lost.iter().all(|it| layout.id_of(it).is_none())).await;
        lost
    }

    /// The node may refuse to start, if it and `keelson check` name the file.
    pub(super) async fn starts_with_a_flipped_bit(&self, machine: &Machine) -> bool {
        count_fault("flipped bit");
        let file = self.cluster.flip_a_bit(machine).display().to_string();
        let findings = machine.inspect();
        let Err(refusal) = machine.start().await else {
            return true;
        };
        assert!(refusal.contains(&file), "REOPEN: {file} is damaged, but the node says: {refusal}");
        assert!(
            findings.contains(&file),
            "REOPEN: {file} is damaged, but a check says: {findings}"
        );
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
    pub(super) async fn get_on_without(&self, lost: &[&Machine]) {
        let majority = self.cluster.all_but(lost);
        self.cluster.heal(&majority).await;

        let client = self.client.through(dice::pick(&majority));
        let deadline = trace::now() + PROGRESS_LIMIT;
        loop {
            let writes = self.lasting.iter().flat_map(|index| [*index; 16]).map(|index| Write {
                id: None,
                ..Write::new(index, "", Change::Index(client.new_source()))
            });
            let answers = client.bulk(writes.collect(), WriteOptions::default()).await;
            assert!(trace::now() < deadline, "LIVE: no writes succeed without {}", names(lost));
            if !answers.contains(&Answer::Unknown) {
                return trace::count("a majority went on alone");
            }
            sleep(Duration::from_secs(1)).await;
        }
    }
}
