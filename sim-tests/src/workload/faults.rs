//! What goes wrong in the random workload.

use tokio::time::sleep;

use crate::client::Client;
use crate::cluster::{Cluster, Machine};
use crate::dice;
use crate::disk::{Crash, DiskFault};
use crate::harness::trace;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Stop,
    Crash(Crash),
    CrashAtDiskCall(Crash),
    DiskErrors,
    FailedSyncs,
    DiskFull,
}

impl Fault {
    pub const ALL: [Fault; 8] = [
        Fault::Stop,
        Fault::Crash(Crash::Kill),
        Fault::Crash(Crash::PowerCut),
        Fault::CrashAtDiskCall(Crash::Kill),
        Fault::CrashAtDiskCall(Crash::PowerCut),
        Fault::DiskErrors,
        Fault::FailedSyncs,
        Fault::DiskFull,
    ];

    pub async fn strike(self, cluster: &Cluster, machine: &Machine) {
        trace::count(&format!("fault: {self:?}"));
        let one_in = dice::pick(&[1, 4, 16]);
        let disk_fault = match self {
            Fault::Stop => return cluster.stop(machine).await,
            Fault::Crash(crash) => return cluster.crash(machine, crash),
            Fault::CrashAtDiskCall(crash) => {
                DiskFault::CrashAfter { calls: dice::between(0..=dice::pick(&[8, 80])), crash }
            }
            Fault::DiskErrors => DiskFault::Errors { one_in },
            Fault::FailedSyncs => DiskFault::FailedSyncs { one_in },
            Fault::DiskFull => {
                DiskFault::Full { capacity: machine.disk.used_bytes() + dice::between(0..=4000) }
            }
        };
        cluster.break_disk(machine, disk_fault);
        // A node that is down meets this fault as it starts.
        if !machine.is_running() && machine.start().await.is_err() {
            trace::count("fault: a start failed");
        }
        machine.exits_within(dice::millis(50..=1500)).await;
    }
}

/// One fault, or several that each hit the recovery from the last.
pub async fn cause_outage(cluster: &Cluster, faults: &[Fault]) {
    loop {
        let machine = cluster.any_machine();
        dice::pick(faults).strike(cluster, machine).await;
        sleep(dice::millis(0..=100)).await;
        if dice::one_in(2) {
            return cluster.recover().await;
        }
        if !machine.is_running() && dice::one_in(2) {
            machine.disk.heal();
            machine.start().await.expect("REOPEN: a node does not start");
            sleep(dice::millis(0..=500)).await;
        }
    }
}

/// Damages a file of a node that is down. The node may refuse to start, keep a shard red, or not
/// need that bit, but must give no wrong answer. Nor may it make things worse: the bit is flipped
/// back afterwards, and then everything must be there.
pub async fn flip_a_bit(cluster: &Cluster, client: &Client<'_>, indices: &[&'static str]) {
    let machine = cluster.any_machine();
    let bit = machine.disk.random_bit();
    machine.disk.flip(&bit);
    match machine.start().await {
        Err(refusal) => {
            let file = bit.path.display().to_string();
            assert!(
                refusal.contains(&file),
                "REOPEN: {file} is damaged, but the node says: {refusal}"
            );
            trace::count("flipped bit: start refused");
        }
        Ok(()) => {
            trace::count(match cluster.wait_until_healthy().await {
                Ok(()) => "flipped bit: not needed",
                Err(_) => "flipped bit: shard red",
            });
            for index in indices {
                client.read_everything(index).await;
            }
            client.check();
            cluster.stop(machine).await;
        }
    }
    machine.disk.flip(&bit);
}
