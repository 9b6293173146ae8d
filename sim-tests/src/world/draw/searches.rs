//! Draws what users search for.

use crate::client::{Interruption, Survey};
use crate::dice;
use crate::model::{Aggregation, Query, Scope};
use crate::world::plan::{Index, Operation};

pub struct Searches {
    /// For each index, two surveys that are sent again and again. Only those can meet the cache.
    dashboards: Vec<(Index, Survey)>,
}

impl Searches {
    pub fn draw(indices: &[Index]) -> Searches {
        let dashboard = |index: &Index| {
            let of_everything = Survey { query: Query::All, ..new_survey(*index) };
            [(*index, of_everything), (*index, new_survey(*index))]
        };
        Searches { dashboards: indices.iter().flat_map(dashboard).collect() }
    }

    pub fn search(&self, index: Index) -> Operation {
        use Interruption::*;
        match dice::below(32) {
            0..8 => {
                let (index, survey) = self.survey(index);
                Operation::Survey(index, survey)
            }
            8..12 => {
                let (index, survey) = self.survey(index);
                let after_ms = dice::between(1..=dice::pick(&[4, 40])) as u64;
                let by = dice::pick(&[Cancel, HangUp, Timeout]);
                Operation::Interrupted { index, survey, by, after_ms }
            }
            12 => Operation::MultiSearch(vec![self.survey(index), self.survey(index)]),
            // Collapsing takes a mapped field.
            13 if index != Index::Scratch => Operation::Collapse(index, Query::random()),
            14 if dice::one_in(3) => Operation::ClearCache(index),
            _ => Operation::Search(index, Query::random()),
        }
    }

    pub fn paging(&self, index: Index) -> Operation {
        match dice::below(8) {
            0..3 => {
                let (index, survey) = self.survey(index);
                Operation::PointInTime(index, survey)
            }
            3..5 => Operation::SlicedScroll(index, Query::random(), dice::between(2..=3)),
            _ => Operation::Scroll(index, Query::random()),
        }
    }

    fn survey(&self, index: Index) -> (Index, Survey) {
        if dice::one_in(2) { dice::pick(&self.dashboards) } else { (index, new_survey(index)) }
    }
}

fn new_survey(index: Index) -> Survey {
    let scope = if index == Index::Scratch { Scope::Numbers } else { Scope::Documents };
    let aggregation = Aggregation::random(scope);
    Survey { query: Query::random(), aggregation, has_hits: dice::one_in(2) }
}
