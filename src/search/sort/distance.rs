//! `_geo_distance`: sorting by how far a document's points are from given ones.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Mode;
use super::syntax::malformed;
use crate::error::{Error, Result};
use crate::mapping::{DistanceUnit, FieldType, GeoPoint, MappedField};
use crate::search::Job;
use crate::search::query::Loose;

const MAX_ORIGINS: usize = 1024;

pub(super) struct Distance {
    field: String,
    origins: Vec<GeoPoint>,
    unit: DistanceUnit,
    ignores_unmapped: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    unit: DistanceUnit,
    ignore_unmapped: Loose<bool>,
}

impl Distance {
    /// Leaves the options that every key has.
    pub fn take(members: &mut Map<String, Value>) -> Result<Distance> {
        let Options { unit, ignore_unmapped } =
            Options::deserialize(&Value::Object(members.clone()))
                .map_err(|why| malformed(&format!("[_geo_distance]: {why}")))?;
        let is_common = |key: &str| matches!(key, "order" | "mode" | "nested");
        // An arc is always measured, which a plane only approximates.
        let is_own = |key: &str| {
            matches!(key, "unit" | "ignore_unmapped" | "distance_type" | "validation_method")
        };
        let mut fields = members.iter().filter(|(key, _)| !is_common(key) && !is_own(key));
        let (Some((field, origins)), None) = (fields.next(), fields.next()) else {
            return Err(malformed("[_geo_distance] takes exactly one field"));
        };
        let origins = match origins.as_array() {
            Some(list) if list.len() > MAX_ORIGINS => {
                return Err(Error::unsupported(format!("sorting by over {MAX_ORIGINS} points")));
            }
            Some(list) if list.first().is_some_and(|first| !first.is_number()) => {
                list.iter().map(GeoPoint::from_json).collect::<Result<_>>()?
            }
            _ => vec![GeoPoint::from_json(origins)?],
        };
        let field = field.clone();
        members.retain(|key, _| is_common(key));
        Ok(Distance { field, origins, unit, ignores_unmapped: ignore_unmapped.0 })
    }

    pub fn resolve<'a>(&self, job: &Job<'a>) -> Result<Option<&'a MappedField>> {
        match job.mapping().field(&self.field) {
            None if self.ignores_unmapped => Ok(None),
            Some(field) if *field.field_type() == FieldType::GeoPoint => {
                field.require_doc_values().map(|()| Some(field))
            }
            _ => Err(Error::illegal_argument(format!(
                "failed to find the geo_point field [{}] to sort by distance",
                self.field
            ))),
        }
    }

    pub fn to(&self, stored: i64, mode: Mode) -> f64 {
        let point = GeoPoint::decode(stored);
        let distances = self.origins.iter().map(|origin| origin.meters_to(point));
        let meters = match mode {
            Mode::Min => distances.fold(f64::INFINITY, f64::min),
            Mode::Max => distances.fold(0.0, f64::max),
            _ => distances.sum::<f64>() / self.origins.len() as f64,
        };
        meters / self.unit.meters()
    }
}
