//! The copies that this node holds.
//!
//! Each assignment gets a [`Keeper`]: a task that opens the copy, has it lead or follow, reports to
//! the master, and closes it when it fails or is no longer wanted. A slow recovery therefore holds up
//! nothing else. A shard's next assignment waits until that task has ended, so no two copies ever
//! share a folder.

mod keeper;
mod peers;
mod primary;
mod recovery;
mod replica;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use self::keeper::Keeper;
pub(super) use self::peers::register_handlers;
pub(crate) use self::recovery::Recovery;
use super::applier::REMOVAL_RETRY_PAUSE;
use super::tasks::CopyFailed;
use super::{Cluster, ClusterState, IndexState, Placement, ShardCopy, ShardRouting};
use crate::engine::SeqNo;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Background, CopyFact, Folder, Pool, Pools, Throttle, clock};
use crate::shard::{CopyId, Resources, Shard, ShardConfig, ShardId};
use crate::transport::NodeId;

/// Each replays a translog, which takes memory and a core.
const MAX_REPLAYS: usize = 4;
/// Each holds a part of a file in memory.
const MAX_RESTORES: usize = 4;

pub(super) struct LocalCopies {
    /// Holds `<index uuid>/<shard number>`.
    folder: Folder,
    disk_pool: Pool,
    resources: Resources,
    replays: Semaphore,
    restores: Semaphore,
    throttle: Throttle,
    table: RwLock<Table>,
    /// Signals that a copy has failed, or that a shard's folder is free again.
    events: watch::Sender<()>,
    stopping: CancellationToken,
    background: Background,
}

#[derive(Default)]
struct Table {
    copies: BTreeMap<ShardId, LocalCopy>,
    /// Shards that live elsewhere, and whose folder here is being removed, or is gone.
    sweeping: BTreeSet<ShardId>,
    swept: BTreeSet<ShardId>,
}

struct LocalCopy {
    copy: CopyId,
    /// The newest that the node has applied.
    index: watch::Sender<Arc<IndexState>>,
    status: Status,
    recovery: Recovery,
    /// For a primary: copies that the master has dropped, but that may still be serving reads.
    retiring: BTreeMap<CopyId, NodeId>,
    unwanted: CancellationToken,
}

enum Status {
    Closed,
    /// Open, but it may lack acknowledged writes, so it answers nobody.
    CatchingUp(Arc<Shard>),
    Serving(Arc<Shard>),
    Failed(Error),
}

impl LocalCopies {
    pub fn new(folder: Folder, pools: Pools) -> LocalCopies {
        LocalCopies {
            folder,
            disk_pool: pools.disk.clone(),
            resources: Resources::new(pools),
            replays: Semaphore::new(MAX_REPLAYS),
            restores: Semaphore::new(MAX_RESTORES),
            throttle: Throttle::default(),
            table: RwLock::default(),
            events: watch::Sender::default(),
            stopping: CancellationToken::new(),
            background: Background::default(),
        }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn disk_pool(&self) -> &Pool {
        &self.disk_pool
    }

    pub fn events(&self) -> watch::Receiver<()> {
        self.events.subscribe()
    }

    pub fn shard(&self, id: &ShardId) -> Result<Arc<Shard>> {
        let unavailable =
            || ErrorKind::ShardUnavailable.because(format!("shard {id} is not open on this node"));
        let table = self.read();
        let copy = table.copies.get(id).filter(|copy| !copy.unwanted.is_cancelled());
        match copy.map(|copy| &copy.status) {
            Some(Status::Serving(shard)) => Ok(shard.clone()),
            Some(Status::Failed(error)) => Err(unavailable().caused_by(error.clone())),
            Some(Status::Closed | Status::CatchingUp(_)) | None => Err(unavailable()),
        }
    }

    fn is_wanted(&self, id: &ShardId, copy: &CopyId) -> bool {
        let table = self.read();
        table.copies.get(id).is_some_and(|it| it.copy == *copy && !it.unwanted.is_cancelled())
    }

    /// How each copy came, or is coming, to this node.
    pub fn recoveries(&self) -> Vec<(ShardId, Recovery)> {
        self.read().copies.iter().map(|(id, copy)| (id.clone(), copy.recovery.clone())).collect()
    }

    /// Configures the copies that `state` wants here, and has the others opened or closed. Returns
    /// the failures that `state` does not show yet.
    pub fn reconcile(&self, cluster: &Arc<Cluster>, state: &ClusterState) -> Vec<CopyFailed> {
        let mut wanted = BTreeMap::new();
        let mut superfluous = BTreeSet::new();
        for index in state.indices.values() {
            for (number, shard) in (0..).zip(&index.shards) {
                let mut placements = shard.copies().filter_map(|copy| copy.placement());
                if let Some(placement) =
                    placements.find(|placement| placement.node == *cluster.local_node())
                {
                    wanted.insert(index.shard_id(number), (placement.copy.clone(), index));
                } else if lives_elsewhere(shard, cluster.local_node()) {
                    superfluous.insert(index.shard_id(number));
                }
            }
        }

        let table = &mut *self.write();
        let mut failures = Vec::new();
        for (id, local) in &mut table.copies {
            match wanted.remove(id) {
                Some((copy, index)) if copy == local.copy => {
                    local.note_retirements(&index.shards[id.number as usize], id.number, state);
                    local.follow(index);
                    if let Status::Failed(error) = &local.status {
                        failures.push(CopyFailed {
                            shard: id.clone(),
                            copy,
                            reason: error.to_string(),
                        });
                    }
                }
                _ => local.unwanted.cancel(),
            }
        }
        for (id, (copy, index)) in wanted.into_iter().filter(|(id, _)| !table.sweeping.contains(id))
        {
            let local = LocalCopy {
                copy,
                index: watch::Sender::new(index.clone()),
                status: Status::Closed,
                recovery: Recovery::begin(),
                retiring: BTreeMap::new(),
                unwanted: self.stopping.child_token(),
            };
            self.background.spawn(Keeper::new(cluster.clone(), id.clone(), &local).run());
            table.copies.insert(id, local);
        }

        table.swept.retain(|id| superfluous.contains(id));
        for id in superfluous {
            if !table.copies.contains_key(&id)
                && !table.swept.contains(&id)
                && table.sweeping.insert(id.clone())
            {
                self.background.spawn(sweep(cluster.clone(), id));
            }
        }
        failures
    }

    /// Waits until no copy of these indices uses its folder.
    pub async fn wait_until_closed(&self, indices: &BTreeSet<Arc<str>>) {
        let are_closed = |_: &()| self.read().copies.keys().all(|id| !indices.contains(&id.index));
        // The sender is a part of `self`, so this wait cannot fail.
        let _ = self.events().wait_for(are_closed).await;
    }

    /// Flushes and closes every copy. Nothing may call [`LocalCopies::reconcile`] any more.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.background.join().await;
    }

