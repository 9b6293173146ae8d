//! A key of the sort, checked against one shard's mapping.

use std::ops::Bound;

use serde_json::Value;

use super::key_reader::{AddressReader, DocReader, KeyReader, ScoreReader};
use super::keyword::KeywordReader;
use super::nested::Joins;
use super::number::NumberReader;
use super::script::ScriptReader;
use super::value::{NumberKind, SortType};
use super::{Literal, Missing, Mode, SortKey, SortValue, Target};
use crate::engine::{Column, ColumnValue};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{FieldType, MappedField, Matching, Now, RangeRequest, Relation};
use crate::search::Job;
use crate::search::matching::ColumnReader;
use crate::search::scripting::ShardScript;
use crate::search::view::{Level, SegmentView};

#[derive(Clone)]
pub(in crate::search) struct ShardKey<'a> {
    pub(super) key: &'a SortKey,
    /// `None` also where the index doesn't map it.
    pub(super) field: Option<&'a MappedField>,
    script: Option<ShardScript>,
    sort_type: SortType,
    /// The value of a document without one.
    pub(super) missing: SortValue,
    pub(super) joins: Option<Joins>,
    /// The shard's place in a point in time.
    place: u32,
}

impl<'a> ShardKey<'a> {
    /// For rows at `level`. `shared` is the type in which all searched indices can be compared.
    pub(super) fn new(
        key: &'a SortKey,
        job: &Job<'a>,
        level: Level,
        shared: Option<SortType>,
    ) -> Result<ShardKey<'a>> {
        let mut script = None;
        let (field, sort_type) = match &key.target {
            Target::Script(key) => {
                script = Some(job.prepare_script(&key.script)?);
                (None, key.sort_type)
            }
            Target::Score => (None, SortType::Number(NumberKind::Float)),
            Target::Doc | Target::ShardDoc => (None, SortType::Number(NumberKind::Long)),
            Target::Field(name) => resolve_field(key, name, job, shared)?,
            Target::Distance(from) => (from.resolve(job)?, SortType::Number(NumberKind::Double)),
        };
        let nested = key.nested.as_ref().filter(|_| field.is_some());
        let mut resolved = ShardKey {
            key,
            field,
            script,
            sort_type,
            missing: SortValue::Missing,
            joins: nested.map(|nested| nested.joins(job, level)).transpose()?,
            place: job.shard.place,
        };
        resolved.missing = match (&key.missing, sort_type) {
            (Missing::As(literal), _) => resolved.parse(literal, "missing", &job.now)?,
            (place, SortType::Number(kind)) => {
                let (least, greatest) = kind.extremes();
                if (*place == Missing::First) == key.descending { greatest } else { least }
            }
            _ => SortValue::Missing,
        };
        Ok(resolved)
    }

    /// Reads a value of this key that the request gives in `option`.
    pub fn parse(&self, literal: &Literal, option: &str, now: &Now) -> Result<SortValue> {
        if let (Some(field), Literal::Quoted(text)) = (self.field, literal)
            && let FieldType::Date(..) = field.field_type()
        {
            // A client may quote the number that it got, whatever the field's format.
            let parsed = self.parse_date(field, text, now);
            let number = parsed.or_else(|error| text.parse().map_err(|_| error))?;
            return self.parse(&Literal::Bare(number.to_string()), option, now);
        }
        self.sort_type.parse(literal).ok_or_else(|| {
            Error::illegal_argument(format!(
                "[{}] in [{option}] does not fit the type of its sort key",
                literal.text()
            ))
        })
    }

    fn parse_date(&self, field: &MappedField, text: &str, now: &Now) -> Result<i64> {
        let (value, format) = (Value::from(text), self.key.format.as_deref());
        let since = RangeRequest {
            lower: Bound::Included(&value),
            upper: Bound::Unbounded,
            format,
            time_zone: None,
            relation: Relation::Intersects,
        };
        match (field.range(&since, now)?, self.sort_type) {
            (Matching::Numbers(stored), SortType::Number(kind)) => {
                Ok(self.conversion(kind).to_integer(*stored.start()))
            }
            _ => Ok(i64::MAX),
        }
    }

    /// A keyword's words are ordinals, which mean nothing in another segment.
    pub fn compares_across_segments(&self) -> bool {
        self.sort_type != SortType::Keyword || self.script.is_some()
    }

    /// Whether the best documents may be found sooner out of the documents' order.
    pub fn has_zones(&self) -> bool {
        match self.key.target {
            Target::Score | Target::Distance(_) | Target::Script(_) => false,
            Target::Doc | Target::ShardDoc => self.key.descending,
            Target::Field(_) => {
                matches!(self.sort_type, SortType::Number(_)) && self.joins.is_none()
            }
        }
    }

    pub fn is_best_score_first(&self) -> bool {
        matches!(self.key.target, Target::Score) && self.key.descending
    }

    pub fn reader(&self, segment: &'a SegmentView) -> Result<Box<dyn KeyReader + 'a>> {
        let key = self.key;
        if let Some(script) = &self.script {
            return Ok(Box::new(ScriptReader::new(key, script, self.sort_type, segment)?));
        }
        Ok(match (&key.target, self.sort_type) {
            (Target::Score, _) => Box::new(ScoreReader(key)),
            (Target::Doc, _) => Box::new(DocReader { key, segment, base: 0 }),
            (Target::ShardDoc, _) => {
                Box::new(DocReader { key, segment, base: u64::from(self.place) << 32 })
            }
            (_, SortType::Number(kind)) => Box::new(NumberReader::new(self, kind, segment)?),
            (_, SortType::Keyword) => Box::new(KeywordReader::new(self, segment)?),
            (_, SortType::Address) => Box::new(AddressReader::new(self, segment)?),
        })
    }

    pub(super) fn column_reader<T: ColumnValue>(
        &self,
        segment: &SegmentView,
        column: &'a Column<T>,
    ) -> ColumnReader<'a, T> {
        match &self.joins {
            Some(joins) => ColumnReader::new(column).through(joins[segment.position].clone()),
            None => ColumnReader::new(column),
        }
    }
}

fn resolve_field<'a>(
    key: &SortKey,
    name: &str,
    job: &Job<'a>,
    shared: Option<SortType>,
) -> Result<(Option<&'a MappedField>, SortType)> {
    let field = job.mapping().field(name);
    if let Some(field) = field {
        // Refuses a field without doc values, and a format that doesn't suit it.
        field.value_format(key.format.as_deref())?;
    } else if matches!(name, "_id" | "_index" | "_routing" | "_seq_no" | "_version") {
        return Err(Error::unsupported(format!("sorting by [{name}]")));
    }
    let own_type = key.type_in(job.mapping(), name)?.ok_or_else(|| {
        ErrorKind::QueryShard.because(format!("No mapping found for [{name}] in order to sort on"))
    })?;
    let sort_type = own_type.shared_with(shared, name)?;
    if !matches!(key.mode(), Mode::Min | Mode::Max) && !matches!(sort_type, SortType::Number(_)) {
        let reason =
            format!("[{name}] is not a number, so its sort [mode] can only be [min] or [max]");
        return Err(ErrorKind::QueryShard.because(reason));
    }
    Ok((field, sort_type))
}
