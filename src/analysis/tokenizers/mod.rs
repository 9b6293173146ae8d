//! The ways to cut a text into its first tokens.

mod chinese;
mod ngram;
mod path;
mod runs;
mod standard;

use std::sync::Arc;

use super::options::Options;
use super::pattern::Pattern;
use super::{Limits, Tokens};
use crate::error::Result;
pub(super) use ngram::GramSizes;

pub(super) type Tokenizer = Arc<dyn Fn(&str, &mut Tokens) -> Result<()> + Send + Sync>;

pub(super) fn build(
    kind: &str,
    options: &mut Options,
    limits: Limits,
) -> Result<Option<Tokenizer>> {
    Ok(Some(match kind {
        "standard" => standard::build(options)?,
        "keyword" => {
            // The size of a buffer that Keelson does not have.
            options.value("buffer_size");
            Arc::new(|text, tokens| tokens.append_part(text, 0..text.len()))
        }
        "whitespace" => runs::between_whitespace(options)?,
        "letter" => runs::of_letters(options, false)?,
        "lowercase" => runs::of_letters(options, true)?,
        "char_group" => runs::between_chosen(options)?,
        "ngram" => ngram::build(options, Some(limits))?,
        "edge_ngram" => ngram::build(options, None)?,
        "pattern" => pattern(options)?,
        "simple_pattern" => matches(Pattern::take(options, Some(""))?, 0),
        "simple_pattern_split" => between_matches(Pattern::take(options, None)?),
        "path_hierarchy" => path::build(options)?,
        "jieba" => chinese::build(options)?,
        _ => return Ok(None),
    }))
}

fn pattern(options: &mut Options) -> Result<Tokenizer> {
    let pattern = Pattern::take(options, Some(r"\W+"))?;
    match options.text_or("group", "-1")?.parse::<isize>().map(usize::try_from) {
        Ok(Err(_)) => Ok(between_matches(pattern)),
        Ok(Ok(group)) if group < pattern.groups() => Ok(matches(pattern, group)),
        _ => Err(options.invalid("[group] must be -1, or one of the pattern's")),
    }
}

fn matches(pattern: Pattern, group: usize) -> Tokenizer {
    Arc::new(move |text, tokens| {
        for found in pattern.matches(text) {
            if let Some(part) = found?.group(group).filter(|part| !part.is_empty()) {
                tokens.append_part(text, part)?;
            }
        }
        Ok(())
    })
}

fn between_matches(pattern: Pattern) -> Tokenizer {
    Arc::new(move |text, tokens| {
        let separators = pattern.matches(text).map(|found| found.map(|found| found.range()));
        let mut start = 0;
        for separator in separators.chain([Ok(text.len()..text.len())]) {
            let separator = separator?;
            if start < separator.start {
                tokens.append_part(text, start..separator.start)?;
            }
            start = separator.end;
        }
        Ok(())
    })
}

/// In UTF-16 units.
fn max_token_length(options: &mut Options) -> Result<usize> {
    options.number("max_token_length", super::words::MAX_WORD_UNITS, 1..=1 << 20)
}
