//! Points on the earth, and the distances between them.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::Value;

use super::scalar::{Malformed, preview};
use crate::error::{Error, Result};

/// The mean radius, as Lucene has it.
const EARTH_METERS: f64 = 6_371_008.771_4;
/// The degrees from one stored coordinate to the next, of which there are 2³².
const LATITUDE_STEP: f64 = 180.0 / (1u64 << 32) as f64;
const LONGITUDE_STEP: f64 = 360.0 / (1u64 << 32) as f64;
const GEOHASH_DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
const GEOHASH_LENGTH: usize = 12;

/// In degrees.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct GeoPoint {
    pub lat: f64,
    pub lon: f64,
}

impl GeoPoint {
    /// Takes `{"lat", "lon"}`, GeoJSON, `[lon, lat]`, `"lat,lon"`, WKT, or a geohash, which stands
    /// for the south-west corner of its cell.
    pub fn from_json(json: &Value) -> Result<GeoPoint> {
        GeoPoint::read(json, true).and_then(GeoPoint::checked).map_err(|why| no_point(json, &why))
    }

    /// Like [`GeoPoint::from_json`], but coordinates out of range are wrapped around.
    pub fn wrapped_from_json(json: &Value) -> Result<GeoPoint> {
        GeoPoint::read(json, true).map(GeoPoint::wrapped).map_err(|why| no_point(json, &why))
    }

    /// The latitude is in the upper half, so stored points are ordered from south to north.
    pub fn encode(self) -> i64 {
        let longitude = (self.lon / LONGITUDE_STEP).floor() as i32;
        stored_latitude(self.lat) | i64::from(longitude as u32)
    }

    pub fn decode(stored: i64) -> GeoPoint {
        let (lat, lon) = ((stored >> 32) as i32, stored as i32);
        GeoPoint { lat: f64::from(lat) * LATITUDE_STEP, lon: f64::from(lon) * LONGITUDE_STEP }
    }

    /// Holds every stored point between two latitudes.
    pub fn stored_between(south: f64, north: f64) -> RangeInclusive<i64> {
        stored_latitude(south)..=stored_latitude(north) | i64::from(u32::MAX)
    }

    /// Along a great circle.
    pub fn meters_to(self, other: GeoPoint) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = self.lat.to_radians().cos() * other.lat.to_radians().cos();
        let sum = haversine(self.lat - other.lat) + narrowing * haversine(self.lon - other.lon);
        2.0 * EARTH_METERS * sum.sqrt().min(1.0).asin()
    }

    /// The result may lie beyond the poles or the date line.
    pub(super) fn read(json: &Value, allows_height: bool) -> Result<GeoPoint, Malformed> {
        match json {
            Value::String(text) => GeoPoint::read_text(text.trim(), allows_height),
            Value::Array(items) => from_coordinates(items.iter().map(Value::as_f64), allows_height),
            Value::Object(members) => {
                let number = |json: &Value| json.as_f64().or_else(|| parse_number(json.as_str()?));
                let is_point = |kind: &Value| {
                    kind.as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("point"))
                };
                let pair = |first, second| members.get(first).zip(members.get(second));
                match (members.len(), pair("lon", "lat"), pair("type", "coordinates")) {
                    (2, Some((lon, lat)), _) => from_coordinates([lon, lat].map(number), false),
                    (2, _, Some((kind, items @ Value::Array(_)))) if is_point(kind) => {
                        GeoPoint::read(items, allows_height)
                    }
                    (1, ..) if let Some(Value::String(hash)) = members.get("geohash") => {
                        from_geohash(hash)
                    }
                    _ => Err("it needs [lat] and [lon], or [type] Point and [coordinates]".into()),
                }
            }
            _ => Err("a point is an object, an array or a string".into()),
        }
    }

    pub(super) fn read_text(text: &str, allows_height: bool) -> Result<GeoPoint, Malformed> {
        if let Some((kind, rest)) = text.split_once('(') {
            let inner =
                rest.strip_suffix(')').filter(|_| kind.trim().eq_ignore_ascii_case("point"));
            let inner = inner.ok_or("the only shape that it may be is POINT (lon lat)")?;
            return from_coordinates(inner.split_whitespace().map(parse_number), allows_height);
        }
        if !text.contains(',') {
            return from_geohash(text);
        }
        let swapped = from_coordinates(text.split(',').map(parse_number), allows_height)?;
        Ok(GeoPoint { lat: swapped.lon, lon: swapped.lat })
    }

    pub(super) fn checked(self) -> Result<GeoPoint, Malformed> {
        match self {
            _ if self.lat.abs() > 90.0 => Err(format!("illegal latitude [{}]", self.lat).into()),
            _ if self.lon.abs() > 180.0 => Err(format!("illegal longitude [{}]", self.lon).into()),
            _ => Ok(self),
        }
    }

    /// The same place, reached without passing a pole or the date line.
    pub(super) fn wrapped(self) -> GeoPoint {
        let centered = |degrees: f64| match degrees.abs() <= 180.0 {
            true => degrees,
            false => (degrees + 180.0).rem_euclid(360.0) - 180.0,
        };
        let lat = centered(self.lat);
        if lat.abs() <= 90.0 {
            return GeoPoint { lat, lon: centered(self.lon) };
        }
        GeoPoint { lat: 180f64.copysign(lat) - lat, lon: centered(self.lon + 180.0) }
    }

    pub(super) fn geohash(self) -> String {
        let mut cell = GeohashCell::WORLD;
        let mut digit = || {
            (0..5).fold(0, |digit, _| {
                let coordinate = [self.lon, self.lat][cell.axis];
                let is_upper = coordinate >= cell.corner[cell.axis] + cell.size[cell.axis] / 2.0;
                cell.halve(is_upper);
                digit * 2 + usize::from(is_upper)
            })
        };
        (0..GEOHASH_LENGTH).map(|_| char::from(GEOHASH_DIGITS[digit()])).collect()
    }
}

