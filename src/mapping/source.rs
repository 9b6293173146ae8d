//! A field's values as a source has them, for what shows or highlights them.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::date::{DateMath, Now, Rounding};
use super::definition::FieldDefinition;
use super::scalar::Scalar;
use super::{
    DateFormat, FieldType, FieldValue, GeoPoint, MappedField, Mapping, address, geo, span,
};
use crate::error::{Error, Result};
use crate::settings::IndexSettings;

impl Mapping {
    /// The values that `field` was given, also by its owner and by `copy_to`. `source` is a whole
    /// document, or one object of the nested field that it is `within`. A null is among them if the
    /// field has a `null_value`.
    pub fn source_values<'v>(
        &self,
        field: &MappedField,
        source: &'v Value,
        within: Option<&MappedField>,
    ) -> Vec<&'v Value> {
        let owner = field.owner.map_or(field, |owner| self.field_by_id(owner));
        let copied = owner.copied_from.iter().map(|id| self.field_by_id(*id));
        let mut values = Vec::new();
        for origin in std::iter::once(owner).chain(copied) {
            let path = match within {
                Some(nested) => path_inside(&origin.name, &nested.name),
                None => Some(origin.name.as_str()),
            };
            let keeps_points = *origin.field_type() == FieldType::GeoPoint;
            values.extend(path.into_iter().flat_map(|path| leaves_at(source, path, keeps_points)));
        }
        let definition = &field.definition;
        values.retain(|value| match Scalar::from_json(value) {
            Some(scalar) => !definition.is_above_limit(&scalar.text),
            None if value.is_null() => definition.null_value.is_some(),
            None => definition.field_type.is_compound(),
        });
        values
    }
}

/// The objects at a path, in the order in which a nested field there counts them.
pub(crate) fn objects_at<'v>(source: &'v Value, path: &str) -> Vec<&'v Value> {
    /// For an object that only a dotted key implies.
    static IMPLIED: LazyLock<Value> = LazyLock::new(|| json!({}));
    let mut objects = Vec::new();
    visit(source, path, &mut |found| match found {
        Some(value) => flatten(value, false, &mut objects),
        None => objects.push(&IMPLIED),
    });
    objects.retain(|value| value.is_object());
    objects
}

/// The values at a path, out of their arrays. With `keeps_points`, coordinates stay together.
pub(super) fn leaves_at<'v>(source: &'v Value, path: &str, keeps_points: bool) -> Vec<&'v Value> {
    let mut leaves = Vec::new();
    visit(source, path, &mut |found| {
        found.into_iter().for_each(|value| flatten(value, keeps_points, &mut leaves));
    });
    leaves
}

pub(super) fn flatten<'v>(value: &'v Value, keeps_points: bool, leaves: &mut Vec<&'v Value>) {
    match value {
        Value::Array(items) if !(keeps_points && geo::is_coordinates(items)) => {
            items.iter().for_each(|item| flatten(item, keeps_points, leaves));
        }
        _ => leaves.push(value),
    }
}

/// Tells `found` of each value at `path`, and with `None` of each dotted key that leads past it.
fn visit<'v>(value: &'v Value, path: &str, found: &mut dyn FnMut(Option<&'v Value>)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| visit(item, path, found)),
        Value::Object(members) => {
            for (key, member) in members {
                let key = key.trim_end_matches('.');
                if key == path {
                    found(Some(member));
                } else if let Some(rest) = path_inside(path, key) {
                    visit(member, rest, found);
                } else if path_inside(key, path).is_some() && !member.is_null() {
                    found(None);
                }
            }
        }
        _ => {}
    }
}

pub(super) fn path_inside<'a>(name: &'a str, object: &str) -> Option<&'a str> {
    name.strip_prefix(object)?.strip_prefix('.')
}

