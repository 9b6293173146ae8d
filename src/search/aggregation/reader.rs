//! Reads a field's values for a batch of documents.
//!
//! Every value becomes one *word* that means the same in all of the shard's segments. A number is
//! its own word. A keyword, an address or a range gets its place in a dictionary that grows as the
//! values are met.

use std::net::Ipv6Addr;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use tantivy::DocId;

use super::key::Key;
use super::source::{Domain, Field, Source};
use super::words::Words;
use crate::engine::{Column, ColumnValue, Keywords, LOOKUP_COST, Window};
use crate::error::{Error, Result};
use crate::mapping::{FieldType, Resolution, Storage};
use crate::script::Value;
use crate::search::scripting::{OpenScript, ShardScript};
use crate::search::view::SegmentView;
use crate::search::{Budget, Job};

const UNKNOWN: i64 = -1;
/// For a document. Up to here, it is not worth counting how many a batch really has.
const FEW_VALUES: usize = 4;

pub(super) struct Reader<'a> {
    pub field: Field<'a>,
    budget: &'a Budget,
    column: Option<OpenColumn<'a>>,
    script: Option<Box<Scripted<'a>>>,
    dictionary: IndexSet<Key, RandomState>,
    missing: Option<i64>,
    /// The word of each term of the current segment, by ordinal.
    term_words: Vec<i64>,
    lookups: usize,
    /// How many values at once the budget has paid for.
    paid_values: usize,
    output: Words,
    numbers: Vec<f64>,
}

/// Gives the values in place of a column.
struct Scripted<'a> {
    script: ShardScript,
    /// Whose values it is run on, one by one. Empty for none.
    field: String,
    open: Option<OpenScript<'a>>,
}

