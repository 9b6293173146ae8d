//! Regular expressions as Java writes them.

use std::ops::Range;

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::options::Options;
use super::token::MAX_BYTES;
use crate::error::{Error, Result};

const MAX_PATTERN_BYTES: usize = 10_000;
const MAX_COMPILED_BYTES: usize = 2 << 20;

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

pub(super) struct Pattern(Regex);

impl Pattern {
    /// From the options `pattern` and `flags`.
    pub fn take(options: &mut Options, default: Option<&str>) -> Result<Pattern> {
        let source = match default {
            Some(default) => options.text_or("pattern", default)?,
            None => options.required_text("pattern")?,
        };
        let flags = options.text_or("flags", "")?.to_uppercase();
        let (mut inline, mut is_ascii, mut is_literal) = (String::new(), true, false);
        for flag in flags.split('|').map(str::trim) {
            match flag {
                "CASE_INSENSITIVE" => inline += "(?i)",
                "MULTILINE" => inline += "(?m)",
                "DOTALL" => inline += "(?s)",
                "COMMENTS" => inline += "(?x)",
                "LITERAL" => is_literal = true,
                "UNICODE_CHAR_CLASS" | "UNICODE_CHARACTER_CLASS" => is_ascii = false,
                "" | "UNICODE_CASE" | "UNIX_LINES" => {}
                _ => return Err(options.unsupported(format_args!("the flag [{flag}]"))),
            }
        }
        let body =
            if is_literal { regex_syntax::escape(&source) } else { translate(&source, is_ascii) };
        Pattern::compile(&(inline + &body), options)
    }

    /// One that must match all of a text.
    pub fn whole(source: &str, options: &Options) -> Result<Pattern> {
        Pattern::compile(&format!(r"\A(?:{})\z", translate(source, true)), options)
    }

    fn compile(source: &str, options: &Options) -> Result<Pattern> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(
                options.invalid(format_args!("its pattern has over {MAX_PATTERN_BYTES} bytes"))
            );
        }
        let regex = RegexBuilder::new(source).delegate_size_limit(MAX_COMPILED_BYTES).build();
        regex.map(Pattern).map_err(|error| options.invalid(format_args!("its pattern: {error}")))
    }

    pub fn groups(&self) -> usize {
        self.0.captures_len()
    }

    /// A search fails once it has backtracked a million times.
    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Match<'a>>> {
        self.0.captures_iter(text).map(|found| {
            found.map(Match).map_err(|error| {
                Error::illegal_argument(format!("the pattern [{}] gave up: {error}", self.0))
            })
        })
    }
}

fn translate(source: &str, is_ascii: bool) -> String {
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

pub(super) struct Match<'a>(Captures<'a, str>);

impl Match<'_> {
    pub fn range(&self) -> Range<usize> {
        self.group(0).expect("a match has a whole")
    }

    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        self.0.get(number).map(|group| group.range())
    }
}

/// What replaces a match, in which `$1` and `${name}` stand for its groups.
pub(super) struct Replacement(Vec<Piece>);

enum Piece {
    Char(char),
    Group(usize),
}

impl Replacement {
    pub fn take(options: &mut Options, pattern: &Pattern) -> Result<Replacement> {
        let text = options.text_or("replacement", "")?;
        Replacement::parse(&text, pattern).ok_or_else(|| {
            options.invalid("[replacement] names a group that [pattern] lacks, or ends in a \\")
        })
    }

    fn parse(text: &str, pattern: &Pattern) -> Option<Replacement> {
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
            return Some((pattern.0.capture_names().position(|it| it == Some(name))?, rest));
        }
        (1..=4).rev().find_map(|digits| {
            let (number, rest) = text.split_at_checked(digits)?;
            Some((number.parse().ok().filter(|number| *number < pattern.groups())?, rest))
        })
    }

    pub fn append(&self, found: &Match<'_>, output: &mut String) -> Result<()> {
        for piece in &self.0 {
            match piece {
                Piece::Char(char) => output.push(*char),
                Piece::Group(number) => output.extend(found.0.get(*number).map(|it| it.as_str())),
            }
            check_growth(output)?;
        }
        Ok(())
    }
}

pub(super) fn check_growth(text: &str) -> Result<()> {
    if text.len() <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::illegal_argument(format!(
        "analysis may make at most [{MAX_BYTES}] bytes of one text"
    )))
}
