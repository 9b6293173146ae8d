//! Carries out the operator's chores.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::plan::Chore;
use super::{World, nth};
use crate::harness::trace;
use crate::model::SCRATCH;

impl World<'_> {
    pub(super) async fn carry_out(&self, chore: &Chore) {
        let World { cluster, client, .. } = self;
        match chore {
            Chore::CreateScratch(settings) => client.create_index(SCRATCH, settings.clone()).await,
            Chore::DeleteScratch => client.delete_scratch_index().await,
            Chore::CloseScratch { for_ms } => {
                client.close_scratch_index(Duration::from_millis(*for_ms)).await;
            }
            Chore::ChangeSetting(index, name, value) => {
                client.change_setting(index.name(), name, value).await;
            }
            Chore::AddField(index, name) => client.add_field(index.name(), name).await,
            Chore::Move { index, shard, from, to } => {
                self.move_a_copy(index.name(), *shard, *from, *to).await;
            }
            Chore::Drain { node, for_ms } => {
                let name = "cluster.routing.allocation.exclude._name";
                client.change_cluster_setting(name, json!(cluster.machines[*node].name)).await;
                sleep(Duration::from_millis(*for_ms)).await;
                client.change_cluster_setting(name, Value::Null).await;
            }
            Chore::ThrottleRecoveries(rate) => {
                let name = "indices.recovery.max_bytes_per_sec";
                client.change_cluster_setting(name, json!(rate)).await;
            }
            Chore::RollOver { max_docs } => client.roll_over(*max_docs).await,
            Chore::SwapView { parity } => client.swap_view(*parity).await,
            Chore::RunTask(work, options) => client.run_task(*work, *options).await,
            Chore::TakeSnapshot { index, waits } => {
                _ = client.take_snapshot(index.name(), *waits).await
            }
            Chore::DeleteSnapshot(choice) => client.delete_a_snapshot(*choice).await,
            Chore::Restore(choice) => client.begin_a_restore(*choice).await,
            Chore::CreateKey => client.create_key().await,
            Chore::InvalidateKey(choice) => client.invalidate_a_key(*choice).await,
        }
    }

    async fn move_a_copy(&self, index: &str, shard: usize, from: usize, to: usize) {
        let Some(layout) = self.cluster.ask_for_layout(self.cluster.any_machine()).await else {
            return;
        };
        let shard = shard % layout.shards(index);
        let holders = layout.holders(index, shard);
        let mut others = self.cluster.all_but(&holders);
        others.retain(|machine| machine.has_role("data"));
        if holders.is_empty() || others.is_empty() {
            return;
        }
        if self.client.move_shard(index, shard, nth(&holders, from), nth(&others, to)).await {
            trace::count("operator: moved a copy");
        }
    }
}