    pub fn cancel(&self) {
        self.background.cancel();
    }

    pub fn shard_folder(&self, id: &ShardId) -> Folder {
        self.folder.child(&id.index).child(&id.number.to_string())
    }

    fn read(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().expect("no holder panics")
    }

    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().expect("no holder panics")
    }
}

impl LocalCopy {
    /// A node that has left is not waited for: it is dead, or known to be cut off.
    fn note_retirements(&mut self, shard: &ShardRouting, number: u32, state: &ClusterState) {
        if shard.primary.placement().is_none_or(|primary| primary.copy != self.copy) {
            return;
        }
        let previous = self.index.borrow();
        for copy in previous.shards[number as usize].copies() {
            if let ShardCopy::Started(Placement { copy, node, .. }) = copy
                && shard.copy(copy).is_none()
                && state.nodes.contains_key(node)
            {
                self.retiring.insert(copy.clone(), node.clone());
            }
        }
    }

    fn follow(&mut self, index: &Arc<IndexState>) {
        if Arc::ptr_eq(&self.index.borrow(), index) {
            return;
        }
        let previous = self.index.send_replace(index.clone());
        let is_current = Arc::ptr_eq(&previous.settings, &index.settings)
            && Arc::ptr_eq(&previous.mapping, &index.mapping)
            && previous.aliases.keys().eq(index.aliases.keys());
        if !is_current && let Status::CatchingUp(shard) | Status::Serving(shard) = &self.status {
            shard.configure(self.config());
        }
    }

    fn config(&self) -> ShardConfig {
        let index = self.index.borrow();
        let stream = index.backing.as_ref().map(|backing| &backing.stream);
        ShardConfig {
            index_name: index.name.clone(),
            other_names: Arc::new(index.aliases.keys().chain(stream).cloned().collect()),
            settings: index.settings.clone(),
            mapping: index.mapping.clone(),
        }
    }
}

/// Whether the shard has all its copies running on other nodes. Until then, even a stale copy here
/// may be the start of a quick recovery, or all that is left.
fn lives_elsewhere(shard: &ShardRouting, local: &NodeId) -> bool {
    shard.copies().all(|copy| copy.active_node().is_some())
        && shard.in_sync.values().all(|node| node != local)
}

async fn sweep(cluster: Arc<Cluster>, id: ShardId) {
    let copies = &cluster.copies;
    let folder = copies.shard_folder(&id);
    id.observe(|| CopyFact::DroppingAfter(SeqNo::NONE.0));
    let removal = copies.background.run(&copies.disk_pool, move || Ok(folder.remove()?)).await;
    {
        let mut table = copies.write();
        table.sweeping.remove(&id);
        table.swept.insert(id.clone());
    }
    copies.events.send_replace(());
    if let Err(error) = removal {
        tracing::warn!(error = error.to_string(), "cannot remove a copy that has moved yet");
        // The shard may be assigned here meanwhile. If not, it is swept again.
        copies.stopping.run_until_cancelled(clock::sleep(REMOVAL_RETRY_PAUSE)).await;
        copies.write().swept.remove(&id);
        copies.events.send_replace(());
    }
}
