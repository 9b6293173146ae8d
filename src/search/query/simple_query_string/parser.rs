//! Cuts a simple query string into operands and operators. What makes no sense is passed over.

use std::str::FromStr;

use crate::error::Result;
use crate::search::criterion::{MAX_CLAUSES, too_many_clauses};
use crate::search::query::resolver::{MAX_DEPTH, too_deep};
use crate::search::query::text::Operator;

#[derive(Debug, PartialEq)]
pub(super) enum Item {
    Operator(Operator),
    Operand {
        operand: Operand,
        is_negated: bool,
    },
    /// `()` or `""`, which uses up the operator before it.
    Empty,
}

#[derive(Debug, PartialEq)]
pub(super) enum Operand {
    Group(Vec<Item>),
    Word(String),
    /// With its slop.
    Phrase(String, u32),
    Prefix(String),
    Fuzzy(String, u32),
}

/// Which parts of the syntax are on. The bits are Lucene's, since a request may give their sum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flags(i32);

impl Flags {
    const AND: i32 = 1;
    const NOT: i32 = 1 << 1;
    const OR: i32 = 1 << 2;
    const PREFIX: i32 = 1 << 3;
    const PHRASE: i32 = 1 << 4;
    const PRECEDENCE: i32 = 1 << 5;
    const ESCAPE: i32 = 1 << 6;
    const WHITESPACE: i32 = 1 << 7;
    const FUZZY: i32 = 1 << 8;
    const NEAR: i32 = 1 << 9;

    fn has(self, flag: i32) -> bool {
        self.0 & flag != 0
    }

    /// Whether `char` ends a word.
    fn separates(self, char: char) -> bool {
        self.has(match char {
            '"' => Flags::PHRASE,
            '|' => Flags::OR,
            '+' => Flags::AND,
            '(' | ')' => Flags::PRECEDENCE,
            ' ' | '\t' | '\n' | '\r' => Flags::WHITESPACE,
            _ => 0,
        })
    }
}

impl Default for Flags {
    fn default() -> Flags {
        Flags(-1)
    }
}

impl FromStr for Flags {
    type Err = String;

    fn from_str(text: &str) -> Result<Flags, String> {
        if let Ok(bits) = text.parse::<i32>() {
            return Ok(Flags(bits.max(-1)));
        }
        let bits = |name: &str| match name.trim().to_uppercase().as_str() {
            "ALL" | "" => Ok(-1),
            "NONE" => Ok(0),
            "AND" => Ok(Flags::AND),
            "NOT" => Ok(Flags::NOT),
            "OR" => Ok(Flags::OR),
            "PREFIX" => Ok(Flags::PREFIX),
            "PHRASE" => Ok(Flags::PHRASE),
            "PRECEDENCE" => Ok(Flags::PRECEDENCE),
            "ESCAPE" => Ok(Flags::ESCAPE),
            "WHITESPACE" => Ok(Flags::WHITESPACE),
            "FUZZY" => Ok(Flags::FUZZY),
            "NEAR" | "SLOP" => Ok(Flags::NEAR),
            _ => Err(format!("Unknown simple_query_string flag [{name}]")),
        };
        text.split('|').try_fold(Flags(0), |flags, name| Ok(Flags(flags.0 | bits(name)?)))
    }
}

/// Fails only at a limit.
pub(super) fn parse(text: &str, flags: Flags) -> Result<Vec<Item>> {
    Parser { rest: text, flags, operands: 0 }.items()
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    operands: usize,
}

impl<'a> Parser<'a> {
    fn items(&mut self) -> Result<Vec<Item>> {
        let (mut items, mut is_negated) = (Vec::new(), false);
        while let Some(first) = self.rest.chars().next() {
            if first == '-' && self.flags.has(Flags::NOT) {
                (self.rest, is_negated) = (&self.rest[1..], !is_negated);
                continue;
            }
            let is_negated = std::mem::take(&mut is_negated);
            let operand = |operand| Item::Operand { operand, is_negated };
            let item = if self.flags.separates(first) {
                self.rest = &self.rest[1..];
                let follows_operator = matches!(items.last(), Some(Item::Operator(_)));
                match first {
                    '+' if !follows_operator => Some(Item::Operator(Operator::And)),
                    '|' if !follows_operator => Some(Item::Operator(Operator::Or)),
                    '(' => self.group()?.map(|group| group.map_or(Item::Empty, operand)),
                    '"' => self.phrase().map(|phrase| phrase.map_or(Item::Empty, operand)),
                    _ => None,
                }
            } else {
                self.word().map(operand)
            };
            self.operands += usize::from(matches!(item, Some(Item::Operand { .. } | Item::Empty)));
            if self.operands > MAX_CLAUSES {
                return Err(too_many_clauses());
            }
            items.extend(item);
        }
        Ok(items)
    }

