//! A field's values by document, for filters, sorts and aggregations.
//!
//! A column is stored in zones, one for each [`Window`]. Each knows its least and greatest value:
//! real data arrives roughly in order of time, so whole zones often lie inside or outside a range,
//! or can't reach the top of a sort. A value is stored as its distance from the least, in as few
//! whole bytes as the zone needs, so that a scan is a plain loop which the compiler vectorises.
//!
//! ```text
//! each zone's data, by its Shape | Table (postcard) | length of Table (u32)
//! ```

mod cells;
#[cfg(test)]
mod tests;
mod writer;

use std::net::Ipv6Addr;
use std::ops::{Range, RangeInclusive};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tantivy::DocId;

use self::cells::Cells;
pub(super) use self::writer::ColumnWriter;
use super::file::read_trailer;
use crate::engine::{DocMask, WINDOW_DOCS, Window};
use crate::error::Result;

const MASK_BYTES: usize = WINDOW_DOCS / 8;

pub(crate) trait ColumnValue:
    Copy + Ord + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// `least` is not greater.
    fn distance_from(self, least: Self) -> u128;

    fn advanced_by(self, distance: u128) -> Self;
}

impl ColumnValue for i64 {
    #[inline]
    fn distance_from(self, least: i64) -> u128 {
        (self.wrapping_sub(least) as u64).into()
    }

    #[inline]
    fn advanced_by(self, distance: u128) -> i64 {
        self.wrapping_add(distance as i64)
    }
}

impl ColumnValue for Ipv6Addr {
    fn distance_from(self, least: Ipv6Addr) -> u128 {
        self.to_bits() - least.to_bits()
    }

    fn advanced_by(self, distance: u128) -> Ipv6Addr {
        Ipv6Addr::from_bits(self.to_bits() + distance)
    }
}

/// Deleted documents count too.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Zone<T> {
    pub min: T,
    pub max: T,
    /// How many documents have a value.
    pub docs: u32,
    /// Whether all of them do.
    pub is_complete: bool,
    shape: Shape,
    /// The bytes of a cell, how many there are, and where the zone's data starts.
    width: u8,
    cells: usize,
    start: usize,
}

