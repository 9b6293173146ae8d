//! Regular expressions as Java writes them, for analyzers, scripts and pipelines.

use std::ops::Range;

use fancy_regex::{Captures, Regex, RegexBuilder};

use crate::error::{Error, Result};

const MAX_COMPILED_BYTES: usize = 2 << 20;
/// Of a text that replacing makes.
const MAX_REPLACED_BYTES: usize = 32 << 20;
/// How often one search may go back, unless its user says otherwise.
pub(crate) const MAX_BACKTRACKING: usize = 1_000_000;

/// These mean only ASCII in Java, unless a flag says otherwise.
const ASCII_CLASSES: [(&str, &str); 16] = [
    ("w", "word"),
    ("d", "digit"),
    ("s", "space"),
    ("p{Lower}", "lower"),
    ("p{Upper}", "upper"),
    ("p{ASCII}", "ascii"),
    ("p{Alpha}", "alpha"),
    ("p{Digit}", "digit"),
    ("p{Alnum}", "alnum"),
    ("p{Punct}", "punct"),
    ("p{Graph}", "graph"),
    ("p{Print}", "print"),
    ("p{Blank}", "blank"),
    ("p{Cntrl}", "cntrl"),
    ("p{XDigit}", "xdigit"),
    ("p{Space}", "space"),
];

pub(crate) struct Pattern(Regex);

impl Pattern {
    pub fn java(source: &str, backtracking: usize) -> Result<Pattern> {
        Pattern::translated(&translate(source, true), backtracking)
    }

    /// For what [`translate`] has given.
    pub fn translated(source: &str, backtracking: usize) -> Result<Pattern> {
        let mut builder = RegexBuilder::new(source);
        let regex = builder.delegate_size_limit(MAX_COMPILED_BYTES).backtrack_limit(backtracking);
        regex.build().map(Pattern).map_err(|error| Error::illegal_argument(error.to_string()))
    }

    /// With the whole match, which is group 0.
    pub fn groups(&self) -> usize {
        self.0.captures_len()
    }

    /// The name of each group that has one, with its number.
    pub fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0.capture_names().enumerate().filter_map(|(number, name)| Some((number, name?)))
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.names().find_map(|(number, known)| (known == name).then_some(number))
    }

    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Match<'a>>> {
        self.0.captures_iter(text).map(|found| found.map(Match).map_err(|why| self.gave_up(&why)))
    }

    pub fn find_from<'a>(&self, text: &'a str, from: usize) -> Result<Option<Match<'a>>> {
        if from > text.len() {
            return Ok(None);
        }
        Ok(self.0.captures_from_pos(text, from).map_err(|why| self.gave_up(&why))?.map(Match))
    }

    /// As in Java, an empty match at the start makes no part, nor do matches at the end unless
    /// `keeps_trailing`.
    pub fn split<'a>(&self, text: &'a str, keeps_trailing: bool) -> Result<Vec<&'a str>> {
        let (mut parts, mut start) = (Vec::new(), 0);
        for found in self.matches(text) {
            let range = found?.range();
            if range.end > 0 {
                parts.push(&text[start..range.start]);
                start = range.end;
            }
        }
        parts.push(&text[start..]);
        while !keeps_trailing && start > 0 && parts.pop_if(|last| last.is_empty()).is_some() {}
        Ok(parts)
    }

    fn gave_up(&self, why: &fancy_regex::Error) -> Error {
        Error::illegal_argument(format!("the pattern [{:.200}] gave up: {why}", self.0.as_str()))
    }
}

/// Into the syntax of Rust's libraries.
pub(crate) fn translate(source: &str, is_ascii: bool) -> String {
    let (mut translated, mut rest) = (String::new(), source);
    while let Some((before, escaped)) = rest.split_once('\\') {
        translated += before;
        let class = ASCII_CLASSES.iter().filter(|_| is_ascii).find(|(name, _)| {
            let start = escaped.get(..name.len());
            start.is_some_and(|it| it.eq_ignore_ascii_case(name))
        });
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, after) = quoted.split_once("\\E").unwrap_or((quoted, ""));
            translated += &regex_syntax::escape(literal);
            rest = after;
        } else if let Some((name, class)) = class {
            let not = if escaped.starts_with(char::is_uppercase) { "^" } else { "" };
            translated += &format!("[{not}[:{class}:]]");
            rest = &escaped[name.len()..];
        } else {
            let (char, after) = escaped.split_at(escaped.ceil_char_boundary(1));
            // Only in Rust are these the edges of a word.
            translated += if matches!(char, "<" | ">") { "" } else { "\\" };
            translated += char;
            rest = after;
        }
    }
    translated + rest
}

pub(crate) struct Match<'a>(Captures<'a, str>);

impl Match<'_> {
    pub fn range(&self) -> Range<usize> {
        self.group(0).expect("a match has a whole")
    }

    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        self.0.get(number).map(|group| group.range())
    }

    pub fn groups(&self) -> Vec<Option<Range<usize>>> {
        (0..self.0.len()).map(|number| self.group(number)).collect()
    }
}

/// What replaces a match, in which `$1` and `${name}` stand for its groups.
pub(crate) struct Replacement(Vec<Piece>);

enum Piece {
    Char(char),
    Group(usize),
}

impl Replacement {
    /// `None` if it names a group that `pattern` lacks, or ends in a backslash.
    pub fn parse(text: &str, pattern: &Pattern) -> Option<Replacement> {
        let (mut chars, mut pieces) = (text.chars(), Vec::new());
        while let Some(char) = chars.next() {
            pieces.push(match char {
                '\\' => Piece::Char(chars.next()?),
                '$' => {
                    let (group, rest) = Replacement::group(chars.as_str(), pattern)?;
                    chars = rest.chars();
                    Piece::Group(group)
                }
                plain => Piece::Char(plain),
            });
        }
        Some(Replacement(pieces))
    }

    /// A number has as many digits as still name a group.
    fn group<'a>(text: &'a str, pattern: &Pattern) -> Option<(usize, &'a str)> {
        if let Some((name, rest)) = text.strip_prefix('{').and_then(|it| it.split_once('}')) {
            return Some((pattern.group_named(name)?, rest));
        }
        (1..=4).rev().find_map(|digits| {
            let (number, rest) = text.split_at_checked(digits)?;
            Some((number.parse().ok().filter(|number| *number < pattern.groups())?, rest))
        })
    }

    /// `text` with its first `most` matches replaced.
    pub fn apply(&self, pattern: &Pattern, text: &str, most: usize) -> Result<String> {
        let (mut replaced, mut copied) = (String::new(), 0);
        for found in pattern.matches(text).take(most) {
            let found = found?;
            replaced.push_str(&text[copied..found.range().start]);
            self.append(&found, &mut replaced)?;
            copied = found.range().end;
        }
        Ok(replaced + &text[copied..])
    }

    pub fn append(&self, found: &Match<'_>, output: &mut String) -> Result<()> {
        for piece in &self.0 {
            match piece {
                Piece::Char(char) => output.push(*char),
                Piece::Group(number) => output.extend(found.0.get(*number).map(|it| it.as_str())),
            }
            if output.len() > MAX_REPLACED_BYTES {
                return Err(Error::illegal_argument("replacing may make at most 32mb of one text"));
            }
        }
        Ok(())
    }
}
