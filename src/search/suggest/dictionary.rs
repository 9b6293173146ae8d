//! A field's terms in all segments of a shard. Deleted documents count until a merge drops them.

use std::collections::BTreeMap;

use crate::analysis::Token;
use crate::engine::Terms;
use crate::error::{Error, Result};
use crate::mapping::{MappedField, Storage};
use crate::search::job::Job;
use crate::search::matching::TermPattern;

/// Of a text to suggest for. Each is looked up in every segment.
const MAX_TOKENS: usize = 1024;

pub(super) struct Dictionary<'a> {
    pub job: &'a Job<'a>,
    field: &'a MappedField,
    segments: Vec<Terms<'a>>,
}

pub(super) fn mapped_field<'a>(job: &Job<'a>, name: &str) -> Result<&'a MappedField> {
    let missing = || Error::illegal_argument(format!("no mapping found for field [{name}]"));
    job.mapping().field(name).ok_or_else(missing)
}

impl<'a> Dictionary<'a> {
    /// It is empty unless the field is text or a keyword.
    pub fn open(job: &'a Job<'a>, name: &str) -> Result<Dictionary<'a>> {
        let field = mapped_field(job, name)?;
        let mut segments = Vec::new();
        for segment in job.shard.segments.iter().filter(|_| field.has_plain_terms()) {
            segments.extend(segment.terms(field.id)?);
        }
        Ok(Dictionary { job, field, segments })
    }

    /// Cuts a user's text with the named analyzer, or as a query on the field would.
    pub fn analyze(&self, text: &str, analyzer: Option<&str>) -> Result<Vec<Token>> {
        let settings = self.job.settings();
        let analyzer = match analyzer {
            Some(name) => Some(settings.analysis().analyzer(name)?),
            None => self.field.search_analyzer(settings)?,
        };
        let Some(analyzer) = analyzer else {
            let whole = settings.analysis().analyzer("keyword")?.tokens(text)?.into_iter();
            let term = self.field.normalize(text, settings)?;
            return Ok(whole.map(|token| Token { text: term.as_str().into(), ..token }).collect());
        };
        let tokens = Vec::from_iter(analyzer.tokens(text)?);
        if tokens.len() > MAX_TOKENS {
            return Err(Error::illegal_argument(format!(
                "the text of a suggester may have at most [{MAX_TOKENS}] tokens"
            )));
        }
        Ok(tokens)
    }

    pub fn docs(&self) -> u64 {
        self.job.shard.segments.iter().map(|segment| u64::from(segment.max_doc())).sum()
    }

    pub fn tokens(&self) -> u64 {
        self.job.shard.field_stats(self.field.id).tokens
    }

    /// At least, as segments share most of their terms and not all.
    pub fn distinct_terms(&self) -> usize {
        self.segments.iter().map(Terms::count).max().unwrap_or(0)
    }

    pub fn doc_freq(&self, term: &str) -> Result<u64> {
        let mut docs = 0;
        for segment in &self.segments {
            docs += segment.get(term)?.map_or(0, |info| u64::from(info.doc_freq));
        }
        Ok(docs)
    }

    pub fn occurrences(&self, term: &str) -> Result<u64> {
        if self.field.storage() != Storage::Text {
            return self.doc_freq(term);
        }
        let mut total = 0;
        for segment in &self.segments {
            let Some(info) = segment.get(term)? else { continue };
            let mut postings = segment.frequencies(&info)?;
            while postings.block_len() > 0 {
                self.job.budget.check()?;
                total +=
                    (0..postings.block_len()).map(|at| u64::from(postings.freq(at))).sum::<u64>();
                postings.advance();
            }
        }
        Ok(total)
    }

    /// Each with the number of its documents.
    pub fn terms_matching(&self, pattern: &TermPattern) -> Result<BTreeMap<String, u64>> {
        let (mut found, mut bytes) = (BTreeMap::new(), 0);
        for segment in &self.segments {
            pattern.for_each_in(segment, self.job.budget, &mut |term, info| {
                bytes += 2 * size_of::<String>() + term.len();
                self.job.budget.afford(bytes)?;
                let term = String::from_utf8_lossy(term).into_owned();
                *found.entry(term).or_default() += u64::from(info.doc_freq);
                Ok(true)
            })?;
        }
        Ok(found)
    }
}
