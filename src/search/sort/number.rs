//! Sorting by a number, a date, a boolean or a distance.

use std::ops::RangeInclusive;

use tantivy::{DocId, f64_to_u64, i64_to_u64, u64_to_f64, u64_to_i64};

use super::distance::Distance;
use super::value::NumberKind;
use super::{KeyReader, Mode, ShardKey, SortKey, SortValue, Target};
use crate::engine::Column;
use crate::error::Result;
use crate::mapping::{FieldType, NumberType, Resolution};
use crate::search::matching::{ColumnReader, DocMask, Scores, Window};
use crate::search::view::SegmentView;

pub(super) struct NumberReader<'a> {
    scale: Scale<'a>,
    /// The column, if its zones bound the key's words.
    zoned: Option<&'a Column<i64>>,
    reader: Option<ColumnReader<'a, i64>>,
    missing: u64,
}

/// From a field's stored values to words.
#[derive(Clone, Copy)]
struct Scale<'a> {
    key: &'a SortKey,
    kind: NumberKind,
    conversion: Conversion<'a>,
}

/// From the type of a field to the type that it is sorted as.
#[derive(Clone, Copy)]
pub(super) enum Conversion<'a> {
    /// Stored floats and unsigned numbers are laid out so that they need none either.
    None,
    ToFloat(NumberType),
    /// Drops the fraction.
    ToLong(NumberType),
    ToNanos,
    ToMillis,
    ToDistance(&'a Distance),
}

impl<'a> ShardKey<'a> {
    pub(super) fn conversion(&self, kind: NumberKind) -> Conversion<'a> {
        use NumberType::{Double, Float, HalfFloat, Long, ScaledFloat};
        if let Target::Distance(distance) = &self.key.target {
            return Conversion::ToDistance(distance);
        }
        match (self.field.map(|field| field.field_type()), kind) {
            (Some(FieldType::Date(_, Resolution::Millis)), NumberKind::Nanos) => {
                Conversion::ToNanos
            }
            (Some(FieldType::Date(_, Resolution::Nanos)), NumberKind::Millis) => {
                Conversion::ToMillis
            }
            (
                Some(FieldType::Number(own @ (HalfFloat | Float | Double | ScaledFloat { .. }))),
                NumberKind::Long,
            ) => Conversion::ToLong(*own),
            (Some(FieldType::Number(HalfFloat | Float | Double)), _) => Conversion::None,
            (Some(FieldType::Number(other)), NumberKind::Double) => Conversion::ToFloat(*other),
            (_, NumberKind::Double) => Conversion::ToFloat(Long),
            _ => Conversion::None,
        }
    }
}

impl Conversion<'_> {
    #[inline]
    pub fn to_integer(self, stored: i64) -> i64 {
        match self {
            Conversion::ToNanos => stored.saturating_mul(1_000_000),
            Conversion::ToMillis => Resolution::Nanos.to_millis(stored),
            Conversion::ToLong(number_type) => number_type.to_f64(stored) as i64,
            _ => stored,
        }
    }
}

impl<'a> NumberReader<'a> {
    pub fn new(
        key: &ShardKey<'a>,
        kind: NumberKind,
        segment: &'a SegmentView,
    ) -> Result<NumberReader<'a>> {
        let column = key.field.map(|field| segment.numbers(field.id)).transpose()?.flatten();
        let conversion = key.conversion(kind);
        Ok(NumberReader {
            scale: Scale { key: key.key, kind, conversion },
            zoned: column.filter(|_| key.has_zones()),
            reader: column.map(|column| key.column_reader(segment, column)),
            missing: key.key.number_word(&key.missing),
        })
    }
}

