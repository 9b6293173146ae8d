//! Splits a token at punctuation, at changes of case, and between letters and digits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use unicode_general_category::{GeneralCategory, get_general_category};

use super::Filter;
use crate::analysis::options::{Options, unescape};
use crate::analysis::{Token, Tokens};
use crate::error::Result;

/// The kind of a character is a set of these. A delimiter has none.
const LOWER: u8 = 1;
const UPPER: u8 = 2;
const DIGIT: u8 = 4;
const ALPHA: u8 = LOWER | UPPER;

struct Splitter {
    /// The kinds of part that become tokens, and those of which runs are joined.
    generated: u8,
    joined: u8,
    joins_all: bool,
    preserves_original: bool,
    splits_on_case: bool,
    splits_on_digits: bool,
    drops_possessive: bool,
    ignores_keywords: bool,
    adjusts_offsets: bool,
    is_graph: bool,
    protected: BTreeSet<String>,
    kinds: BTreeMap<char, u8>,
}

struct Part {
    bytes: Range<usize>,
    kind: u8,
}

pub(super) fn build(options: &mut Options, is_graph: bool) -> Result<Filter> {
    let mut kinds_of = |words, numbers, default| -> Result<u8> {
        let (words, numbers) = (options.flag(words, default)?, options.flag(numbers, default)?);
        Ok((ALPHA * u8::from(words)) | (DIGIT * u8::from(numbers)))
    };
    let splitter = Splitter {
        generated: kinds_of("generate_word_parts", "generate_number_parts", true)?,
        joined: kinds_of("catenate_words", "catenate_numbers", false)?,
        joins_all: options.flag("catenate_all", false)?,
        preserves_original: options.flag("preserve_original", false)?,
        splits_on_case: options.flag("split_on_case_change", true)?,
        splits_on_digits: options.flag("split_on_numerics", true)?,
        drops_possessive: options.flag("stem_english_possessive", true)?,
        ignores_keywords: is_graph && options.flag("ignore_keywords", false)?,
        adjusts_offsets: !is_graph || options.flag("adjust_offsets", true)?,
        is_graph,
        protected: options.list("protected_words")?.into_iter().flatten().collect(),
        kinds: read_kinds(options)?,
    };
    Ok(Filter::new(move |tokens| splitter.apply(tokens)))
}

fn read_kinds(options: &mut Options) -> Result<BTreeMap<char, u8>> {
    let read = |rule: &str| {
        let (char, kind) = rule.rsplit_once("=>")?;
        let kind = match kind.trim() {
            "LOWER" => LOWER,
            "UPPER" => UPPER,
            "ALPHA" => ALPHA,
            "DIGIT" => DIGIT,
            "ALPHANUM" => ALPHA | DIGIT,
            "SUBWORD_DELIM" => 0,
            _ => return None,
        };
        Some((unescape(char.trim())?.parse().ok()?, kind))
    };
    let rules = options.list("type_table")?.unwrap_or_default();
    let invalid = |rule| options.invalid(format_args!("[{rule}] is no rule like [$ => DIGIT]"));
    rules.iter().map(|rule| read(rule).ok_or_else(|| invalid(rule))).collect()
}

impl Splitter {
    fn apply(&self, tokens: Tokens) -> Result<Tokens> {
        let (mut output, positions) = (Tokens::default(), tokens.positions());
        // How far the parts so far have moved the later tokens.
        let (mut shift, mut last) = (0, 0);
        for token in tokens {
            let start = token.position.saturating_add_signed(shift).max(last);
            let pieces = self.split(&token);
            let width = pieces.iter().map(|piece| piece.position + 1).max();
            let leaves_hole = || self.is_graph || !self.parts(&token.text).is_empty();
            shift += width.unwrap_or_else(|| leaves_hole().into()) as i32 - 1;
            for piece in pieces {
                last = start + piece.position;
                output.push(Token { position: last, ..piece })?;
            }
        }
        output.reserve_positions(positions.saturating_add_signed(shift));
        Ok(output)
    }

