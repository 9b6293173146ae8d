//! Sets of terms that are described and not listed: by a prefix, wildcards, a regular expression,
//! or their distance from a word.
//!
//! A pattern reads a term character by character, and knows when no continuation can match. So a
//! walk through a dictionary leaves out whole branches.

mod dfa;
mod edits;
mod expression;
mod regexp;
#[cfg(test)]
mod tests;

use tantivy::postings::TermInfo;
use tantivy_fst::Automaton;

use self::dfa::Dfa;
use self::edits::{Distances, Neighbourhood};
use self::expression::Expression;
pub(crate) use self::expression::Wild;
pub(crate) use self::regexp::{RegexpFlags, RegexpOptions};
use crate::engine::Terms;
use crate::error::Result;
use crate::search::Budget;

pub(crate) struct TermPattern {
    shape: Shape,
    /// Whether anything may follow a match.
    is_prefix: bool,
    /// As `query_string` would spell it.
    pub label: String,
}

enum Shape {
    Literal { chars: Vec<char>, ignores_case: bool },
    Regular(Dfa),
    Near(Neighbourhood),
}

impl TermPattern {
    pub fn prefix(text: &str) -> TermPattern {
        TermPattern::literal(text, false).into_prefix()
    }

    /// As in Elasticsearch, only ASCII letters have a case to ignore.
    pub fn literal(text: &str, ignores_case: bool) -> TermPattern {
        TermPattern::new(
            Shape::Literal { chars: text.chars().collect(), ignores_case },
            text.into(),
        )
    }

    pub fn wildcard(parts: &[Wild], ignores_case: bool) -> Result<TermPattern> {
        let expression = Expression::wildcard(parts, ignores_case);
        let dfa = Dfa::new(&expression, RegexpOptions::MAX_STATES)?;
        Ok(TermPattern::new(Shape::Regular(dfa), parts.iter().map(Wild::spelling).collect()))
    }

    /// In Lucene's syntax.
    pub fn regexp(source: &str, options: RegexpOptions) -> Result<TermPattern> {
        let dfa = Dfa::new(&regexp::parse(source, options)?, options.max_states)?;
        Ok(TermPattern::new(Shape::Regular(dfa), format!("/{source}/")))
    }

    /// Up to two `edits`, none of them in the first `prefix_length` characters.
    pub fn fuzzy(
        text: &str,
        edits: u8,
        prefix_length: usize,
        transpositions: bool,
        is_prefix: bool,
    ) -> TermPattern {
        let shape = Shape::Near(Neighbourhood::new(text, edits, prefix_length, transpositions));
        TermPattern { shape, is_prefix, label: format!("{text}~{edits}") }
    }

    fn new(shape: Shape, label: String) -> TermPattern {
        TermPattern { shape, is_prefix: false, label }
    }

    /// Also matches whatever starts with a match.
    pub fn into_prefix(self) -> TermPattern {
        TermPattern { is_prefix: true, label: self.label + "*", shape: self.shape }
    }

    pub fn matches(&self, term: &[u8]) -> bool {
        self.is_match(&self.read(term))
    }

    /// How close a match is to what was asked for, from 0 or less to 1.
    pub fn similarity(&self, term: &str) -> f32 {
        match (&self.shape, self.read(term.as_bytes()).progress) {
            (Shape::Near(near), Progress::Near(distances)) => near.similarity(&distances),
            _ => 1.0,
        }
    }

    /// Roughly.
    pub fn bytes(&self) -> usize {
        match &self.shape {
            Shape::Regular(dfa) => dfa.bytes(),
            _ => self.label.len() * (1 + size_of::<char>()),
        }
    }

    /// Shows `visit` the matching terms of a dictionary in their order, until it returns false.
    pub fn for_each_in(
        &self,
        index: &Terms,
        budget: &Budget,
        visit: &mut dyn FnMut(&[u8], &TermInfo) -> Result<bool>,
    ) -> Result<()> {
        index.search(Walk { pattern: self, budget }, visit)?;
        budget.check()
    }

