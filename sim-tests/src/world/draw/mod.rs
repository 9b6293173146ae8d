//! Draws the plan of a seed.
//!
//! Each seed has its own mix of operations, faults and settings, and leaves the others out.

mod blows;
mod chores;
mod custody;
mod ledger;
mod searches;
mod settings;
mod traffic;

use super::plan::{Action, Ending, Index, NodePlan, Opening, Plan, Round, Step};
use crate::dice;
use crate::host::{self, Clock};
use blows::{Blows, lasting_fault};
use chores::Chores;
use settings::Settings;
use traffic::Traffic;

const ROUNDS: usize = 3;
const OPERATIONS_PER_ROUND: usize = 340;
const DAY_MS: usize = 24 * 3600 * 1000;

impl Plan {
    pub fn draw(seed: u64) -> Plan {
        dice::seed(seed);
        let nodes = nodes();
        let settings = Settings::draw(count(&nodes, "data"));
        let lasting = &[Index::Logs, Index::Events][..dice::pick(&[1, 1, 1, 2])];
        let chores = Chores::draw(lasting, nodes.len(), &settings);
        let indices = [lasting, chores.scratch()].concat();
        let mut traffic = Traffic::draw(&indices, nodes.len(), settings.is_hectic);
        let blows = Blows::draw(nodes.len());
        let openings = openings(&nodes, &settings);

        let ledger = ledger::setup(&settings);
        let [has_repository, is_secured, has_mirror] = [5, 6, 6].map(dice::one_in);
        let rounds = (1..=ROUNDS).map(|round| {
            let opening = dice::pick(&openings);
            let calm_ms = match opening {
                // Time for the others to notice.
                Some(Opening::Lose(..)) => 5000,
                _ => dice::between(100..=1500),
            };
            let mut steps = blows.round(calm_ms);
            let length_ms = steps.last().map_or(0, |step| step.at_ms as usize) + 3000;
            steps.extend(scatter(chores.per_round(), length_ms, || chores.next()));
            steps.extend(traffic.round(OPERATIONS_PER_ROUND, length_ms));
            steps.extend(ledger.iter().flat_map(|it| ledger::round(it, nodes.len(), length_ms)));
            if has_repository {
                steps.extend(custody::snapshots(lasting, nodes.len(), length_ms));
            }
            if is_secured {
                steps.extend(custody::keys(length_ms));
            }
            steps.sort_by_key(|step| step.at_ms);
            Round { opening, is_audited: round < ROUNDS && dice::one_in(4), steps }
        });
        use Ending::*;
        Plan {
            seed,
            rounds: rounds.collect(),
            nodes,
            ledger,
            has_repository,
            is_secured,
            has_mirror,
            longest_latency_ms: dice::pick(&[1, 5, 10, 40]),
            fault_points: host::some_fault_points(),
            indices: lasting.iter().map(|index| (*index, settings.for_index())).collect(),
            ending: dice::pick(&[Quiet, Quiet, Blackout, Blackout, FlippedBits, LostShard]),
        }
    }
}

fn scatter(count: usize, length_ms: usize, mut next: impl FnMut() -> Action) -> Vec<Step> {
    (0..count).map(|_| Step { at_ms: dice::below(length_ms) as u64, action: next() }).collect()
}

/// How many nodes that are always there have `role`.
fn count(nodes: &[NodePlan], role: &str) -> usize {
    nodes.iter().filter(|node| !node.is_spare && node.roles.contains(role)).count()
}

fn nodes() -> Vec<NodePlan> {
    const BOTH: &str = "master,data";
    // Most are small. In those a fault hits the shard that has the traffic, and a run costs less.
    let size = match dice::one_in(8) {
        true => dice::pick(&[5, 5, 6, 7]),
        false => dice::pick(&[1, 1, 2, 2, 3, 3, 3, 3, 3, 4]),
    };
    let roles: &[&str] = match dice::one_in(2) {
        true => &[BOTH],
        false => &[BOTH, BOTH, "data", "data", "master", "master,voting_only,data", ""],
    };
    let has_wrong_clocks = !dice::one_in(3);
    let node = |roles: &str, is_spare| {
        let offset_ms = dice::below(2 * DAY_MS) as i64 - DAY_MS as i64;
        let wrong = Clock { rate: dice::between(900..=1100) as u32, offset_ms };
        let clock = if has_wrong_clocks { wrong } else { Clock::default() };
        NodePlan { roles: roles.to_owned(), clock, is_spare }
    };

    let mut nodes = vec![node(BOTH, false)];
    while nodes.len() < size {
        let odds = if nodes.len() >= 3 { 2 } else { 8 };
        let is_first_spare = count(&nodes, "data") >= 2 && dice::one_in(odds);
        let follows_a_spare = nodes.iter().any(|node| node.is_spare);
        nodes.push(match follows_a_spare || is_first_spare {
            // Fewer than three voters can't let one of them go.
            true if count(&nodes, "master") < 3 => node("data", true),
            true => node(dice::pick(&[BOTH, "data"]), true),
            false => node(dice::pick(roles), false),
        });
    }
    nodes
}

/// Each is in here once for each share that it has of the rounds.
fn openings(nodes: &[NodePlan], settings: &Settings) -> Vec<Option<Opening>> {
    let mut openings = Vec::new();
    for spare in (0..nodes.len()).filter(|node| nodes[*node].is_spare) {
        openings
            .extend([Opening::Join(spare), Opening::Join(spare), Opening::Leave(spare)].repeat(2));
    }
    let (voters, voting_only) = (count(nodes, "master"), count(nodes, "voting_only"));
    if voters >= 3 && voters - voting_only >= 2 && settings.has_replicas() {
        let any = || dice::below(nodes.len());
        openings.extend(dice::subset(&[
            Opening::Wipe(any()),
            Opening::FlipBit(any()),
            Opening::Lose(any(), lasting_fault()),
            Opening::Lose(any(), lasting_fault()),
        ]));
        if nodes.len() >= 5 {
            openings.push(Opening::LoseTwo([(); 2].map(|()| (any(), lasting_fault()))));
        }
    }
    openings.into_iter().map(Some).chain([None; 3]).collect()
}
