//! The date formats that have names.

use super::pattern::Style;

pub(super) const ISO: &str = "uuuu[-MM[-dd]]['T'[HH[:mm[:ss[.SSS]]][XXX]]]";

/// Each has a twin with `strict_` in front, which insists on leading zeros.
const SEPARATED: [(&str, &str); 28] = [
    ("date_optional_time", ISO),
    ("date", "uuuu[-MM[-dd]]"),
    ("date_hour", "uuuu-MM-dd'T'HH"),
    ("date_hour_minute", "uuuu-MM-dd'T'HH:mm"),
    ("date_hour_minute_second", "uuuu-MM-dd'T'HH:mm:ss"),
    ("date_hour_minute_second_fraction", "uuuu-MM-dd'T'HH:mm:ss.SSS"),
    ("date_hour_minute_second_millis", "uuuu-MM-dd'T'HH:mm:ss.SSS"),
    ("date_time", "uuuu-MM-dd'T'HH:mm:ss[.SSS]XXX"),
    ("date_time_no_millis", "uuuu-MM-dd'T'HH:mm:ssXXX"),
    ("hour", "HH"),
    ("hour_minute", "HH:mm"),
    ("hour_minute_second", "HH:mm:ss"),
    ("hour_minute_second_fraction", "HH:mm:ss.SSS"),
    ("hour_minute_second_millis", "HH:mm:ss.SSS"),
    ("ordinal_date", "uuuu-DDD"),
    ("ordinal_date_time", "uuuu-DDD'T'HH:mm:ss[.SSS]XXX"),
    ("ordinal_date_time_no_millis", "uuuu-DDD'T'HH:mm:ssXXX"),
    ("time", "HH:mm:ss.SSSXXX"),
    ("time_no_millis", "HH:mm:ssXXX"),
    ("t_time", "'T'HH:mm:ss.SSSXXX"),
    ("t_time_no_millis", "'T'HH:mm:ssXXX"),
    ("week_date", "YYYY-'W'ww-e"),
    ("week_date_time", "YYYY-'W'ww-e'T'HH:mm:ss.SSSXXX"),
    ("week_date_time_no_millis", "YYYY-'W'ww-e'T'HH:mm:ssXXX"),
    ("weekyear_week", "YYYY-'W'ww"),
    ("year", "uuuu"),
    ("year_month", "uuuu-MM"),
    ("year_month_day", "uuuu[-MM[-dd]]"),
];

const ALWAYS_STRICT: [(&str, &str); 14] = [
    ("strict_date", "uuuu-MM-dd"),
    ("iso8601", ISO),
    ("basic_date", "uuuuMMdd"),
    ("basic_date_time", "uuuuMMdd'T'HHmmss.SSSX"),
    ("basic_date_time_no_millis", "uuuuMMdd'T'HHmmssX"),
    ("basic_ordinal_date", "uuuuDDD"),
    ("basic_ordinal_date_time", "uuuuDDD'T'HHmmss.SSSX"),
    ("basic_ordinal_date_time_no_millis", "uuuuDDD'T'HHmmssX"),
    ("basic_time", "HHmmss.SSSX"),
    ("basic_time_no_millis", "HHmmssX"),
    ("basic_t_time", "'T'HHmmss.SSSX"),
    ("basic_t_time_no_millis", "'T'HHmmssX"),
    ("basic_week_date", "YYYY'W'wwe"),
    ("strict_basic_week_date", "YYYY'W'wwe"),
];

/// The pattern that a name stands for.
pub(super) fn find(name: &str) -> Option<(&'static str, Style)> {
    let pattern_in = |table: &[(&str, &'static str)], name: &str| {
        table.iter().find(|(known, _)| *known == name).map(|(_, pattern)| *pattern)
    };
    if name == "strict_date_optional_time_nanos" {
        return Some((ISO, Style::Nanos));
    }
    if let Some(pattern) = pattern_in(&ALWAYS_STRICT, name) {
        return Some((pattern, Style::Strict));
    }
    match name.strip_prefix("strict_") {
        Some(name) => Some((pattern_in(&SEPARATED, name)?, Style::Strict)),
        None => Some((pattern_in(&SEPARATED, name)?, Style::Lenient)),
    }
}
