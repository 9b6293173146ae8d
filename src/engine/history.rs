//! The outline of a copy's history, by which two copies find where they part.
//!
//! A term has one primary, which gives out each sequence number once, and a replica only ever
//! extends a prefix of its primary's history. So two copies that have an operation with the same
//! term and number agree on all that comes before it.

use serde::{Deserialize, Serialize};

use super::{SeqNo, Stamp};

/// A copy that has been away for more terms than this is rebuilt from files.
const MAX_TERMS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct History {
    /// Each term that wrote something, and its last operation. Oldest first.
    terms: Vec<(u64, SeqNo)>,
}

impl History {
    pub fn max_seq_no(&self) -> SeqNo {
        self.terms.last().map_or(SeqNo::NONE, |&(_, last)| last)
    }

    pub fn outline(&self) -> Vec<(u64, i64)> {
        self.terms.iter().map(|&(term, last)| (term, last.0)).collect()
    }

    pub(super) fn record(&mut self, stamp: Stamp) {
        match self.terms.last_mut() {
            Some((term, last)) if *term == stamp.primary_term => *last = stamp.seq_no,
            _ => self.terms.push((stamp.primary_term, stamp.seq_no)),
        }
        if self.terms.len() > MAX_TERMS {
            self.terms.remove(0);
        }
    }

    /// The last operation that both are known to have.
    pub fn common_prefix(&self, other: &History) -> SeqNo {
        let shared = |&(term, ours): &(u64, SeqNo)| {
            other
                .terms
                .iter()
                .find(|(theirs, _)| *theirs == term)
                .map(|&(_, theirs)| ours.min(theirs))
        };
        self.terms.iter().rev().find_map(shared).unwrap_or(SeqNo::NONE)
    }

    pub(super) fn up_to(&self, seq_no: SeqNo) -> History {
        let whole = self.terms.partition_point(|&(_, last)| last <= seq_no);
        let mut history = History { terms: self.terms[..whole].to_vec() };
        if history.max_seq_no() < seq_no {
            history.terms.extend(self.terms.get(whole).map(|&(term, _)| (term, seq_no)));
        }
        history
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One operation in each of these terms.
    fn history(terms: &[u64]) -> History {
        let mut history = History::default();
        for (seq_no, &primary_term) in (0..).zip(terms) {
            history.record(Stamp { seq_no: SeqNo(seq_no), primary_term, version: 1 });
        }
        history
    }

    #[test]
    fn copies_part_where_their_terms_first_differ() {
        for (ours, theirs, common) in [
            (&[1, 1, 1][..], &[1, 1][..], 1),
            (&[1, 1, 1, 1], &[1, 1, 2, 2, 2], 1),
            (&[1, 2, 2], &[1, 1, 3], 0),
            (&[1, 1], &[4, 4], -1),
            (&[], &[1], -1),
        ] {
            assert_eq!(history(ours).common_prefix(&history(theirs)), SeqNo(common));
            assert_eq!(history(theirs).common_prefix(&history(ours)), SeqNo(common));
        }
    }

    #[test]
    fn a_prefix_has_the_outline_that_it_had_at_the_time() {
        let terms = [1, 1, 3, 3, 3, 4];
        for length in 0..=terms.len() {
            assert_eq!(history(&terms).up_to(SeqNo(length as i64 - 1)), history(&terms[..length]));
        }
    }
}
