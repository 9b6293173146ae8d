//! The numbers that `function_score` can derive from a document.

use std::fmt;

use serde::Deserialize;
use tantivy::DocId;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Error, Result};
use crate::mapping::{GeoPoint, MappedField, Storage};
use crate::search::scripting::ShardScript;
use crate::search::view::SegmentView;

/// A formula at work on one segment. It also gets the query's score.
pub(super) type Evaluator<'a> = Box<dyn FnMut(DocId, f64) -> Result<f64> + 'a>;

#[derive(Clone)]
pub(crate) enum Formula {
    Constant(f64),
    FieldValue(Box<FieldValue>),
    Decay(Box<Decay>),
    Script(ShardScript),
    /// 1 where the script says yes, and else 0.
    Test(ShardScript),
    /// From 0 to 1, by a field's first value, or else by the document's sequence number.
    Random {
        seed: u64,
        field: Option<Box<MappedField>>,
    },
}

/// Of a document's least value.
#[derive(Clone)]
pub(crate) struct FieldValue {
    pub name: String,
    /// `None` if the index lacks it.
    pub field: Option<MappedField>,
    pub factor: f32,
    pub modifier: Modifier,
    pub missing: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Modifier {
    #[default]
    None,
    Log,
    Log1p,
    Log2p,
    Ln,
    Ln1p,
    Ln2p,
    Square,
    Sqrt,
    Reciprocal,
}

/// 1 within `offset` of the origin and for a document without a value, and `decay` at `scale`
/// beyond that.
#[derive(Clone)]
pub(crate) struct Decay {
    pub field: MappedField,
    pub curve: Curve,
    pub origin: Origin,
    pub offset: f64,
    pub scale: f64,
    pub decay: f64,
    pub of_many: OfMany,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Curve {
    Gauss,
    Exp,
    Linear,
}

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// A date is its milliseconds.
    Number(f64),
    Point(GeoPoint),
}

/// Which distance counts for a document with several values.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OfMany {
    #[default]
    #[serde(alias = "MIN")]
    Min,
    #[serde(alias = "MAX")]
    Max,
    #[serde(alias = "AVG")]
    Avg,
    #[serde(alias = "SUM")]
    Sum,
}

impl Formula {
    pub(super) fn open<'a>(&'a self, segment: &'a SegmentView) -> Result<Evaluator<'a>> {
        let values_in = |field: Option<&MappedField>| -> Result<_> {
            let column = field.map(|field| segment.numbers(field.id)).transpose()?.flatten();
            Ok(move |doc| column.into_iter().flat_map(move |column| column.values_of(doc)))
        };
        Ok(match self {
            Formula::Constant(value) => Box::new(|_, _| Ok(*value)),
            Formula::FieldValue(formula) => {
                let values = values_in(formula.field.as_ref())?;
                Box::new(move |doc, _| formula.of(values(doc).min()))
            }
            Formula::Decay(decay) => {
                let values = values_in(Some(&decay.field))?;
                Box::new(move |doc, _| Ok(decay.of(values(doc))))
            }
            Formula::Script(script) => {
                let mut script = script.open(segment)?;
                Box::new(move |doc, score| Ok(script.run(doc, Some(score), None)?.double()?))
            }
            Formula::Test(script) => {
                let mut script = script.open(segment)?;
                Box::new(move |doc, _| script.test(doc).map(f64::from))
            }
            Formula::Random { seed, field: None } => {
                Box::new(|doc, _| Ok(random(&segment.stamp(doc).seq_no.0.to_le_bytes(), *seed)))
            }
            Formula::Random { seed, field: Some(field) } if field.storage() == Storage::Number => {
                let values = values_in(Some(field))?;
                Box::new(move |doc, _| {
                    Ok(random(&values(doc).min().unwrap_or(0).to_le_bytes(), *seed))
                })
            }
            Formula::Random { seed, field: Some(field) } => {
                let keywords = segment.keywords(field.id)?;
                Box::new(move |doc, _| {
                    let least = keywords.map(|keywords| keywords.first(doc)).transpose()?.flatten();
                    Ok(random(least.unwrap_or_default().as_bytes(), *seed))
                })
            }
        })
    }
}

/// With no more bits than a score holds, so that none is rounded up to 1.
fn random(bytes: &[u8], seed: u64) -> f64 {
    (xxh3_64_with_seed(bytes, seed) >> 40) as f64 / f64::from(1 << 24)
}

impl fmt::Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Formula::Constant(value) => write!(formatter, "constant {value:?}"),
            Formula::FieldValue(formula) => {
                let FieldValue { name, factor, modifier, .. } = &**formula;
                let modifier = format!("{modifier:?}").to_lowercase();
                let value = format!("doc['{name}'].value * factor={factor:?}");
                write!(formatter, "field value function: {modifier}({value})")
            }
            Formula::Decay(it) => write!(formatter, "{:?} decay of {}", it.curve, it.field.name),
            Formula::Script(it) | Formula::Test(it) => {
                write!(formatter, "script {:?}", it.source())
            }
            Formula::Random { .. } => formatter.write_str("random score function"),
        }
    }
}

impl FieldValue {
    fn of(&self, stored: Option<i64>) -> Result<f64> {
        let (name, own) = (&self.name, self.field.as_ref().zip(stored));
        let Some(value) = own.map(|(field, stored)| field.to_f64(stored)).or(self.missing) else {
            return Err(Error::illegal_argument(format!(
                "Missing value for field [{name}]: [field_value_factor] needs [missing] for that"
            )));
        };
        let scaled = value * f64::from(self.factor);
        let result = match self.modifier {
            Modifier::None => scaled,
            Modifier::Log => scaled.log10(),
            Modifier::Log1p => (scaled + 1.0).log10(),
            Modifier::Log2p => (scaled + 2.0).log10(),
            Modifier::Ln => scaled.ln(),
            Modifier::Ln1p => scaled.ln_1p(),
            Modifier::Ln2p => (scaled + 1.0).ln_1p(),
            Modifier::Square => scaled * scaled,
            Modifier::Sqrt => scaled.sqrt(),
            Modifier::Reciprocal => scaled.recip(),
        };
        if result.is_nan() || result < 0.0 {
            return Err(Error::illegal_argument(format!(
                "field value function must not produce negative scores, but got: [{result}] for \
                 the value [{value}] of [{name}]"
            )));
        }
        Ok(result)
    }
}

impl Decay {
    fn of(&self, stored: impl Iterator<Item = i64>) -> f64 {
        let distances = stored.map(|stored| {
            let distance = match self.origin {
                Origin::Number(origin) => (self.field.to_f64(stored) - origin).abs(),
                Origin::Point(origin) => origin.meters_to(GeoPoint::decode(stored)),
            };
            ((distance - self.offset).max(0.0), 1.0)
        });
        let combined = distances.reduce(|(so_far, count), (distance, _)| match self.of_many {
            OfMany::Min => (so_far.min(distance), 1.0),
            OfMany::Max => (so_far.max(distance), 1.0),
            OfMany::Sum => (so_far + distance, 1.0),
            OfMany::Avg => (so_far + distance, count + 1.0),
        });
        let scales = combined.map_or(0.0, |(distance, count)| distance / count / self.scale);
        match self.curve {
            Curve::Gauss => self.decay.powf(scales * scales),
            Curve::Exp => self.decay.powf(scales),
            Curve::Linear => (1.0 - scales * (1.0 - self.decay)).max(0.0),
        }
    }
}
