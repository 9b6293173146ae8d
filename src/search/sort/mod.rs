//! The order of hits.
//!
//! On a shard, each key of the [`Sort`] turns a document into 64-bit words of which the smaller
//! comes first, whatever the key's type and direction. So collecting the best documents only ever
//! compares integers. The survivors' words become typed [`SortValue`]s, which mean the same on
//! every shard, and the coordinator merges those. Ties go to the lower shard, then the older document.

mod distance;
mod key_reader;
mod keyword;
mod nested;
mod number;
mod ranked;
mod script;
mod shard_key;
mod syntax;
mod top;
mod value;

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::Value;

use self::distance::Distance;
pub(super) use self::key_reader::KeyReader;
use self::nested::NestedSort;
pub(crate) use self::ranked::{Position, Ranked};
use self::script::ScriptKey;
pub(super) use self::shard_key::ShardKey;
pub(super) use self::top::Top;
use self::value::NumberKind;
pub(crate) use self::value::{Literal, SortType, SortValue};
use super::Job;
use super::view::Level;
use crate::error::{Error, Result};
use crate::mapping::{DateFormat, Mapping, Resolution};

/// Never without a key. The default is by relevance.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Sort {
    keys: Vec<SortKey>,
}

pub(super) struct SortKey {
    target: Target,
    descending: bool,
    missing: Missing,
    mode: Option<Mode>,
    /// For an index that doesn't map the field.
    unmapped_type: Option<SortType>,
    /// Every index is sorted as if the field had this type.
    numeric_type: Option<NumberKind>,
    nested: Option<NestedSort>,
    /// How to print a date.
    format: Option<String>,
}

enum Target {
    Score,
    Doc,
    /// The shard's place in a point in time, and then the document's in the shard.
    ShardDoc,
    Field(String),
    Distance(Distance),
    Script(ScriptKey),
}

/// Where a document without a value goes.
#[derive(PartialEq)]
enum Missing {
    First,
    Last,
    As(Literal),
}

/// Which one value stands for a document that has several.
#[derive(Clone, Copy, PartialEq)]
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

    /// Whether each key is read straight from a column, or is known anyway.
    pub(super) fn is_plain(&self) -> bool {
        let is_computed =
            |key: &SortKey| matches!(key.target, Target::Distance(_) | Target::Script(_));
        self.keys.iter().all(|key| !is_computed(key) && key.nested.is_none())
    }

    pub(super) fn uses_scores(&self) -> bool {
        self.keys.iter().any(|key| match &key.target {
            Target::Script(key) => key.script.uses_score(),
            other => matches!(other, Target::Score),
        })
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn by_field(name: &str) -> Sort {
        Sort { keys: vec![SortKey::new(Target::Field(name.to_owned()))] }
    }

    pub(super) fn is_only_by(&self, field: &str) -> bool {
        matches!(&self.keys[..], [SortKey { target: Target::Field(name), .. }] if name == field)
    }

    pub fn uses_shard_doc(&self) -> bool {
        self.keys.iter().any(|key| matches!(key.target, Target::ShardDoc))
    }

    pub fn has_fields(&self) -> bool {
        self.keys.iter().any(|key| matches!(key.target, Target::Field(_)))
    }

    /// One type for each field, even where the searched indices map it in different ways.
    pub fn shared_types(&self, mappings: &[&Mapping]) -> Result<Vec<Option<SortType>>> {
        let mut types = vec![None; self.keys.len()];
        for (key, shared) in self.keys.iter().zip(&mut types) {
            let Target::Field(name) = &key.target else { continue };
            for mapping in mappings {
                if let Some(own) = key.type_in(mapping, name)? {
                    *shared = Some(own.shared_with(*shared, name)?);
                }
            }
        }
        Ok(types)
    }

    /// For rows at `level`. `shared_types` may be empty.
    pub(super) fn on_shard<'a>(
        &'a self,
        job: &Job<'a>,
        level: Level,
        shared_types: &[Option<SortType>],
    ) -> Result<Vec<ShardKey<'a>>> {
        let shared_types = shared_types.iter().copied().chain(std::iter::repeat(None));
        let keys = self.keys.iter().zip(shared_types);
        keys.map(|(key, shared)| ShardKey::new(key, job, level, shared)).collect()
    }

    /// Less is the one that comes first.
    pub(super) fn compare(&self, left: &[SortValue], right: &[SortValue]) -> Ordering {
        let pairs = self.keys.iter().zip(left.iter().zip(right));
        let mut orders = pairs.map(|(key, (left, right))| key.compare(left, right));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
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
            let (stored, resolution) = match *value {
                SortValue::Integer(millis) => (millis, Resolution::Millis),
                SortValue::Nanos(nanos) => (nanos, Resolution::Nanos),
                _ => continue,
            };
            // The ends of the range stand for no value, and stay numbers for `search_after`.
            if let Some(format) = format.as_ref().filter(|_| !matches!(stored, i64::MIN | i64::MAX))
            {
                *value = SortValue::Text(format.print_stored(stored, resolution).into());
            }
        }
        Ok(())
    }
}

impl SortKey {
    fn new(target: Target) -> SortKey {
        SortKey {
            descending: matches!(target, Target::Score),
            target,
            missing: Missing::Last,
            mode: None,
            unmapped_type: None,
            numeric_type: None,
            nested: None,
            format: None,
        }
    }

    /// `None` if `mapping` lacks the field, and the key has no type for that case.
    fn type_in(&self, mapping: &Mapping, name: &str) -> Result<Option<SortType>> {
        let mapped = mapping.field(name).map(SortType::of).transpose()?;
        let convert = |own: SortType| match (own, self.numeric_type) {
            (SortType::Number(own), Some(asked)) if own.is_date() && asked.is_date() => {
                Ok(SortType::Number(asked))
            }
            (SortType::Number(NumberKind::Float | NumberKind::Double), Some(NumberKind::Long)) => {
                Ok(SortType::Number(NumberKind::Long))
            }
            (own, asked) => own.shared_with(asked.map(SortType::Number), name),
        };
        mapped.or(self.unmapped_type).map(convert).transpose()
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
