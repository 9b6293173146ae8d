//! Deals the blows of a plan.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::plan::{Blow, Fault, Shape, Victim};
use super::{World, nth};
use crate::cluster::Machine;
use crate::disk::{Crash, DiskFault};
use crate::harness::trace::{self, count_fault};
use crate::host::{self, Cut};

/// How long a blow waits for its moment.
const AMBUSH: Duration = Duration::from_secs(3);

impl World<'_> {
    /// Only `machines` are touched.
    pub(super) async fn strike(&self, blow: Blow, machines: &[&Machine]) {
        let Blow { moment, after_ms, victim, fault } = blow;
        let mut reached = None;
        if let Some(moment) = moment {
            reached = timeout(AMBUSH, host::next_to_reach(moment)).await.ok();
            if reached.is_some() {
                trace::count(&format!("aimed at: {moment:?}"));
            }
            if after_ms > 0 {
                sleep(Duration::from_millis(after_ms)).await;
            }
        }
        let last_to_log = |message| trace::logged(message).pop().map(|event| event.node);
        let name = match victim {
            Victim::Node(number) => Some(nth(machines, number).name.clone()),
            Victim::Master => last_to_log("elected master"),
            Victim::NewestPrimary => last_to_log("leading a shard"),
            Victim::AtTheMoment => reached,
        };
        let mut machines = machines.to_vec();
        let position = machines.iter().position(|machine| Some(&machine.name) == name.as_ref());
        machines.rotate_left(position.unwrap_or(0));
        self.deal(fault, &machines).await;
    }

    /// The victim is the first of `machines`.
    pub(super) async fn deal(&self, fault: Fault, machines: &[&Machine]) {
        if let Some(kind) = self.inflict(fault, machines).await {
            count_fault(kind);
        }
    }

    /// Returns the kind of fault, if it was one.
    async fn inflict(&self, fault: Fault, machines: &[&Machine]) -> Option<&'static str> {
        let (cluster, victim, others) = (self.cluster, machines[0], &machines[1..]);
        let millis = Duration::from_millis;
        Some(match fault {
            Fault::Stop | Fault::Pause | Fault::Crash(Crash::Kill) if !victim.is_running() => {
                return None;
            }
            Fault::Partition(Shape::Bridged, _) if machines.len() < 3 => return None,
            Fault::Stop => {
                cluster.stop(victim).await;
                "clean stop"
            }
            Fault::Crash(crash) => {
                cluster.crash(victim, crash);
                if crash == Crash::Kill { "kill" } else { "power cut" }
            }
            Fault::Vanish => {
                cluster.partition(&[victim], others, Cut::Silent);
                cluster.crash(victim, Crash::PowerCut);
                "silent power cut"
            }
            Fault::Blackout => {
                machines.iter().for_each(|machine| cluster.crash(machine, Crash::PowerCut));
                "power cut on all nodes"
            }
            Fault::Pause => {
                cluster.pause(victim);
                "pause"
            }

            // The disk counts these two, if it gets that far.
            Fault::CrashAtDiskCall { calls, crash } => {
                self.break_disk(victim, DiskFault::CrashAfter { calls, crash }).await;
                return None;
            }
            Fault::CrashAfterNames { changes, crash } => {
                self.break_disk(victim, DiskFault::CrashAfterNames { changes, crash }).await;
                return None;
            }
            Fault::DiskErrors { one_in } => {
                self.break_disk(victim, DiskFault::Errors { one_in }).await;
                "disk errors"
            }
            Fault::FailedSyncs { one_in } => {
                self.break_disk(victim, DiskFault::FailedSyncs { one_in }).await;
                "failing fsyncs"
            }
            Fault::DiskFull { room } => {
                let capacity = victim.disk.used_bytes() + room;
                self.break_disk(victim, DiskFault::Full { capacity }).await;
                "full disk"
            }
            Fault::DiskCrowded { percent } => {
                cluster.crowd_disk(victim, percent.min(100));
                "crowded disk"
            }
            Fault::DiskStall { for_ms } => {
                cluster.stall_disk(victim, millis(for_ms));
                "disk stall"
            }

            Fault::Partition(shape, cut) => self.partition(shape, cut, machines),
            Fault::Flapping { shape, cut, period_ms, times } => {
                for _ in 0..times {
                    self.partition(shape, cut, machines);
                    sleep(millis(period_ms)).await;
                    cluster.mend_links(machines);
                    sleep(millis(period_ms)).await;
                }
                "flapping partition"
            }
            Fault::SlowLinks { by_ms } => {
                cluster.slow_down(victim, others, millis(by_ms));
                "slow links"
            }
            Fault::ResetConnections => {
                cluster.reset_connections(victim, others);
                "lost connections"
            }

            Fault::ClockJump { by_ms } => {
                cluster.shift_clock(victim, by_ms);
                "clock jump"
            }
            Fault::Heal => {
                cluster.heal(machines).await;
                return None;
            }
        })
    }

    async fn break_disk(&self, victim: &Machine, fault: DiskFault) {
        self.cluster.break_disk(victim, fault);
        // A node that is down meets this fault as it starts.
        if !victim.is_running() && victim.start().await.is_err() {
            trace::count("disk: a start failed");
        }
    }

    fn partition(&self, shape: Shape, cut: Cut, machines: &[&Machine]) -> &'static str {
        let (cluster, (victim, others)) = (self.cluster, machines.split_at(1));
        let half = machines.len() / 2;
        match shape {
            Shape::Isolated => cluster.partition(victim, others, cut),
            Shape::Halves => cluster.partition(&machines[..half], &machines[half..], cut),
            Shape::Bridged => cluster.partition(&machines[..half], &machines[half + 1..], cut),
            Shape::Mute => cluster.cut_one_way(victim, others, cut),
            Shape::Deaf => cluster.cut_one_way(others, victim, cut),
            Shape::OneLink => cluster.partition(victim, &others[..1], cut),
        }
        match (shape, cut) {
            (Shape::Mute | Shape::Deaf, _) => "one-way partition",
            (Shape::Bridged, _) => "bridged partition",
            (_, Cut::Silent) => "silent partition",
            (_, Cut::Refusing) => "partition",
        }
    }
}
