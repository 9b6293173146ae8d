//! The `fvh` highlighter centres a fragment on the matches that fit its size, widens it to the
//! nearest boundaries, and ranks it by the number of matches.

use std::ops::Range;

use super::boundaries::Boundaries;
use super::options::{Scanner, Settings};
use super::passage::{Fragment, Passage};

/// A greater `boundary_max_scan` counts as this.
const MAX_SCAN: usize = 1000;

pub(super) fn fragments<'a>(
    passages: &'a [Passage<'a>],
    settings: &Settings<'_>,
) -> Vec<Fragment<'a>> {
    let mut fragments = Vec::new();
    for passage in passages.iter().filter(|passage| !passage.spans.is_empty()) {
        match settings.fragment_count {
            Some(_) => fragments.extend(cut(passage, settings)),
            None => fragments.push(passage.fragment(0..passage.len())),
        }
    }
    for fragment in &mut fragments {
        fragment.score = fragment.spans.iter().filter(|span| !span.continues_phrase).count() as f32;
    }
    let count = settings.fragment_count.unwrap_or(usize::MAX);
    if settings.by_score {
        Fragment::keep_best(&mut fragments, count);
    }
    fragments.truncate(count);
    fragments
}

fn cut<'a>(passage: &'a Passage<'a>, settings: &Settings<'_>) -> Vec<Fragment<'a>> {
    let size = settings.fragment_size;
    let boundaries = match settings.scanner {
        Some(Scanner::Sentence) => Some(Boundaries::of_sentences(passage)),
        Some(Scanner::Word) => Some(Boundaries::of_words(passage)),
        Some(Scanner::Chars) | None => None,
    };
    let matches = passage.spans.chunk_by(|_, next| next.continues_phrase);
    let mut matches = matches.map(|it| it[0].range.start..it[it.len() - 1].range.end).peekable();
    let (mut fragments, mut used) = (Vec::new(), 0);
    // A match that the last fragment cuts in two is in none.
    while let Some(mut matched) = matches.find(|matched| matched.start >= used) {
        let reach = used.max(matched.start.saturating_sub(settings.margin)) + size;
        while let Some(next) = matches.next_if(|next| next.end <= reach) {
            matched.end = matched.end.max(next.end);
        }
        let start = used.max(matched.start.saturating_sub(size.saturating_sub(matched.len()) / 2));
        used = start + size.max(matched.len());
        let range = match &boundaries {
            Some(boundaries) => boundaries.before(start)..boundaries.after(used),
            None => widen_to_chars(passage, start..used.min(passage.len()), settings),
        };
        fragments.push(Fragment { range, ..passage.fragment(matched) });
    }
    fragments
}

fn widen_to_chars(
    passage: &Passage<'_>,
    Range { start, end }: Range<usize>,
    settings: &Settings<'_>,
) -> Range<usize> {
    let scan = settings.boundary_max_scan.min(MAX_SCAN);
    let is_boundary =
        |at: usize| passage.slice(at..at + 1).contains(|it| settings.boundary_chars.contains(it));
    let before = (start.saturating_sub(scan)..start).rfind(|&at| is_boundary(at));
    let after = (end..passage.len().min(end + scan)).find(|&at| is_boundary(at));
    before.map_or(if start <= scan { 0 } else { start }, |at| at + 1)..after.unwrap_or(end)
}
