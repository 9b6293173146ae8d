use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn iso(millis: i64) -> String {
    DateFormat::default().print(millis)
}

fn read(format: &str, text: &str) -> Option<String> {
    DateFormat::new(format).unwrap().parse(text, Resolution::Millis).ok().map(iso)
}

fn evaluate(text: &str, zone: &str, rounding: Rounding) -> Option<String> {
    let format = DateFormat::default();
    let now = format.parse("2021-03-14T12:34:56.789Z", Resolution::Millis).unwrap();
    format.evaluate(text, &parse_time_zone(zone).unwrap(), &Now::new(now), rounding).ok().map(iso)
}

#[test]
fn the_default_format_takes_iso_dates_and_epoch_milliseconds() {
    for (text, expected) in [
        ("2020", "2020-01-01T00:00:00.000Z"),
        ("2020-02-29", "2020-02-29T00:00:00.000Z"),
        ("2020-01-02T03", "2020-01-02T03:00:00.000Z"),
        ("2020-01-02T03:04:05,5+01", "2020-01-02T02:04:05.500Z"),
        ("2020-01-02T03:04:05.123456789-0530", "2020-01-02T08:34:05.123Z"),
        ("2020-07-02T03:04:05Europe/Paris", "2020-07-02T01:04:05.000Z"),
        ("1969-12-31T23:59:59.9999Z", "1969-12-31T23:59:59.999Z"),
        ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59.000Z"),
        ("-0001-01-02", "-0001-01-02T00:00:00.000Z"),
        ("1577934245000", "2020-01-02T03:04:05.000Z"),
        ("-0.5", "1969-12-31T23:59:59.999Z"),
        ("9223372036854775807", "+292278994-08-17T07:12:55.807Z"),
    ] {
        assert_eq!(read(DateFormat::DEFAULT, text).as_deref(), Some(expected), "{text}");
    }
    for text in [
        "",
        "2021-02-29",
        "2020-1-2",
        "2020-01-02Z",
        "2020-01-02 03:04:05",
        "2020-01-02T24:00:00Z",
        "2020-01-02T03:04:05.",
        "2020-01-02T03:04:05+19:00",
        "1e3",
        "9223372036854775808",
    ] {
        assert_eq!(read(DateFormat::DEFAULT, text), None, "{text}");
    }
}

#[test]
fn a_date_prints_in_any_zone() {
    let print = |format, zone| {
        DateFormat::new(format).unwrap().print_in(0, &parse_time_zone(zone).unwrap())
    };
    assert_eq!(print(DateFormat::DEFAULT, "America/New_York"), "1969-12-31T19:00:00.000-05:00");
    assert_eq!(print("HH:mm X Z", "+05:30"), "05:30 +0530 +0530");
    assert_eq!(print("HH z VV", "Europe/Paris"), "01 CET Europe/Paris");
}

#[test]
fn named_formats_and_patterns_read_and_print() {
    let format = |text| DateFormat::new(text).unwrap();
    for (pattern, text, expected) in [
        ("epoch_second", "-1.5", "1969-12-31T23:59:58.500Z"),
        ("epoch_second", "100", "1970-01-01T00:01:40.000Z"),
        ("basic_date_time", "20200102T030405.006Z", "2020-01-02T03:04:05.006Z"),
        ("strict_ordinal_date", "2020-366", "2020-12-31T00:00:00.000Z"),
        ("week_date", "2020-W53-5", "2021-01-01T00:00:00.000Z"),
        ("dd/MMM/yyyy:HH:mm:ss Z", "10/Oct/2000:13:55:36 +0000", "2000-10-10T13:55:36.000Z"),
        (
            "EEEE, d MMMM yy 'at' h 'o''clock' a",
            "Friday, 1 May 20 at 12 o'clock AM",
            "2020-05-01T00:00:00.000Z",
        ),
        ("yyyy年M月d日[ HH:mm]||epoch_millis", "2020年1月2日 15:04", "2020-01-02T15:04:00.000Z"),
    ] {
        assert_eq!(read(pattern, text).as_deref(), Some(expected), "{pattern}");
        assert_eq!(
            format(pattern).print(format(pattern).parse(text, Resolution::Millis).unwrap()),
            text
        );
    }
    assert!(read("date", "2020-1-2").is_some());
    assert_eq!(read("strict_date", "2020-1-2"), None);
    assert_eq!(read("EEE yyyy-MM-dd", "Mon 2020-05-01"), None);
    assert_eq!(read("yyyy-MM-DD", "2020-05-01"), None);
}

#[test]
fn a_bad_pattern_is_refused_with_the_reason() {
    for (pattern, why) in [
        ("YYYY-MM-dd", "try [yyyy]"),
        ("yyyy-QQ", "[QQ]"),
        ("yyyy||", "empty"),
        ("yyyy'T", "quote"),
        ("yyyy]", "has no ["),
        (&"[".repeat(100), "too deeply"),
    ] {
        let error = DateFormat::new(pattern).unwrap_err();
        assert!(error.reason().contains(why), "{error}");
    }
}

#[test]
fn date_math_follows_the_calendar_of_its_zone() {
    use Rounding::{First, Last};
    for (text, zone, rounding, expected) in [
        ("now-1h+30m", "UTC", First, "2021-03-14T12:04:56.789Z"),
        ("now/w", "Z", First, "2021-03-08T00:00:00.000Z"),
        ("now/h", "+05:30", Last, "2021-03-14T13:29:59.999Z"),
        // Clocks went forward in New York that night.
        ("now/d", "America/New_York", First, "2021-03-14T05:00:00.000Z"),
        ("now/d", "America/New_York", Last, "2021-03-15T03:59:59.999Z"),
        ("now-1d", "America/New_York", First, "2021-03-13T13:34:56.789Z"),
        ("2020-01-31||+M", "UTC", Last, "2020-02-29T00:00:00.000Z"),
        ("2020-02-03||/M", "UTC", Last, "2020-02-29T23:59:59.999Z"),
        ("2020-02", "+01:00", Last, "2020-02-01T22:59:59.999Z"),
        ("2020-02-03T04:05:06Z", "+01:00", Last, "2020-02-03T04:05:06.999Z"),
        ("12345", "+01:00", Last, "1970-01-01T00:00:12.345Z"),
    ] {
        assert_eq!(evaluate(text, zone, rounding).as_deref(), Some(expected), "{text}");
    }
    for text in ["now+", "now+1", "now*2d", "now/2d", "now+1é", "now+99999y", "||+1d"] {
        assert_eq!(evaluate(text, "UTC", First), None, "{text}");
    }
    assert!(parse_time_zone("Mars/Olympus").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_short_cut_agrees_with_the_pattern(
        text in "[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-6][0-9](\\.[0-9]{3})?Z"
    ) {
        let pattern = Pattern::new(named::ISO, Style::Strict).unwrap();
        prop_assert_eq!(
            reading::read_utc_timestamp(&text, Rounding::First),
            reading::read(&pattern, &text, &TimeZone::UTC, Rounding::First)
        );
    }

    #[test]
    fn a_printed_date_reads_back(millis in -300_000_000_000_000..253_402_300_800_000i64) {
        prop_assert_eq!(DateFormat::default().parse(&iso(millis), Resolution::Millis), Ok(millis));
    }
}
