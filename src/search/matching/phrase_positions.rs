//! How often a phrase occurs in one document, given the positions of its terms.
//!
//! An occurrence of a term implies a start for the phrase: its position, less the term's place in
//! the phrase. An exact match is a start that all terms agree on. In a sloppy match the starts are
//! spread by at most the slop, and the match counts as `1 / (1 + spread)`.

use tantivy::DocId;

use super::Window;

/// One place in a sloppy phrase.
pub(super) struct Slot {
    /// Where the document has this slot's term, rising and never empty.
    pub positions: Vec<u32>,
    place: u32,
    /// The same in slots that share a term.
    word: usize,
    /// Which of the positions is being tried.
    at: usize,
}

impl Slot {
    pub fn new(place: u32, word: usize) -> Slot {
        Slot { positions: Vec::new(), place, word, at: 0 }
    }

    fn start_at(&self, index: usize) -> i64 {
        i64::from(self.positions[index]) - i64::from(self.place)
    }

    fn start(&self) -> i64 {
        self.start_at(self.at)
    }

    /// Whether both are trying one occurrence of a term.
    fn collides_with(&self, other: &Slot) -> bool {
        self.word == other.word
            && self.place != other.place
            && self.positions[self.at] == other.positions[other.at]
    }

    /// False once the positions have run out.
    fn step(&mut self) -> bool {
        self.at += 1;
        self.at < self.positions.len()
    }
}

/// A start in one of a window's documents, as one number. So exact matches are found for many
/// documents at once, in a few plain loops.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Start(u64);

impl Start {
    /// For a position less a place, raised so that it is never negative.
    const POSITION_BITS: u32 = 33;

    #[inline]
    pub fn implied_by(doc: DocId, position: u32, place: u32) -> Start {
        let origin = (Window::offset(doc) as u64) << Start::POSITION_BITS;
        Start(origin + u64::from(u32::MAX - place) + u64::from(position))
    }

    /// Of its document in the window.
    #[inline]
    pub fn offset(self) -> usize {
        (self.0 >> Start::POSITION_BITS) as usize
    }
}

/// Keeps the `starts` that `others` has too. Neither may fall.
pub(super) fn keep_common(starts: &mut Vec<Start>, others: &[Start]) {
    let (all, mut own, mut other, mut kept) = (&mut starts[..], 0, 0, 0);
    while let (Some(&start), Some(&others_start)) = (all.get(own), others.get(other)) {
        // Copying every one spares the processor a branch that it can't predict.
        all[kept] = start;
        kept += usize::from(start == others_start);
        own += usize::from(start.0 <= others_start.0);
        other += usize::from(start.0 > others_start.0);
    }
    starts.truncate(kept);
}

/// Sweeps from left to right, as Lucene does and so with its scores: the hindmost slot moves up for
/// as long as it stays hindmost, which makes the spread as small as it gets there. That spread is
/// counted, and the slot moves on past the next.
pub(super) fn sloppy_frequency(slots: &mut [Slot], slop: u32) -> f32 {
    if !take_first_positions(slots) {
        return 0.0;
    }
    let mut frequency = 0.0;
    loop {
        let order = |&index: &usize| (slots[index].start(), slots[index].place);
        let hindmost = (0..slots.len()).min_by_key(order).expect("a phrase has terms");
        let others = (0..slots.len()).filter(|&index| index != hindmost);
        let next = others.map(|index| slots[index].start()).min().expect("a phrase has two terms");

        let mut spread = i64::MAX;
        let mut exhausted = false;
        while !exhausted && slots[hindmost].start() <= next {
            let foremost = slots.iter().map(Slot::start).max().expect("a phrase has terms");
            spread = spread.min(foremost - slots[hindmost].start());
            exhausted = !advance(slots, hindmost);
        }
        if spread <= i64::from(slop) {
            frequency += 1.0 / (1.0 + spread as f32);
        }
        if exhausted {
            return frequency;
        }
    }
}

/// A term that the phrase repeats needs an occurrence for each of its slots.
fn take_first_positions(slots: &mut [Slot]) -> bool {
    slots.iter_mut().for_each(|slot| slot.at = 0);
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for index in 0..slots.len() {
            let place = slots[index].place;
            while slots.iter().any(|it| it.place < place && it.collides_with(&slots[index])) {
                if !slots[index].step() {
                    return false;
                }
                is_settled = false;
            }
        }
    }
    true
}

/// Moves a slot to its next position. If that is taken by a repeat of its term, the later of the
/// two slots makes way. False once one of them runs out.
fn advance(slots: &mut [Slot], mut moving: usize) -> bool {
    while slots[moving].step() {
        match slots.iter().position(|other| other.collides_with(&slots[moving])) {
            Some(other) if slots[other].place > slots[moving].place => moving = other,
            Some(_) => {}
            None => return true,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a word.
    fn slots(phrase: &str, text: &str) -> Vec<Slot> {
        let slot = |(place, letter): (u32, char)| Slot {
            positions: text.match_indices(letter).map(|(at, _)| at as u32).collect(),
            ..Slot::new(place, letter as usize)
        };
        (0..).zip(phrase.chars()).map(slot).collect()
    }

    fn exact_frequency(slots: &[Slot]) -> usize {
        let starts = |slot: &Slot| {
            Vec::from_iter(slot.positions.iter().map(|&at| Start::implied_by(7, at, slot.place)))
        };
        let mut common = starts(&slots[0]);
        slots[1..].iter().for_each(|slot| keep_common(&mut common, &starts(slot)));
        common.iter().filter(|start| start.offset() == 7).count()
    }

    #[test]
    fn exact_matches_may_overlap() {
        assert_eq!(exact_frequency(&slots("ab", "abxbaab")), 2);
        assert_eq!(exact_frequency(&slots("aa", "aaaa")), 3);
        assert_eq!(exact_frequency(&slots("aba", "abba")), 0);
    }

    #[test]
    fn a_gap_takes_one_move_and_a_swap_two() {
        assert_eq!(sloppy_frequency(&mut slots("ab", "axb"), 1), 0.5);
        assert_eq!(sloppy_frequency(&mut slots("ab", "ba"), 1), 0.0);
        assert_eq!(sloppy_frequency(&mut slots("ab", "ba"), 2), 1.0 / 3.0);
        assert_eq!(sloppy_frequency(&mut slots("ab", "aabxxxaxb"), 1), 1.5);
    }

    #[test]
    fn one_occurrence_cannot_fill_two_slots() {
        assert_eq!(sloppy_frequency(&mut slots("aa", "xax"), 5), 0.0);
        assert_eq!(sloppy_frequency(&mut slots("aa", "axa"), 5), 0.5);
        assert_eq!(sloppy_frequency(&mut slots("aba", "abxxxa"), 2), 0.0);
    }
}
