//! The ways through a text's tokens.

use crate::analysis::Token;
use crate::error::Result;
use crate::search::criterion::{MAX_CLAUSES, Slot, too_many_clauses};

/// Shingles and CJK bigrams span positions too, but overlap so much that their paths are no use.
pub(super) fn is_graph(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.length > 1)
        && !tokens.iter().any(|token| matches!(token.kind, "shingle" | "<DOUBLE>"))
}

/// The tokens of each position, whatever their lengths.
pub(super) fn slots(tokens: &[Token]) -> Vec<Slot> {
    let slot = |stack: &[Token]| Slot {
        position: stack[0].position,
        terms: stack.iter().map(|token| token.text.to_string()).collect(),
    };
    tokens.chunk_by(|left, right| left.position == right.position).map(slot).collect()
}

/// Cuts a graph at each position that all ways pass through.
pub(super) fn sections(tokens: &[Token]) -> Vec<&[Token]> {
    let mut reach = 0;
    let sections = tokens.chunk_by(|left, right| {
        reach = reach.max(left.end_position());
        right.position < reach
    });
    sections.collect()
}

/// Each has a slot for each of its tokens. A dropped token leaves a gap.
pub(super) fn paths(tokens: &[Token]) -> Result<Vec<Vec<Slot>>> {
    let (mut finished, mut slots) = (Vec::new(), 0);
    // Each with the position in the graph that it has reached.
    let mut pending = vec![(Vec::<Slot>::new(), tokens.first().map_or(0, |first| first.position))];
    while let Some((path, reached)) = pending.pop() {
        let ahead = &tokens[tokens.partition_point(|token| token.position < reached)..];
        let Some(next) = ahead.chunk_by(|left, right| left.position == right.position).next()
        else {
            finished.push(path);
            continue;
        };
        let position = path.last().map_or(0, |last| last.position + 1) + next[0].position - reached;
        slots += 1 + (next.len() - 1) * (path.len() + 1);
        if slots > MAX_CLAUSES {
            return Err(too_many_clauses());
        }
        for (token, mut path) in next.iter().rev().zip(std::iter::repeat_n(path, next.len())) {
            path.push(Slot { position, terms: vec![token.text.to_string()] });
            pending.push((path, token.end_position()));
        }
    }
    Ok(finished)
}
