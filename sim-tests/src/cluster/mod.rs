//! Real nodes on simulated machines: starting them, and bringing them back after `faults`.

mod faults;
mod http;
mod layout;
mod machine;
mod network;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use madsim::net::NetSim;
use tokio::time::sleep;

use crate::dice;
use crate::disk::{Crash, SimDisk};
use crate::harness::trace::{self, Kind};
use crate::host::Link;
use crate::model::{Outage, SETTLE};
pub use faults::names;
pub use http::{Request, Response, Silence};
pub use layout::Layout;
pub use machine::Machine;
use network::Network;
pub use network::set_latency;

const RECOVERY_LIMIT: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub machines: Vec<Machine>,
    /// Holds its repositories.
    pub share: SimDisk,
    network: Network,
    outages: RefCell<Vec<Outage>>,
    has_fresh_faults: Cell<bool>,
}

impl Cluster {
    /// Starts `size` nodes on empty disks, and waits until they serve.
    pub async fn start(size: usize) -> Cluster {
        Cluster::with_roles(&vec!["master,data"; size]).await
    }

    /// Starts a node for each value of `node.roles`.
    pub async fn with_roles(roles: &[&str]) -> Cluster {
        let cluster = Cluster::assemble(roles, roles.len());
        cluster.recover().await;
        cluster
    }

    /// As [`Cluster::start`], for a second cluster on the same network.
    pub async fn start_another(size: usize) -> Cluster {
        let cluster = Cluster::numbered_from(101, &vec!["master,data"; size], size);
        cluster.recover().await;
        cluster
    }

    /// Starts nothing yet. Only the first machines, the `founders`, have a part in the first vote.
    pub fn assemble(roles: &[&str], founders: usize) -> Cluster {
        // Clients run in the story's own task, on a machine that no fault touches.
        let (clients, address) = (madsim::plugin::node(), [10, 0, 1, 1].into());
        NetSim::current().set_ip(clients, address);
        Link::plug_in(clients, address);
        Cluster::numbered_from(1, roles, founders)
    }

    fn numbered_from(first: u8, roles: &[&str], founders: usize) -> Cluster {
        let nodes = || (first..).zip(roles);
        let (mut discovery, share) = (Vec::new(), SimDisk::new_share());
        if roles.len() > 1 {
            let seeds: Vec<_> = nodes().map(|(number, _)| format!("10.0.0.{number}")).collect();
            let founders = nodes().take(founders).filter(|(_, roles)| roles.contains("master"));
            let founders: Vec<_> = founders.map(|(number, _)| format!("node-{number}")).collect();
            discovery.push(format!("discovery.seed_hosts={}", seeds.join(",")));
            discovery.push(format!("cluster.initial_master_nodes={}", founders.join(",")));
        }
        let machines = nodes().map(|(number, roles)| {
            Machine::new(
                number,
                [&discovery[..], &[format!("node.roles={roles}")]].concat(),
                &share,
            )
        });
        let (machines, network) = (machines.collect(), Network::default());
        Cluster {
            machines,
            share,
            network,
            outages: RefCell::default(),
            has_fresh_faults: Cell::new(false),
        }
    }

    /// A machine on the same network, which the cluster neither starts nor waits for.
    pub fn stranger(&self) -> Machine {
        Machine::new(self.machines.len() as u8 + 1, Vec::new(), &self.share)
    }

    pub fn members(&self) -> Vec<&Machine> {
        self.machines.iter().filter(|machine| machine.is_member.get()).collect()
    }

    pub fn named(&self, name: &str) -> &Machine {
        self.machines.iter().find(|machine| machine.name == name).expect("there is such a machine")
    }

    pub fn any_machine(&self) -> &Machine {
        dice::pick(&self.members())
    }

    pub fn all_but(&self, left_out: &[&Machine]) -> Vec<&Machine> {
        self.members().into_iter().filter(|machine| !left_out.contains(machine)).collect()
    }

