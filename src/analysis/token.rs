//! What analysis yields.

use std::ops::Range;

use compact_str::CompactString;

use crate::error::{Error, Result};

/// For one text. Each stage of n-grams, shingles or synonyms multiplies what the last one made.
const MAX_TOKENS: usize = 2_000_000;
pub(super) const MAX_BYTES: usize = 1 << 27;

/// Tokens form a graph: each leads from its `position` to that plus its `length`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub text: CompactString,
    pub position: u32,
    pub length: u32,
    /// The bytes of the original text that it stands for.
    pub offsets: Range<usize>,
    /// Such as `<NUM>` or `SYNONYM`.
    pub kind: &'static str,
    /// Stemmers leave it alone.
    pub is_keyword: bool,
}

impl Token {
    pub(super) fn new(text: impl Into<CompactString>, offsets: Range<usize>) -> Token {
        let text = text.into();
        Token { text, position: 0, length: 1, offsets, kind: "word", is_keyword: false }
    }

    pub(super) fn with_text(&self, text: impl Into<CompactString>) -> Token {
        Token { text: text.into(), offsets: self.offsets.clone(), ..*self }
    }

    pub fn end_position(&self) -> u32 {
        self.position + self.length
    }
}

/// In the order of their positions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tokens {
    list: Vec<Token>,
    bytes: usize,
    /// How many the text takes, with those of dropped tokens at its end.
    positions: u32,
}

impl Tokens {
    pub fn as_slice(&self) -> &[Token] {
        &self.list
    }

    pub fn positions(&self) -> u32 {
        self.positions
    }

    pub(super) fn reserve_positions(&mut self, positions: u32) {
        self.positions = self.positions.max(positions);
    }

    /// At the position that it names.
    pub(super) fn push(&mut self, token: Token) -> Result<()> {
        self.bytes += token.text.len();
        if self.list.len() == MAX_TOKENS || self.bytes > MAX_BYTES {
            return Err(Error::illegal_argument(format!(
                "analysis may make at most [{MAX_TOKENS}] tokens and [{MAX_BYTES}] bytes of one text"
            )));
        }
        self.reserve_positions(token.position + 1);
        self.list.push(token);
        Ok(())
    }

    /// At the next position.
    pub(super) fn append(&mut self, token: Token) -> Result<()> {
        self.push(Token { position: self.positions, ..token })
    }

    /// That part of `text`, at the next position.
    pub(super) fn append_part(&mut self, text: &str, offsets: Range<usize>) -> Result<()> {
        self.append(Token::new(&text[offsets.clone()], offsets))
    }

    pub(super) fn map_offsets(&mut self, map: impl Fn(usize) -> usize) {
        for Token { offsets, .. } in &mut self.list {
            *offsets = map(offsets.start)..map(offsets.end);
        }
    }
}

impl IntoIterator for Tokens {
    type Item = Token;
    type IntoIter = std::vec::IntoIter<Token>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}
