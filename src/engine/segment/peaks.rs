//! For a frequent term of a text field, the most that it counts in any document of each window.
//!
//! A search for the best few documents passes over the windows whose peak is too low. BM25 sees a
//! term in a document as `frequency / (1 - b + b * length / average length)`, and a peak is the
//! greatest of these. The average changes with every refresh, so peaks are stored under a fixed one:
//! a higher average raises them at most in proportion, and a lower one not at all.
//!
//! ```text
//! for each such term, a peak for each window (the top half of an f32) | their ordinals (u64)
//! ```

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tantivy::DocId;
use tantivy::fieldnorm::FieldNormReader;

use super::file::Output;
use crate::engine::Window;
use crate::error::Result;

/// BM25's `b`. It is part of the segment format.
pub(crate) const LENGTH_WEIGHT: f32 = 0.75;
/// Far more than the rounding of a score.
const MARGIN: f32 = 1.001;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PeakPlaces {
    rows: Range<usize>,
    ordinals: Range<usize>,
    average_length: f32,
}

/// Those of one term.
pub(crate) struct Peaks<'a> {
    row: &'a [[u8; 2]],
    factor: f32,
}

/// A rarer term is as quick to read as to skip.
pub(super) fn is_frequent(doc_freq: u32, max_doc: DocId) -> bool {
    doc_freq as usize >= 4 * Window::count(max_doc).max(4)
}

impl PeakPlaces {
    pub fn find<'a>(&self, file: &'a [u8], ordinal: u64, average_length: f32) -> Option<Peaks<'a>> {
        let (ordinals, _) = file[self.ordinals.clone()].as_chunks();
        let place = ordinals.binary_search_by_key(&ordinal, |&it| u64::from_le_bytes(it)).ok()?;
        let (peaks, _) = file[self.rows.clone()].as_chunks();
        let row = peaks.chunks(peaks.len() / ordinals.len()).nth(place)?;
        Some(Peaks { row, factor: MARGIN * (average_length / self.average_length).max(1.0) })
    }
}

impl Peaks<'_> {
    #[inline]
    pub fn get(&self, window: Window) -> f32 {
        self.factor * f32::from_bits(u32::from(u16::from_le_bytes(self.row[window.number()])) << 16)
    }
}

pub(super) struct PeakWriter<'a> {
    output: &'a mut Output,
    start: usize,
    norms: &'a [u8],
    average_length: f32,
    /// Of one occurrence, by norm.
    worth: [f32; 256],
    /// Of the current term, by window.
    row: Vec<f32>,
    ordinals: Vec<u8>,
}

impl<'a> PeakWriter<'a> {
    pub fn new(output: &'a mut Output, norms: &'a [u8], average_length: f32) -> PeakWriter<'a> {
        let worth = std::array::from_fn(|norm| {
            let length = FieldNormReader::id_to_fieldnorm(norm as u8) as f32;
            1.0 / (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / average_length)
        });
        let (start, row) = (output.length(), vec![0.0; Window::count(norms.len() as DocId)]);
        PeakWriter { output, start, norms, average_length, worth, row, ordinals: Vec::new() }
    }

    /// Whether a term in at most this many documents may need peaks.
    pub fn wants(&self, doc_freq: u32) -> bool {
        is_frequent(doc_freq, self.norms.len() as DocId)
    }

    #[inline]
    pub fn add(&mut self, doc: DocId, frequency: usize) {
        let peak = &mut self.row[Window::containing(doc).number()];
        *peak = peak.max(frequency as f32 * self.worth[usize::from(self.norms[doc as usize])]);
    }

    pub fn close_term(&mut self, ordinal: u64) -> Result<()> {
        for peak in &mut self.row {
            let rounded_up = std::mem::take(peak).to_bits().div_ceil(1 << 16) as u16;
            self.output.append(&rounded_up.to_le_bytes())?;
        }
        self.ordinals.extend(ordinal.to_le_bytes());
        Ok(())
    }

    pub fn finish(self) -> Result<PeakPlaces> {
        let rows = self.start..self.output.length();
        let ordinals = self.output.append(&self.ordinals)?;
        Ok(PeakPlaces { rows, ordinals, average_length: self.average_length })
    }
}
