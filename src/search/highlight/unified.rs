//! The default highlighter. A fragment is as many whole sentences as fit its size, or the words
//! around a match in a longer one. Fragments are ranked by BM25, as if each were a document.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::boundaries::Boundaries;
use super::options::{Scanner, Settings};
use super::passage::{Fragment, Passage, Span};

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// What Lucene takes for the length of an average sentence.
const PIVOT: f32 = 87.0;

pub(super) fn fragments<'a>(
    passages: &'a [Passage<'a>],
    settings: &Settings<'_>,
    is_keyword: bool,
) -> Vec<Fragment<'a>> {
    let mut fragments = Vec::new();
    for passage in passages.iter().filter(|passage| !passage.spans.is_empty()) {
        if is_keyword || settings.fragment_count.is_none() {
            fragments.push(passage.fragment(0..passage.len()));
        } else if settings.scanner == Some(Scanner::Word) {
            let words = Boundaries::of_words(passage);
            fragments.extend(cut(passage, &mut |at| words.before(at + 1)..words.after(at)));
        } else {
            fragments.extend(cut_at_sentences(passage, settings.fragment_size));
        }
    }
    let frequencies = frequencies(&mut passages.iter().flat_map(|passage| &passage.spans));
    let length = passages.last().map_or(0, |last| last.offset + last.len());
    for fragment in &mut fragments {
        fragment.score = score(fragment, &frequencies, length);
    }
    Fragment::keep_best(&mut fragments, settings.fragment_count.unwrap_or(usize::MAX));
    fragments
}

/// What a field without a match shows: its first `size` units, and the rest of the last word.
pub(super) fn opening<'a>(passages: &'a [Passage<'a>], size: usize) -> Option<Fragment<'a>> {
    let passage = passages.iter().find(|passage| size > 0 && !passage.text.is_empty())?;
    Some(passage.fragment(0..Boundaries::of_words(passage).after(size)))
}

/// Each span that is in no fragment yet starts one, which `around` its offset delimits.
fn cut<'a>(
    passage: &'a Passage<'a>,
    around: &mut dyn FnMut(usize) -> Range<usize>,
) -> Vec<Fragment<'a>> {
    let mut fragments = Vec::new();
    let mut rest = passage.spans.as_slice();
    while let Some(first) = rest.first() {
        let range = around(first.range.start);
        let spans;
        (spans, rest) = rest.split_at(rest.partition_point(|it| it.range.start < range.end).max(1));
        fragments.push(Fragment { passage, range, spans, score: 0.0 });
    }
    fragments
}

fn cut_at_sentences<'a>(passage: &'a Passage<'a>, size: usize) -> Vec<Fragment<'a>> {
    let sentences = Boundaries::of_sentences(passage);
    if size == 0 {
        return cut(passage, &mut |at| sentences.before(at + 1)..sentences.after(at));
    }
    let words = LazyCell::new(|| Boundaries::of_words(passage));
    // The sentences that are being cut, and how far the last fragment reached into them.
    let (mut window, mut used) = (0..0, 0);
    cut(passage, &mut |at| {
        let next = at + 1;
        if next >= window.end {
            window = sentences.before(next)..sentences.after(at);
            while window.end < passage.len() && sentences.after(window.end) - window.start <= size {
                window.end = sentences.after(window.end);
            }
            used = window.start;
        }
        let mut range = used..window.end;
        if range.len() > size {
            if next > range.start + size {
                range.start = range.start.max(words.before(next - size));
            }
            let reach = next.max(range.start + size);
            if reach < window.end {
                range.end = window.end.min(words.after(reach));
            }
        }
        used = range.end;
        range
    })
}

fn frequencies<'a>(spans: &mut dyn Iterator<Item = &'a Span>) -> BTreeMap<&'a str, f32> {
    let mut frequencies = BTreeMap::new();
    spans.for_each(|span| *frequencies.entry(span.term.as_str()).or_default() += 1.0);
    frequencies
}

/// A term weighs more the rarer it is in the field, and a fragment the earlier it stands.
fn score(fragment: &Fragment<'_>, in_field: &BTreeMap<&str, f32>, field_length: usize) -> f32 {
    let sentences = 1.0 + field_length as f32 / PIVOT;
    let norm = K1 * (1.0 - B + B * fragment.range.len() as f32 / PIVOT);
    let terms = frequencies(&mut fragment.spans.iter()).into_iter().map(|(term, frequency)| {
        let weight = (K1 + 1.0) * ((sentences + 0.5) / (in_field[term] + 0.5)).ln_1p();
        weight * frequency / (frequency + norm)
    });
    let start = (fragment.passage.offset + fragment.range.start) as f32;
    terms.sum::<f32>() * (1.0 + 1.0 / (PIVOT + start).ln())
}