impl Scale<'_> {
    #[inline]
    fn rising_word(self, stored: i64) -> u64 {
        match self.conversion {
            Conversion::None => i64_to_u64(stored),
            Conversion::ToFloat(number_type) => f64_to_u64(number_type.to_f64(stored)),
            Conversion::ToDistance(distance) => f64_to_u64(distance.to(stored, self.key.mode())),
            other => i64_to_u64(other.to_integer(stored)),
        }
    }

    #[inline(never)]
    fn word(self, values: &mut [i64]) -> u64 {
        self.key.direct(match values {
            [only] => self.rising_word(*only),
            several => self.combine(several),
        })
    }

    fn combine(self, values: &mut [i64]) -> u64 {
        let count = values.len();
        let words = || values.iter().map(|&stored| self.rising_word(stored));
        match self.key.mode() {
            Mode::Min => words().min().unwrap_or_default(),
            Mode::Max => words().max().unwrap_or_default(),
            Mode::Sum => self.divided_sum(values, 1),
            Mode::Avg => self.divided_sum(values, count),
            Mode::Median => {
                values.sort_unstable_by_key(|&stored| self.rising_word(stored));
                let middle = &values[(count - 1) / 2..=count / 2];
                self.divided_sum(middle, middle.len())
            }
        }
    }

    /// Integers are rounded to the nearest, and stop at the ends of their range.
    fn divided_sum(self, values: &[i64], divisor: usize) -> u64 {
        let words = values.iter().map(|&stored| self.rising_word(stored));
        let rounded = |sum: i128| (2 * sum + divisor as i128).div_euclid(2 * divisor as i128);
        match self.kind {
            NumberKind::Int | NumberKind::Long | NumberKind::Millis | NumberKind::Nanos => {
                let quotient = rounded(words.map(|word| i128::from(u64_to_i64(word))).sum());
                i64_to_u64(quotient.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
            }
            NumberKind::Unsigned => {
                rounded(words.map(i128::from).sum()).try_into().unwrap_or(u64::MAX)
            }
            NumberKind::Float | NumberKind::Double => {
                let quotient = words.map(u64_to_f64).sum::<f64>() / divisor as f64;
                f64_to_u64(if self.kind == NumberKind::Float {
                    (quotient as f32).into()
                } else {
                    quotient
                })
            }
        }
    }
}

impl KeyReader for NumberReader<'_> {
    fn read(&mut self, _part: usize, docs: &[DocId], _scores: &Scores, words: &mut Vec<u64>) {
        let (scale, reader) = (self.scale, self.reader.as_mut());
        let (is_as_stored, direction) =
            (matches!(scale.conversion, Conversion::None), scale.key.direct(0));
        ColumnReader::read_reduced(reader, docs, self.missing, words, |values| match values {
            [only] if is_as_stored => i64_to_u64(*only) ^ direction,
            _ => scale.word(values),
        });
    }

    fn bounds(&self, window: Window) -> RangeInclusive<u64> {
        let Scale { key, .. } = self.scale;
        let is_unbounded = self.zoned.is_none() && self.reader.is_some();
        if is_unbounded || !matches!(key.mode(), Mode::Min | Mode::Max) {
            return 0..=u64::MAX;
        }
        let Some(zone) = self.zoned.and_then(|column| column.zones()[window.number()]) else {
            return self.missing..=self.missing;
        };
        let present =
            key.directed_range(self.scale.rising_word(zone.min), self.scale.rising_word(zone.max));
        if zone.is_complete {
            return present;
        }
        self.missing.min(*present.start())..=self.missing.max(*present.end())
    }

    fn sift(&self, window: Window, admitted: RangeInclusive<u64>, docs: &mut DocMask) {
        let (Some(column), Conversion::None) = (self.zoned, self.scale.conversion) else { return };
        if column.most_per_doc() > 1 {
            return;
        }
        let mut kept = DocMask::EMPTY;
        if admitted.contains(&self.missing) {
            kept = *docs & !column.present(window);
        }
        let (first, last) = admitted.into_inner();
        let (least, greatest) = self.scale.key.directed_range(first, last).into_inner();
        column.keep_within(window, u64_to_i64(least)..=u64_to_i64(greatest), docs);
        *docs |= kept;
    }

    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()> {
        words.push(self.scale.key.number_word(value));
        Ok(())
    }

    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>> {
        Ok(self.scale.key.decode_numbers(self.scale.kind, cells))
    }
}
