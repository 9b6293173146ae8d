//! The second phase on a shard: reads the documents that made it onto a page.

pub(super) mod doc_values;
mod nested;
mod options;
mod script_fields;
mod source_fields;

use serde_json::{Map, Value};

use self::doc_values::DocValues;
use self::nested::{InnerFetcher, NestedObject};
pub(super) use self::options::{FetchOptions, FieldRequest, StoredFields};
use self::script_fields::ReadyScripts;
pub(super) use self::script_fields::ScriptFields;
use self::source_fields::SourceFields;
use super::criterion::Criterion;
use super::highlight::Highlighter;
use super::matching::BoxedPlan;
use super::view::{DocNumber, Level, ShardView};
use super::{FetchedDocument, Job, Request, visible_source};
use crate::error::{ErrorKind, Result};
use crate::mapping::NO_TYPE;

const SMALL_FETCH_DOCS: usize = 16;

/// Options that are ready for one shard.
pub(super) struct Fetcher<'a> {
    options: FetchOptions<'a>,
    level: Level,
    doc_values: DocValues<'a>,
    source_fields: SourceFields<'a>,
    scripts: ReadyScripts<'a>,
    highlighter: Option<Highlighter<'a>>,
    explained: Option<Criterion<'a>>,
    named: Vec<(String, BoxedPlan)>,
    inner: Vec<InnerFetcher<'a>>,
}

impl ShardView {
    /// Whether reading these documents is likely to take less time than handing them to a worker.
    pub fn is_small_fetch(&self, request: &Request, docs: &[DocNumber]) -> bool {
        let is_small = |&number: &DocNumber| {
            let (segment, doc) = self.locate(number);
            segment.has_small_source(doc)
        };
        let is_plain = request.fetch_options().is_plain() && !request.query_adds_to_hits;
        is_plain && docs.len() <= SMALL_FETCH_DOCS && docs.iter().all(is_small)
    }
}

impl<'a> Fetcher<'a> {
    /// For rows at `level`. Without a `query`, nothing is highlighted or explained.
    pub fn new(
        job: &Job<'a>,
        options: FetchOptions<'a>,
        level: Level,
        query: Option<&Criterion<'a>>,
    ) -> Result<Fetcher<'a>> {
        options.check()?;
        let highlighter = options.highlight.zip(query).map(|(how, query)| how.prepare(job, query));
        Ok(Fetcher {
            level,
            doc_values: DocValues::new(job, &options)?,
            source_fields: SourceFields::new(job, &options)?,
            scripts: options.script_fields.prepare(job)?,
            highlighter: highlighter.transpose()?,
            explained: query.filter(|_| options.explain).cloned(),
            named: Vec::new(),
            inner: Vec::new(),
            options,
        })
    }

    /// Has hits show which of the query's named parts they match, and its inner hits.
    pub fn add_parts_of(&mut self, job: &Job<'a>, query: &Criterion<'a>) -> Result<()> {
        for (name, part) in query.named(self.level) {
            self.named.push((name.to_owned(), part.plan(job, 1.0)?));
        }
        for (request, nested, part) in query.inner_hits() {
            let inner = InnerFetcher::new(job, request, nested, part)?;
            if self.inner.iter().any(|other| other.name == inner.name) {
                let reason = format!("two [inner_hits] have the name [{}]", inner.name);
                return Err(ErrorKind::IllegalArgument.because(reason));
            }
            self.inner.push(inner);
        }
        Ok(())
    }

    pub fn fetch(&self, job: &Job<'a>, docs: &[DocNumber]) -> Result<Vec<FetchedDocument>> {
        let mut documents = Vec::with_capacity(docs.len());
        for &number in docs {
            job.budget.check()?;
            let document = self.read(job, number)?;
            job.budget.spend(document.bytes())?;
            documents.push(document);
        }
        for (name, plan) in &self.named {
            for (document, score) in documents.iter_mut().zip(job.scores(plan, docs)?) {
                let Some(score) = score else { continue };
                let matched = &mut document.extras().matched_queries;
                if matched.iter().all(|(other, _)| other != name) {
                    matched.push((name.clone(), score));
                }
            }
        }
        if let Some(query) = &self.explained {
            for (document, found) in
                documents.iter_mut().zip(query.explain(job, job.boost(), docs)?)
            {
                document.extras().explanation = found;
            }
        }
        for inner in &self.inner {
            for (document, hits) in documents.iter_mut().zip(inner.fetch(job, self.level, docs)?) {
                document.extras().inner_hits.push((inner.name.clone(), hits));
            }
        }
        Ok(documents)
    }

    fn read(&self, job: &Job<'a>, number: DocNumber) -> Result<FetchedDocument> {
        let (options, mapping) = (&self.options, job.mapping());
        let (segment, row) = job.shard.locate(number);
        let root = segment.holder_at(None, row)?;
        let (stored, stamp) = (segment.stored(root)?, segment.stamp(root));
        let mut document = FetchedDocument {
            version: options.version.then_some(stamp.version),
            seq_no_primary_term: (options.seq_no_primary_term)
                .then_some((stamp.seq_no, stamp.primary_term)),
            ..FetchedDocument::default()
        };
        if options.shows_metadata() {
            (document.id, document.routing) = (Some(stored.id), stored.routing);
            if job.search.shows_types {
                document.extras().label =
                    Some(segment.label(root)?.map_or(NO_TYPE.into(), Into::into));
            }
            let ignored = doc_values::ignored_fields(mapping, segment, row)?;
            if !ignored.is_empty() {
                document.extras().ignored = ignored;
            }
        }

        let within = self.level.map(|nested| mapping.field_by_id(nested));
        let parses =
            within.is_some() || self.highlighter.is_some() || !self.source_fields.is_empty();
        let whole = if parses { parse(&stored.source)? } else { Value::Null };
        let object = within.map(|field| NestedObject::find(mapping, field, segment, row, &whole));
        let object = object.transpose()?;
        if let Some(filter) = options.source_filter() {
            document.source = match &object {
                Some(object) => object.filtered(mapping, filter)?,
                None => visible_source(mapping, &stored.source)?
                    .map_or(Ok(None), |source| filter.apply(&source))?,
            };
        }

        let source = object.as_ref().map_or(&whole, |object| object.json);
        let mut fields = Map::new();
        self.source_fields.add_to(&mut fields, job, &document, source, within)?;
        self.doc_values.add_to(&mut fields, segment, row)?;
        self.scripts.add_to(&mut fields, segment, row)?;
        if !fields.is_empty() {
            document.extras().fields = Some(Value::Object(fields).to_string());
        }
        if let Some(highlighter) = &self.highlighter {
            document.extras().highlight = highlighter.apply(job, source, within)?;
        }
        if let Some(object) = object {
            document.extras().nested = object.identity;
        }
        Ok(document)
    }
}

fn parse(source: &[u8]) -> Result<Value> {
    serde_json::from_slice(source).map_err(|why| {
        ErrorKind::IllegalArgument.because(format!("failed to read values from [_source]: {why}"))
    })
}

/// A field that is asked for in several ways lists its values in each.
fn append(fields: &mut Map<String, Value>, name: &str, values: Vec<Value>) {
    if !values.is_empty()
        && let Value::Array(listed) = fields.entry(name).or_insert(Value::Array(Vec::new()))
    {
        listed.extend(values);
    }
}