    /// The positions of the pieces count from 0.
    fn split(&self, token: &Token) -> Vec<Token> {
        let (parts, whole) = (self.parts(&token.text), Token { position: 0, ..token.clone() });
        if matches!(&parts[..], [only] if only.bytes.len() == token.text.len())
            || self.protected.contains(token.text.as_str())
            || self.ignores_keywords && token.is_keyword
        {
            return vec![whole];
        }
        let (mut pieces, mut position, mut longest_run) = (Vec::new(), 0, 0);
        let is_among = |kinds: u8, part: &Part| part.kind & kinds != 0;
        for run in parts.chunk_by(|one, next| is_among(one.kind, next)) {
            let start = position;
            for part in run.iter().filter(|it| parts.len() == 1 || is_among(self.generated, it)) {
                pieces.push(self.piece(token, std::slice::from_ref(part), position..position + 1));
                position += 1;
            }
            if is_among(self.joined, &run[0]) {
                longest_run = run.len();
                if run.len() > 1 || position == start {
                    position = position.max(start + 1);
                    pieces.push(self.piece(token, run, start..position));
                }
            }
        }
        if self.joins_all && parts.len() > longest_run.max(1) {
            pieces.push(self.piece(token, &parts, 0..position.max(1)));
        }
        match self.is_graph {
            true => pieces.sort_by_key(|piece| (piece.position, Reverse(piece.text.len()))),
            false => pieces.sort_by_key(|piece| (piece.position, piece.text.len())),
        }
        if self.preserves_original {
            let length = if self.is_graph { position.max(1) } else { 1 };
            pieces.insert(0, Token { length, ..whole });
        }
        pieces
    }

    /// Joins some of a token's parts, of which there is at least one.
    fn piece(&self, token: &Token, parts: &[Part], positions: Range<u32>) -> Token {
        let text: String = parts.iter().map(|part| &token.text[part.bytes.clone()]).collect();
        let length = if self.is_graph { positions.len() as u32 } else { 1 };
        let mut piece = Token { position: positions.start, length, ..token.with_text(text) };
        // If an earlier stage has changed the token's length, its parts can't be placed.
        if self.adjusts_offsets && token.offsets.len() == token.text.len() {
            let (start, end) = (parts[0].bytes.start, parts[parts.len() - 1].bytes.end);
            piece.offsets = token.offsets.start + start..token.offsets.start + end;
        }
        piece
    }

    fn parts(&self, text: &str) -> Vec<Part> {
        let (mut parts, mut previous) = (Vec::<Part>::new(), 0);
        let mut chars = text.char_indices();
        while let Some((at, char)) = chars.next() {
            let (kind, end) = (self.kind_of(char), at + char.len_utf8());
            match parts.last_mut() {
                _ if kind == 0 && previous & ALPHA != 0 && self.is_possessive(&text[at..]) => {
                    chars.next();
                }
                _ if kind == 0 => {}
                Some(part) if previous != 0 && !self.breaks(previous, kind) => part.bytes.end = end,
                _ => {
                    let kind = if kind & ALPHA != 0 { kind | ALPHA } else { kind };
                    parts.push(Part { bytes: at..end, kind });
                }
            }
            previous = kind;
        }
        parts
    }

    fn is_possessive(&self, rest: &str) -> bool {
        let after = rest.strip_prefix("'s").or(rest.strip_prefix("'S"));
        self.drops_possessive
            && after.is_some_and(|after| !after.starts_with(|char| self.kind_of(char) != 0))
    }

    fn breaks(&self, previous: u8, kind: u8) -> bool {
        match (previous & ALPHA != 0, kind & ALPHA != 0) {
            _ if previous & kind != 0 => false,
            (true, true) => self.splits_on_case && previous & UPPER == 0,
            _ => self.splits_on_digits,
        }
    }

    fn kind_of(&self, char: char) -> u8 {
        use GeneralCategory::*;
        self.kinds.get(&char).copied().unwrap_or_else(|| match get_general_category(char) {
            // Lucene sees the halves of a surrogate pair, and never splits at them.
            _ if char.len_utf16() == 2 => ALPHA | DIGIT,
            UppercaseLetter => UPPER,
            LowercaseLetter => LOWER,
            TitlecaseLetter | ModifierLetter | OtherLetter => ALPHA,
            NonspacingMark | EnclosingMark | SpacingMark => ALPHA,
            DecimalNumber => DIGIT,
            LetterNumber | OtherNumber if u32::from(char) > 0xff => DIGIT,
            _ => 0,
        })
    }
}
