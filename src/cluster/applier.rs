//! Brings a node in line with each committed state.
//!
//! After a restart, Raft replays states from the past. The applier passes over all of them, and
//! begins with the first one that this run of the node has joined. It shows the state's master only
//! while the node is in touch with that master, and counted by it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::state::Tombstone;
use super::{Cluster, ClusterState};
use crate::error::Result;
use crate::platform::{Folder, clock};

pub(super) const REMOVAL_RETRY_PAUSE: Duration = Duration::from_secs(5);

pub(super) async fn follow(cluster: Arc<Cluster>) {
    let (mut commits, mut contacts) = (cluster.member.commits(), cluster.member.contact());
    let mut copy_events = cluster.copies.events();
    loop {
        let mut state = commits.borrow_and_update().clone();
        if let Some(uuid) = &state.uuid {
            cluster.transport.set_cluster_uuid(uuid);
        }
        let has_joined = cluster.is_ready(&cluster.state());
        let is_member = state.has_run(cluster.local_node(), &cluster.local.incarnation)
            || (has_joined && cluster.is_leaving());
        let is_in_touch = *contacts.borrow_and_update() == state.master;
        if !(is_member && is_in_touch) {
            Arc::make_mut(&mut state).master = None;
        }
        if has_joined || state.master.is_some() {
            apply(&cluster, state);
        }
        let changed = tokio::select! {
            biased;
            changed = commits.changed() => changed,
            changed = contacts.changed() => changed,
            changed = copy_events.changed() => changed,
        };
        if changed.is_err() {
            return;
        }
    }
}

fn apply(cluster: &Arc<Cluster>, mut state: Arc<ClusterState>) {
    // A disk that fails a copy may also keep the master from recording that. This node knows
    // already, and must not go on calling the copy started.
    for failure in cluster.copies.reconcile(cluster, &state) {
        failure.show_in(Arc::make_mut(&mut state));
    }
    for (id, node) in &state.nodes {
        cluster.transport.add_peer(id, node.transport_address);
    }
    let previous = cluster.applied.send_replace(state.clone());
    // Only now, so that a caller whose request fails finds the state that explains it.
    for (id, node) in &previous.nodes {
        if !state.has_run(id, &node.incarnation) {
            tracing::info!(name = node.name, %id, "a node has left");
            cluster.transport.disconnect(id);
        }
    }
    for (id, node) in &state.nodes {
        if !previous.has_run(id, &node.incarnation) && id != cluster.local_node() {
            tracing::info!(name = node.name, %id, address = %node.transport_address, "a node has joined");
        }
    }
    if state.master != previous.master {
        let master = state.master.as_ref().and_then(|master| state.nodes.get(master));
        tracing::info!(name = master.map(|master| &master.name), "the master has changed");
    }
    if !cluster.is_ready(&previous) {
        let cluster_uuid = state.uuid.as_deref();
        tracing::info!(cluster_uuid, indices = state.indices.len(), "joined the cluster");
    }
}

/// Removes the folders of the indices in the graveyard, each once its copies are closed. One that
/// a power cut brings back is removed again at the next start.
pub(super) async fn remove_deleted_indices(cluster: Arc<Cluster>) {
    let mut states = cluster.applied.subscribe();
    let mut cleared = Arc::default();
    loop {
        let graveyard = states.borrow_and_update().graveyard.clone();
        if !Arc::ptr_eq(&graveyard, &cleared) && !graveyard.is_empty() {
            let buried = graveyard.iter().map(|Tombstone { uuid, .. }| uuid.clone()).collect();
            cluster.copies.wait_until_closed(&buried).await;
            let folder = cluster.copies.folder().clone();
            let removal = move || remove_folders(&folder, &buried);
            if let Err(error) = cluster.background.run(cluster.copies.disk_pool(), removal).await {
                tracing::warn!(error = error.to_string(), "cannot remove a deleted index yet");
                clock::sleep(REMOVAL_RETRY_PAUSE).await;
                continue;
            }
            cleared = graveyard;
        }
        if states.changed().await.is_err() {
            return;
        }
    }
}

fn remove_folders(indices: &Folder, buried: &BTreeSet<Arc<str>>) -> Result<()> {
    let mut outcome = Ok(());
    for uuid in indices.list()?.iter().filter(|uuid| buried.contains(uuid.as_str())) {
        // One folder that can't be removed must not keep the others' space from being freed.
        outcome = outcome.and(indices.child(uuid).remove());
    }
    Ok(outcome?)
}
