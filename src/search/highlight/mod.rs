//! Shows where a query's words stand in a hit.
//!
//! The index holds no offsets, so each value is read from the source and analysed again. `marking`
//! finds the tokens that the query seeks. Each of Elasticsearch's three highlighters then has its
//! own way to cut fragments around them and to rank those: `unified`, `plain` and `vector`.

mod boundaries;
mod marking;
mod options;
mod passage;
mod plain;
#[cfg(test)]
mod tests;
mod unified;
mod vector;

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::Value;

use self::marking::Wanted;
pub(crate) use self::options::Highlight;
use self::options::{Kind, Settings};
use self::passage::{Fragment, Passage};
use super::criterion::{Criterion, Mark};
use super::job::Job;
use crate::error::{Error, Result};
use crate::mapping::{MappedField, Storage};
use crate::wildcard;

/// A [`Highlight`] for one index and one query.
pub(crate) struct Highlighter<'a> {
    fields: Vec<FieldHighlighter<'a>>,
}

struct FieldHighlighter<'a> {
    /// As it was asked for, so perhaps an alias.
    name: &'a str,
    field: &'a MappedField,
    settings: Settings<'a>,
    /// Each of these fields analyses the values, and looks for its own terms in them.
    readings: Vec<(&'a MappedField, Rc<Wanted>)>,
}

impl Highlight {
    pub fn prepare<'a>(&'a self, job: &Job<'a>, query: &Criterion<'a>) -> Result<Highlighter<'a>> {
        let mapping = job.mapping();
        let mut fields: Vec<FieldHighlighter<'a>> = Vec::new();
        for (pattern, settings) in self.fields() {
            let own_query = settings.query.map(|own| own.resolve(job, None)).transpose()?;
            let marks = own_query.as_ref().unwrap_or(query).marks();
            let in_any_field =
                (!settings.require_field_match).then(|| Rc::new(Wanted::new(&marks)));
            let reading = |field: &'a MappedField| {
                let in_field = |mark: &&Mark<'_>| mark.field.id == field.id;
                let own = || Rc::new(Wanted::new(marks.iter().filter(in_field)));
                (field, in_any_field.clone().unwrap_or_else(own))
            };
            for (name, field) in mapping.fields_matching(pattern) {
                job.budget.check()?;
                if !can_highlight(field, pattern, &settings)? {
                    continue;
                }
                let matched = settings.matched_fields.iter().filter_map(|name| mapping.field(name));
                let mut readings: Vec<_> =
                    matched.filter(|other| other.has_plain_terms()).map(&reading).collect();
                if settings.kind != Kind::Fvh || readings.is_empty() {
                    readings.push(reading(field));
                }
                fields.retain(|earlier| earlier.name != name);
                fields.push(FieldHighlighter { name, field, settings, readings });
            }
        }
        fields.retain(|it| mapping.source_enabled() || it.field.is_stored());
        Ok(Highlighter { fields })
    }
}

fn can_highlight(field: &MappedField, pattern: &str, settings: &Settings<'_>) -> Result<bool> {
    if settings.kind != Kind::Fvh || field.has_offsets() {
        return Ok(field.has_plain_terms());
    }
    if wildcard::is_pattern(pattern) {
        return Ok(false);
    }
    Err(Error::illegal_argument(format!(
        "the field [{pattern}] should be indexed with term vector with position offsets to be used with fast vector highlighter"
    )))
}

impl Highlighter<'_> {
    /// The fragments of each field that has any. `source` is a whole document, or one object of the
    /// nested field `within`.
    pub fn apply(
        &self,
        job: &Job<'_>,
        source: &Value,
        within: Option<&MappedField>,
    ) -> Result<Vec<(String, Vec<String>)>> {
        let mut highlighted = Vec::new();
        for highlighter in self.fields.iter().filter(|it| it.may_show_anything()) {
            let values = job.mapping().source_values(highlighter.field, source, within);
            let texts: Vec<_> = values.into_iter().filter_map(text_of).collect();
            let fragments = highlighter.fragments(job, &texts)?;
            if !fragments.is_empty() {
                highlighted.push((highlighter.name.to_owned(), fragments));
            }
        }
        Ok(highlighted)
    }
}

fn text_of(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

impl FieldHighlighter<'_> {
    fn may_show_anything(&self) -> bool {
        self.settings.no_match_size > 0 || self.readings.iter().any(|(_, it)| !it.is_empty())
    }

    fn fragments(&self, job: &Job<'_>, texts: &[Cow<'_, str>]) -> Result<Vec<String>> {
        let settings = &self.settings;
        let mut passages = Passage::each_of(texts);
        let limit = self.analysis_limit(job, &passages)?;
        for passage in passages.iter_mut().filter(|passage| passage.offset <= limit) {
            for (field, wanted) in &self.readings {
                let words = marking::words(job, field, passage, limit - passage.offset)?;
                passage.mark(wanted.find(&words, job.budget)?);
                passage.tokens = words.into_iter().map(|word| word.offsets).collect();
            }
        }
        let is_keyword = self.field.storage() == Storage::Keyword;
        let mut fragments = match settings.kind {
            Kind::Unified => unified::fragments(&passages, settings, is_keyword),
            Kind::Plain => plain::fragments(&passages, settings),
            Kind::Fvh => vector::fragments(&passages, settings),
        };
        if settings.by_score {
            fragments.sort_by(Fragment::best_first);
        }
        if fragments.is_empty() {
            fragments.extend(unified::opening(&passages, settings.no_match_size));
        }
        fragments.iter().map(|fragment| fragment.render(settings, job.budget)).collect()
    }

    /// The offset after which no token is looked at.
    fn analysis_limit(&self, job: &Job<'_>, passages: &[Passage<'_>]) -> Result<usize> {
        let allowed = job.settings().max_analyzed_offset;
        let asked = self.settings.max_analyzed_offset.map(|it| it.try_into().unwrap_or(allowed));
        let length = passages.last().map_or(0, |last| last.offset + last.len());
        let limit = asked.unwrap_or(usize::MAX);
        let is_exempt = self.field.has_offsets() && self.settings.kind != Kind::Plain;
        if is_exempt || length.min(limit) <= allowed {
            return Ok(limit);
        }
        Err(Error::illegal_argument(format!(
            "The length [{length}] of field [{}] exceeds the [index.highlight.max_analyzed_offset] limit [{allowed}]. To avoid this error, set the query parameter [max_analyzed_offset] to a value less than index setting [{allowed}] and this will tolerate long field values by truncating them.",
            self.name
        )))
    }
}