    fn read(&self, term: &[u8]) -> Reading {
        term.iter().fold(self.start(), |reading, &byte| self.accept(&reading, byte))
    }

    fn step(&self, progress: Progress, char: u32) -> Progress {
        let next = match (&self.shape, progress) {
            (Shape::Literal { chars, ignores_case }, Progress::At(place)) => {
                let both = chars.get(place as usize).zip(char::from_u32(char));
                let is_same = both.is_some_and(|(&wanted, found)| {
                    wanted == found || (*ignores_case && wanted.eq_ignore_ascii_case(&found))
                });
                is_same.then_some(Progress::At(place + 1))
            }
            (Shape::Regular(dfa), Progress::At(state)) => dfa.next(state, char).map(Progress::At),
            (Shape::Near(near), Progress::Near(row)) => near.next(&row, char).map(Progress::Near),
            _ => None,
        };
        next.map_or(Progress::Failed, |next| self.settle(next))
    }

    fn settle(&self, progress: Progress) -> Progress {
        if self.is_prefix && self.is_complete(&progress) { Progress::Matched } else { progress }
    }

    fn is_complete(&self, progress: &Progress) -> bool {
        match (&self.shape, progress) {
            (Shape::Literal { chars, .. }, Progress::At(place)) => *place as usize == chars.len(),
            (Shape::Regular(dfa), Progress::At(state)) => dfa.accepts(*state),
            (Shape::Near(near), Progress::Near(distances)) => near.contains(distances),
            _ => matches!(progress, Progress::Matched),
        }
    }
}

/// How far a pattern has come in the bytes of a term.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    progress: Progress,
    /// The bits of a character that still lacks `missing` bytes.
    bits: u32,
    missing: u8,
}

#[derive(Clone, Copy)]
enum Progress {
    At(u32),
    Near(Distances),
    /// Whatever follows.
    Matched,
    Failed,
}

impl Automaton for TermPattern {
    type State = Reading;

    fn start(&self) -> Reading {
        let progress = match &self.shape {
            Shape::Literal { .. } => Progress::At(0),
            Shape::Regular(_) => Progress::At(Dfa::START),
            Shape::Near(near) => Progress::Near(near.start()),
        };
        Reading { progress: self.settle(progress), bits: 0, missing: 0 }
    }

    fn is_match(&self, reading: &Reading) -> bool {
        reading.missing == 0 && self.is_complete(&reading.progress)
    }

    fn can_match(&self, reading: &Reading) -> bool {
        !matches!(reading.progress, Progress::Failed)
    }

    fn accept(&self, reading: &Reading, byte: u8) -> Reading {
        if matches!(reading.progress, Progress::Matched | Progress::Failed) {
            return *reading;
        }
        let (bits, missing) = match (reading.missing, byte.leading_ones()) {
            (0, 0) => (byte.into(), 0),
            (0, ones) => (u32::from(byte) & (0x7F >> ones), ones as u8 - 1),
            (missing, _) => (reading.bits << 6 | u32::from(byte & 0x3F), missing - 1),
        };
        let progress =
            if missing == 0 { self.step(reading.progress, bits) } else { reading.progress };
        Reading { progress, bits, missing }
    }
}

/// A pattern that gives up with its request. One that starts with `*` may cross a whole dictionary
/// between two matches.
struct Walk<'a> {
    pattern: &'a TermPattern,
    budget: &'a Budget,
}

impl Automaton for Walk<'_> {
    type State = Reading;

    fn start(&self) -> Reading {
        self.pattern.start()
    }

    fn is_match(&self, reading: &Reading) -> bool {
        self.pattern.is_match(reading)
    }

    fn can_match(&self, reading: &Reading) -> bool {
        self.pattern.can_match(reading) && self.budget.check().is_ok()
    }

    fn accept(&self, reading: &Reading, byte: u8) -> Reading {
        self.pattern.accept(reading, byte)
    }
}
