//! `geo_distance` and `geo_bounding_box`: the documents with a point in a circle or a box.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::QueryType;
use super::resolver::{Field, Resolver, unfit};
use super::syntax::{Loose, Scalar, only_field, take};
use crate::error::Result;
use crate::mapping::{DistanceUnit, FieldType, GeoPoint, parse_distance};
use crate::search::criterion::Criterion;
use crate::search::matching::Area;

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct DistanceQuery(AreaQuery);

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct BoundingBoxQuery(AreaQuery);

/// Its options stand beside the field.
struct AreaQuery {
    field: String,
    area: Area,
    ignore_unmapped: bool,
}

/// What happens to a point beyond the poles or the date line.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Validation {
    #[default]
    #[serde(alias = "strict")]
    Strict,
    #[serde(alias = "coerce", alias = "IGNORE_MALFORMED", alias = "ignore_malformed")]
    Coerce,
}

impl Validation {
    fn point(self, json: &Value) -> Result<GeoPoint, String> {
        let point = match self {
            Validation::Strict => GeoPoint::from_json(json),
            Validation::Coerce => GeoPoint::wrapped_from_json(json),
        };
        point.map_err(|why| why.to_string())
    }
}

impl AreaQuery {
    fn read(
        mut options: Map<String, Value>,
        read_area: &dyn Fn(Value, Validation) -> Result<Area, String>,
    ) -> Result<AreaQuery, String> {
        let validation = take(&mut options, "validation_method")?.unwrap_or_default();
        let Loose(ignore_unmapped) = take(&mut options, "ignore_unmapped")?.unwrap_or_default();
        let (field, area) = only_field(options)?;
        Ok(AreaQuery { field, area: read_area(area, validation)?, ignore_unmapped })
    }

    fn resolve<'a>(&self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        match resolver.field(&self.field)? {
            Field::Mapped(field) if *field.field_type() == FieldType::GeoPoint => {
                field.require_searchable().map(|()| Criterion::InArea(field, self.area))
            }
            Field::Unmapped if self.ignore_unmapped => Ok(Criterion::Nothing),
            _ => Err(unfit(format!("failed to find geo_point field [{}]", self.field))),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DistanceType {
    Arc,
    Plane,
}

impl TryFrom<Map<String, Value>> for DistanceQuery {
    type Error = String;

    fn try_from(mut options: Map<String, Value>) -> Result<DistanceQuery, String> {
        // Elasticsearch too measures along the arc, whichever is asked for.
        take::<DistanceType>(&mut options, "distance_type")?;
        let unit: DistanceUnit = take(&mut options, "unit")?.unwrap_or_default();
        let distance: Scalar = take(&mut options, "distance")?.ok_or("it requires a [distance]")?;
        let meters = parse_distance(&distance.text(), unit).map_err(|why| why.to_string())?;
        if meters <= 0.0 {
            return Err("the [distance] must be greater than zero".to_owned());
        }
        let circle = |center, validation: Validation| {
            Ok(Area::Circle { center: validation.point(&center)?, meters })
        };
        AreaQuery::read(options, &circle).map(DistanceQuery)
    }
}

impl QueryType for DistanceQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        self.0.resolve(resolver)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Corners {
    top_left: Option<Value>,
    top_right: Option<Value>,
    bottom_left: Option<Value>,
    bottom_right: Option<Value>,
    top: Option<Loose<f64>>,
    bottom: Option<Loose<f64>>,
    left: Option<Loose<f64>>,
    right: Option<Loose<f64>>,
    wkt: Option<String>,
}

impl Corners {
    fn area(json: Value, validation: Validation) -> Result<Area, String> {
        let corners = Corners::deserialize(json).map_err(|why| why.to_string())?;
        let [left, right, top, bottom] = match &corners.wkt {
            Some(wkt) => {
                read_bbox(wkt).ok_or("[wkt] has the form BBOX(left, right, top, bottom)")?
            }
            None => corners.edges(validation)?,
        };
        if top <= bottom || left == right {
            return Err(format!("the box from [{top}, {left}] to [{bottom}, {right}] has no area"));
        }
        let goes_around = matches!(validation, Validation::Coerce) && right - left >= 360.0;
        let (left, right) = if goes_around { (-180.0, 180.0) } else { (left, right) };
        let corner = |lat: f64, lon: f64| validation.point(&json!({"lat": lat, "lon": lon}));
        let (north_west, south_east) = (corner(top, left)?, corner(bottom, right)?);
        if north_west.lat < south_east.lat {
            return Err("the box reaches across a pole".to_owned());
        }
        Ok(Area::between(north_west, south_east))
    }

    /// In the order left, right, top, bottom. A geohash stands for all of its cell.
    fn edges(&self, validation: Validation) -> Result<[f64; 4], String> {
        let mut edges = [self.left, self.right, self.top, self.bottom].map(|it| it.map(|it| it.0));
        for (corner, across, down) in [
            (&self.top_left, 0, 2),
            (&self.top_right, 1, 2),
            (&self.bottom_left, 0, 3),
            (&self.bottom_right, 1, 3),
        ] {
            let Some(corner) = corner else { continue };
            let (GeoPoint { lat, lon }, (width, height)) =
                (validation.point(corner)?, extent(corner));
            let cell = [lon, lon + width, lat + height, lat];
            (edges[across], edges[down]) = (Some(cell[across]), Some(cell[down]));
        }
        let [Some(left), Some(right), Some(top), Some(bottom)] = edges else {
            return Err("a box needs two opposite corners, or four edges".to_owned());
        };
        Ok([left, right, top, bottom])
    }
}

/// Of a geohash's cell, in degrees. Other points have none.
fn extent(point: &Value) -> (f64, f64) {
    let Some(geohash) = point.as_str().filter(|text| !text.contains([',', '('])) else {
        return (0.0, 0.0);
    };
    let bits = 5 * geohash.trim().len().min(12) as i32;
    (360.0 / 2_f64.powi(bits - bits / 2), 180.0 / 2_f64.powi(bits / 2))
}

fn read_bbox(wkt: &str) -> Option<[f64; 4]> {
    let (keyword, edges) = wkt.trim().strip_suffix(')')?.split_once('(')?;
    let edges: Vec<f64> =
        edges.split(',').map(|edge| edge.trim().parse().ok()).collect::<Option<_>>()?;
    edges.try_into().ok().filter(|_| keyword.trim().eq_ignore_ascii_case("bbox"))
}

impl TryFrom<Map<String, Value>> for BoundingBoxQuery {
    type Error = String;

    fn try_from(mut options: Map<String, Value>) -> Result<BoundingBoxQuery, String> {
        // It once chose how the query is run.
        if options.get("type").is_some_and(Value::is_string) {
            options.shift_remove("type");
        }
        AreaQuery::read(options, &Corners::area).map(BoundingBoxQuery)
    }
}

impl QueryType for BoundingBoxQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        self.0.resolve(resolver)
    }
}
