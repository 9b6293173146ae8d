//! Draws what goes wrong.

use keelson::simulator::Moment;

use super::DAY_MS;
use crate::dice;
use crate::disk::Crash;
use crate::host::Cut;
use crate::world::plan::{Action, Blow, Fault, Shape, Step, Victim};

type Draw = fn() -> Fault;

const OF_A_MACHINE: [Draw; 15] = [
    || Fault::Stop,
    || Fault::Crash(Crash::Kill),
    || Fault::Crash(Crash::PowerCut),
    || Fault::Blackout,
    || Fault::Pause,
    || Fault::CrashAtDiskCall { calls: up_to(&[8, 80]), crash: Crash::Kill },
    || Fault::CrashAtDiskCall { calls: up_to(&[8, 80]), crash: Crash::PowerCut },
    || Fault::CrashAfterNames { changes: up_to(&[1, 6]), crash: Crash::Kill },
    || Fault::CrashAfterNames { changes: up_to(&[1, 6]), crash: Crash::PowerCut },
    || Fault::DiskErrors { one_in: dice::pick(&[1, 4, 16]) },
    || Fault::FailedSyncs { one_in: dice::pick(&[1, 4, 16]) },
    || Fault::DiskFull { room: up_to(&[4000]) },
    || Fault::DiskCrowded { percent: dice::pick(&[87, 92, 97]) },
    || Fault::DiskStall { for_ms: up_to(&[500, 8000]) as u64 },
    || Fault::ClockJump { by_ms: dice::pick(&[-1, 1]) * up_to(&[5000, 365 * DAY_MS]) as i64 },
];

const OF_THE_NETWORK: [Draw; 8] = [
    || Fault::Vanish,
    || Fault::Partition(Shape::Isolated, cut()),
    || Fault::Partition(dice::pick(&[Shape::Halves, Shape::OneLink]), cut()),
    || Fault::Partition(Shape::Bridged, cut()),
    || Fault::Partition(dice::pick(&[Shape::Mute, Shape::Deaf]), cut()),
    || Fault::Flapping {
        shape: dice::pick(&[Shape::Isolated, Shape::Halves, Shape::Mute, Shape::OneLink]),
        cut: cut(),
        period_ms: dice::pick(&[50, 400, 1500]),
        times: dice::between(2..=4),
    },
    || Fault::SlowLinks { by_ms: up_to(&[100, 1500]) as u64 },
    || Fault::ResetConnections,
];

/// One that takes a node out of the cluster for as long as it is not healed.
pub fn lasting_fault() -> Fault {
    dice::pick(&[
        Fault::Crash(Crash::PowerCut),
        Fault::Pause,
        Fault::DiskErrors { one_in: 1 },
        Fault::FailedSyncs { one_in: 1 },
        Fault::Partition(Shape::Isolated, cut()),
        Fault::Partition(Shape::Mute, Cut::Silent),
        // It goes on asking for votes, and never gets an answer.
        Fault::Partition(Shape::Deaf, Cut::Silent),
    ])
}

/// Now a small number, and now a large one.
fn up_to(limits: &[usize]) -> usize {
    dice::between(0..=dice::pick(limits))
}

fn cut() -> Cut {
    dice::pick(&[Cut::Refusing, Cut::Silent])
}

pub struct Blows {
    faults: Vec<Draw>,
    moments: Vec<Moment>,
    nodes: usize,
}

impl Blows {
    pub fn draw(nodes: usize) -> Blows {
        use Moment::*;
        let (mut all, mut moments) =
            (OF_A_MACHINE.to_vec(), vec![Flush, Merge, BetweenQueryAndFetch]);
        if nodes > 1 {
            all.extend(OF_THE_NETWORK);
            moments.extend([Recovery, Resync, HandOver].repeat(2));
        }
        let mut faults = dice::subset(&dice::subset(&all));
        faults.push(dice::pick(&all));
        Blows { faults, moments: dice::subset(&moments), nodes }
    }

    /// One blow, or several that each hit the recovery from the last.
    pub fn round(&self, first_ms: usize) -> Vec<Step> {
        let (mut steps, mut at_ms) = (Vec::new(), first_ms);
        let mut add = |blow, then_ms| {
            steps.push(Step { at_ms: at_ms as u64, action: Action::Fate(blow) });
            at_ms += then_ms;
        };
        let heal = Blow { moment: None, after_ms: 0, victim: Victim::Node(0), fault: Fault::Heal };
        for left in (0..dice::pick(&[1, 2, 2, 3, 4])).rev() {
            add(self.blow(), up_to(&[100, 1000, 5000, 5000]));
            if left == 0 || dice::one_in(2) {
                add(heal, up_to(&[200, 2000]));
            }
        }
        steps
    }

    fn blow(&self) -> Blow {
        let fault = dice::pick(&self.faults)();
        if matches!(fault, Fault::CrashAfterNames { .. }) && dice::one_in(2) {
            return Blow {
                moment: Some(Moment::Flush),
                after_ms: 0,
                victim: Victim::AtTheMoment,
                fault,
            };
        }
        let is_aimed = !self.moments.is_empty() && dice::one_in(3);
        let any = Victim::Node(dice::below(self.nodes));
        let victim = match is_aimed && !dice::one_in(3) {
            true => Victim::AtTheMoment,
            false => dice::pick(&[any, any, Victim::Master, Victim::NewestPrimary]),
        };
        let moment = is_aimed.then(|| dice::pick(&self.moments));
        Blow { moment, after_ms: up_to(&[0, 10, 60]) as u64, victim, fault }
    }
}