#[derive(Clone, Copy)]
enum OpenColumn<'a> {
    Numbers(&'a Column<i64>),
    Terms(Keywords<'a>),
    Addresses(&'a Column<Ipv6Addr>),
}

impl<'a> Reader<'a> {
    pub fn new(job: &'a Job<'a>, source: &Source, accepted: &[Domain]) -> Result<Reader<'a>> {
        let mut field = source.resolve(&[job.mapping()], &job.now, accepted)?;
        if source.field == "_index" {
            field.missing = Some(Key::Text((*job.shard.config.index_name).into()));
        }
        let missing = field.missing.clone();
        let script = source.script.as_ref().map(|it| job.prepare_script(it)).transpose()?;
        let scripted =
            |script| Box::new(Scripted { script, field: source.field.clone(), open: None });
        let mut reader = Reader {
            script: script.map(scripted),
            field,
            budget: job.budget,
            column: None,
            dictionary: IndexSet::default(),
            missing: None,
            term_words: Vec::new(),
            lookups: 0,
            paid_values: 0,
            output: Words::default(),
            numbers: Vec::new(),
        };
        reader.missing = missing.map(|key| reader.word(key)).transpose()?;
        Ok(reader)
    }

    pub fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        if let Some(scripted) = &mut self.script {
            scripted.open = Some(scripted.script.open(segment)?);
            return Ok(());
        }
        let Some(field) = self.field.mapped else {
            return Ok(());
        };
        self.column = match field.storage() {
            Storage::Number => segment.numbers(field.id)?.map(OpenColumn::Numbers),
            Storage::Address => segment.addresses(field.id)?.map(OpenColumn::Addresses),
            Storage::Keyword | Storage::Text => segment.keywords(field.id)?.map(OpenColumn::Terms),
        };
        if let Some(OpenColumn::Terms(column)) = self.column {
            let growth = column.terms.count().saturating_sub(self.term_words.capacity());
            self.budget.spend(growth * size_of::<i64>())?;
            self.term_words.clear();
            self.term_words.resize(column.terms.count(), UNKNOWN);
            self.lookups = 0;
        }
        Ok(())
    }

    pub fn key(&self, word: i64) -> Key {
        match self.field.domain {
            Domain::Integer | Domain::Date | Domain::Boolean | Domain::Point => Key::Integer(word),
            Domain::Unsigned => Key::Unsigned(word as u64),
            Domain::Float => Key::Float(f64::from_bits(word as u64)),
            Domain::Text | Domain::Address | Domain::Span => self.dictionary[word as usize].clone(),
        }
    }

    /// The first and last value of a range, or a number twice.
    pub fn ends(&self, word: i64) -> Result<(f64, f64)> {
        let key = self.key(word);
        let ends = match key.parts() {
            [first, last] => first.number().zip(last.number()),
            _ => key.number().map(|number| (number, number)),
        };
        ends.ok_or_else(|| Error::unsupported("a histogram of an [ip_range] field"))
    }

    /// That of the word's key.
    pub fn fingerprint(&self, word: i64) -> u64 {
        match self.field.domain {
            Domain::Text | Domain::Address | Domain::Span => {
                self.dictionary[word as usize].fingerprint()
            }
            _ => self.key(word).fingerprint(),
        }
    }

    /// As in Lucene, a document may have a number twice, but not a keyword or an address.
    pub fn read(&mut self, docs: &[DocId]) -> Result<&Words> {
        self.output.entries.clear();
        self.output.words.clear();
        match self.column {
            None => self.read_script(docs)?,
            Some(OpenColumn::Numbers(column)) => self.read_numbers(column, docs)?,
            Some(OpenColumn::Terms(column)) => self.read_terms(column, docs)?,
            Some(OpenColumn::Addresses(column)) => self.read_addresses(column, docs)?,
        }
        if let Some(missing) = self.missing {
            self.output.fill(docs.len(), missing);
        }
        Ok(&self.output)
    }

    /// Two numbers that the values of `docs` lie between, if it is quick to tell that each has one.
    pub fn bounds(&self, docs: &[DocId]) -> Option<(f64, f64)> {
        let Some(OpenColumn::Numbers(column)) = self.column else { return None };
        let window = Window::containing(*docs.first()?);
        let zone = column.zones()[window.number()].as_ref()?;
        let has_one_each = zone.is_complete && column.most_per_doc() == 1;
        if !has_one_each || *docs.last()? >= window.end() {
            return None;
        }
        let mut ends = [zone.min, zone.max];
        self.field.to_words(&mut ends);
        self.key(ends[0]).number().zip(self.key(ends[1]).number())
    }

    /// The segment's column, if it holds just what a read gives: milliseconds, one at most.
    pub fn plain_dates(&self) -> Option<&'a Column<i64>> {
        let Some(OpenColumn::Numbers(column)) = self.column else { return None };
        let in_millis =
            matches!(self.field.mapped?.field_type(), FieldType::Date(_, Resolution::Millis));
        (in_millis && column.most_per_doc() == 1 && self.missing.is_none()).then_some(column)
    }

    /// Each of a document's values once.
    pub fn read_distinct(&mut self, docs: &[DocId]) -> Result<&Words> {
        self.read(docs)?;
        self.output.drop_repeats();
        Ok(&self.output)
    }

    /// What the last read gave.
    pub fn words(&self) -> &Words {
        &self.output
    }

    /// The entries and values of a numeric field.
    pub fn read_floats(&mut self, docs: &[DocId]) -> Result<(&[u32], &[f64])> {
        self.read(docs)?;
        Ok(self.floats())
    }

    /// Those of the last read.
    pub fn floats(&mut self) -> (&[u32], &[f64]) {
        let words = self.output.words.iter();
        self.numbers.clear();
        match self.field.domain {
            Domain::Float => self.numbers.extend(words.map(|&word| f64::from_bits(word as u64))),
            Domain::Unsigned => self.numbers.extend(words.map(|&word| word as u64 as f64)),
            _ => self.numbers.extend(words.map(|&word| word as f64)),
        }
        (&self.output.entries, &self.numbers)
    }

    fn word(&mut self, key: Key) -> Result<i64> {
        Ok(match key {
            Key::Integer(number) => number,
            Key::Unsigned(number) => number as i64,
            Key::Float(number) => number.to_bits() as i64,
            _ => {
                let bytes = key.bytes() + 2 * size_of::<u64>();
                let (place, is_new) = self.dictionary.insert_full(key);
                self.budget.spend(if is_new { bytes } else { 0 })?;
                place as i64
            }
        })
    }

    fn read_script(&mut self, docs: &[DocId]) -> Result<()> {
        let Some(mut scripted) = self.script.take() else { return Ok(()) };
        self.output.is_multiple = true;
        for (entry, &doc) in (0..).zip(docs) {
            let mut words = Vec::new();
            for value in scripted.values(doc)? {
                words.push(self.word(self.field.read_key(&value)?)?);
            }
            words.sort_unstable();
            if self.field.domain == Domain::Text {
                words.dedup();
            }
            self.budget.afford((self.output.words.len() + words.len()) * 4 * size_of::<u64>())?;
            self.output.entries.extend(std::iter::repeat_n(entry, words.len()));
            self.output.words.extend(words);
        }
        self.script = Some(scripted);
        Ok(())
    }

    fn read_numbers(&mut self, column: &Column<i64>, docs: &[DocId]) -> Result<()> {
        self.prepare(column, docs)?;
        column.read(docs, &mut self.output.entries, &mut self.output.words);
        self.field.to_words(&mut self.output.words);
        Ok(())
    }

    fn read_addresses(&mut self, column: &Column<Ipv6Addr>, docs: &[DocId]) -> Result<()> {
        self.prepare(column, docs)?;
        let mut addresses = Vec::new();
        column.read(docs, &mut self.output.entries, &mut addresses);
        for address in addresses {
            let word = self.word(Key::Address(address))?;
            self.output.words.push(word);
        }
        self.output.drop_repeats();
        Ok(())
    }

    fn read_terms(&mut self, column: Keywords, docs: &[DocId]) -> Result<()> {
        self.prepare(column.ordinals, docs)?;
        column.ordinals.read(docs, &mut self.output.entries, &mut self.output.words);
        if self.lookups < self.term_words.len() {
            self.learn_terms(column)?;
        }
        let term_words = &self.term_words[..];
        self.output.words.iter_mut().for_each(|ordinal| *ordinal = term_words[*ordinal as usize]);
        self.output.drop_repeats();
        Ok(())
    }

    /// Looks up the batch's new terms, until it would have been quicker to read them all.
    fn learn_terms(&mut self, column: Keywords) -> Result<()> {
        let is_unknown = |ordinal: &i64| self.term_words[*ordinal as usize] == UNKNOWN;
        let mut wanted: Vec<i64> = self.output.words.iter().copied().filter(is_unknown).collect();
        // Sorting them would take longer than reading a dictionary that is smaller.
        if wanted.len() < self.term_words.len() {
            wanted.sort_unstable();
            wanted.dedup();
        }
        self.lookups += wanted.len() * LOOKUP_COST;
        if self.lookups >= self.term_words.len() {
            wanted = (0..self.term_words.len() as i64).filter(is_unknown).collect();
        }
        let span_field = self.field.mapped.filter(|_| self.field.domain == Domain::Span);
        let key = |term: &[u8]| match span_field.and_then(|field| field.span_numbers(term)) {
            Some((first, last)) => Key::List(vec![Key::Float(first), Key::Float(last)]),
            None => Key::Text(String::from_utf8_lossy(term).into()),
        };
        for ordinals in wanted.chunks(4096) {
            self.budget.check()?;
            let mut keys = Vec::with_capacity(ordinals.len());
            column.terms.for_ordinals(ordinals, &mut |term| keys.push(key(term)))?;
            for (&ordinal, key) in ordinals.iter().zip(keys) {
                self.term_words[ordinal as usize] = self.word(key)?;
            }
        }
        Ok(())
    }

    /// Asks for the memory that reading `docs` will take.
    fn prepare<T: ColumnValue>(&mut self, column: &Column<T>, docs: &[DocId]) -> Result<()> {
        self.output.is_multiple = column.most_per_doc() > 1;
        let needed = match column.most_per_doc() {
            0 | 1 => 0,
            most @ ..=FEW_VALUES => most * docs.len(),
            _ => docs.iter().map(|&doc| column.values_of(doc).len()).sum(),
        };
        // Each has an entry, a word, a number and a bucket.
        self.budget.spend(needed.saturating_sub(self.paid_values) * 4 * size_of::<u64>())?;
        self.paid_values = self.paid_values.max(needed);
        Ok(())
    }
}

