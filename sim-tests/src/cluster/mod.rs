//! Real nodes on simulated machines, and the faults that a story can bring upon them.
//!
//! A fault opens an outage, which lasts until [`Cluster::recover`]. Only during an outage may a
//! request fail, or a write that was not yet durable be lost.

mod http;
mod machine;

use std::cell::RefCell;
use std::time::Duration;

use madsim::net::NetSim;
use tokio::time::sleep;

use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::harness::trace;
use crate::model::{Outage, SETTLE, Span};
pub use http::{Request, Response, Silence};
pub use machine::Machine;

const RECOVERY_LIMIT: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub machines: Vec<Machine>,
    outages: RefCell<Vec<Outage>>,
}

impl Cluster {
    /// Starts `size` nodes on empty disks, and waits until they serve.
    pub async fn start(size: u8) -> Cluster {
        // Clients run in the story's own task, on a machine that no fault touches.
        NetSim::current().set_ip(madsim::plugin::node(), [10, 0, 1, 1].into());
        let machines = (1..=size).map(Machine::new).collect();
        let cluster = Cluster { machines, outages: RefCell::default() };
        cluster.recover().await;
        cluster
    }

    pub fn any_machine(&self) -> &Machine {
        &self.machines[dice::between(0..=self.machines.len() - 1)]
    }

    /// Sends a request to any node.
    pub async fn send(&self, request: &Request) -> Result<Response, Silence> {
        http::send(self.any_machine().address, request).await
    }

    /// Stops a node cleanly, as SIGTERM does.
    pub async fn stop(&self, machine: &Machine) {
        self.open_outage(false);
        machine.stop().await;
    }

    pub fn crash(&self, machine: &Machine, crash: Crash) {
        self.open_outage(true);
        machine.disk.crash(crash);
    }

    pub fn break_disk(&self, machine: &Machine, fault: DiskFault) {
        self.open_outage(true);
        machine.disk.inject(fault);
    }

    fn open_outage(&self, may_lose_unsynced: bool) {
        let mut outages = self.outages.borrow_mut();
        match outages.last_mut().filter(|outage| outage.span.end > trace::now()) {
            Some(outage) => outage.may_lose_unsynced |= may_lose_unsynced,
            None => outages.push(Outage { span: Span::open(), may_lose_unsynced }),
        }
    }

    pub fn outages(&self) -> Vec<Outage> {
        self.outages.borrow().clone()
    }

    /// Ends all faults, starts the nodes that are down, and waits until the master and every shard
    /// serve.
    pub async fn recover(&self) {
        self.machines.iter().for_each(|machine| machine.disk.heal());
        if self.machines.iter().any(Machine::is_running) {
            sleep(SETTLE).await;
        }
        let deadline = trace::now() + RECOVERY_LIMIT;
        loop {
            for machine in self.machines.iter().filter(|machine| !machine.is_running()) {
                if let Err(refusal) = machine.start().await {
                    panic!("REOPEN: {} does not start: {refusal}", machine.name);
                }
            }
            let Err(health) = self.wait_until_healthy().await else {
                break;
            };
            assert!(trace::now() < deadline, "REOPEN: the cluster does not come back: {health}");
            sleep(Duration::from_secs(1)).await;
        }
        if let Some(outage) = self.outages.borrow_mut().last_mut() {
            outage.span.end = outage.span.end.min(trace::now());
        }
    }

    /// Gives up after a while, with the last answer.
    pub async fn wait_until_healthy(&self) -> Result<(), String> {
        // A lone node has nowhere to put replicas.
        let status = if self.machines.len() == 1 { "yellow" } else { "green" };
        let path = format!("/_cluster/health?wait_for_status={status}&timeout=20s");
        // Health doesn't tell whether the master takes changes again, so it is sent an empty one.
        let no_change = Request::new("DELETE", "/absent?ignore_unavailable=true");
        for request in [no_change, Request::new("GET", path)] {
            match self.send(&request).await {
                Ok(Response { status: 200, .. }) => {}
                unhealthy => return Err(format!("{unhealthy:?}")),
            }
        }
        Ok(())
    }
}

/// Frees the nodes' tasks, which would otherwise keep each other alive through their timers.
impl Drop for Cluster {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.machines.iter().for_each(|machine| machine.disk.crash(Crash::Kill));
        }
    }
}
