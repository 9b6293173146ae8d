//! Filters that rewrite a text before it is cut, and remember where each part came from.

mod html;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::options::{Options, unescape};
use super::pattern::{Pattern, Replacement, check_growth};
use crate::error::Result;

/// Calls [`Rewriter::replace`] for each part that changes, from left to right.
type Edit = dyn Fn(&str, &mut Rewriter<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(super) struct CharFilter {
    edit: Arc<Edit>,
    /// Whether a normalizer may use it.
    pub normalizes: bool,
}

pub(super) fn build(kind: &str, options: &mut Options) -> Result<Option<CharFilter>> {
    let (edit, normalizes) = match kind {
        "html_strip" => (html::build(options)?, false),
        "mapping" => (mapping(options)?, true),
        "pattern_replace" => (pattern_replace(options)?, true),
        _ => return Ok(None),
    };
    Ok(Some(CharFilter { edit, normalizes }))
}

impl CharFilter {
    pub fn rewrite(&self, text: &str) -> Result<Rewritten> {
        let mut rewriter = Rewriter { original: text, copied: 0, output: Rewritten::default() };
        (self.edit)(text, &mut rewriter)?;
        rewriter.output.text += &text[rewriter.copied..];
        Ok(rewriter.output)
    }
}

#[derive(Default)]
pub(super) struct Rewritten {
    pub text: String,
    pub edits: Edits,
}

/// The bytes of each replacement, and those that it replaced.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, Range<usize>)>);

impl Edits {
    pub fn origin_of(&self, offset: usize) -> usize {
        match self.0[..self.0.partition_point(|(new, _)| new.start <= offset)].last() {
            None => offset,
            Some((new, old)) if offset >= new.end => old.end + (offset - new.end),
            Some((new, old)) => old.start + (offset - new.start).min(old.len().saturating_sub(1)),
        }
    }
}

struct Rewriter<'a> {
    original: &'a str,
    copied: usize,
    output: Rewritten,
}

impl Rewriter<'_> {
    fn replace(&mut self, old: Range<usize>, new: &str) -> Result<()> {
        let Rewritten { text, edits } = &mut self.output;
        *text += &self.original[self.copied..old.start];
        self.copied = old.end;
        edits.0.push((text.len()..text.len() + new.len(), old));
        *text += new;
        check_growth(text)
    }
}

/// The longest key wins.
fn mapping(options: &mut Options) -> Result<Arc<Edit>> {
    let mut rules = BTreeMap::new();
    for rule in options.required_list("mappings")? {
        let sides = rule.rsplit_once("=>");
        let sides = sides.and_then(|(from, to)| unescape(from.trim()).zip(unescape(to.trim())));
        let Some((from, to)) = sides.filter(|(from, _)| !from.is_empty()) else {
            return Err(options.invalid(format_args!("Invalid mapping rule : [{rule}]")));
        };
        if rules.insert(from, to).is_some() {
            return Err(options.invalid(format_args!("[{rule}] maps a key a second time")));
        }
    }
    Ok(Arc::new(move |text, rewriter| {
        let mut at = 0;
        while at < text.len() {
            at = match longest_key(&rules, &text[at..]) {
                Some((from, to)) => {
                    rewriter.replace(at..at + from.len(), to).map(|()| at + from.len())?
                }
                None => text.ceil_char_boundary(at + 1),
            };
        }
        Ok(())
    }))
}

fn longest_key<'a>(
    rules: &'a BTreeMap<String, String>,
    text: &str,
) -> Option<(&'a String, &'a String)> {
    use std::ops::Bound::{Included, Unbounded};
    let starts = text.char_indices().map(|(at, char)| &text[..at + char.len_utf8()]);
    let next_keys = starts.map_while(|start| {
        let (from, to) = rules.range::<str, _>((Included(start), Unbounded)).next()?;
        from.starts_with(start).then_some((from == start).then_some((from, to)))
    });
    next_keys.flatten().last()
}

fn pattern_replace(options: &mut Options) -> Result<Arc<Edit>> {
    let pattern = Pattern::take(options, None)?;
    let replacement = Replacement::take(options, &pattern)?;
    Ok(Arc::new(move |text, rewriter| {
        for found in pattern.matches(text) {
            let (found, mut new) = (found?, String::new());
            replacement.append(&found, &mut new)?;
            rewriter.replace(found.range(), &new)?;
        }
        Ok(())
    }))
}
