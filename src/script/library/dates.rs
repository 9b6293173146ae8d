//! The commonest parts of `java.time`.

use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Unit, Zoned};

use super::Found;
use crate::mapping::{DateFormat, parse_time_zone};
use crate::script::fault::{Outcome, illegal, or_illegal};
use crate::script::machine::Machine;
use crate::script::value::{Special, Value};

const UNITS: [(&str, Unit); 9] = [
    ("Nanos", Unit::Nanosecond),
    ("Millis", Unit::Millisecond),
    ("Seconds", Unit::Second),
    ("Minutes", Unit::Minute),
    ("Hours", Unit::Hour),
    ("Days", Unit::Day),
    ("Weeks", Unit::Week),
    ("Months", Unit::Month),
    ("Years", Unit::Year),
];
const DAYS: &str = "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY";
const MONTHS: &str =
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";

pub(super) fn constant(class: &str, name: &str) -> Option<Value> {
    let named = |names: &'static str| {
        let (number, name) = (1..).zip(names.split(' ')).find(|(_, known)| *known == name)?;
        Some(Special::Named(name, number))
    };
    let format = |text| DateFormat::new(text).ok().map(Special::Format);
    let special = match (class, name) {
        ("ChronoUnit", _) => unit_named(name).map(Special::Unit),
        ("DayOfWeek", _) => named(DAYS),
        ("Month", _) => named(MONTHS),
        ("ZoneOffset", "UTC") => Some(Special::Zone(TimeZone::UTC)),
        ("DateTimeFormatter", "ISO_LOCAL_DATE") => format("uuuu-MM-dd"),
        _ => None,
    };
    special.map(Value::from)
}

fn unit_named(name: &str) -> Option<Unit> {
    UNITS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, unit)| *unit)
}

pub(super) fn call(machine: &mut Machine, class: &str, name: &str, arguments: &[Value]) -> Found {
    let instant = |millis| or_illegal(Timestamp::from_millisecond(millis)).map(Special::Instant);
    let special = match (class, name, arguments) {
        ("System", "currentTimeMillis", []) => {
            return Ok(Some(Value::Long(machine.inputs.now_millis)));
        }
        ("Date", "new", []) => instant(machine.inputs.now_millis)?,
        ("Date", "new", [millis]) | ("Instant", "ofEpochMilli", [millis]) => {
            instant(millis.long()?)?
        }
        ("Instant", "ofEpochSecond", [seconds]) => instant(seconds.long()?.saturating_mul(1000))?,
        ("Instant", "parse", [text]) => Special::Instant(or_illegal(text.text()?.parse())?),
        ("ZonedDateTime", "parse", [text]) => Special::Date(parse_zoned(text.text()?)?),
        ("ZonedDateTime", "parse", [text, format]) => {
            let Some(Special::Format(format)) = format.special() else { return Ok(None) };
            let nanos = or_illegal(format.read_nanos(text.text()?, &TimeZone::UTC))?;
            let zone = format.zone_in(text.text()?).unwrap_or(TimeZone::UTC);
            in_zone(&Value::date(nanos), &Special::Zone(zone).into())?
        }
        ("ZonedDateTime", "ofInstant", [moment, zone]) => in_zone(moment, zone)?,
        ("ZoneId" | "ZoneOffset", "of", [name]) => {
            Special::Zone(or_illegal(parse_time_zone(name.text()?))?)
        }
        ("ZoneId", "systemDefault", []) => Special::Zone(TimeZone::UTC),
        ("Duration", "between", [start, end]) => {
            Special::Duration(zoned(start)?.duration_until(&zoned(end)?))
        }
        ("DateTimeFormatter", "ofPattern", [pattern]) | ("SimpleDateFormat", "new", [pattern]) => {
            machine.heap.spend_steps(100)?;
            Special::Format(or_illegal(DateFormat::new(pattern.text()?))?)
        }
        _ => return Ok(None),
    };
    Ok(Some(special.into()))
}

fn parse_zoned(text: &str) -> Outcome<Zoned> {
    let (moment, pieces): (Timestamp, _) =
        (or_illegal(text.parse())?, or_illegal(Pieces::parse(text))?);
    let fixed = || pieces.to_numeric_offset().map_or(TimeZone::UTC, TimeZone::fixed);
    Ok(moment.to_zoned(or_illegal(pieces.to_time_zone())?.unwrap_or_else(fixed)))
}

fn in_zone(moment: &Value, zone: &Value) -> Outcome<Special> {
    match (moment.moment(), zone.special()) {
        (Some(moment), Some(Special::Zone(zone))) => {
            Ok(Special::Date(moment.to_zoned(zone.clone())))
        }
        _ => illegal("a date and a time zone are needed"),
    }
}

/// An instant counts as a date in UTC.
fn zoned(value: &Value) -> Outcome<Zoned> {
    match (value.special(), value.moment()) {
        (Some(Special::Date(date)), _) => Ok(date.clone()),
        (_, Some(moment)) => Ok(moment.to_zoned(TimeZone::UTC)),
        _ => value.is_not("a date"),
    }
}

