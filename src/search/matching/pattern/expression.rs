//! What wildcards and regular expressions are parsed into.

use std::ops::Range;

use crate::error::{Error, Result};

/// Just past the last character.
pub(super) const CHARS_END: u32 = char::MAX as u32 + 1;

/// No term is longer.
const MAX_WILDCARD_BYTES: usize = 32_766;

pub(super) enum Expression {
    /// One character from any of the ranges.
    Chars(Vec<Range<u32>>),
    Sequence(Vec<Expression>),
    Either(Vec<Expression>),
    Not(Box<Expression>),
    Repeat {
        inner: Box<Expression>,
        least: u32,
        most: Option<u32>,
    },
}

impl Expression {
    pub fn between(first: char, last: char) -> Expression {
        Expression::Chars(Vec::from([span(first, last)]))
    }

    pub fn any_char() -> Expression {
        Expression::between('\0', char::MAX)
    }

    pub fn any_text() -> Expression {
        Expression::any_char().repeated(0, None)
    }

    pub fn text(text: &str, ignores_case: bool) -> Expression {
        let one = |char| Expression::Chars(spellings(char, ignores_case));
        Expression::Sequence(text.chars().map(one).collect())
    }

    pub fn repeated(self, least: u32, most: Option<u32>) -> Expression {
        Expression::Repeat { inner: Box::new(self), least, most }
    }

    pub fn negated(self) -> Expression {
        Expression::Not(Box::new(self))
    }

    pub fn wildcard(parts: &[Wild], ignores_case: bool) -> Expression {
        let parts = parts.iter().map(|part| match part {
            Wild::Text(text) => Expression::text(text, ignores_case),
            Wild::AnyChar => Expression::any_char(),
            Wild::AnyText => Expression::any_text(),
        });
        Expression::Sequence(parts.collect())
    }

    /// Adds each character at which one of its ranges starts or ends.
    pub fn list_edges(&self, edges: &mut Vec<u32>) {
        match self {
            Expression::Chars(ranges) => {
                edges.extend(ranges.iter().flat_map(|it| [it.start, it.end]))
            }
            Expression::Sequence(parts) | Expression::Either(parts) => {
                parts.iter().for_each(|part| part.list_edges(edges));
            }
            Expression::Not(inner) | Expression::Repeat { inner, .. } => inner.list_edges(edges),
        }
    }
}

pub(super) fn span(first: char, last: char) -> Range<u32> {
    first.into()..u32::from(last) + 1
}

pub(super) fn spellings(char: char, ignores_case: bool) -> Vec<Range<u32>> {
    match ignores_case && char.is_ascii_alphabetic() {
        true => {
            [char.to_ascii_lowercase(), char.to_ascii_uppercase()].map(|it| span(it, it)).into()
        }
        false => Vec::from([span(char, char)]),
    }
}

/// A part of a wildcard pattern.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wild {
    Text(String),
    AnyChar,
    AnyText,
}

impl Wild {
    /// A backslash makes the next character plain text.
    pub fn parse(pattern: &str) -> Result<Vec<Wild>> {
        if pattern.len() > MAX_WILDCARD_BYTES {
            return Err(Error::illegal_argument(format!(
                "a wildcard pattern may have at most [{MAX_WILDCARD_BYTES}] bytes"
            )));
        }
        let (mut parts, mut chars) = (Vec::new(), pattern.chars());
        while let Some(char) = chars.next() {
            let plain = if char == '\\' { chars.next().unwrap_or(char) } else { char };
            match (char, parts.last_mut()) {
                ('*', Some(Wild::AnyText)) => {}
                ('*', _) => parts.push(Wild::AnyText),
                ('?', _) => parts.push(Wild::AnyChar),
                (_, Some(Wild::Text(text))) => text.push(plain),
                _ => parts.push(Wild::Text(plain.into())),
            }
        }
        Ok(parts)
    }

    pub(super) fn spelling(&self) -> &str {
        match self {
            Wild::Text(text) => text,
            Wild::AnyChar => "?",
            Wild::AnyText => "*",
        }
    }
}
