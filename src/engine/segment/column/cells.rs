//! Unsigned numbers of one width, and the loops over them.

use std::ops::RangeInclusive;

use tantivy::DocId;

use super::ColumnValue;
use crate::engine::{Vectors, WINDOW_DOCS, Window};

/// Runs `$body` with `$Cell` as the integer type of `$width` bytes, or `$zero` for no bytes.
macro_rules! by_width {
    ($width:expr, $zero:expr, $Cell:ident => $body:expr) => {
        by_width!($width, $zero, $Cell => $body; 1 u8, 2 u16, 4 u32, 8 u64, _ u128)
    };
    ($width:expr, $zero:expr, $Cell:ident => $body:expr; $($bytes:tt $type:ty),*) => {
        match $width {
            0 => $zero,
            $($bytes => {
                type $Cell = $type;
                $body
            })*
        }
    };
}

/// Little-endian. With a width of zero, all are zero.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    bytes: &'a [u8],
    width: u8,
}

impl<'a> Cells<'a> {
    /// The bytes of a cell that can hold `greatest`.
    pub fn width_for(greatest: u128) -> u8 {
        match (u128::BITS - greatest.leading_zeros()).div_ceil(8) {
            0 => 0,
            bytes => bytes.next_power_of_two() as u8,
        }
    }

    pub fn encode(width: u8, numbers: impl Iterator<Item = u128>, output: &mut Vec<u8>) {
        by_width!(width, {}, Cell => {
            numbers.for_each(|number| output.extend_from_slice(&(number as Cell).to_le_bytes()))
        });
    }

    /// `data` may go on beyond them.
    #[inline]
    pub fn new(data: &'a [u8], width: u8, count: usize) -> Cells<'a> {
        Cells { bytes: &data[..usize::from(width) * count], width }
    }

    #[inline]
    pub fn get(self, place: usize) -> u128 {
        by_width!(self.width, 0, Cell => Cell::from_le_bytes(self.bytes.as_chunks().0[place]) as _)
    }

    /// Appends the value of each of `docs`, where there is a cell for each document of the window.
    pub fn gather<T: ColumnValue>(self, least: T, docs: &[DocId], values: &mut Vec<T>) {
        by_width!(self.width, values.resize(values.len() + docs.len(), least), Cell => {
            let (cells, _) = self.bytes.as_chunks();
            let value = |cell| least.advanced_by(Cell::from_le_bytes(cell) as _);
            match cells.first_chunk::<WINDOW_DOCS>() {
                // No offset needs a check.
                Some(all) => values.extend(docs.iter().map(|&doc| value(all[Window::offset(doc)]))),
                None => values.extend(docs.iter().map(|&doc| value(cells[Window::offset(doc)]))),
            }
        });
    }

    /// Clears the bit of each cell that is not `wanted`, whose ends fit a cell.
    pub fn keep_within(self, wanted: RangeInclusive<u128>, words: &mut [u64]) {
        by_width!(self.width, {}, Cell => {
            let (first, last) = (*wanted.start() as Cell, *wanted.end() as Cell);
            let is_wanted = move |cell| Cell::from_le_bytes(cell).wrapping_sub(first) <= last - first;
            Vectors::widest().keep_bits(self.bytes.as_chunks().0, is_wanted, words)
        });
    }
}
