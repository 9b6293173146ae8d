//! The last blow to a world. It may be more than any cluster can survive.

use std::time::Duration;

use tokio::time::sleep;

use super::World;
use super::plan::{Ending, Fault};
use crate::cluster::{Layout, Machine, Request};
use crate::harness::trace::{self, count_fault};
use crate::model::SCRATCH;

/// Longer than any index waits for a node to come back.
const TEMPTATION: Duration = Duration::from_secs(12);

impl World<'_> {
    pub(super) async fn end(&self, ending: Ending) {
        match ending {
            Ending::Quiet => {}
            // The audit before saw what is only in memory or in the cache. This one sees what is not.
            Ending::Blackout => {
                self.black_out().await;
                self.audit().await;
            }
            Ending::FlippedBits => self.damage_every_disk().await,
            Ending::LostShard => self.lose_a_shard().await,
        }
    }

    async fn black_out(&self) {
        self.deal(Fault::Blackout, &self.cluster.members()).await;
    }

    /// A node may refuse to start, keep a shard red, or not need that bit, but must give no wrong
    /// answer. Nor may it make things worse: the bits are flipped back afterwards, and then
    /// everything must be there.
    async fn damage_every_disk(&self) {
        self.black_out().await;
        for machine in self.cluster.members() {
            self.starts_with_a_flipped_bit(machine).await;
        }
        sleep(TEMPTATION).await;
        for machine in self.cluster.members().into_iter().filter(|it| it.is_running()) {
            let health =
                machine.send(&Request::new("GET", "/_cluster/health?master_timeout=1s")).await;
            if health.is_ok_and(|health| health.body["status"] == "red") {
                trace::count("flipped bit: shard red");
            }
            self.read_what_is_left(machine).await;
        }
        for machine in self.cluster.members() {
            self.cluster.stop(machine).await;
        }
        self.cluster.members().iter().for_each(|machine| machine.disk.restore_bits());
        self.audit().await;
    }

    /// An empty or outdated copy must not take the place of those that are lost.
    async fn lose_a_shard(&self) {
        let (cluster, index) = (self.cluster, self.lasting[0]);
        let layout = cluster.layout().await;
        let holders = layout.holders(index, 0);
        if !layout.has_a_majority_without(&holders) {
            return;
        }
        count_fault("every copy of a shard wiped");
        holders.iter().for_each(|machine| cluster.wipe(machine));
        cluster.heal(&cluster.members()).await;
        sleep(TEMPTATION).await;

        let members = cluster.members();
        let is_whole = |layout: &Layout| members.iter().all(|it| layout.id_of(it).is_some());
        let layout = cluster.wait_for(holders[0], is_whole).await;
        assert!(layout.primary(index, 0).is_none(), "ACKED: a lost shard has a primary again");
        self.read_what_is_left(holders[0]).await;
        self.client.check();
    }

    async fn read_what_is_left(&self, through: &Machine) {
        let client = self.client.through(through);
        for index in self.lasting.iter().chain(&[SCRATCH]) {
            client.read_everything(index).await;
        }
    }
}