impl<T: Ord> Zone<T> {
    pub fn overlaps(&self, range: &RangeInclusive<T>) -> bool {
        *range.start() <= self.max && self.min <= *range.end()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Shape {
    /// A cell for each document.
    Full,
    /// A bit for each document that says whether its cell counts, and then a cell for each.
    Masked,
    /// For each cell the offset of its document (u16, never falling), and then the cells.
    Listed,
}

#[derive(Serialize, Deserialize)]
struct Table<T> {
    /// By window. `None` where no document has a value.
    zones: Vec<Option<Zone<T>>>,
    most_per_doc: usize,
}

impl<T> Table<T> {
    fn docs(&self) -> u32 {
        self.zones.iter().flatten().map(|zone| zone.docs).sum()
    }
}

/// A document's values are in the order in which they were written.
pub(crate) struct Column<T> {
    bytes: Bytes,
    table: Table<T>,
}

/// A zone's data.
struct Contents<'a> {
    owners: Owners<'a>,
    cells: Cells<'a>,
}

enum Owners<'a> {
    Full,
    Masked(&'a [u8; MASK_BYTES]),
    Listed(&'a [[u8; 2]]),
}

impl<T: ColumnValue> Column<T> {
    pub(super) fn open(bytes: Bytes) -> Result<Column<T>> {
        Ok(Column { table: read_trailer(&bytes)?, bytes })
    }

    /// By window.
    pub fn zones(&self) -> &[Option<Zone<T>>] {
        &self.table.zones
    }

    /// How many documents have a value.
    pub fn docs(&self) -> u32 {
        self.table.docs()
    }

    /// The most values that one document has.
    pub fn most_per_doc(&self) -> usize {
        self.table.most_per_doc
    }

    pub fn values_of(&self, doc: DocId) -> impl ExactSizeIterator<Item = T> {
        let found = self.zone(Window::containing(doc));
        let places = found.as_ref().map_or(0..0, |(_, it)| it.owners.cells_of(Window::offset(doc)));
        places.map(move |place| {
            let (zone, contents) = found.as_ref().expect("it has cells");
            zone.min.advanced_by(contents.cells.get(place))
        })
    }

    pub fn first(&self, doc: DocId) -> Option<T> {
        self.values_of(doc).next()
    }

    pub fn has_value(&self, doc: DocId) -> bool {
        self.values_of(doc).len() > 0
    }

    /// The documents of `window` with a value. Past the end of the segment, bits may be set.
    pub fn present(&self, window: Window) -> DocMask {
        match self.zone(window).map(|(_, contents)| contents.owners) {
            None => DocMask::EMPTY,
            Some(Owners::Full) => !DocMask::EMPTY,
            Some(Owners::Masked(bits)) => DocMask::from_bytes(bits),
            Some(Owners::Listed(owners)) => {
                let mut mask = DocMask::EMPTY;
                mask.insert_rising(owners.iter().map(|&owner| (offset_of(owner) as DocId, true)));
                mask
            }
        }
    }

    /// Removes the documents without a value in `range` from `docs`.
    pub fn keep_within(&self, window: Window, range: RangeInclusive<T>, docs: &mut DocMask) {
        let found = self.zone(window).filter(|(zone, _)| zone.overlaps(&range));
        let Some((zone, Contents { owners, cells })) = found else {
            return *docs = DocMask::EMPTY;
        };
        if range.contains(&zone.min) && range.contains(&zone.max) {
            return *docs &= self.present(window);
        }
        let distance = |end: &T| (*end).clamp(zone.min, zone.max).distance_from(zone.min);
        let wanted = distance(range.start())..=distance(range.end());
        match owners {
            Owners::Full => cells.keep_within(wanted, docs.words_mut()),
            Owners::Masked(bits) => {
                *docs &= DocMask::from_bytes(bits);
                cells.keep_within(wanted, docs.words_mut());
            }
            Owners::Listed(owners) => {
                let mut found = DocMask::EMPTY;
                found.insert_rising(owners.iter().enumerate().map(|(place, &owner)| {
                    (offset_of(owner) as DocId, wanted.contains(&cells.get(place)))
                }));
                *docs &= found;
            }
        }
    }

    /// Replaces `values` with those of `docs`, which never fall, and `entries` with the place in
    /// `docs` of the document that has each.
    pub fn read(&self, docs: &[DocId], entries: &mut Vec<u32>, values: &mut Vec<T>) {
        entries.clear();
        values.clear();
        let mut first = 0;
        while let Some(&doc) = docs.get(first) {
            let window = Window::containing(doc);
            let end = first + docs[first..].partition_point(|&doc| doc < window.end());
            if let Some((zone, contents)) = self.zone(window) {
                contents.read(zone.min, &docs[first..end], first as u32, entries, values);
            }
            first = end;
        }
    }

    #[inline]
    fn zone(&self, window: Window) -> Option<(&Zone<T>, Contents<'_>)> {
        let zone = self.table.zones[window.number()].as_ref()?;
        let data = &self.bytes[zone.start..];
        let (owners, data) = match zone.shape {
            Shape::Full => (Owners::Full, data),
            Shape::Masked => {
                let (bits, data) = data.split_first_chunk().expect("it is under a checksum");
                (Owners::Masked(bits), data)
            }
            Shape::Listed => {
                let (owners, data) = data.split_at(2 * zone.cells);
                (Owners::Listed(owners.as_chunks().0), data)
            }
        };
        Some((zone, Contents { owners, cells: Cells::new(data, zone.width, zone.cells) }))
    }
}

impl Column<i64> {
    /// For a column in which each place has one count or offset.
    #[inline]
    pub(super) fn at(&self, place: u32) -> usize {
        let zone = self.zones()[Window::containing(place).number()].as_ref();
        let Zone { min, width, cells, start, .. } = *zone.expect("it is under a checksum");
        min.advanced_by(Cells::new(&self.bytes[start..], width, cells).get(Window::offset(place)))
            as usize
    }
}

impl Contents<'_> {
    /// Appends the values of `docs`, whose entries count from `first`.
    fn read<T: ColumnValue>(
        &self,
        least: T,
        docs: &[DocId],
        first: u32,
        entries: &mut Vec<u32>,
        values: &mut Vec<T>,
    ) {
        let all = first..first + docs.len() as u32;
        match self.owners {
            Owners::Full => {
                entries.extend(all);
                self.cells.gather(least, docs, values);
            }
            Owners::Masked(bits) => {
                let mut present = [0; WINDOW_DOCS];
                for (docs, first) in docs.chunks(WINDOW_DOCS).zip(all.step_by(WINDOW_DOCS)) {
                    let (start, mut kept) = (entries.len(), 0);
                    entries.resize(start + WINDOW_DOCS, 0);
                    let own = &mut entries[start..start + WINDOW_DOCS];
                    for (&doc, entry) in docs.iter().zip(first..) {
                        // Copying every one spares the processor a branch that it can't predict.
                        (own[kept % WINDOW_DOCS], present[kept % WINDOW_DOCS]) = (entry, doc);
                        kept += usize::from(is_set(bits, Window::offset(doc)));
                    }
                    entries.truncate(start + kept);
                    self.cells.gather(least, &present[..kept], values);
                }
            }
            Owners::Listed(owners) => {
                let (mut place, is_dense) = (0, docs.len() * 16 > owners.len());
                for (entry, &doc) in all.zip(docs) {
                    let is_earlier = |owner: &[u8; 2]| offset_of(*owner) < Window::offset(doc);
                    place += match is_dense {
                        true => owners[place..].iter().take_while(|it| is_earlier(it)).count(),
                        false => owners[place..].partition_point(is_earlier),
                    };
                    let is_own = |at: &usize| offset_of(owners[*at]) == Window::offset(doc);
                    for own in (place..owners.len()).take_while(is_own) {
                        entries.push(entry);
                        values.push(least.advanced_by(self.cells.get(own)));
                    }
                }
            }
        }
    }
}

impl Owners<'_> {
    #[inline]
    fn cells_of(&self, offset: usize) -> Range<usize> {
        match self {
            Owners::Full => offset..offset + 1,
            Owners::Masked(bits) => offset..offset + usize::from(is_set(bits, offset)),
            Owners::Listed(owners) => {
                let before = |end| owners.partition_point(|&owner| offset_of(owner) < end);
                before(offset)..before(offset + 1)
            }
        }
    }
}

#[inline]
fn offset_of(owner: [u8; 2]) -> usize {
    u16::from_le_bytes(owner).into()
}

#[inline]
fn is_set(bits: &[u8; MASK_BYTES], offset: usize) -> bool {
    bits[offset / 8] >> (offset % 8) & 1 == 1
}