pub(super) fn method(it: &Value, special: &Special, name: &str, arguments: &[Value]) -> Found {
    Ok(Some(match (special, name, arguments) {
        (Special::Named(_, number), "getValue", []) => Value::Int(*number),
        (Special::Named(text, _), "name", []) => (*text).into(),
        (Special::Unit(unit), "between", [start, end]) => {
            between(*unit, &zoned(start)?, &zoned(end)?)?
        }
        (Special::Format(format), "format", [date]) => print(format, &zoned(date)?),
        (Special::Format(format), "parse", [text]) => {
            let nanos = or_illegal(format.read_nanos(text.text()?, &TimeZone::UTC))?;
            Special::Instant(or_illegal(Timestamp::from_nanosecond(nanos))?).into()
        }
        (Special::Duration(duration), _, []) => Value::Long(match name {
            "toMillis" => duration.as_millis() as i64,
            "toSeconds" | "getSeconds" => duration.as_secs(),
            "toMinutes" => duration.as_mins(),
            "toHours" => duration.as_hours(),
            "toDays" => duration.as_hours() / 24,
            _ => return Ok(None),
        }),
        (Special::Date(_) | Special::Instant(_), _, []) => return Ok(getter(&zoned(it)?, name)),
        (Special::Date(_) | Special::Instant(_), ..) => return derived(it, name, arguments),
        _ => return Ok(None),
    }))
}

fn getter(date: &Zoned, name: &str) -> Option<Value> {
    let named = |names: &'static str, number: i8| {
        let name = names.split(' ').nth(number as usize - 1)?;
        Some(Special::Named(name, number.into()).into())
    };
    let moment = date.timestamp();
    Some(Value::Int(match name {
        "getYear" => date.year().into(),
        "getMonthValue" => date.month().into(),
        "getDayOfMonth" => date.day().into(),
        "getDayOfYear" => date.day_of_year().into(),
        "getHour" => date.hour().into(),
        "getMinute" => date.minute().into(),
        "getSecond" => date.second().into(),
        "getNano" => date.subsec_nanosecond(),
        "getMonth" => return named(MONTHS, date.month()),
        "getDayOfWeek" | "getDayOfWeekEnum" => {
            return named(DAYS, date.weekday().to_monday_one_offset());
        }
        "getMillis" | "getTime" | "toEpochMilli" => {
            return Some(Value::Long(moment.as_nanosecond().div_euclid(1_000_000) as i64));
        }
        "toEpochSecond" | "getEpochSecond" => {
            return Some(Value::Long(moment.as_nanosecond().div_euclid(1_000_000_000) as i64));
        }
        "toInstant" => return Some(Special::Instant(moment).into()),
        "getZone" => return Some(Special::Zone(date.time_zone().clone()).into()),
        _ => return None,
    }))
}

fn derived(it: &Value, name: &str, arguments: &[Value]) -> Found {
    let (date, last) = (zoned(it)?, arguments.last().and_then(Value::special));
    let moved = match (name, arguments, last) {
        ("isAfter" | "after", [other], _) => return Ok(Some((date > zoned(other)?).into())),
        ("isBefore" | "before", [other], _) => return Ok(Some((date < zoned(other)?).into())),
        ("isEqual", [other], _) => return Ok(Some((date == zoned(other)?).into())),
        ("atZone" | "withZoneSameInstant", [zone], _) => {
            return Ok(Some(in_zone(it, zone)?.into()));
        }
        ("format", [_], Some(Special::Format(format))) => return Ok(Some(print(format, &date))),
        ("until", [end, _], Some(Special::Unit(unit))) => {
            return between(*unit, &date, &zoned(end)?).map(Some);
        }
        ("truncatedTo", [_], Some(Special::Unit(unit))) => {
            date.round(jiff::ZonedRound::new().smallest(*unit).mode(jiff::RoundMode::Floor))
        }
        ("plus" | "minus", [amount, _], Some(Special::Unit(unit))) => {
            shifted(&date, *unit, amount.long()?, name == "plus")
        }
        (_, [amount], _) => {
            let unit =
                name.strip_prefix("plus").or(name.strip_prefix("minus")).and_then(unit_named);
            let Some(unit) = unit else { return Ok(None) };
            shifted(&date, unit, amount.long()?, name.starts_with("plus"))
        }
        _ => return Ok(None),
    };
    let moved = or_illegal(moved)?;
    Ok(Some(match it.special() {
        Some(Special::Instant(_)) => Special::Instant(moved.timestamp()).into(),
        _ => Special::Date(moved).into(),
    }))
}

fn shifted(date: &Zoned, unit: Unit, amount: i64, is_later: bool) -> Result<Zoned, jiff::Error> {
    let span = match unit {
        Unit::Year => Span::new().try_years(amount),
        Unit::Month => Span::new().try_months(amount),
        Unit::Week => Span::new().try_weeks(amount),
        Unit::Day => Span::new().try_days(amount),
        Unit::Hour => Span::new().try_hours(amount),
        Unit::Minute => Span::new().try_minutes(amount),
        Unit::Second => Span::new().try_seconds(amount),
        Unit::Millisecond => Span::new().try_milliseconds(amount),
        _ => Span::new().try_nanoseconds(amount),
    }?;
    date.checked_add(if is_later { span } else { -span })
}

/// In whole units.
fn between(unit: Unit, start: &Zoned, end: &Zoned) -> Outcome<Value> {
    let span = or_illegal(start.until((unit, &end.with_time_zone(start.time_zone().clone()))))?;
    Ok(Value::Long(match unit {
        Unit::Year => span.get_years().into(),
        Unit::Month => span.get_months().into(),
        Unit::Week => span.get_weeks().into(),
        Unit::Day => span.get_days().into(),
        Unit::Hour => span.get_hours().into(),
        Unit::Minute => span.get_minutes(),
        Unit::Second => span.get_seconds(),
        Unit::Millisecond => span.get_milliseconds(),
        _ => span.get_nanoseconds(),
    }))
}

fn print(format: &DateFormat, date: &Zoned) -> Value {
    format.print_in(date.timestamp().as_millisecond(), date.time_zone()).as_str().into()
}
