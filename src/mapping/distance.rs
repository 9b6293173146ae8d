//! Lengths, as users write them.

use serde::Deserialize;

use super::geo::parse_number;
use super::scalar::preview;
use crate::error::{Error, Result};

/// Each with its length in meters.
const UNITS: [(&[&str], f64); 9] = [
    (&["in", "inch"], 0.0254),
    (&["yd", "yards"], 0.9144),
    (&["ft", "feet"], 0.3048),
    (&["km", "kilometers"], 1000.0),
    (&["NM", "nmi", "nauticalmiles"], 1852.0),
    (&["mm", "millimeters"], 0.001),
    (&["cm", "centimeters"], 0.01),
    (&["mi", "miles"], 1609.344),
    (&["m", "meters"], 1.0),
];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct DistanceUnit(f64);

impl DistanceUnit {
    pub fn meters(self) -> f64 {
        self.0
    }
}

impl Default for DistanceUnit {
    fn default() -> DistanceUnit {
        DistanceUnit(1.0)
    }
}

impl TryFrom<String> for DistanceUnit {
    type Error = Error;

    fn try_from(name: String) -> Result<DistanceUnit> {
        let unit = UNITS.iter().find(|(names, _)| names.contains(&name.as_str()));
        unit.map(|(_, meters)| DistanceUnit(*meters)).ok_or_else(|| {
            Error::illegal_argument(format!("No distance unit match [{}]", preview(&name)))
        })
    }
}

/// Reads `12km`, or a bare number of the `default` unit, as meters.
pub(crate) fn parse_distance(text: &str, default: DistanceUnit) -> Result<f64> {
    let text = text.trim();
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = match &text[number.len()..] {
        "" => default,
        name => name.to_owned().try_into()?,
    };
    let count = parse_number(number)
        .ok_or_else(|| Error::illegal_argument(format!("[{}] is no distance", preview(text))))?;
    Ok(count * unit.meters())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_have_units() {
        let meters = |text| parse_distance(text, DistanceUnit::default()).ok();
        assert_eq!(["1.5km", "2 nmi", "7"].map(meters), [1500.0, 3704.0, 7.0].map(Some));
        assert_eq!(["km", "1parsec", ""].map(meters), [None; 3]);
    }
}
