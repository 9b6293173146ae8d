//! The order of hits.
//!
//! On a shard, each key of the [`Sort`] turns a document into 64-bit words of which the smaller
//! comes first, whatever the key's type and direction. So collecting the best documents only ever
//! compares integers. The survivors' words become typed [`SortValue`]s, which mean the same on
//! every shard, and the coordinator merges those. Ties go to the lower shard, then the older document.

mod key_reader;
mod keyword;
mod number;
mod ranked;
mod shard_key;
mod syntax;
mod top;
mod value;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

pub(super) use self::key_reader::KeyReader;
pub(crate) use self::ranked::{Position, Ranked};
pub(super) use self::shard_key::ShardKey;
pub(super) use self::top::Top;
use self::value::SortType;
pub(crate) use self::value::{Literal, SortValue};
use crate::error::{Error, Result};
use crate::mapping::{DateFormat, Mapping};

/// Never without a key. The default is by relevance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sort {
    pub(super) keys: Vec<SortKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SortKey {
    target: Target,
    descending: bool,
    missing: Missing,
    mode: Option<Mode>,
    /// For an index that doesn't map the field.
    unmapped_type: Option<SortType>,
    /// Every index is sorted as if the field had this type.
    common_type: Option<SortType>,
    /// How to print a date.
    format: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Target {
    Score,
    Doc,
    Field(String),
}

/// Where a document without a value goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Missing {
    First,
    Last,
    As(Literal),
}

/// Which one value stands for a document that has several.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Mode {
    Min,
    Max,
    Sum,
    Avg,
    Median,
}

impl Default for Sort {
    fn default() -> Sort {
        Sort { keys: vec![SortKey::new(Target::Score)] }
    }
}

impl Sort {
    /// Then hits show no sort values, and the response has a `max_score`.
    pub fn is_by_relevance(&self) -> bool {
        matches!(&self.keys[..], [SortKey { target: Target::Score, descending: true, .. }])
    }

    pub(super) fn uses_scores(&self) -> bool {
        self.keys.iter().any(|key| key.target == Target::Score)
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// Settles on one type for each field, where the searched indices map it in different ways.
    pub fn reconcile<'a>(
        &mut self,
        mappings: impl Iterator<Item = &'a Mapping> + Clone,
    ) -> Result<()> {
        for key in &mut self.keys {
            let Target::Field(name) = &key.target else { continue };
            let mapped = |mapping: &Mapping| {
                mapping.field(name).map(|field| SortType::of(field.field_type()))
            };
            for own in mappings.clone().filter_map(|mapping| mapped(mapping).or(key.unmapped_type))
            {
                key.common_type = Some(own.shared_with(key.common_type, name)?);
            }
        }
        Ok(())
    }

    /// Prints the dates among a hit's sort values, where their keys ask for that.
    pub fn apply_formats<'a>(
        &self,
        hits: impl Iterator<Item = &'a mut Vec<SortValue>>,
    ) -> Result<()> {
        let formats =
            self.keys.iter().map(|key| key.format.as_deref().map(DateFormat::new).transpose());
        let formats = formats.collect::<Result<Vec<_>>>()?;
        for (value, format) in hits.flat_map(|values| values.iter_mut().zip(&formats)) {
            // The ends of the range stand for no value, and stay numbers for `search_after`.
            if let (&mut SortValue::Integer(millis), Some(format)) = (&mut *value, format)
                && !matches!(millis, i64::MIN | i64::MAX)
            {
                *value = SortValue::Text(format.print(millis).into());
            }
        }
        Ok(())
    }
}

impl SortKey {
    fn new(target: Target) -> SortKey {
        SortKey {
            descending: target == Target::Score,
            target,
            missing: Missing::Last,
            mode: None,
            unmapped_type: None,
            common_type: None,
            format: None,
        }
    }

    fn mode(&self) -> Mode {
        self.mode.unwrap_or(if self.descending { Mode::Max } else { Mode::Min })
    }

    /// Turns a word that rises with the value into one that rises with the rank, and back.
    fn direct(&self, word: u64) -> u64 {
        if self.descending { !word } else { word }
    }

    fn compare(&self, left: &SortValue, right: &SortValue) -> Ordering {
        let (left_missing, right_missing) =
            (*left == SortValue::Missing, *right == SortValue::Missing);
        if left_missing || right_missing {
            let missing_last = left_missing.cmp(&right_missing);
            return if self.missing == Missing::First {
                missing_last.reverse()
            } else {
                missing_last
            };
        }
        if self.descending { right.compare(left) } else { left.compare(right) }
    }

    /// The word of a document without a value, for the types that have no number to stand for that.
    fn missing_word(&self) -> u64 {
        if self.missing == Missing::First { 0 } else { u64::MAX }
    }
}

fn incompatible(field: &str) -> Error {
    Error::illegal_argument(format!(
        "Can't sort on field [{field}]; its types in the indices can't be compared"
    ))
}
