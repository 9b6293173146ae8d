//! Draws what an operator does to keep the data safe: snapshots, and API keys.

use keelson::simulator::Moment;

use super::scatter;
use crate::dice;
use crate::disk::Crash;
use crate::host::Cut;
use crate::world::plan::{Action, Blow, Chore, Fault, Index, Shape, Step, Victim};

pub fn snapshots(lasting: &[Index], nodes: usize, length_ms: usize) -> Vec<Step> {
    let mut steps = scatter(dice::between(1..=4), length_ms, || {
        Action::Operator(match dice::below(6) {
            0 | 1 => Chore::DeleteSnapshot(dice::below(8)),
            2 => Chore::Restore(dice::below(8)),
            _ => Chore::TakeSnapshot { index: dice::pick(lasting), waits: !dice::one_in(3) },
        })
    });
    if dice::one_in(2) {
        let at_ms = steps[0].at_ms;
        let victim = dice::pick(&[Victim::AtTheMoment, Victim::Node(dice::below(nodes))]);
        let (moment, after_ms) = (Some(Moment::Snapshot), dice::below(30) as u64);
        let blow = Blow { moment, after_ms, victim, fault: fault(nodes) };
        steps.insert(0, Step { at_ms, action: Action::Fate(blow) });
    }
    steps
}

fn fault(nodes: usize) -> Fault {
    let crash = dice::pick(&[Crash::Kill, Crash::PowerCut]);
    let faults = [
        Fault::Blackout,
        Fault::CrashAtDiskCall { calls: dice::below(40), crash },
        Fault::CrashAfterNames { changes: dice::below(4), crash },
        Fault::DiskErrors { one_in: 8 },
        Fault::Pause,
        Fault::Partition(Shape::Isolated, Cut::Silent),
    ];
    dice::pick(&faults[..faults.len() - usize::from(nodes == 1)])
}

pub fn keys(length_ms: usize) -> Vec<Step> {
    scatter(dice::between(1..=2), length_ms, || {
        Action::Operator(dice::pick(&[Chore::CreateKey, Chore::InvalidateKey(dice::below(4))]))
    })
}
