//! The random workload: users who do anything, while anything goes wrong.
//!
//! Each seed draws its own mix of operations, faults and settings, and leaves the others out.

mod clustered;
mod faults;
mod misfortune;
mod settings;
#[cfg(test)]
mod tests;
mod traffic;

use std::cell::Cell;

use futures::future::join_all;

use crate::client::Client;
use crate::cluster::Cluster;
use crate::dice;
use crate::disk::Crash;
use crate::model::SCRATCH;
pub use clustered::cluster_workload;
use faults::Fault;
use traffic::Traffic;

/// About how many requests a run makes, over all its users.
const REQUESTS: usize = 120;

pub async fn random_workload() {
    let cluster = Cluster::start(1).await;
    let client = Client::new(&cluster);
    let lasting = &["logs", "events"][..dice::between(1..=2)];
    for index in lasting {
        client.create_index(index, settings::random()).await;
    }
    let uses_scratch = dice::one_in(2);
    let indices: Vec<_> = lasting.iter().copied().chain(uses_scratch.then_some(SCRATCH)).collect();

    let traffic = Traffic::random(&client, &indices);
    let faults = dice::subset(&Fault::ALL);
    let busy = Cell::new(true);
    let users = async {
        let users = dice::between(1..=5);
        join_all((0..users).map(|_| traffic.run(REQUESTS / users))).await;
        busy.set(false);
    };
    let administrator = async {
        let changes_settings = !dice::one_in(3);
        while busy.get() {
            tokio::time::sleep(dice::millis(100..=4000)).await;
            match dice::between(0..=3) {
                0 if uses_scratch => client.create_index(SCRATCH, settings::random()).await,
                1 if uses_scratch => client.delete_scratch_index().await,
                _ if changes_settings => {
                    let (name, value) = settings::random_change();
                    client.change_setting(dice::pick(lasting), name, value).await;
                }
                _ => {}
            }
        }
    };
    let misfortune = async {
        while busy.get() && !faults.is_empty() {
            tokio::time::sleep(dice::millis(50..=3000)).await;
            faults::cause_outage(&cluster, &faults).await;
        }
    };
    futures::join!(users, administrator, misfortune);

    // The first audit sees what is only in memory or in the cache, and the second what is not.
    client.audit().await;
    cluster.machines.iter().for_each(|machine| cluster.crash(machine, Crash::PowerCut));
    if dice::one_in(2) {
        faults::flip_a_bit(&cluster, &client, &indices).await;
    }
    client.audit().await;
}
