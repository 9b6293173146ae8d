//! Draws what the operator does.

use super::settings::Settings;
use crate::dice;
use crate::model::Source;
use crate::world::plan::{Action, Chore, Index};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Scratch,
    Setting,
    Replicas,
    Field,
    Move,
    Drain,
    Throttle,
}

pub struct Chores<'a> {
    kinds: Vec<Kind>,
    lasting: &'a [Index],
    nodes: usize,
    settings: &'a Settings,
}

impl<'a> Chores<'a> {
    pub fn draw(lasting: &'a [Index], nodes: usize, settings: &'a Settings) -> Chores<'a> {
        use Kind::*;
        let mut kinds = dice::subset(&[Setting, Replicas, Field]);
        if dice::one_in(4) {
            kinds.extend([Scratch, Scratch]);
        }
        if nodes > 1 {
            kinds.extend(dice::subset(&[Move, Move, Drain, Throttle]));
        }
        Chores { kinds, lasting, nodes, settings }
    }

    /// The scratch index, if this world has it.
    pub fn scratch(&self) -> &'static [Index] {
        if self.kinds.contains(&Kind::Scratch) { &[Index::Scratch] } else { &[] }
    }

    pub fn per_round(&self) -> usize {
        dice::between(0..=self.kinds.len())
    }

    pub fn next(&self) -> Action {
        let (index, any_node) = (dice::pick(self.lasting), || dice::below(self.nodes));
        let change = |(name, value)| Chore::ChangeSetting(index, name, value);
        Action::Operator(match dice::pick(&self.kinds) {
            Kind::Scratch if dice::one_in(5) => {
                Chore::CloseScratch { for_ms: dice::below(500) as u64 }
            }
            Kind::Scratch if dice::one_in(2) => Chore::DeleteScratch,
            Kind::Scratch => Chore::CreateScratch(self.settings.for_index()),
            Kind::Setting => change(self.settings.any_change()),
            Kind::Replicas => change(self.settings.change_of_replicas()),
            // Users' writes race to add the same fields.
            Kind::Field => Chore::AddField(index, Source::dynamic_field()),
            Kind::Move => {
                Chore::Move { index, shard: dice::below(6), from: any_node(), to: any_node() }
            }
            Kind::Drain => Chore::Drain { node: any_node(), for_ms: dice::below(3000) as u64 },
            // A slow recovery gives faults the time to hit it.
            Kind::Throttle => Chore::ThrottleRecoveries(dice::pick(&["50kb", "40mb"]).to_owned()),
        })
    }
}