impl MappedField {
    /// Fails unless [`MappedField::show`] takes the format.
    pub fn check_format(&self, format: Option<&str>) -> Result<()> {
        let Some(format) = format else { return Ok(()) };
        match self.field_type() {
            FieldType::Date(..) => DateFormat::new(format).map(drop),
            FieldType::Range(_) if self.holds_date_spans() => DateFormat::new(format).map(drop),
            FieldType::GeoPoint if matches!(format, "geojson" | "wkt") => Ok(()),
            FieldType::GeoPoint => {
                Err(Error::unsupported("a [format] for points other than [geojson] and [wkt]"))
            }
            other => Err(Error::illegal_argument(format!(
                "Field [{}] of type [{}] doesn't support formats.",
                self.name,
                other.name()
            ))),
        }
    }

    /// One of [`Mapping::source_values`] in the field's own terms, or `None` if it is malformed.
    pub fn show(
        &self,
        value: &Value,
        format: Option<&str>,
        settings: &IndexSettings,
    ) -> Result<Option<Value>> {
        let definition = &self.definition;
        if value.is_null() {
            let Some(stand_in) = &definition.null_value else { return Ok(None) };
            return self.show(&stand_in.text.as_ref().into(), format, settings);
        }
        let dates = match format {
            Some(format) if *self.field_type() != FieldType::GeoPoint => {
                Some(DateFormat::new(format)?)
            }
            _ => definition.print_format.clone(),
        };
        Ok(match (self.field_type(), Scalar::from_json(value)) {
            (FieldType::GeoPoint, _) => {
                GeoPoint::read(value, true).ok().map(|point| show_point(point.wrapped(), format))
            }
            (FieldType::Range(ends), _) => show_span(ends, value, dates.as_ref()),
            (FieldType::Completion, _) => Some(value.clone()),
            (_, None) => None,
            (FieldType::Text | FieldType::Binary, Some(scalar)) => Some(scalar.text.into()),
            (FieldType::Keyword, Some(scalar)) => {
                Some(self.normalize(&scalar.text, settings)?.into())
            }
            (_, Some(scalar)) if definition.token_count.is_some() && value.is_string() => {
                Some(self.count_tokens(&scalar.text, settings)?.into())
            }
            (_, Some(scalar)) => show_scalar(definition, &scalar, dates.as_ref()),
        })
    }
}

fn show_scalar(
    definition: &FieldDefinition,
    scalar: &Scalar<'_>,
    dates: Option<&DateFormat>,
) -> Option<Value> {
    Some(match (&definition.field_type, definition.convert(scalar, true).ok()?) {
        (FieldType::Number(number), FieldValue::Number(stored)) => number.sort_value(stored),
        (FieldType::Date(own, resolution), FieldValue::Number(stored)) => {
            dates.unwrap_or(own).print_stored(stored, *resolution).into()
        }
        (FieldType::Boolean, FieldValue::Number(stored)) => Value::Bool(stored != 0),
        (_, FieldValue::Address(address)) => address.to_canonical().to_string().into(),
        _ => return None,
    })
}

fn show_point(GeoPoint { lat, lon }: GeoPoint, format: Option<&str>) -> Value {
    match format {
        Some("wkt") => format!("POINT ({lon:?} {lat:?})").into(),
        _ => json!({"type": "Point", "coordinates": [lon, lat]}),
    }
}

fn show_span(ends: &FieldType, value: &Value, dates: Option<&DateFormat>) -> Option<Value> {
    span::encode(ends, value, true).ok()?;
    if let Value::String(block) = value {
        let (first, prefix) =
            block.split_once('/').map_or((&**block, None), |(first, prefix)| (first, Some(prefix)));
        let first = address::parse(first).ok()?.to_canonical();
        return Some(prefix.map_or(first.to_string(), |prefix| format!("{first}/{prefix}")).into());
    }
    let show_end = |end: &Value| {
        let scalar = Scalar::from_json(end)?;
        let FieldType::Date(format, _) = ends else {
            return show_scalar(&FieldDefinition::new(ends.clone()), &scalar, None);
        };
        let math = DateMath { format, zone: &TimeZone::UTC, now: &Now::new(0) };
        let moment = math.evaluate(&scalar.text, Rounding::First).ok()?;
        Some(dates.unwrap_or(format).print(moment.millis).into())
    };
    let bounds = value.as_object()?.iter();
    Some(Map::from_iter(bounds.map(|(key, end)| (key.clone(), show_end(end).into()))).into())
}
