//! Joins neighbouring words into one token.

use std::iter::repeat_n;

use compact_str::CompactStringExt;

use super::Filter;
use crate::analysis::options::Options;
use crate::analysis::{Limits, Token, Tokens};
use crate::error::Result;

const LARGEST_SIZE: usize = 100;

struct Shingles {
    min: usize,
    max: usize,
    with_words: bool,
    with_words_if_alone: bool,
    separator: String,
    /// Stands for a word that was dropped.
    filler: String,
}

/// A word, or the offset at which one is missing.
type Slot<'a> = Result<&'a Token, usize>;

pub(super) fn build(options: &mut Options, limits: Limits) -> Result<Filter> {
    let min = options.number("min_shingle_size", 2, 2..=LARGEST_SIZE)?;
    let shingles = Shingles {
        min,
        max: options.number("max_shingle_size", 2, min..=LARGEST_SIZE)?,
        with_words: options.flag("output_unigrams", true)?,
        with_words_if_alone: options.flag("output_unigrams_if_no_shingles", false)?,
        separator: options.text_or("token_separator", " ")?,
        filler: options.text_or("filler_token", "_")?,
    };
    let (spread, limit) =
        (shingles.max - min + usize::from(shingles.with_words), limits.shingle_diff);
    if spread > limit {
        return Err(options.invalid(format_args!(
            "its sizes may differ by at most [{limit}], counting 1 for [output_unigrams], but \
             differ by [{spread}]. The setting [index.max_shingle_diff] changes this limit"
        )));
    }
    Ok(Filter::new(move |tokens| shingles.apply(tokens)))
}

impl Shingles {
    fn apply(&self, tokens: Tokens) -> Result<Tokens> {
        let (slots, mut output) = (self.slots(&tokens), Tokens::default());
        if slots.len() < self.min && self.with_words_if_alone {
            return Ok(tokens);
        }
        for start in 0..slots.len() {
            let position = output.positions();
            if let (Ok(word), true) = (slots[start], self.with_words) {
                output.push(Token { position, length: 1, ..word.clone() })?;
            }
            let windows = (self.min..=self.max).map_while(|size| slots.get(start..start + size));
            for window in windows.filter(|window| window.iter().any(Result::is_ok)) {
                output.push(Token { position, ..self.join(window) })?;
            }
        }
        Ok(output)
    }

    fn slots<'a>(&self, tokens: &'a Tokens) -> Vec<Slot<'a>> {
        let (mut slots, mut next_position) = (Vec::new(), 0);
        let gap = |from: u32, to: u32| (to.saturating_sub(from) as usize).min(self.max - 1);
        for token in tokens.as_slice() {
            slots.extend(repeat_n(Err(token.offsets.start), gap(next_position, token.position)));
            slots.push(Ok(token));
            next_position = token.position + 1;
        }
        let end = tokens.as_slice().last().map_or(0, |last| last.offsets.end);
        slots.extend(repeat_n(Err(end), gap(next_position, tokens.positions())));
        slots
    }

    fn join(&self, window: &[Slot<'_>]) -> Token {
        let words = window.iter().map(|slot| slot.map_or(self.filler.as_str(), |word| &word.text));
        let offsets = |slot: Slot<'_>| slot.map_or_else(|at| at..at, |word| word.offsets.clone());
        let (start, end) = (offsets(window[0]).start, offsets(window[window.len() - 1]).end);
        let length = if self.with_words { window.len() } else { window.len() - self.min + 1 };
        let token = Token::new(words.join_compact(&self.separator), start..end.max(start));
        Token { length: length as u32, kind: "shingle", ..token }
    }
}
