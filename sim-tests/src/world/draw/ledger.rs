//! Draws what is done to the ledger.

use super::scatter;
use super::settings::Settings;
use crate::client::{LedgerSetup, TaskOptions};
use crate::dice;
use crate::model::{KINDS, Work};
use crate::world::plan::{Action, Chore, Operation, Step};

const OPERATIONS_PER_ROUND: usize = 40;
/// Its users have numbers of their own.
const FIRST_USER: usize = 100;

pub fn setup(settings: &Settings) -> Option<LedgerSetup> {
    let mut settings = settings.for_index();
    settings["index.translog.durability"] = "request".into();
    // Each generation costs as much as an index.
    settings["index.number_of_shards"] = dice::pick(&["1", "1", "2"]).into();
    dice::one_in(4).then(|| LedgerSetup { is_stream: dice::one_in(3), settings })
}

pub fn round(setup: &LedgerSetup, nodes: usize, length_ms: usize) -> Vec<Step> {
    let has_view = !setup.is_stream;
    let mut steps = scatter(OPERATIONS_PER_ROUND, length_ms, || {
        let operation = match dice::below(6) {
            0 if has_view => Operation::LookThroughView,
            1 | 2 => Operation::Annotate,
            _ => Operation::Append,
        };
        Action::User { user: FIRST_USER + dice::below(2), through: dice::below(nodes), operation }
    });
    steps.extend(scatter(dice::between(1..=4), length_ms, || {
        Action::Operator(match dice::below(5) {
            0 => Chore::RollOver { max_docs: dice::one_in(3).then(|| dice::below(10)) },
            1 if has_view => Chore::SwapView { parity: dice::below(2) },
            _ => task(),
        })
    }));
    steps
}

fn task() -> Chore {
    let kind = dice::below(KINDS);
    let work = dice::pick(&[Work::Mark(kind), Work::Mark(kind), Work::Copy(kind), Work::Delete]);
    let options = TaskOptions {
        slices: dice::pick(&[1, 1, 2, 3]),
        page_size: dice::pick(&[1, 3, 100]),
        per_second: dice::one_in(2).then(|| dice::between(3..=20)),
        is_detached: dice::one_in(4),
        cancel_after_ms: dice::one_in(4).then(|| dice::below(500) as u64),
    };
    Chore::RunTask(work, options)
}
