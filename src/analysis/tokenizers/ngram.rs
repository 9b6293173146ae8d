//! Every stretch of a few characters, or only those at the start of a word.

use std::ops::Range;
use std::sync::Arc;

use super::Tokenizer;
use super::runs::{CharSet, runs};
use crate::analysis::Limits;
use crate::analysis::options::Options;
use crate::error::Result;

const LONGEST_GRAM: usize = 32_766;

/// In characters.
#[derive(Clone, Copy)]
pub(in crate::analysis) struct GramSizes {
    pub min: usize,
    pub max: usize,
    only_at_edge: bool,
}

impl GramSizes {
    /// Grams at the edge are few, and so have no `limits`.
    pub fn take(options: &mut Options, limits: Option<Limits>) -> Result<GramSizes> {
        let min = options.number("min_gram", 1, 1..=LONGEST_GRAM)?;
        let max = options.number("max_gram", 2, min..=LONGEST_GRAM)?;
        match limits {
            Some(Limits { ngram_diff, .. }) if max - min > ngram_diff => Err(options.invalid(format_args!(
                "[max_gram] may be at most [{ngram_diff}] above [min_gram], but is [{}] above it. \
                 The setting [index.max_ngram_diff] changes this limit",
                max - min
            ))),
            _ => Ok(GramSizes { min, max, only_at_edge: limits.is_none() }),
        }
    }

    /// By their start, and then by their length.
    pub fn grams(self, word: &str) -> impl Iterator<Item = Range<usize>> {
        let starts = word.char_indices().take(if self.only_at_edge { 1 } else { usize::MAX });
        starts.flat_map(move |(start, _)| {
            let ends =
                word[start..].char_indices().map(move |(at, char)| start + at + char.len_utf8());
            ends.take(self.max).skip(self.min - 1).map(move |end| start..end)
        })
    }
}

pub(super) fn build(options: &mut Options, limits: Option<Limits>) -> Result<Tokenizer> {
    let sizes = GramSizes::take(options, limits)?;
    let classes = options.list("token_chars")?.unwrap_or_default();
    let (mut chosen, custom) = (CharSet::default(), options.text("custom_token_chars")?);
    for class in &classes {
        match &custom {
            Some(custom) if class == "custom" => chosen.chars.extend(custom.chars()),
            _ if chosen.add_class(class) => {}
            _ => {
                return Err(options.invalid(format_args!(
                    "[token_chars] has [{class}], but takes letter, digit, whitespace, punctuation, \
                     symbol, and custom with [custom_token_chars]"
                )));
            }
        }
    }
    Ok(Arc::new(move |text, tokens| {
        for run in runs(text, usize::MAX, |char| classes.is_empty() || chosen.contains(char)) {
            for gram in sizes.grams(&text[run.clone()]) {
                tokens.append_part(text, run.start + gram.start..run.start + gram.end)?;
            }
        }
        Ok(())
    }))
}