    /// It starts with the next repair, and may fail requests until the cluster has recovered.
    pub fn admit(&self, machine: &Machine) {
        self.open_outage(|_| {});
        machine.is_member.set(true);
    }

    pub fn is_in_an_outage(&self) -> bool {
        self.outages.borrow().last().is_some_and(|outage| outage.span.end > trace::now())
    }

    pub fn outages(&self) -> Vec<Outage> {
        self.outages.borrow().clone()
    }

    /// Ends the faults of these machines and of the links among them, and starts those that are
    /// down. The outage goes on.
    pub async fn heal(&self, machines: &[&Machine]) {
        self.end_faults(machines);
        for machine in machines.iter().filter(|machine| !machine.is_running()) {
            if let Err(refusal) = machine.start().await {
                panic!("REOPEN: {} does not start: {refusal}", machine.name);
            }
        }
    }

    pub fn mend_links(&self, machines: &[&Machine]) {
        for from in machines {
            machines.iter().for_each(|to| self.network.mend(from, to));
        }
    }

    fn end_faults(&self, machines: &[&Machine]) {
        if self.has_fresh_faults.take() {
            let names = names(machines);
            trace::announce(Kind::Repair, "", format_args!("the faults of {names} end"));
            self.has_fresh_faults.set(machines.len() < self.members().len());
        }
        self.mend_links(machines);
        for machine in machines {
            machine.disk.heal();
            machine.resume();
        }
    }

    /// Ends all faults, starts the nodes that are down, and waits until the master and every shard
    /// serve.
    pub async fn recover(&self) {
        let all = self.members();
        self.end_faults(&all);
        if self.is_in_an_outage() && all.iter().any(|machine| machine.is_running()) {
            let stalls = all.iter().map(|machine| machine.host(|host| host.stalled_until));
            sleep(stalls.max().unwrap_or_default().saturating_sub(trace::now()) + SETTLE).await;
        }
        let deadline = trace::now() + RECOVERY_LIMIT;
        loop {
            if !all.iter().all(|machine| machine.is_running()) {
                self.heal(&all).await;
            }
            self.network.wait_until_delivered().await;
            let health = self.wait_until_healthy().await;
            let complaint = health.as_ref().err().map_or("only now it is whole", String::as_str);
            assert!(trace::now() < deadline, "LIVE: the cluster does not come back: {complaint}");
            if health.is_ok() {
                break;
            }
            sleep(Duration::from_secs(1)).await;
        }
        if let Some(outage) = self.outages.borrow_mut().last_mut() {
            outage.span.end = outage.span.end.min(trace::now());
        }
    }

    /// Every node has to say so. Gives up after a while, with the last answer.
    pub async fn wait_until_healthy(&self) -> Result<(), String> {
        let members = self.members();
        // A lone data node has nowhere to put replicas.
        let holders = members.iter().filter(|machine| machine.has_role("data")).count();
        let status = if holders == 1 { "yellow" } else { "green" };
        let path = format!(
            "/_cluster/health?wait_for_status={status}&wait_for_nodes={}\
             &wait_for_no_relocating_shards=true&timeout=20s",
            members.len()
        );
        // Health doesn't tell whether the master takes changes again, so it is sent an empty one.
        let no_change = Request::new("DELETE", "/absent?ignore_unavailable=true");
        // Nor does it tell whether the block of a full disk has lifted.
        let blocks = Request::new("GET", "/_cluster/state/blocks");
        for request in [no_change, Request::new("GET", path), blocks] {
            for machine in &members {
                match machine.send(&request).await {
                    Ok(Response { status: 200, body })
                        if !body.to_string().contains("flood-stage") => {}
                    Ok(Response { body, .. }) => return Err(format!("{}: {body}", machine.name)),
                    unhealthy => return Err(format!("{}: {unhealthy:?}", machine.name)),
                }
            }
        }
        Ok(())
    }
}

/// Frees the nodes' tasks, which would otherwise keep each other alive through their timers.
impl Drop for Cluster {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.machines.iter().for_each(|machine| machine.crash(Crash::Kill));
        }
    }
}
