//! Real nodes on simulated machines, and the faults that a story can bring upon them.
//!
//! A fault opens an outage, which lasts until [`Cluster::recover`]. Only during an outage may a
//! request fail, a write that was not yet durable be lost, or a read be stale.

mod http;
mod layout;
mod machine;
mod network;

use std::cell::RefCell;
use std::time::Duration;

use madsim::net::NetSim;
use madsim::runtime::Handle;
use tokio::time::sleep;

use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::harness::trace;
use crate::model::{Outage, SETTLE, Span};
pub use http::{Request, Response, Silence};
pub use layout::Layout;
pub use machine::Machine;
use network::Network;
pub use network::set_latency;

const RECOVERY_LIMIT: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub machines: Vec<Machine>,
    network: Network,
    outages: RefCell<Vec<Outage>>,
}

impl Cluster {
    /// Starts `size` nodes on empty disks, and waits until they serve.
    pub async fn start(size: usize) -> Cluster {
        Cluster::with_roles(&vec!["master,data"; size]).await
    }

    /// Starts a node for each value of `node.roles`.
    pub async fn with_roles(roles: &[&str]) -> Cluster {
        // Clients run in the story's own task, on a machine that no fault touches.
        NetSim::current().set_ip(madsim::plugin::node(), [10, 0, 1, 1].into());
        let nodes = || (1..).zip(roles);
        let mut discovery = Vec::new();
        if roles.len() > 1 {
            let seeds: Vec<_> = nodes().map(|(number, _)| format!("10.0.0.{number}")).collect();
            let founders = nodes().filter(|(_, roles)| roles.contains("master"));
            let founders: Vec<_> = founders.map(|(number, _)| format!("node-{number}")).collect();
            discovery.push(format!("discovery.seed_hosts={}", seeds.join(",")));
            discovery.push(format!("cluster.initial_master_nodes={}", founders.join(",")));
        }
        let machines = nodes().map(|(number, roles)| {
            Machine::new(number, [&discovery[..], &[format!("node.roles={roles}")]].concat())
        });
        let (machines, network) = (machines.collect(), Network::default());
        let cluster = Cluster { machines, network, outages: RefCell::default() };
        cluster.recover().await;
        cluster
    }

    /// A machine on the same network, which the cluster neither starts nor waits for.
    pub fn stranger(&self) -> Machine {
        Machine::new(self.machines.len() as u8 + 1, Vec::new())
    }

    pub fn any_machine(&self) -> &Machine {
        &self.machines[dice::between(0..=self.machines.len() - 1)]
    }

    pub fn all_but(&self, left_out: &[&Machine]) -> Vec<&Machine> {
        self.machines.iter().filter(|machine| !left_out.contains(machine)).collect()
    }

    /// Stops a node cleanly, as SIGTERM does.
    pub async fn stop(&self, machine: &Machine) {
        self.open_outage(|_| {});
        machine.stop().await;
    }

    pub fn crash(&self, machine: &Machine, crash: Crash) {
        self.open_outage(|outage| outage.may_lose_unsynced = true);
        machine.crash(crash);
    }

    /// Kills a node, and replaces its disk with an empty one.
    pub fn wipe(&self, machine: &Machine) {
        self.crash(machine, Crash::Kill);
        machine.disk.wipe();
    }

    pub fn break_disk(&self, machine: &Machine, fault: DiskFault) {
        // A node that can't store the cluster state hears of no change.
        let is_deaf = !matches!(fault, DiskFault::CrashAfter { .. });
        self.open_outage(|outage| {
            outage.may_lose_unsynced = true;
            outage.may_cut_off |= is_deaf;
        });
        machine.disk.inject(fault);
    }

    /// Freezes a node, as SIGSTOP does.
    pub fn pause(&self, machine: &Machine) {
        trace::record(format_args!("{} is frozen", machine.name), &[]);
        self.open_outage(|outage| outage.may_cut_off = true);
        Handle::current().pause(machine.id);
    }

    /// Holds back all that `senders` send to `receivers`. Clients still reach every node.
    pub fn cut_one_way(&self, senders: &[&Machine], receivers: &[&Machine]) {
        self.open_outage(|outage| outage.may_cut_off = true);
        for sender in senders {
            receivers.iter().for_each(|receiver| self.network.cut(sender, receiver));
        }
    }

    pub fn partition(&self, one_side: &[&Machine], other_side: &[&Machine]) {
        self.cut_one_way(one_side, other_side);
        self.cut_one_way(other_side, one_side);
    }

    pub fn isolate(&self, machine: &Machine) {
        self.partition(&[machine], &self.all_but(&[machine]));
    }

    fn open_outage(&self, describe: impl FnOnce(&mut Outage)) {
        let mut outages = self.outages.borrow_mut();
        if outages.last().is_none_or(|outage| outage.span.end <= trace::now()) {
            outages.push(Outage {
                span: Span::open(),
                may_lose_unsynced: false,
                may_cut_off: false,
            });
        }
        describe(outages.last_mut().expect("one is open"));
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

    fn end_faults(&self, machines: &[&Machine]) {
        self.network.mend(machines);
        for machine in machines {
            machine.disk.heal();
            machine.resume();
        }
    }

    /// Ends all faults, starts the nodes that are down, and waits until the master and every shard
    /// serve.
    pub async fn recover(&self) {
        let all = self.all_but(&[]);
        self.end_faults(&all);
        if self.machines.iter().any(Machine::is_running) {
            sleep(SETTLE).await;
        }
        let deadline = trace::now() + RECOVERY_LIMIT;
        loop {
            self.heal(&all).await;
            self.network.wait_until_delivered().await;
            let Err(health) = self.wait_until_healthy().await else {
                break;
            };
            assert!(trace::now() < deadline, "LIVE: the cluster does not come back: {health}");
            sleep(Duration::from_secs(1)).await;
        }
        if let Some(outage) = self.outages.borrow_mut().last_mut() {
            outage.span.end = outage.span.end.min(trace::now());
        }
    }

    /// Every node has to say so. Gives up after a while, with the last answer.
    pub async fn wait_until_healthy(&self) -> Result<(), String> {
        let nodes = self.machines.len();
        // A lone node has nowhere to put replicas.
        let status = if nodes == 1 { "yellow" } else { "green" };
        let path = format!(
            "/_cluster/health?wait_for_status={status}&wait_for_nodes={nodes}\
             &wait_for_no_relocating_shards=true&timeout=20s"
        );
        // Health doesn't tell whether the master takes changes again, so it is sent an empty one.
        let no_change = Request::new("DELETE", "/absent?ignore_unavailable=true");
        for request in [no_change, Request::new("GET", path)] {
            for machine in &self.machines {
                match machine.send(&request).await {
                    Ok(Response { status: 200, .. }) => {}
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
