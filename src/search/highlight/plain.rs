//! The `plain` highlighter cuts a value at each multiple of the fragment size, wherever the matches
//! are, and ranks the pieces by how many different terms they hold.

use std::collections::BTreeSet;

use super::options::Settings;
use super::passage::{Fragment, Passage};

pub(super) fn fragments<'a>(
    passages: &'a [Passage<'a>],
    settings: &Settings<'_>,
) -> Vec<Fragment<'a>> {
    let mut fragments = Vec::new();
    for passage in passages.iter().filter(|passage| !passage.spans.is_empty()) {
        let cuts = cuts(passage, settings);
        let pieces = cuts.windows(2).map(|ends| passage.fragment(ends[0]..ends[1]));
        for mut fragment in pieces.filter(|piece| !piece.spans.is_empty()) {
            let terms: BTreeSet<_> = fragment.spans.iter().map(|span| &span.term).collect();
            fragment.score = terms.len() as f32;
            fragments.push(fragment);
        }
    }
    Fragment::keep_best(&mut fragments, settings.fragment_count.unwrap_or(usize::MAX));
    fragments
}

/// From the start of the passage to its end. Each cut between them is at the end of a token.
fn cuts(passage: &Passage<'_>, settings: &Settings<'_>) -> Vec<usize> {
    let (size, length) = (settings.fragment_size, passage.len());
    let mut cuts = vec![0];
    let mut previous = 0..0;
    for token in passage.tokens.iter().take_while(|_| settings.fragment_count.is_some()) {
        let is_due = token.end >= size * cuts.len() && (1..=token.start).contains(&previous.end);
        // Lucene's `span` fragmenter waits until a phrase is one token behind it.
        let is_unwelcome = || {
            let nearby = passage.fragment(previous.start..token.end).spans;
            nearby.iter().any(|span| span.continues_phrase) || token.end + size / 2 > length
        };
        if is_due && !(settings.keeps_phrases_whole && is_unwelcome()) {
            cuts.push(previous.end);
        }
        previous = token.start..previous.end.max(token.end);
    }
    cuts.push(length);
    cuts
}
