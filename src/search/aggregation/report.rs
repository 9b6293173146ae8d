//! The final results of aggregations, as pipelines read them and a response shows them.

use std::cell::Cell;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::key::Key;
use super::{Format, Stats};
use crate::error::{ErrorKind, Result};
use crate::search::{Budget, Hits};

/// Bounds a response in which each of many empty buckets has many aggregations.
const REPORTS_PER_BUCKET: usize = 32;
const USUAL_MAX_BUCKETS: usize = 65_536;

pub(crate) type Reports = Vec<Report>;

pub(crate) struct Report {
    pub heading: Arc<Heading>,
    /// What `typed_keys` puts before the name.
    pub type_name: &'static str,
    pub outcome: Outcome,
}

pub(crate) struct Heading {
    pub name: String,
    pub meta: Option<Map<String, Value>>,
}

/// A number that is not finite stands for none.
pub(crate) enum Outcome {
    Count(u64),
    Value(f64, Format),
    /// `normalized` is the change for each unit of time.
    Derivative {
        value: f64,
        normalized: Option<f64>,
        format: Format,
    },
    /// `keys` name the buckets that have the value.
    Extreme {
        value: f64,
        keys: Vec<String>,
        format: Format,
    },
    /// With `sigma`, they are the extended ones.
    Stats {
        stats: Stats,
        sigma: Option<f64>,
        format: Format,
    },
    Percentiles {
        values: Vec<(f64, f64)>,
        is_keyed: bool,
        format: Format,
    },
    Hits(Hits),
    OneBucket(Bucket),
    Buckets(Buckets),
}

#[derive(Default)]
pub(crate) struct Buckets {
    pub list: Vec<Bucket>,
    /// What the response shows beside the list.
    pub details: Vec<(&'static str, Value)>,
    /// Whether they are shown as an object, by their names.
    pub is_keyed: bool,
    /// Whether each is shown without its `key`.
    pub hides_keys: bool,
}

#[derive(Default)]
pub(crate) struct Bucket {
    pub key: Key,
    pub formatted_key: Option<String>,
    /// What the response shows beside the key.
    pub details: Vec<(&'static str, Value)>,
    pub doc_count: u64,
    pub reports: Reports,
}

impl Buckets {
    pub(super) fn named(&self, name: &str) -> Option<&Bucket> {
        self.list.iter().find(|bucket| bucket.name() == name)
    }
}

impl Bucket {
    pub fn name(&self) -> String {
        self.formatted_key.clone().unwrap_or_else(|| self.key.to_string())
    }
}

impl Outcome {
    /// One number of a metric. A metric that has just one needs no name for it.
    pub(super) fn figure(&self, name: Option<&str>) -> Option<f64> {
        match (self, name.unwrap_or("value")) {
            (Outcome::Count(count), "value") => Some(*count as f64),
            (Outcome::Value(value, _), "value")
            | (Outcome::Derivative { value, .. } | Outcome::Extreme { value, .. }, "value") => {
                Some(*value)
            }
            (Outcome::Derivative { value, normalized, .. }, "normalized_value") => {
                normalized.or(Some(*value))
            }
            (Outcome::Stats { stats, sigma, .. }, name) => stats.figure(name, *sigma),
            (Outcome::Percentiles { values, .. }, name) => {
                let wanted: f64 = name.parse().ok()?;
                values.iter().find(|(percent, _)| *percent == wanted).map(|&(_, value)| value)
            }
            _ => None,
        }
    }
}

/// How much more one response may hold.
pub(super) struct Quota {
    pub budget: Budget,
    max_buckets: usize,
    buckets: Cell<usize>,
    reports: Cell<usize>,
}

impl Quota {
    pub fn new(max_buckets: usize, budget: Budget) -> Quota {
        Quota { budget, max_buckets, buckets: Cell::new(0), reports: Cell::new(0) }
    }

    pub fn take_bucket(&self) -> Result<()> {
        self.buckets.update(|taken| taken + 1);
        self.admit_buckets(self.buckets.get())
    }

    pub fn admit_buckets(&self, count: usize) -> Result<()> {
        let limit = self.max_buckets;
        if count <= limit {
            return Ok(());
        }
        Err(ErrorKind::TooManyBuckets.because(format!(
            "Trying to create too many buckets. Must be less than or equal to: [{limit}] but this \
             number of buckets was exceeded. This limit can be set by changing the \
             [search.max_buckets] cluster level setting."
        )))
    }

    pub fn take_reports(&self, count: usize) -> Result<()> {
        self.budget.check()?;
        self.reports.update(|taken| taken + count);
        let limit = self.max_buckets.max(USUAL_MAX_BUCKETS).saturating_mul(REPORTS_PER_BUCKET);
        if self.reports.get() <= limit {
            return Ok(());
        }
        Err(ErrorKind::TooManyBuckets.because(format!(
            "Trying to create more than [{limit}] results of aggregations in all buckets together. \
             This limit grows with the [search.max_buckets] cluster level setting."
        )))
    }
}
