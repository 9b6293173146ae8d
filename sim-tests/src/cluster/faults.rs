//! The faults that a story can bring upon a cluster.
//!
//! A fault opens an outage, which lasts until [`Cluster::recover`]. Only during an outage may a
//! request fail, a write that was not yet durable be lost, or a read be stale.

use std::path::PathBuf;
use std::time::Duration;

use madsim::runtime::Handle;

use super::{Cluster, Machine};
use crate::disk::{Crash, DiskFault};
use crate::harness::trace;
use crate::host::{self, Cut};
use crate::model::{Outage, Span};

impl Cluster {
    /// Stops a node cleanly, as SIGTERM does.
    pub async fn stop(&self, machine: &Machine) {
        self.open_outage(|_| {});
        machine.stop().await;
    }

    pub fn crash(&self, machine: &Machine, crash: Crash) {
        machine.suffers(format_args!("suffers a {crash:?}"));
        self.open_outage(|outage| outage.may_lose_unsynced = true);
        machine.crash(crash);
    }

    /// Kills a node, and replaces its disk with an empty one.
    pub fn wipe(&self, machine: &Machine) {
        self.crash(machine, Crash::Kill);
        machine.suffers(format_args!("gets an empty disk"));
        machine.disk.wipe();
    }

    /// Returns the file, of a machine whose node is down.
    pub fn flip_a_bit(&self, machine: &Machine) -> PathBuf {
        host::expect_damage(&machine.name);
        let file = machine.disk.flip_a_bit();
        machine.suffers(format_args!("has a flipped bit in {}", file.display()));
        file
    }

    pub fn break_disk(&self, machine: &Machine, fault: DiskFault) {
        machine.suffers(format_args!("has a broken disk: {fault:?}"));
        // A node that can't store the cluster state hears of no change.
        let is_deaf =
            !matches!(fault, DiskFault::CrashAfter { .. } | DiskFault::CrashAfterNames { .. });
        self.open_outage(|outage| {
            outage.may_lose_unsynced = true;
            if is_deaf {
                outage.may_cut_off();
            }
        });
        machine.disk.inject(fault);
    }

    /// Writes may be refused and copies lack a place, but nothing may be lost or stale.
    pub fn crowd_disk(&self, machine: &Machine, percent: u64) {
        machine.suffers(format_args!("has a disk that is {percent}% full"));
        self.open_outage(|_| {});
        machine.disk.inject(DiskFault::Crowded { percent });
    }

    /// No repair cuts a stall short.
    pub fn stall_disk(&self, machine: &Machine, duration: Duration) {
        machine.suffers(format_args!("has a disk that stalls for {duration:?}"));
        self.open_outage(Outage::may_cut_off);
        machine.host(|host| host.stalled_until = host.stalled_until.max(trace::now() + duration));
    }

    /// Freezes a node, as SIGSTOP does.
    pub fn pause(&self, machine: &Machine) {
        machine.suffers(format_args!("is frozen"));
        self.open_outage(Outage::may_cut_off);
        Handle::current().pause(machine.id);
    }

    /// This opens no outage: the time of day must not matter.
    pub fn shift_clock(&self, machine: &Machine, millis: i64) {
        machine.suffers(format_args!("has its clock jump by {millis} ms"));
        machine.host(|host| host.clock.offset_ms += millis);
    }

    /// Holds back all that `senders` send to `receivers`. Clients still reach every node.
    pub fn cut_one_way(&self, senders: &[&Machine], receivers: &[&Machine], cut: Cut) {
        self.open_outage(Outage::may_cut_off);
        for sender in senders.iter().filter(|_| !receivers.is_empty()) {
            sender.suffers(format_args!("can't reach {} ({cut:?})", names(receivers)));
            receivers.iter().for_each(|receiver| self.network.cut(sender, receiver, cut));
        }
    }

    pub fn partition(&self, one_side: &[&Machine], other_side: &[&Machine], cut: Cut) {
        self.cut_one_way(one_side, other_side, cut);
        self.cut_one_way(other_side, one_side, cut);
    }

    pub fn isolate(&self, machine: &Machine, cut: Cut) {
        self.partition(&[machine], &self.all_but(&[machine]), cut);
    }

    pub fn slow_down(&self, sender: &Machine, receivers: &[&Machine], delay: Duration) {
        sender.suffers(format_args!("needs {delay:?} more to reach {}", names(receivers)));
        self.open_outage(Outage::may_cut_off);
        receivers.iter().for_each(|receiver| self.network.slow_down(sender, receiver, delay));
    }

    pub fn reset_connections(&self, machine: &Machine, peers: &[&Machine]) {
        machine.suffers(format_args!("loses its connections with {}", names(peers)));
        self.open_outage(Outage::may_cut_off);
        peers.iter().for_each(|peer| self.network.reset(machine, peer));
    }

    pub(super) fn open_outage(&self, describe: impl FnOnce(&mut Outage)) {
        self.has_fresh_faults.set(true);
        let is_open = self.is_in_an_outage();
        let mut outages = self.outages.borrow_mut();
        if !is_open {
            let span = Span::open();
            outages.push(Outage { span, may_lose_unsynced: false, cut_off_from: None });
        }
        describe(outages.last_mut().expect("one is open"));
    }
}

pub fn names(machines: &[&Machine]) -> String {
    Vec::from_iter(machines.iter().map(|machine| machine.name.as_str())).join(", ")
}
