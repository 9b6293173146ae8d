//! Tokens that are runs of chosen characters.

use std::ops::Range;
use std::sync::Arc;

use unicode_general_category::get_general_category;

use super::{Tokenizer, max_token_length};
use crate::analysis::Token;
use crate::analysis::filters::lowercase;
use crate::analysis::options::{Options, unescape};
use crate::error::Result;

/// Characters by their class, or one by one.
#[derive(Default)]
pub(super) struct CharSet {
    classes: Vec<fn(char) -> bool>,
    pub chars: Vec<char>,
}

impl CharSet {
    /// False if no class has that name.
    pub fn add_class(&mut self, name: &str) -> bool {
        let class: fn(char) -> bool = match name.trim().to_lowercase().as_str() {
            "letter" => is_letter,
            "digit" => |char| category(char) == "Nd",
            "whitespace" => is_whitespace,
            "punctuation" => |char| category(char).starts_with('P'),
            "symbol" => |char| category(char).starts_with('S'),
            _ => return false,
        };
        self.classes.push(class);
        true
    }

    pub fn contains(&self, char: char) -> bool {
        self.classes.iter().any(|class| class(char)) || self.chars.contains(&char)
    }
}

fn category(char: char) -> &'static str {
    get_general_category(char).abbreviation()
}

fn is_letter(char: char) -> bool {
    category(char).starts_with('L')
}

/// As in Java, a space that must not break is none.
fn is_whitespace(char: char) -> bool {
    match char {
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        '\u{1c}'..='\u{1f}' => true,
        _ => char.is_whitespace(),
    }
}

pub(super) fn between_whitespace(options: &mut Options) -> Result<Tokenizer> {
    tokenizer(options, false, |char| !is_whitespace(char))
}

pub(super) fn of_letters(options: &mut Options, lowercases: bool) -> Result<Tokenizer> {
    tokenizer(options, lowercases, is_letter)
}

pub(super) fn between_chosen(options: &mut Options) -> Result<Tokenizer> {
    let mut separators = CharSet::default();
    for entry in options.required_list("tokenize_on_chars")? {
        match entry.parse().ok().or_else(|| unescape(&entry)?.parse().ok()) {
            Some(char) => separators.chars.push(char),
            None if separators.add_class(&entry) => {}
            None => return Err(options.invalid(format_args!("[{entry}] is no character or class"))),
        }
    }
    tokenizer(options, false, move |char| !separators.contains(char))
}

fn tokenizer(
    options: &mut Options,
    lowercases: bool,
    belongs: impl Fn(char) -> bool + Send + Sync + 'static,
) -> Result<Tokenizer> {
    let max_units = max_token_length(options)?;
    Ok(Arc::new(move |text, tokens| {
        runs(text, max_units, &belongs).try_for_each(|run| match lowercases {
            true => tokens.append(Token::new(lowercase(&text[run.clone()]), run)),
            false => tokens.append_part(text, run),
        })
    }))
}

/// A run also ends once it has `max_units` of UTF-16.
pub(super) fn runs(
    text: &str,
    max_units: usize,
    belongs: impl Fn(char) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(&belongs)?;
        let mut units = 0;
        let length = text[start..].find(|char: char| {
            let has_ended = units >= max_units || !belongs(char);
            units += char.len_utf16();
            has_ended
        });
        end = length.map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}
