//! The ways in which a pattern prints a time zone.

use jiff::tz::TimeZone;

use super::calendar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ZoneStyle {
    /// `+01`, with minutes only if there are any.
    Hours,
    /// `+0100`.
    Basic,
    /// `+01:00`.
    Extended,
    /// `GMT+01:00`.
    Gmt,
    /// `CET`.
    Abbreviation,
    /// `Europe/Paris`.
    Name,
}

impl ZoneStyle {
    /// An offset of zero prints as `utc`.
    pub fn print(self, zone: &TimeZone, millis: i64, utc: &str) -> String {
        let name = zone.iana_name().filter(|_| *zone != TimeZone::UTC);
        let offset = calendar::offset_at(millis, zone).seconds();
        let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.abs());
        let (hours, minutes) = (size / 3600, size / 60 % 60);
        match (self, name) {
            (ZoneStyle::Name, Some(name)) => name.to_owned(),
            (ZoneStyle::Abbreviation, Some(_)) => {
                zone.to_offset_info(calendar::nearest_timestamp(millis)).abbreviation().to_owned()
            }
            _ if offset == 0 => utc.to_owned(),
            (ZoneStyle::Hours, _) if minutes == 0 => format!("{sign}{hours:02}"),
            (ZoneStyle::Hours | ZoneStyle::Basic, _) => format!("{sign}{hours:02}{minutes:02}"),
            (ZoneStyle::Gmt, _) => format!("GMT{sign}{hours:02}:{minutes:02}"),
            _ => format!("{sign}{hours:02}:{minutes:02}"),
        }
    }
}
