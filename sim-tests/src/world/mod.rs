//! Random worlds: users who do anything, while anything goes wrong.
//!
//! A seed `draw`s a [`Plan`], and [`play`] carries it out. So a failing plan can be made smaller by
//! `shrink`, and kept among the `regressions` whatever becomes of the seed.

pub mod branches;
mod draw;
mod endings;
mod fate;
mod flaws;
mod leaks;
mod openings;
mod operator;
mod plan;
pub mod regressions;
mod shrink;
#[cfg(test)]
mod tests;
mod users;

use std::collections::BTreeSet;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::sleep;

use crate::client::{Client, LedgerSetup};
use crate::cluster::{self, Cluster};
use crate::harness::{Report, Watch, simulate, trace};
use crate::host;
pub use plan::Plan;
use plan::{Action, Index, Round};
pub use shrink::shrink;

/// Counted for each request of a user. A bulk request is one, and so is a whole scroll.
pub const OPERATION: &str = "client operation";

struct World<'a> {
    cluster: &'a Cluster,
    client: Client<'a>,
    /// The indices that are never deleted.
    lasting: Vec<&'static str>,
    ledger: Option<&'a LedgerSetup>,
}

impl Plan {
    pub fn run(&self, watch: Watch) -> Report {
        simulate(self.seed, watch, || play(self))
    }
}

async fn play(plan: &Plan) {
    host::enable_fault_points(&plan.fault_points);
    cluster::set_latency(
        Duration::from_micros(100)..Duration::from_millis(plan.longest_latency_ms),
    );
    let roles: Vec<&str> = plan.nodes.iter().map(|node| node.roles.as_str()).collect();
    let founders = plan.nodes.iter().filter(|node| !node.is_spare).count();
    let cluster = Cluster::assemble(&roles, founders);
    for (machine, node) in cluster.machines.iter().zip(&plan.nodes) {
        machine.host(|host| host.clock = node.clock);
        machine.is_member.set(!node.is_spare);
        if plan.is_secured {
            machine.secure();
        }
    }
    cluster.recover().await;

    let client = Client::new(&cluster);
    for (index, settings) in &plan.indices {
        client.create_index(index.name(), settings.clone()).await;
    }
    if let Some(setup) = &plan.ledger {
        client.create_ledger(setup).await;
    }
    if plan.has_repository {
        client.create_repository().await;
    }
    if plan.has_mirror {
        client.add_mirror().await;
    }
    let lasting = plan.indices.iter().map(|(index, _)| Index::name(*index)).collect();
    let world = World { cluster: &cluster, client, lasting, ledger: plan.ledger.as_ref() };
    for round in &plan.rounds {
        world.play_round(round).await;
    }
    world.audit().await;
    world.check_for_leaks().await;
    world.end(plan.ending).await;
    if plan.has_repository {
        world.client.discard_snapshots().await;
    }
    world.check_that_nothing_is_left().await;
}

impl World<'_> {
    async fn play_round(&self, Round { opening, is_audited, steps }: &Round) {
        // The last round's operator may have left copies on their way.
        self.cluster.recover().await;
        let mut lost = self.open_at_rest(*opening).await;
        let start = trace::now();
        let wait_until = async |at_ms| {
            sleep((start + Duration::from_millis(at_ms)).saturating_sub(trace::now())).await;
        };

        let users = steps.iter().filter_map(|step| match step.action {
            Action::User { user, .. } => Some(user),
            _ => None,
        });
        let users = BTreeSet::from_iter(users).into_iter().map(async |me| {
            for step in steps {
                if let Action::User { user, through, operation } = &step.action
                    && *user == me
                {
                    wait_until(step.at_ms).await;
                    self.operate(*through, operation).await;
                }
            }
        });
        let operator = async {
            for step in steps {
                if let Action::Operator(chore) = &step.action {
                    wait_until(step.at_ms).await;
                    self.carry_out(chore).await;
                }
            }
        };
        let fate = async {
            lost.extend(self.open(*opening).await);
            for step in steps {
                if let Action::Fate(blow) = step.action {
                    wait_until(step.at_ms).await;
                    self.strike(blow, &self.cluster.all_but(&lost)).await;
                }
            }
            if !lost.is_empty() {
                self.get_on_without(&lost).await;
            }
            self.cluster.recover().await;
        };
        // Unlike a join, this polls only the one that was woken. Each poll of a sleep costs a timer.
        let everyone =
            users.map(FutureExt::boxed_local).chain([operator.boxed_local(), fate.boxed_local()]);
        FuturesUnordered::from_iter(everyone).count().await;
        if *is_audited {
            self.audit().await;
        }
    }

    async fn audit(&self) {
        self.client.audit().await;
        if let Some(setup) = self.ledger {
            self.client.audit_ledger(setup).await;
        }
    }
}

/// For the nodes that a plan names by number, of which some may be away.
fn nth<T: Copy>(choices: &[T], number: usize) -> T {
    choices[number % choices.len()]
}
