//! Keeps disks from filling up.
//!
//! Each data node measures its own disk, and tells the master when that has passed a watermark in
//! either direction. Allocation and the block on writes then follow from the state alone, so there
//! is no block to set or to lift, and nothing for a new master to learn.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cluster, ClusterState, IndexState, MasterTask, NodeInfo};
use crate::error::{ErrorKind, Result};
use crate::settings::{Block, Fullness, units};
use crate::transport::NodeId;

/// Short, since what is sent again should be measured again.
const REPORT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReportFullness {
    pub node: NodeId,
    pub fullness: Fullness,
}

impl MasterTask for ReportFullness {
    const NAME: &'static str = "cluster/report_fullness";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        if let Some(node) = state.nodes.get_mut(&self.node) {
            node.fullness = self.fullness;
        }
        Ok(())
    }
}

/// A report that is lost or comes late needs no care: the next round sees that the state is wrong.
pub(super) async fn watch(cluster: Arc<Cluster>) {
    let (node, mut fullness) = (cluster.local_node(), Fullness::Roomy);
    loop {
        let state = cluster.until(|state| state.master.is_some()).await;
        // A disk that can't be measured fails its copies soon enough.
        if let Ok(space) = cluster.disk_space().await {
            let before = fullness;
            fullness = state.settings.watermarks.judge(space, before);
            if fullness != before {
                announce(fullness, &units::format_bytes(space.available));
            }
        }
        let known = |state: &ClusterState| state.nodes.get(node).map(|info| info.fullness);
        if known(&state).is_some_and(|known| known != fullness) {
            let report = ReportFullness { node: node.clone(), fullness };
            if let Err(error) = cluster.submit(report, REPORT_TIMEOUT).await {
                tracing::debug!(%error, "cannot report how full the disk is yet");
            }
        }
        let is_news = |later: &Arc<ClusterState>| {
            let has_new_settings = !Arc::ptr_eq(&later.settings, &state.settings);
            (has_new_settings || later.master != state.master || known(later) != known(&state))
                .then_some(())
        };
        cluster.wait_for(state.settings.disk_check_interval, is_news).await;
    }
}

fn announce(fullness: Fullness, available: &str) {
    match fullness {
        Fullness::Roomy => tracing::info!(available, "the disk is below every watermark again"),
        Fullness::Low => tracing::warn!(available, "the disk is above the low watermark"),
        Fullness::High => tracing::warn!(available, "the disk is above the high watermark"),
        Fullness::Flooded => {
            tracing::error!(available, "the disk is flooded, so its indices take only deletes")
        }
    }
}

/// Counts bytes as written already, until it is dropped.
pub(super) struct Reservation<'a> {
    all: &'a AtomicU64,
    bytes: u64,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.all.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Cluster {
    /// The master does not know how large a copy is, so the node that is to fetch it has the last
    /// word. Else large ones could fill a disk, or go back and forth between two.
    pub(super) async fn reserve_room(&self, bytes: u64) -> Result<Reservation<'_>> {
        let others = self.reserved_bytes.fetch_add(bytes, Ordering::Relaxed);
        let reservation = Reservation { all: &self.reserved_bytes, bytes };
        let space = self.disk_space().await?.after_writing(others + bytes);
        if self.state().settings.watermarks.judge(space, Fullness::Roomy) < Fullness::High {
            return Ok(reservation);
        }
        Err(ErrorKind::Overloaded.because(format!(
            "its {} would take the disk of [{}] above [{}]",
            units::format_bytes(bytes),
            self.local_name(),
            Fullness::High.setting()
        )))
    }
}

impl ClusterState {
    pub fn flooded_holder(&self, index: &IndexState) -> Option<&NodeInfo> {
        let mut flooded = self.nodes.iter().filter(|(_, node)| node.fullness == Fullness::Flooded);
        let holder =
            flooded.find(|(id, _)| index.shards.iter().any(|shard| shard.copy_on(id).is_some()));
        holder.map(|(_, node)| node)
    }

    /// Whether documents may be added to `index`, or changed.
    pub fn check_disks(&self, index: &IndexState) -> Result<()> {
        let Some(node) = self.flooded_holder(index) else { return Ok(()) };
        let error = Block::Flood.error(Some(&index.name));
        Err(error.kind().because(format!(
            "{error} free some space on [{}], and the block lifts by itself",
            node.name
        )))
    }
}
