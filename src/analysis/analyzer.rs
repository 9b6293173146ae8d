//! The way of a text through the stages of an analyzer.

use std::borrow::Cow;

use super::char_filters::CharFilter;
use super::filters::Filter;
use super::tokenizers::Tokenizer;
use super::{POSITION_GAP, Tokens};
use crate::error::Result;

/// Each component comes with its name.
#[derive(Clone)]
pub(crate) struct Analyzer {
    pub(super) char_filters: Vec<(String, CharFilter)>,
    pub(super) tokenizer: (String, Tokenizer),
    pub(super) filters: Vec<(String, Filter)>,
    /// Between two values of a field, unless its mapping says otherwise.
    pub position_gap: usize,
}

/// What one component has made.
pub(crate) enum Stage<'a> {
    CharFilter(&'a str),
    Tokenizer(&'a Tokens),
    Filter(&'a Tokens),
}

impl Analyzer {
    pub(super) fn new(name: String, tokenizer: Tokenizer) -> Analyzer {
        let (char_filters, filters) = (Vec::new(), Vec::new());
        Analyzer { char_filters, tokenizer: (name, tokenizer), filters, position_gap: POSITION_GAP }
    }

    pub fn tokens(&self, text: &str) -> Result<Tokens> {
        self.explain(text, |_, _| {})
    }

    /// Shows `watch` each stage, under the name of its component.
    pub fn explain(
        &self,
        original: &str,
        mut watch: impl FnMut(&str, Stage<'_>),
    ) -> Result<Tokens> {
        let (mut text, mut edits) = (Cow::Borrowed(original), Vec::new());
        for (name, filter) in &self.char_filters {
            let rewritten = filter.rewrite(&text)?;
            watch(name, Stage::CharFilter(&rewritten.text));
            text = rewritten.text.into();
            edits.push(rewritten.edits);
        }
        let (name, tokenizer) = &self.tokenizer;
        let mut tokens = Tokens::default();
        tokenizer(&text, &mut tokens)?;
        if !edits.is_empty() {
            tokens.map_offsets(|offset| {
                original.floor_char_boundary(edits.iter().rfold(offset, |at, it| it.origin_of(at)))
            });
        }
        watch(name, Stage::Tokenizer(&tokens));
        for (name, filter) in &self.filters {
            tokens = filter.apply(tokens)?;
            watch(name, Stage::Filter(&tokens));
        }
        Ok(tokens)
    }

    /// Applies only what changes single characters, as befits a keyword, a prefix or a pattern.
    pub fn normalize(&self, text: &str) -> Result<String> {
        let mut text = text.to_owned();
        for (_, filter) in self.char_filters.iter().filter(|(_, filter)| filter.normalizes) {
            text = filter.rewrite(&text)?.text;
        }
        for normalize in self.filters.iter().filter_map(|(_, filter)| filter.normalizer()) {
            text = normalize(&text).into();
        }
        Ok(text)
    }
}
