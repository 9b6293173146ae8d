//! The options that give an analyzer's part a regular expression.

use super::options::Options;
use super::token::MAX_BYTES;
use crate::error::{Error, Result};
use crate::pattern::{MAX_BACKTRACKING, translate};
pub(super) use crate::pattern::{Pattern, Replacement};

const MAX_PATTERN_BYTES: usize = 10_000;

impl Pattern {
    /// From the options `pattern` and `flags`.
    pub(super) fn take(options: &mut Options, default: Option<&str>) -> Result<Pattern> {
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
    pub(super) fn whole(source: &str, options: &Options) -> Result<Pattern> {
        Pattern::compile(&format!(r"\A(?:{})\z", translate(source, true)), options)
    }

    fn compile(source: &str, options: &Options) -> Result<Pattern> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(
                options.invalid(format_args!("its pattern has over {MAX_PATTERN_BYTES} bytes"))
            );
        }
        Pattern::translated(source, MAX_BACKTRACKING)
            .map_err(|error| options.invalid(format_args!("its pattern: {error}")))
    }
}

impl Replacement {
    pub(super) fn take(options: &mut Options, pattern: &Pattern) -> Result<Replacement> {
        let text = options.text_or("replacement", "")?;
        Replacement::parse(&text, pattern).ok_or_else(|| {
            options.invalid("[replacement] names a group that [pattern] lacks, or ends in a \\")
        })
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