impl Field<'_> {
    /// From stored numbers.
    fn to_words(&self, numbers: &mut [i64]) {
        let (Some(field), numbers) = (self.mapped, numbers.iter_mut()) else { return };
        match (self.domain, field.field_type()) {
            (Domain::Float, _) => numbers.for_each(|it| *it = field.to_f64(*it).to_bits() as i64),
            (Domain::Unsigned, _) => numbers.for_each(|it| *it ^= i64::MIN),
            (_, FieldType::Date(_, Resolution::Nanos)) => {
                numbers.for_each(|it| *it = Resolution::Nanos.to_millis(*it));
            }
            _ => {}
        }
    }
}

impl Scripted<'_> {
    /// Dates are milliseconds on the way in and out.
    fn values(&mut self, doc: DocId) -> Result<Vec<serde_json::Value>> {
        let script = self.open.as_mut().expect("a segment was entered");
        let plain = |value: Value| value.millis().map_or(value, Value::Long);
        let inputs = match self.field.as_str() {
            "" => vec![None],
            field => script.values_of(doc, field)?.into_iter().map(plain).map(Some).collect(),
        };
        let mut values = Vec::new();
        for input in inputs {
            for value in script.run_for_values(doc, input)?.into_iter().filter(|it| !it.is_null()) {
                values.push(script.heap().export(&plain(value))?);
            }
        }
        Ok(values)
    }
}