impl TryFrom<Value> for GeoPoint {
    type Error = Error;

    fn try_from(json: Value) -> Result<GeoPoint> {
        GeoPoint::from_json(&json)
    }
}

/// Whether an array is one point, and not a list of them.
pub(super) fn is_coordinates(items: &[Value]) -> bool {
    items.first().is_some_and(Value::is_number)
}

fn no_point(json: &Value, why: &str) -> Error {
    Error::illegal_argument(format!("{} is no point: {why}", preview(&json.to_string())))
}

fn stored_latitude(degrees: f64) -> i64 {
    i64::from((degrees / LATITUDE_STEP).floor() as i32) << 32
}

pub(super) fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn from_coordinates(
    numbers: impl IntoIterator<Item = Option<f64>>,
    allows_height: bool,
) -> Result<GeoPoint, Malformed> {
    let numbers: Option<Vec<f64>> = numbers.into_iter().take(4).collect();
    match numbers.ok_or("its coordinates must be numbers")?[..] {
        [lon, lat] => Ok(GeoPoint { lat, lon }),
        [lon, lat, _] if allows_height => Ok(GeoPoint { lat, lon }),
        [_, _, _] => Err("it has a height, and [ignore_z_value] is false".into()),
        _ => Err("it must have two or three coordinates".into()),
    }
}

fn from_geohash(hash: &str) -> Result<GeoPoint, Malformed> {
    let digit = |byte| GEOHASH_DIGITS.iter().position(|digit| *digit == byte);
    let digits: Option<Vec<usize>> = hash.bytes().map(digit).collect();
    let digits = digits.filter(|digits| !digits.is_empty()).ok_or("it is not a geohash")?;
    let mut cell = GeohashCell::WORLD;
    for digit in digits.into_iter().take(GEOHASH_LENGTH) {
        (0..5).rev().for_each(|bit| cell.halve(digit >> bit & 1 == 1));
    }
    Ok(GeoPoint { lat: cell.corner[1], lon: cell.corner[0] })
}

/// Each bit of a geohash halves a cell, by longitude and by latitude in turn.
struct GeohashCell {
    corner: [f64; 2],
    size: [f64; 2],
    axis: usize,
}

impl GeohashCell {
    const WORLD: Self = GeohashCell { corner: [-180.0, -90.0], size: [360.0, 180.0], axis: 0 };

    fn halve(&mut self, is_upper: bool) {
        self.size[self.axis] /= 2.0;
        if is_upper {
            self.corner[self.axis] += self.size[self.axis];
        }
        self.axis ^= 1;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_gives_the_same_point() {
        for json in [
            json!({"lat": 41.12, "lon": "-71.34"}),
            json!({"type": "Point", "coordinates": [-71.34, 41.12]}),
            json!([-71.34, 41.12, 8]),
            json!("41.12, -71.34"),
            json!("POINT (-71.34 41.12)"),
            json!("drm3btev3e86"),
        ] {
            let point = GeoPoint::decode(GeoPoint::from_json(&json).unwrap().encode());
            assert!(point.meters_to(GeoPoint { lat: 41.12, lon: -71.34 }) < 0.05, "{json}");
        }
        assert_eq!(GeoPoint { lat: 41.12, lon: -71.34 }.geohash(), "drm3btev3e86");
        for json in
            [json!([1]), json!("91,0"), json!("NaN,0"), json!({"lat": 1}), json!("a"), json!("")]
        {
            assert!(GeoPoint::from_json(&json).is_err(), "{json}");
        }
    }

    #[test]
    fn a_distance_follows_the_earths_surface() {
        let (paris, london) =
            (GeoPoint { lat: 48.85, lon: 2.35 }, GeoPoint { lat: 51.5, lon: -0.12 });
        assert_eq!((paris.meters_to(london) / 1000.0).round(), 343.0);
    }
}
