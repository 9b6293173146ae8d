//! A field's terms and their postings, in tantivy's inverted index.
//!
//! Each dictionary that tantivy builds costs a fixed tenth of a millisecond or more. So a segment
//! has just two, for all texts and for all keywords, and a term is stored behind its field's id.

use std::ops::Bound;

use tantivy::directory::OwnedBytes;
use tantivy::positions::PositionReader;
use tantivy::postings::{BlockSegmentPostings, SegmentPostings, TermInfo};
use tantivy::schema::IndexRecordOption;
use tantivy::termdict::TermStreamer;
use tantivy::{DocId, InvertedIndexReader};
use tantivy_fst::Automaton;

use super::column::Column;
use super::file::FieldPlaces;
use super::peaks::{self, Peaks};
use crate::error::Result;
use crate::mapping::FieldId;

/// Looking up one term by its ordinal takes about as long as reading this many in a row.
pub(crate) const LOOKUP_COST: usize = 8;

/// What a field's keys start with. No prefix is the start of another, and they sort as the ids do.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    bytes: [u8; 5],
    length: usize,
}

impl Prefix {
    pub fn of(FieldId(id): FieldId) -> Prefix {
        let [a, b, c, d] = id.to_be_bytes();
        match id {
            ..0xff => Prefix { bytes: [d, 0, 0, 0, 0], length: 1 },
            _ => Prefix { bytes: [0xff, a, b, c, d], length: 5 },
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    fn key(&self, term: &[u8]) -> Vec<u8> {
        [self.as_bytes(), term].concat()
    }
}

/// Ordinals count a field's terms in their order, from zero.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub(super) index: &'a InvertedIndexReader,
    /// The positions of all texts.
    pub(super) steps: &'a OwnedBytes,
    pub(super) prefix: Prefix,
    pub(super) places: &'a FieldPlaces,
    pub(super) file: &'a [u8],
}

/// Terms in their order.
pub(crate) struct TermStream<'a> {
    stream: TermStreamer<'a>,
    terms: Terms<'a>,
}

/// A keyword field's values by document.
#[derive(Clone, Copy)]
pub(crate) struct Keywords<'a> {
    pub ordinals: &'a Column<i64>,
    pub terms: Terms<'a>,
}

impl<'a> Terms<'a> {
    pub fn count(&self) -> usize {
        (self.places.ordinals.end - self.places.ordinals.start) as usize
    }

    pub fn get(&self, term: &str) -> Result<Option<TermInfo>> {
        Ok(self.index.terms().get(self.prefix.key(term.as_bytes()))?)
    }

