//! `include` and `exclude`: which of a field's values get a bucket.

use std::collections::BTreeSet;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::search::aggregation::key::Key;
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::source::{Domain, Field};
use crate::search::aggregation::syntax;
use crate::search::matching::{RegexpOptions, TermPattern};
use crate::search::{Budget, Job, Loose};

/// Elasticsearch's, so that a term falls in the same partition.
const PARTITION_SEED: u32 = 31;

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Selection {
    Pattern(String),
    Listed(Vec<Value>),
    Partition(Partition),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Partition {
    partition: Loose<u32>,
    num_partitions: Loose<u32>,
}

impl TryFrom<Value> for Selection {
    type Error = Error;

    fn try_from(value: Value) -> Result<Selection> {
        let share: Partition = match value {
            Value::String(pattern) => return Ok(Selection::Pattern(pattern)),
            Value::Array(values) => return Ok(Selection::Listed(values)),
            other => syntax::options(&other)?,
        };
        if share.partition.0 >= share.num_partitions.0 {
            return Err(Error::illegal_argument("[partition] must be less than [num_partitions]"));
        }
        Ok(Selection::Partition(share))
    }
}

impl Partition {
    fn holds(self, key: &Key) -> bool {
        let of_bytes = |mut bytes: &[u8]| {
            let hash = murmur3::murmur3_32(&mut bytes, PARTITION_SEED);
            i64::from(hash.expect("a slice can be read") as i32)
        };
        let of_number = |bits: u64| {
            let mixed = (bits ^ (bits >> 32)).wrapping_mul(0x4cd6_944c_5cc2_0b6d);
            let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xfc12_c5b1_9d32_59e9);
            (mixed ^ (mixed >> 32)) as i64
        };
        let hash = match key {
            Key::Text(text) => of_bytes(text.as_bytes()),
            Key::Address(address) => of_bytes(&address.octets()),
            Key::Unsigned(number) => of_number(*number),
            Key::Float(number) if number.is_sign_negative() => {
                of_number(number.to_bits() ^ i64::MAX as u64)
            }
            Key::Float(number) => of_number(number.to_bits()),
            other => of_number(other.integer() as u64),
        };
        hash.rem_euclid(self.num_partitions.0.into()) == i64::from(self.partition.0)
    }
}

enum Test {
    Pattern(Box<TermPattern>),
    Listed(BTreeSet<Key>),
    Partition(Partition),
}

impl Test {
    fn new(selection: &Selection, field: &Field<'_>, job: &Job<'_>) -> Result<Test> {
        let limit = job.settings().max_regex_length;
        match selection {
            Selection::Partition(share) => Ok(Test::Partition(*share)),
            Selection::Listed(values) => {
                let keys = values.iter().map(|value| field.read_key(value));
                keys.collect::<Result<_>>().map(Test::Listed)
            }
            Selection::Pattern(_) if field.domain != Domain::Text => Err(Error::illegal_argument(
                "only a keyword field takes a regular expression for [include] or [exclude]",
            )),
            Selection::Pattern(source) if source.chars().count() > limit => {
                Err(Error::illegal_argument(format!(
                    "The regex of [include] or [exclude] has exceeded the allowed maximum of \
                     [{limit}] characters. [index.max_regex_length] sets this limit."
                )))
            }
            Selection::Pattern(source) => TermPattern::regexp(source, RegexpOptions::default())
                .map(Box::new)
                .map(Test::Pattern),
        }
    }

    fn holds(&self, key: &Key) -> bool {
        match self {
            Test::Pattern(pattern) => {
                matches!(key, Key::Text(it) if pattern.matches(it.as_bytes()))
            }
            Test::Listed(keys) => keys.contains(key),
            Test::Partition(share) => share.holds(key),
        }
    }
}

/// Both selections on one shard.
pub(super) struct Sieve<'a> {
    include: Option<Test>,
    exclude: Option<Test>,
    verdicts: IndexMap<i64, bool, RandomState>,
    budget: &'a Budget,
}

impl<'a> Sieve<'a> {
    pub fn new(
        include: Option<&Selection>,
        exclude: Option<&Selection>,
        field: &Field<'_>,
        job: &Job<'a>,
    ) -> Result<Sieve<'a>> {
        let test =
            |given: Option<&Selection>| given.map(|it| Test::new(it, field, job)).transpose();
        let (include, exclude) = (test(include)?, test(exclude)?);
        Ok(Sieve { include, exclude, verdicts: IndexMap::default(), budget: job.budget })
    }

    pub fn passes_all(&self) -> bool {
        self.include.is_none() && self.exclude.is_none()
    }

    #[inline]
    pub fn passes(&mut self, word: i64, reader: &Reader<'_>) -> Result<bool> {
        if self.passes_all() {
            return Ok(true);
        }
        self.judge(word, reader)
    }

    fn judge(&mut self, word: i64, reader: &Reader<'_>) -> Result<bool> {
        if let Some(&verdict) = self.verdicts.get(&word) {
            return Ok(verdict);
        }
        self.budget.spend(4 * size_of::<u64>())?;
        let key = reader.key(word);
        let verdict = self.include.as_ref().is_none_or(|test| test.holds(&key))
            && self.exclude.as_ref().is_none_or(|test| !test.holds(&key));
        self.verdicts.insert(word, verdict);
        Ok(verdict)
    }
}
