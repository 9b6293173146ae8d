//! Verifying the stored cluster state of a node that is stopped.

use openraft::{EntryPayload, LogIdOptionExt};

use super::log::{Head, listed_entries, load_entry};
use super::state_machine::Image;
use crate::cluster::ClusterState;
use crate::error::Error;
use crate::platform::Folder;

/// Blocks, and changes nothing. Returns the latest state that can be read, whether or not it was
/// committed, and what is wrong with each file.
pub(crate) fn inspect_storage(folder: &Folder) -> (ClusterState, Vec<Error>) {
    let mut problems = Vec::new();
    let head = Head::load(folder).map_err(|error| problems.push(error)).ok();
    let entries =
        head.as_ref().map_or_else(|| listed_entries(folder), |head| head.entries().collect());
    let image = Image::load(folder, head.and_then(|head| head.purged))
        .map_err(|error| problems.push(error));
    let Image { meta, state } = image.ok().flatten().unwrap_or_default();
    let mut state = ClusterState::clone(&state);
    for index in entries {
        match load_entry(folder, index).map(|entry| entry.payload) {
            Ok(EntryPayload::Normal(diff)) if index >= meta.last_log_id.next_index() => {
                state = diff.apply(&state).unwrap_or(state);
            }
            Ok(_) => {}
            Err(error) => problems.push(error),
        }
    }
    (state, problems)
}