    /// `None` unless the term is a frequent one of a text.
    pub fn peaks(&self, term: &str, info: &TermInfo, average: f32) -> Result<Option<Peaks<'a>>> {
        let max_doc = self.places.norms.len() as DocId;
        if max_doc == 0 || !peaks::is_frequent(info.doc_freq, max_doc) {
            return Ok(None);
        }
        let ordinal = self.index.terms().term_ord(self.prefix.key(term.as_bytes()))?;
        Ok(ordinal.and_then(|ordinal| self.places.peaks.find(self.file, ordinal, average)))
    }

    pub fn docs(&self, term: &TermInfo) -> Result<BlockSegmentPostings> {
        Ok(self.index.read_block_postings_from_terminfo(term, IndexRecordOption::Basic)?)
    }

    /// Only a text has them.
    pub fn frequencies(&self, term: &TermInfo) -> Result<BlockSegmentPostings> {
        Ok(self.index.read_block_postings_from_terminfo(term, IndexRecordOption::WithFreqs)?)
    }

    /// For each document of a text's term, the steps from zero to each of its positions.
    pub fn steps(&self, term: &TermInfo) -> Result<PositionReader> {
        Ok(PositionReader::open(self.steps.slice(term.positions_range.clone()))?)
    }

    /// A keyword is at no position.
    pub fn positions(&self, term: &TermInfo) -> Result<SegmentPostings> {
        let detail = IndexRecordOption::WithFreqsAndPositions;
        Ok(self.index.read_postings_from_terminfo(term, detail)?)
    }

    pub fn all(&self) -> Result<TermStream<'a>> {
        self.between(Bound::Unbounded, Bound::Unbounded)
    }

    pub fn between(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Result<TermStream<'a>> {
        let range = self.index.terms().range();
        let range = match lower {
            Bound::Included(term) => range.ge(self.prefix.key(term)),
            Bound::Excluded(term) => range.gt(self.prefix.key(term)),
            Bound::Unbounded => range.ge(self.prefix.as_bytes()),
        };
        let range = match upper {
            Bound::Included(term) => range.le(self.prefix.key(term)),
            Bound::Excluded(term) => range.lt(self.prefix.key(term)),
            Bound::Unbounded => range,
        };
        Ok(TermStream { stream: range.into_stream()?, terms: *self })
    }

    /// Shows `visit` the terms that `automaton` accepts in their order, until it returns false.
    pub fn search<A: Automaton<State: Clone>>(
        &self,
        automaton: A,
        visit: &mut dyn FnMut(&[u8], &TermInfo) -> Result<bool>,
    ) -> Result<()> {
        let prefix = self.prefix.as_bytes();
        let mut keys = self.index.terms().search(Behind { prefix, automaton }).into_stream()?;
        while keys.advance() && visit(&keys.key()[prefix.len()..], keys.value())? {}
        Ok(())
    }

    /// Like a binary search: `Err` has the ordinal of the next greater term, or the count.
    pub fn ordinal(&self, term: &[u8]) -> Result<Result<i64, i64>> {
        let mut later = self.between(Bound::Included(term), Bound::Unbounded)?;
        Ok(match later.advance() {
            true if later.term() == term => Ok(later.ordinal()),
            true => Err(later.ordinal()),
            false => Err(self.count() as i64),
        })
    }

    /// Shows `visit` the term of each of `ordinals`, which must rise.
    pub fn for_ordinals(&self, ordinals: &[i64], visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let (mut key, mut rest) = (Vec::new(), ordinals);
        while let Some(&ordinal) = rest.first() {
            self.index
                .terms()
                .ord_to_term(self.places.ordinals.start + ordinal as u64, &mut key)?;
            let term = &key[self.prefix.length..];
            let are_close = |left: &i64, right: &i64| right - left <= LOOKUP_COST as i64;
            let close = rest.chunk_by(are_close).next().expect("there is a first");
            rest = &rest[close.len()..];
            if close.len() == 1 {
                visit(term);
                continue;
            }
            let mut stream = self.between(Bound::Included(term), Bound::Unbounded)?;
            for &ordinal in close {
                while stream.advance() && stream.ordinal() < ordinal {}
                visit(stream.term());
            }
        }
        Ok(())
    }
}

impl TermStream<'_> {
    /// Moves to the next term, if there is one.
    pub fn advance(&mut self) -> bool {
        self.stream.advance() && self.stream.term_ord() < self.terms.places.ordinals.end
    }

    pub fn term(&self) -> &[u8] {
        &self.stream.key()[self.terms.prefix.length..]
    }

    pub fn info(&self) -> &TermInfo {
        self.stream.value()
    }

    pub fn ordinal(&self) -> i64 {
        (self.stream.term_ord() - self.terms.places.ordinals.start) as i64
    }
}

impl Keywords<'_> {
    /// The least of a document's values.
    pub fn first(&self, doc: DocId) -> Result<Option<String>> {
        let mut first = None;
        let keep = &mut |term: &[u8]| first = Some(String::from_utf8_lossy(term).into_owned());
        self.terms.for_ordinals(self.ordinals.first(doc).as_slice(), keep)?;
        Ok(first)
    }
}

/// Accepts a prefix, and then what another automaton does.
struct Behind<'a, A> {
    prefix: &'a [u8],
    automaton: A,
}

#[derive(Clone)]
enum Progress<State> {
    InPrefix(usize),
    Beyond(State),
    Astray,
}

impl<A: Automaton> Automaton for Behind<'_, A> {
    type State = Progress<A::State>;

    fn start(&self) -> Self::State {
        Progress::InPrefix(0)
    }

    fn is_match(&self, progress: &Self::State) -> bool {
        matches!(progress, Progress::Beyond(state) if self.automaton.is_match(state))
    }

    fn can_match(&self, progress: &Self::State) -> bool {
        match progress {
            Progress::InPrefix(_) => true,
            Progress::Beyond(state) => self.automaton.can_match(state),
            Progress::Astray => false,
        }
    }

    fn accept(&self, progress: &Self::State, byte: u8) -> Self::State {
        match *progress {
            Progress::Beyond(ref state) => Progress::Beyond(self.automaton.accept(state, byte)),
            Progress::InPrefix(place) if self.prefix[place..] == [byte] => {
                Progress::Beyond(self.automaton.start())
            }
            Progress::InPrefix(place) if self.prefix[place] == byte => {
                Progress::InPrefix(place + 1)
            }
            _ => Progress::Astray,
        }
    }
}