    /// `None` if it is never closed, and `Some(None)` if it is empty. So too for a phrase.
    fn group(&mut self) -> Result<Option<Option<Operand>>> {
        let mut depth = 1;
        for (at, char, _) in self.chars().filter(|&(.., is_escaped)| !is_escaped) {
            depth = depth + usize::from(char == '(') - usize::from(char == ')');
            if depth > MAX_DEPTH {
                return Err(too_deep());
            }
            if depth == 0 {
                let after = &self.rest[at + 1..];
                self.rest = &self.rest[..at];
                let items = self.items()?;
                self.rest = after;
                return Ok(Some((at > 0).then_some(Operand::Group(items))));
            }
        }
        Ok(None)
    }

    fn phrase(&mut self) -> Option<Option<Operand>> {
        let (end, ..) = self.chars().find(|&(_, char, is_escaped)| char == '"' && !is_escaped)?;
        let text = self.chars().take_while(|&(at, ..)| at < end).map(|(_, char, _)| char).collect();
        self.rest = &self.rest[end + 1..];
        let slop = self.amount(Flags::NEAR).unwrap_or(0);
        Some((end > 0).then_some(Operand::Phrase(text, slop)))
    }

    fn word(&mut self) -> Option<Operand> {
        let (mut text, mut is_prefix, mut end) = (String::new(), false, self.rest.len());
        for (at, char, is_escaped) in self.chars() {
            let is_operator = |flag| !is_escaped && !text.is_empty() && self.flags.has(flag);
            if (!is_escaped && self.flags.separates(char))
                || (char == '~' && is_operator(Flags::FUZZY))
            {
                end = at;
                break;
            }
            is_prefix = char == '*' && is_operator(Flags::PREFIX);
            text.push(char);
        }
        self.rest = &self.rest[end..];
        match self.amount(Flags::FUZZY) {
            Some(edits @ 1..) => Some(Operand::Fuzzy(text, edits)),
            None if is_prefix => text.pop().map(|_| Operand::Prefix(text)),
            _ => (!text.is_empty()).then_some(Operand::Word(text)),
        }
    }

    /// What follows a `~`: 2 if nothing does, and 0 if it is no number.
    fn amount(&mut self, flag: i32) -> Option<u32> {
        let after = self.rest.strip_prefix('~').filter(|_| self.flags.has(flag))?;
        let end = after.find(|char| self.flags.separates(char)).unwrap_or(after.len());
        self.rest = &after[end..];
        Some(if end == 0 { 2 } else { after[..end].parse().unwrap_or(0) })
    }

    /// Each with its offset, and whether a backslash stood before it.
    fn chars(&self) -> impl Iterator<Item = (usize, char, bool)> + use<'a> {
        let (mut chars, escapes) = (self.rest.char_indices(), self.flags.has(Flags::ESCAPE));
        std::iter::from_fn(move || match chars.next()? {
            (_, '\\') if escapes => chars.next().map(|(at, char)| (at, char, true)),
            (at, char) => Some((at, char, false)),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::search::query::tests::query_strings;

    #[test]
    fn long_and_deep_strings_meet_a_limit() {
        assert_eq!(parse(&"(".repeat(1_000_000), Flags::default()), Err(too_deep()));
        assert_eq!(parse(&"a ".repeat(1_000_000), Flags::default()), Err(too_many_clauses()));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4096))]

        #[test]
        fn no_input_is_a_syntax_error(text in query_strings(), flags in prop_oneof![Just(-1), 0..1024]) {
            prop_assert!(parse(&text, Flags(flags)).is_ok());
        }
    }
}
