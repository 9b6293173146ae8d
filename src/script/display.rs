//! Values as Java's `toString` prints them.

use std::fmt::{LowerExp, Write};
use std::sync::Arc;

use jiff::Zoned;
use jiff::tz::Offset;

use super::fault::Outcome;
use super::heap::{Heap, Object, deeper};
use super::value::{Special, Value};

impl Heap {
    pub fn display(&mut self, value: &Value) -> Outcome<Arc<str>> {
        if let Value::Text(text) = value {
            return Ok(text.clone());
        }
        let mut text = String::new();
        self.print(value, 0, &mut text)?;
        Ok(text.into())
    }

    fn print(&mut self, value: &Value, depth: usize, text: &mut String) -> Outcome<()> {
        let (brackets, entries): (_, Vec<_>) = match value {
            Value::List(_) | Value::View(_) | Value::Set(_) => {
                (["[", "]"], self.items(value)?.into_iter().map(|item| (None, item)).collect())
            }
            Value::Map(map) => {
                let entries = self.map(*map).iter();
                (["{", "}"], entries.map(|(key, it)| (Some(key.to_value()), it.clone())).collect())
            }
            Value::Entry(pair) => {
                let pair = self.list(*pair);
                (["", ""], vec![(Some(pair[0].clone()), pair[1].clone())])
            }
            plain => {
                let printed = self.print_plain(plain);
                self.spend_on_text(printed.len())?;
                text.push_str(&printed);
                return Ok(());
            }
        };
        text.push_str(brackets[0]);
        for (place, (key, item)) in entries.iter().enumerate() {
            self.spend_steps(1)?;
            text.push_str(if place == 0 { "" } else { ", " });
            if let Some(key) = key {
                self.print(key, deeper(depth)?, text)?;
                text.push('=');
            }
            self.print(item, deeper(depth)?, text)?;
        }
        text.push_str(brackets[1]);
        Ok(())
    }

    fn print_plain(&mut self, value: &Value) -> String {
        match (value, value.special()) {
            (Value::Null, _) => "null".to_owned(),
            (Value::Boolean(flag), _) => flag.to_string(),
            (Value::Char(char), _) => char.to_string(),
            (Value::Int(number), _) => number.to_string(),
            (Value::Long(number), _) => number.to_string(),
            (Value::Float(number), _) => decimal(*number),
            (Value::Double(number), _) => decimal(*number),
            (Value::Huge(text) | Value::Text(text), _) => text.to_string(),
            (_, Some(Special::Date(date))) => brief(date),
            (_, Some(Special::Instant(moment))) => {
                format!("{}{}Z", moment.strftime("%FT%T"), fraction(moment.subsec_nanosecond()))
            }
            (_, Some(Special::Duration(duration))) => duration.to_string(),
            (_, Some(Special::Zone(zone))) => zone.iana_name().unwrap_or("Z").to_owned(),
            (_, Some(Special::Named(name, _))) => (*name).to_owned(),
            (_, Some(Special::Point(point))) => {
                format!("{}, {}", decimal(point.lat), decimal(point.lon))
            }
            (_, Some(Special::Exception(message))) => message.to_string(),
            (Value::Object(object), _) => match self.object(*object) {
                Object::Builder(text) => text.clone(),
                _ => value.type_name().to_owned(),
            },
            _ => value.type_name().to_owned(),
        }
    }
}

/// Plain from a thousandth up to ten million, and else with an exponent.
fn decimal<T: Into<f64> + Copy + LowerExp + std::fmt::Debug>(number: T) -> String {
    let wide: f64 = number.into();
    if wide.is_infinite() {
        return if wide > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return format!("{number:?}");
    }
    let exact = format!("{number:e}");
    exact.replace('e', if exact.contains('.') { "E" } else { ".0E" })
}

/// As a date is written into JSON: with milliseconds at least.
pub(super) fn iso(date: &Zoned) -> String {
    let fraction = Some(fraction(date.subsec_nanosecond())).filter(|digits| !digits.is_empty());
    format!("{}{}{}", date.strftime("%FT%T"), fraction.as_deref().unwrap_or(".000"), offset(date))
}

/// Java leaves out seconds that are zero.
fn brief(date: &Zoned) -> String {
    let mut text = date.strftime("%FT%H:%M").to_string();
    if (date.second(), date.subsec_nanosecond()) != (0, 0) {
        let _ = write!(text, ":{:02}{}", date.second(), fraction(date.subsec_nanosecond()));
    }
    text += &offset(date);
    if let Some(name) = date.time_zone().iana_name().filter(|name| *name != "UTC") {
        let _ = write!(text, "[{name}]");
    }
    text
}

fn offset(date: &Zoned) -> String {
    if date.offset() == Offset::UTC { "Z".to_owned() } else { date.strftime("%:z").to_string() }
}

/// In groups of three digits.
fn fraction(nanos: i32) -> String {
    let digits = format!(".{:09}", nanos.rem_euclid(1_000_000_000));
    digits.trim_end_matches("000").trim_end_matches('.').to_owned()
}
