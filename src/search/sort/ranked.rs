//! A shard's best documents with their sort values, and the merging of several such lists.

use std::cmp::Ordering;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Sort, SortValue};
use crate::search::view::DocNumber;

/// In no particular order: only the page that is asked for ever gets sorted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ranked {
    /// For each key, the value of each document.
    pub(super) columns: Vec<Vec<SortValue>>,
    pub(super) docs: Vec<DocNumber>,
    /// Zero where the search needs no scores.
    pub(super) scores: Vec<f32>,
}

/// A place in a shard's order of hits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub values: Vec<SortValue>,
    pub doc: DocNumber,
}

/// A document, as a list and a row in it.
#[derive(Clone, Copy)]
struct Entry {
    /// Decides most comparisons without a look at the lists.
    first_word: u64,
    list: u32,
    row: u32,
}

impl Ranked {
    pub fn is_empty(&self) -> bool {
        self.docs.is_empty()
    }

    pub fn position(&self, row: usize) -> Position {
        Position {
            values: self.columns.iter().map(|column| column[row].clone()).collect(),
            doc: self.docs[row],
        }
    }

    pub fn doc(&self, row: usize) -> DocNumber {
        self.docs[row]
    }

    pub fn score(&self, row: usize) -> f32 {
        self.scores[row]
    }

    pub fn best_score(&self) -> Option<f32> {
        self.scores.iter().copied().reduce(f32::max)
    }

    /// The list and the row of each document whose rank among all `lists` is in `ranks`, in order.
    pub fn page(lists: &[&Ranked], sort: &Sort, ranks: Range<usize>) -> Vec<(usize, usize)> {
        let first_key = &sort.keys[0];
        let mut entries = Vec::with_capacity(lists.iter().map(|list| list.docs.len()).sum());
        for (list, values) in
            (0..).zip(lists).filter_map(|(list, ranked)| Some((list, ranked.columns.first()?)))
        {
            entries.extend((0..).zip(values).map(|(row, value)| {
                let first_word =
                    value.word().map_or(first_key.missing_word(), |word| first_key.direct(word));
                Entry { first_word, list, row }
            }));
        }
        let compare = |left: &Entry, right: &Entry| {
            left.first_word
                .cmp(&right.first_word)
                .then_with(|| compare_in_full(lists, sort, left, right))
        };

        if ranks.end < entries.len() {
            entries.select_nth_unstable_by(ranks.end, compare);
            entries.truncate(ranks.end);
        }
        if ranks.start >= entries.len() {
            return Vec::new();
        }
        if ranks.start > 0 {
            entries.select_nth_unstable_by(ranks.start, compare);
        }
        let page = &mut entries[ranks.start..];
        page.sort_unstable_by(compare);
        page.iter().map(|entry| (entry.list as usize, entry.row as usize)).collect()
    }

    /// The best `limit` of lists from one shard, which come in the order of their documents.
    pub(in crate::search) fn merge(lists: Vec<Ranked>, sort: &Sort, limit: usize) -> Ranked {
        let lists = match <[Ranked; 1]>::try_from(lists) {
            Ok([only]) => return only,
            Err(lists) => lists,
        };
        let best = Ranked::page(&lists.iter().collect::<Vec<_>>(), sort, 0..limit);
        let best = || best.iter().map(|&(list, row)| (&lists[list], row));
        let column =
            |key: usize| best().map(|(list, row)| list.columns[key][row].clone()).collect();
        Ranked {
            columns: (0..sort.keys.len()).map(column).collect(),
            docs: best().map(|(list, row)| list.docs[row]).collect(),
            scores: best().map(|(list, row)| list.scores[row]).collect(),
        }
    }
}

fn compare_in_full(lists: &[&Ranked], sort: &Sort, left: &Entry, right: &Entry) -> Ordering {
    let (left_list, right_list) = (lists[left.list as usize], lists[right.list as usize]);
    let (left_row, right_row) = (left.row as usize, right.row as usize);
    for (key, (left, right)) in
        sort.keys.iter().zip(left_list.columns.iter().zip(&right_list.columns))
    {
        let order = key.compare(&left[left_row], &right[right_row]);
        if order.is_ne() {
            return order;
        }
    }
    (left.list, left_list.docs[left_row]).cmp(&(right.list, right_list.docs[right_row]))
}
