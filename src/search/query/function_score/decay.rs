//! `gauss`, `exp` and `linear`: a factor that falls with the distance of a number, date or point
//! from an origin.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::field_with_values;
use crate::error::{Error, Result};
use crate::mapping::{DistanceUnit, FieldType, GeoPoint, MappedField, Matching, parse_distance};
use crate::search::matching::formula::{Curve, Decay, Formula, OfMany, Origin};
use crate::search::query::resolver::Resolver;
use crate::search::query::syntax::{Loose, Scalar, only_field, take};
use crate::settings::units::parse_duration;

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct DecayFunction {
    field: String,
    shape: Shape,
    of_many: OfMany,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shape {
    origin: Option<Value>,
    scale: Scalar,
    offset: Option<Scalar>,
    decay: Option<Loose<f64>>,
}

impl TryFrom<Map<String, Value>> for DecayFunction {
    type Error = String;

    fn try_from(mut options: Map<String, Value>) -> Result<DecayFunction, String> {
        let of_many = take(&mut options, "multi_value_mode")?.unwrap_or_default();
        let (field, shape) = only_field(options)?;
        let shape = Shape::deserialize(shape).map_err(|why| format!("on [{field}]: {why}"))?;
        Ok(DecayFunction { field, shape, of_many })
    }
}

impl DecayFunction {
    pub fn formula(&self, curve: Curve, resolver: &Resolver) -> Result<Formula> {
        let field = field_with_values(resolver, &self.field, |field| {
            matches!(
                field.field_type(),
                FieldType::Number(_) | FieldType::Date(..) | FieldType::GeoPoint
            )
        })?;
        let Shape { scale, offset, decay, .. } = &self.shape;
        let scale = distance(&field, scale)?;
        let offset = offset.as_ref().map_or(Ok(0.0), |offset| distance(&field, offset))?;
        let decay = decay.map_or(0.5, |decay| decay.0);
        if !(scale > 0.0 && offset >= 0.0 && decay > 0.0 && decay < 1.0) {
            return Err(Error::illegal_argument(
                "a decay needs a [scale] above 0, an [offset] of 0 or more, and a [decay] between 0 and 1",
            ));
        }
        let (origin, of_many) = (self.origin(&field, resolver)?, self.of_many);
        Ok(Formula::Decay(Box::new(Decay { field, curve, origin, offset, scale, decay, of_many })))
    }

    fn origin(&self, field: &MappedField, resolver: &Resolver) -> Result<Origin> {
        let now = &resolver.job.now;
        match (field.field_type(), &self.shape.origin) {
            (FieldType::Date(..), None) => Ok(Origin::Number(now.millis() as f64)),
            (FieldType::Date(..), Some(date)) => match field.term(date, now)? {
                Matching::Numbers(stored) => Ok(Origin::Number(field.to_f64(*stored.start()))),
                _ => Err(Error::illegal_argument(format!("the [origin] {date} is out of range"))),
            },
            (FieldType::GeoPoint, Some(point)) => GeoPoint::from_json(point).map(Origin::Point),
            (_, Some(origin)) => number(&Scalar::text_of(origin)).map(Origin::Number),
            (_, None) => Err(Error::illegal_argument(format!(
                "a decay on [{}] needs an [origin]",
                field.name
            ))),
        }
    }
}

/// In milliseconds for dates, and in meters for points.
fn distance(field: &MappedField, given: &Scalar) -> Result<f64> {
    match field.field_type() {
        FieldType::Date(..) => Ok(parse_duration(&given.text())?.as_millis() as f64),
        FieldType::GeoPoint => parse_distance(&given.text(), DistanceUnit::default()),
        _ => number(&given.text()),
    }
}

fn number(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| Error::illegal_argument(format!("[{text}] in a decay is not a number")))
}
