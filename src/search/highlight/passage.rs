//! One value of a highlighted field, and the fragments that are cut from it.
//!
//! Offsets and sizes count UTF-16 units, as Elasticsearch's do.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::iter;
use std::ops::Range;

use compact_str::CompactString;

use super::options::{Kind, Settings, Tags};
use crate::error::Result;
use crate::search::budget::Budget;

pub(super) struct Passage<'a> {
    pub text: &'a str,
    /// Where it starts if all values are joined, with one unit between two.
    pub offset: usize,
    /// The byte at which each unit's character starts. Empty for ASCII, where they are the same.
    bytes: Vec<u32>,
    /// In the order of their starts.
    pub spans: Vec<Span>,
    /// Where each token stands, sought or not.
    pub tokens: Vec<Range<usize>>,
}

/// A token that the query seeks.
pub(super) struct Span {
    pub range: Range<usize>,
    pub term: CompactString,
    pub clause: usize,
    pub continues_phrase: bool,
}

pub(super) struct Fragment<'a> {
    pub passage: &'a Passage<'a>,
    pub range: Range<usize>,
    pub spans: &'a [Span],
    pub score: f32,
}

impl<'a> Passage<'a> {
    pub fn each_of(texts: &'a [Cow<'a, str>]) -> Vec<Passage<'a>> {
        let mut offset = 0;
        let passages = texts.iter().map(|text| {
            let chars = if text.is_ascii() { "" } else { text }.char_indices();
            let bytes = chars.flat_map(|(at, char)| iter::repeat_n(at as u32, char.len_utf16()));
            let bytes = bytes.collect();
            let passage = Passage { text, offset, bytes, spans: Vec::new(), tokens: Vec::new() };
            offset += passage.len() + 1;
            passage
        });
        passages.collect()
    }

    pub fn len(&self) -> usize {
        self.unit_at(self.text.len())
    }

    pub fn unit_at(&self, byte: usize) -> usize {
        if self.bytes.is_empty() {
            return byte;
        }
        self.bytes.partition_point(|&start| (start as usize) < byte)
    }

    pub fn slice(&self, units: Range<usize>) -> &'a str {
        let byte_at = |unit: usize| match self.bytes.get(unit) {
            Some(&byte) => byte as usize,
            None if self.bytes.is_empty() => unit.min(self.text.len()),
            None => self.text.len(),
        };
        &self.text[byte_at(units.start)..byte_at(units.end.max(units.start))]
    }

    pub fn mark(&mut self, spans: Vec<Span>) {
        self.spans.extend(spans);
        self.spans.sort_by_key(|span| (span.range.start, span.range.end));
    }

    /// That part, with the spans that start in it.
    pub fn fragment(&self, range: Range<usize>) -> Fragment<'_> {
        let first_from = |offset| self.spans.partition_point(|span| span.range.start < offset);
        let spans = &self.spans[first_from(range.start)..first_from(range.end.max(range.start))];
        Fragment { passage: self, range, spans, score: 0.0 }
    }
}

impl Fragment<'_> {
    pub fn best_first(&self, other: &Fragment<'_>) -> Ordering {
        other.score.total_cmp(&self.score)
    }

    /// Keeps the order of the text.
    pub fn keep_best(fragments: &mut Vec<Fragment<'_>>, count: usize) {
        fragments.sort_by(Fragment::best_first);
        fragments.truncate(count);
        fragments.sort_by_key(|fragment| fragment.passage.offset + fragment.range.start);
    }

    pub fn render(&self, settings: &Settings<'_>, budget: &Budget) -> Result<String> {
        let mut output = String::new();
        let mut write = |text: Range<usize>, tag: &str| {
            let text = self.passage.slice(text);
            let text = if settings.escapes_html {
                html_escape::encode_safe(text)
            } else {
                Cow::from(text)
            };
            budget.spend(text.len() + tag.len()).map(|()| output.extend([&*text, tag]))
        };
        let is_fvh = settings.kind == Kind::Fvh;
        let mut written = self.range.start;
        let mut spans = self.spans.iter().peekable();
        while let Some(Span { range, clause, .. }) = spans.next() {
            let mut end = range.end;
            while let Some(next) =
                spans.next_if(|next| next.range.start < end || is_fvh && next.continues_phrase)
            {
                end = end.max(next.range.end);
            }
            let (pre, post) = settings.tags.of_clause(if is_fvh { *clause } else { 0 });
            write(written..range.start, &pre)?;
            written = end.min(self.range.end);
            write(range.start..written, post)?;
        }
        write(written..self.range.end, "")?;
        if settings.kind == Kind::Unified {
            return Ok(output.trim_matches(|char| char <= ' ').to_owned());
        }
        Ok(output)
    }
}

impl<'a> Tags<'a> {
    fn of_clause(self, clause: usize) -> (Cow<'a, str>, &'a str) {
        match self {
            Tags::Emphasis => ("<em>".into(), "</em>"),
            Tags::Styled => (format!(r#"<em class="hlt{}">"#, clause % 10 + 1).into(), "</em>"),
            Tags::Custom(pre, post) => {
                (pre[clause % pre.len()].as_str().into(), &post[clause % post.len()])
            }
        }
    }
}
