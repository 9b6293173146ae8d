//! Reads a field's values for a batch of documents.
//!
//! Every value becomes one *word* that means the same in all of the shard's segments. A number is
//! its own word. A keyword, an address or a range gets its place in a dictionary that grows as the
//! values are met.

use std::fmt::Debug;
use std::net::Ipv6Addr;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tantivy::DocId;
use tantivy::columnar::{BytesColumn, Column, ColumnIndex};

use super::key::Key;
use super::source::{Domain, Field, Source};
use super::words::Words;
use crate::error::{Error, Result};
use crate::mapping::{FieldType, Resolution, Storage};
use crate::script::Value;
use crate::search::scripting::{OpenScript, ShardScript};
use crate::search::view::SegmentView;
use crate::search::{Budget, Job};

/// Looking up one term of a segment takes about as long as reading this many in a row.
const LOOKUP_COST: usize = 32;
const UNKNOWN: i64 = -1;

pub(super) struct Reader<'a> {
    pub field: Field<'a>,
    budget: &'a Budget,
    column: Option<OpenColumn<'a>>,
    script: Option<Box<Scripted<'a>>>,
    dictionary: IndexSet<Key, FxBuildHasher>,
    missing: Option<i64>,
    /// The word of each term of the current segment, by ordinal.
    term_words: Vec<i64>,
    lookups: usize,
    rows: Vec<u32>,
    owners: Vec<DocId>,
    ordinals: Vec<u64>,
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
    Terms(&'a BytesColumn),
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
            rows: Vec::new(),
            owners: Vec::new(),
            ordinals: Vec::new(),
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
            Storage::Number => segment.numbers(field.id)?.map(|it| OpenColumn::Numbers(it)),
            Storage::Address => segment.addresses(field.id)?.map(|it| OpenColumn::Addresses(it)),
            Storage::Keyword | Storage::Text => segment.keywords(field.id)?.map(OpenColumn::Terms),
        };
        if let Some(OpenColumn::Terms(column)) = self.column {
            let growth = column.num_terms().saturating_sub(self.term_words.capacity());
            self.budget.spend(growth * size_of::<i64>())?;
            self.term_words.clear();
            self.term_words.resize(column.num_terms(), UNKNOWN);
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
        self.find_rows(&column.index, docs)?;
        let words = &mut self.output.words;
        load(column, &self.rows, words);
        let Some(field) = self.field.mapped else {
            return Ok(());
        };
        let words = words.iter_mut();
        match (self.field.domain, field.field_type()) {
            (Domain::Float, _) => words.for_each(|it| *it = field.to_f64(*it).to_bits() as i64),
            (Domain::Unsigned, _) => words.for_each(|word| *word ^= i64::MIN),
            (_, FieldType::Date(_, Resolution::Nanos)) => {
                words.for_each(|word| *word = Resolution::Nanos.to_millis(*word));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_addresses(&mut self, column: &Column<Ipv6Addr>, docs: &[DocId]) -> Result<()> {
        self.find_rows(&column.index, docs)?;
        let mut addresses = Vec::new();
        load(column, &self.rows, &mut addresses);
        for address in addresses {
            let word = self.word(Key::Address(address))?;
            self.output.words.push(word);
        }
        self.output.drop_repeats();
        Ok(())
    }

    fn read_terms(&mut self, column: &BytesColumn, docs: &[DocId]) -> Result<()> {
        self.find_rows(&column.ords().index, docs)?;
        load(column.ords(), &self.rows, &mut self.ordinals);
        if self.lookups < self.term_words.len() {
            self.learn_terms(column)?;
        }
        let words = self.ordinals.iter().map(|&ordinal| self.term_words[ordinal as usize]);
        self.output.words.extend(words);
        self.output.drop_repeats();
        Ok(())
    }

    /// Looks up the batch's new terms, until it would have been quicker to read them all.
    fn learn_terms(&mut self, column: &BytesColumn) -> Result<()> {
        let is_unknown = |ordinal: &u64| self.term_words[*ordinal as usize] == UNKNOWN;
        let mut wanted: Vec<u64> = self.ordinals.iter().copied().filter(is_unknown).collect();
        wanted.sort_unstable();
        wanted.dedup();
        self.lookups += wanted.len() * LOOKUP_COST;
        if self.lookups >= self.term_words.len() {
            wanted = (0..self.term_words.len() as u64).filter(is_unknown).collect();
        }
        let span_field = self.field.mapped.filter(|_| self.field.domain == Domain::Span);
        let key = |term: &[u8]| match span_field.and_then(|field| field.span_numbers(term)) {
            Some((first, last)) => Key::List(vec![Key::Float(first), Key::Float(last)]),
            None => Key::Text(String::from_utf8_lossy(term).into()),
        };
        for ordinals in wanted.chunks(4096) {
            self.budget.check()?;
            let mut keys = Vec::with_capacity(ordinals.len());
            column.dictionary().sorted_ords_to_term_cb(ordinals, |term| keys.push(key(term)))?;
            for (&ordinal, key) in ordinals.iter().zip(keys) {
                self.term_words[ordinal as usize] = self.word(key)?;
            }
        }
        Ok(())
    }

    fn find_rows(&mut self, index: &ColumnIndex, docs: &[DocId]) -> Result<()> {
        let entries = &mut self.output.entries;
        self.rows.clear();
        self.output.is_multiple = matches!(index, ColumnIndex::Multivalued(_));
        match index {
            ColumnIndex::Empty { .. } => {}
            ColumnIndex::Full => {
                self.rows.extend_from_slice(docs);
                entries.extend(0..docs.len() as u32);
            }
            ColumnIndex::Optional(_) => {
                self.owners.clear();
                index.docids_to_rowids(docs, &mut self.owners, &mut self.rows);
                let mut places = (0..).zip(docs);
                let place = |owner| places.find(|&(_, doc)| doc == owner).map(|(entry, _)| entry);
                entries.extend(self.owners.iter().filter_map(place));
            }
            ColumnIndex::Multivalued(_) => {
                for (entry, &doc) in (0..).zip(docs) {
                    let rows = index.value_row_ids(doc);
                    let needed = self.rows.len() + rows.len();
                    if needed > self.rows.capacity() {
                        // Each row has an entry, an ordinal, a word and a number as well.
                        self.budget.spend(needed * 4 * size_of::<u64>())?;
                    }
                    self.rows.extend(rows);
                    entries.resize(needed, entry);
                }
            }
        }
        Ok(())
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

fn load<T: Copy + PartialOrd + Debug + Send + Sync + 'static>(
    column: &Column<T>,
    rows: &[u32],
    values: &mut Vec<T>,
) {
    values.resize(rows.len(), column.min_value());
    column.values.get_vals(rows, values);
}
