//! The terms that a document has in one field, in the form in which they are logged and indexed.

use std::collections::BTreeSet;
use std::fmt::Write;

use compact_str::CompactString;

use super::Tokens;

/// Each term is encoded as `position,length:term`. That is part of the translog's format.
#[derive(Default)]
pub(crate) struct TermList {
    encoded: String,
    /// Where the next value starts.
    next_position: u32,
    norm: u32,
    seen: BTreeSet<CompactString>,
}

impl TermList {
    /// Adds a value, with `gap` empty positions after it. The caller keeps their sum in bounds.
    pub fn add(&mut self, tokens: &Tokens, gap: u32) {
        let mut previous = None;
        for token in tokens.as_slice() {
            self.write(self.next_position + token.position, &token.text);
            self.norm += u32::from(previous.replace(token.position) != Some(token.position));
        }
        self.next_position += tokens.positions() + gap;
    }

    /// For a field that records neither how often nor where it has a term.
    pub fn add_distinct(&mut self, tokens: &Tokens) {
        for token in tokens.as_slice() {
            if self.seen.insert(token.text.clone()) {
                self.write(self.norm, &token.text);
                self.norm += 1;
            }
        }
    }

    /// The field's length for scoring. Terms that share a position count once, as in Lucene.
    pub fn norm(&self) -> u32 {
        self.norm
    }

    pub fn encoded(&self) -> &str {
        &self.encoded
    }

    pub fn take_first<'a>(encoded: &mut &'a str) -> Option<(u32, &'a str)> {
        let (position, rest) = encoded.split_once(',')?;
        let (length, rest) = rest.split_once(':')?;
        let term;
        (term, *encoded) = rest.split_at_checked(length.parse().ok()?)?;
        Some((position.parse().ok()?, term))
    }

    fn write(&mut self, position: u32, term: &str) {
        write!(self.encoded, "{position},{}:{term}", term.len()).expect("a string takes any text");
    }
}
