//! Writing a column, a zone at a time.

use std::ops::Range;

use tantivy::DocId;

use super::cells::Cells;
use super::{ColumnValue, MASK_BYTES, Shape, Table, Zone};
use crate::engine::segment::file::Output;
use crate::engine::{WINDOW_DOCS, Window};
use crate::error::Result;

pub(in crate::engine::segment) struct ColumnWriter<'a, T> {
    output: &'a mut Output,
    start: usize,
    max_doc: DocId,
    table: Table<T>,
    /// Of the zone after those in the table: each value, and the offset of its document.
    values: Vec<T>,
    owners: Vec<u16>,
    encoded: Vec<u8>,
}

impl<'a, T: ColumnValue> ColumnWriter<'a, T> {
    pub fn new(output: &'a mut Output, max_doc: DocId) -> ColumnWriter<'a, T> {
        let (start, table) = (output.length(), Table { zones: Vec::new(), most_per_doc: 0 });
        let (values, owners, encoded) = (Vec::new(), Vec::new(), Vec::new());
        ColumnWriter { output, start, max_doc, table, values, owners, encoded }
    }

    /// Documents must not fall.
    #[inline]
    pub fn push(&mut self, doc: DocId, value: T) -> Result<()> {
        while self.table.zones.len() < Window::containing(doc).number() {
            self.close_zone()?;
        }
        self.owners.push(Window::offset(doc) as u16);
        self.values.push(value);
        Ok(())
    }

    /// Where the column is, and how many documents have a value.
    pub fn finish(mut self) -> Result<(Range<usize>, u32)> {
        while self.table.zones.len() < Window::count(self.max_doc) {
            self.close_zone()?;
        }
        self.output.append_trailer(&self.table)?;
        Ok((self.start..self.output.length(), self.table.docs()))
    }

    fn close_zone(&mut self) -> Result<()> {
        let zone = self.encode_zone();
        self.table.zones.push(zone);
        self.output.append(&self.encoded)?;
        self.values.clear();
        self.owners.clear();
        self.encoded.clear();
        Ok(())
    }

    fn encode_zone(&mut self) -> Option<Zone<T>> {
        let ColumnWriter { values, owners, encoded, table, .. } = self;
        let (min, max) = (values.iter().copied().min()?, values.iter().copied().max()?);
        let length = WINDOW_DOCS.min(self.max_doc as usize - table.zones.len() * WINDOW_DOCS);
        let mut docs = 0;
        for own in owners.chunk_by(|left, right| left == right) {
            docs += 1;
            table.most_per_doc = table.most_per_doc.max(own.len());
        }

        let shape = if docs < values.len() || docs < length / 2 {
            encoded.extend(owners.iter().flat_map(|owner| owner.to_le_bytes()));
            Shape::Listed
        } else if docs < length {
            let (mut bits, mut spread) = ([0; MASK_BYTES], vec![min; length]);
            for (&owner, &value) in owners.iter().zip(&*values) {
                bits[usize::from(owner) / 8] |= 1 << (owner % 8);
                spread[usize::from(owner)] = value;
            }
            encoded.extend(bits);
            *values = spread;
            Shape::Masked
        } else {
            Shape::Full
        };
        let width = Cells::width_for(max.distance_from(min));
        Cells::encode(width, values.iter().map(|value| value.distance_from(min)), encoded);
        Some(Zone {
            min,
            max,
            docs: docs as u32,
            is_complete: docs == length,
            shape,
            width,
            cells: values.len(),
            start: self.output.length() - self.start,
        })
    }
}

impl ColumnWriter<'_, i64> {
    /// Writes a column for [`super::Column::at`].
    pub fn write_all(
        output: &mut Output,
        numbers: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Range<usize>> {
        let mut column = ColumnWriter::new(output, numbers.len() as u32);
        (0..).zip(numbers).try_for_each(|(place, number)| column.push(place, number as i64))?;
        Ok(column.finish()?.0)
    }
}
