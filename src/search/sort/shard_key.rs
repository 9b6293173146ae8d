//! A key of the sort, checked against one shard's mapping.

use std::ops::Bound;

use serde_json::Value;

use super::key_reader::{AddressReader, DocReader, KeyReader, ScoreReader};
use super::keyword::KeywordReader;
use super::number::NumberReader;
use super::value::{NumberKind, SortType};
use super::{Literal, Missing, Mode, SortKey, SortValue, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{FieldType, MappedField, Matching, RangeRequest};
use crate::search::view::{SegmentView, ShardView};

pub(crate) struct ShardKey<'a> {
    pub(super) key: &'a SortKey,
    /// `None` also where the index doesn't map it.
    pub(super) field: Option<&'a MappedField>,
    sort_type: SortType,
    /// The value of a document without one.
    pub(super) missing: SortValue,
    now: i64,
}

impl<'a> ShardKey<'a> {
    pub(in crate::search) fn new(
        key: &'a SortKey,
        shard: &'a ShardView,
        now: i64,
    ) -> Result<ShardKey<'a>> {
        let (field, sort_type) = match &key.target {
            Target::Score => (None, SortType::Number(NumberKind::Float)),
            Target::Doc => (None, SortType::Number(NumberKind::Long)),
            Target::Field(name) => resolve_field(key, name, shard)?,
        };
        let mut resolved = ShardKey { key, field, sort_type, missing: SortValue::Missing, now };
        resolved.missing = match (&key.missing, sort_type) {
            (Missing::As(literal), _) => resolved.parse(literal, "missing")?,
            (place, SortType::Number(kind)) => {
                let (least, greatest) = kind.extremes();
                if (*place == Missing::First) == key.descending { greatest } else { least }
            }
            _ => SortValue::Missing,
        };
        Ok(resolved)
    }

    /// Reads a value of this key that the request gives in `option`.
    pub fn parse(&self, literal: &Literal, option: &str) -> Result<SortValue> {
        if let (Some(field), Literal::Quoted(text)) = (self.field, literal)
            && let FieldType::Date(_) = field.field_type()
        {
            // A client may quote the milliseconds that it got, whatever the field's format.
            let millis =
                self.parse_date(field, text).or_else(|error| text.parse().map_err(|_| error))?;
            return self.parse(&Literal::Bare(millis.to_string()), option);
        }
        self.sort_type.parse(literal).ok_or_else(|| {
            Error::illegal_argument(format!(
                "[{}] in [{option}] does not fit the type of its sort key",
                literal.text()
            ))
        })
    }

    fn parse_date(&self, field: &MappedField, text: &str) -> Result<i64> {
        let (value, format) = (Value::from(text), self.key.format.as_deref());
        let since = RangeRequest {
            lower: Bound::Included(&value),
            upper: Bound::Unbounded,
            format,
            time_zone: None,
        };
        match field.range(&since, self.now)? {
            Matching::Numbers(millis) => Ok(*millis.start()),
            _ => Ok(i64::MAX),
        }
    }

    /// A keyword's words are ordinals, which mean nothing in another segment.
    pub fn compares_across_segments(&self) -> bool {
        self.sort_type != SortType::Keyword
    }

    /// Whether the best documents may be found sooner out of the documents' order.
    pub fn has_zones(&self) -> bool {
        match self.key.target {
            Target::Score => false,
            Target::Doc => self.key.descending,
            Target::Field(_) => matches!(self.sort_type, SortType::Number(_)),
        }
    }

    pub fn is_best_score_first(&self) -> bool {
        self.key.target == Target::Score && self.key.descending
    }

    pub(in crate::search) fn reader(
        &'a self,
        segment: &'a SegmentView,
    ) -> Result<Box<dyn KeyReader + 'a>> {
        Ok(match (&self.key.target, self.sort_type) {
            (Target::Score, _) => Box::new(ScoreReader(self.key)),
            (Target::Doc, _) => Box::new(DocReader { key: self.key, segment }),
            (_, SortType::Number(kind)) => Box::new(NumberReader::new(self, kind, segment)?),
            (_, SortType::Keyword) => Box::new(KeywordReader::new(self, segment)?),
            (_, SortType::Address) => Box::new(AddressReader::new(self, segment)?),
        })
    }
}

fn resolve_field<'a>(
    key: &SortKey,
    name: &str,
    shard: &'a ShardView,
) -> Result<(Option<&'a MappedField>, SortType)> {
    let field = shard.config.mapping.field(name);
    let own_type = match (field, key.unmapped_type) {
        (Some(field), _) => {
            // Refuses a field without doc values, and a format that doesn't suit it.
            field.value_format(key.format.as_deref())?;
            SortType::of(field.field_type())
        }
        _ if matches!(
            name,
            "_id" | "_index" | "_routing" | "_seq_no" | "_version" | "_shard_doc"
        ) =>
        {
            return Err(Error::unsupported(format!("sorting by [{name}]")));
        }
        (None, Some(unmapped_type)) => unmapped_type,
        (None, None) => {
            return Err(ErrorKind::QueryShard
                .because(format!("No mapping found for [{name}] in order to sort on")));
        }
    };
    let sort_type = own_type.shared_with(key.common_type, name)?;
    if !matches!(key.mode(), Mode::Min | Mode::Max) && !matches!(sort_type, SortType::Number(_)) {
        let reason =
            format!("[{name}] is not a number, so its sort [mode] can only be [min] or [max]");
        return Err(ErrorKind::QueryShard.because(reason));
    }
    Ok((field, sort_type))
}
