//! The steps of a histogram. A step is the count of intervals from zero, or the start of a date's
//! bucket in milliseconds.

use jiff::tz::TimeZone;
use serde_json::Value;

use super::calendar::{Calendar, Stretch, Unit};
use crate::engine::Vectors;
use crate::error::{Error, Result};
use crate::search::aggregation::format::text_of;
use crate::search::aggregation::key::Key;
use crate::search::aggregation::source::Domain;
use crate::settings::units::parse_duration;

const MAX_STRETCHES: usize = 2048;
/// A window is sooner filtered by each of so many than read.
const FEW_STRETCHES: usize = 8;
/// Further from zero, floats cannot tell one step from the next.
const MAX_STEP: f64 = (1u64 << 53) as f64;

#[derive(Clone)]
pub(super) enum Scale {
    Numbers { interval: f64, offset: f64 },
    Dates(Calendar),
}

/// The options that make a [`Scale`].
pub(super) struct Intervals<'a> {
    pub interval: Option<&'a Value>,
    pub calendar_interval: Option<&'a str>,
    pub fixed_interval: Option<&'a str>,
    pub offset: Option<&'a Value>,
    pub zone: &'a TimeZone,
}

impl Intervals<'_> {
    pub fn of_numbers(self) -> Result<Scale> {
        let number = |value: &Value| text_of(value).parse().ok().filter(|it: &f64| it.is_finite());
        let interval = self.interval.and_then(number).filter(|&interval| interval > 0.0);
        let offset = self.offset.map_or(Some(0.0), number);
        match (interval, offset, self.calendar_interval.or(self.fixed_interval)) {
            (Some(interval), Some(offset), None) => Ok(Scale::Numbers { interval, offset }),
            _ => Err(Error::illegal_argument(
                "a histogram takes an [interval] greater than 0, and a number as its [offset]",
            )),
        }
    }

    pub fn of_dates(self) -> Result<Scale> {
        let unit = match (self.calendar_interval, self.fixed_interval, self.interval) {
            (Some(name), None, None) => Unit::calendar(name)?,
            (None, Some(length), None) => Unit::fixed(length)?,
            _ => {
                return Err(Error::illegal_argument(
                    "a date histogram takes either [calendar_interval] or [fixed_interval], \
                     and no [interval]",
                ));
            }
        };
        let offset = match self.offset {
            None => 0,
            Some(Value::Number(millis)) => signed_millis(&format!("{millis}ms"))?,
            Some(other) => signed_millis(&text_of(other))?,
        };
        Ok(Scale::Dates(Calendar { unit, zone: self.zone.clone(), offset }))
    }
}

fn signed_millis(text: &str) -> Result<i64> {
    let length = parse_duration(text.strip_prefix(['+', '-']).unwrap_or(text))?.as_millis() as i64;
    Ok(if text.starts_with('-') { -length } else { length })
}

impl Scale {
    /// The kinds of field that it can divide.
    pub fn accepted(&self) -> &'static [Domain] {
        use Domain::{Boolean, Date, Float, Integer, Span, Unsigned};
        match self {
            Scale::Numbers { .. } => &[Float, Integer, Unsigned, Date, Boolean, Span],
            Scale::Dates(_) => &[Date, Float, Integer, Unsigned, Boolean, Span],
        }
    }

    #[inline]
    pub fn step(&self, value: f64) -> Result<i64> {
        let exact = match self {
            Scale::Numbers { interval, offset } => (value - offset) / interval,
            Scale::Dates(calendar) => return Ok(calendar.round(value as i64)),
        };
        if exact.abs() >= MAX_STEP {
            return Err(too_far(value));
        }
        // `floor` is a call into the C library on some processors.
        let truncated = exact as i64;
        Ok(truncated - i64::from(exact < truncated as f64))
    }

    pub fn next(&self, step: i64) -> Option<i64> {
        match self {
            Scale::Numbers { .. } => step.checked_add(1),
            Scale::Dates(calendar) => calendar.next(step),
        }
    }

    pub fn key(&self, step: i64) -> Key {
        match self {
            Scale::Numbers { interval, offset } => Key::Float(step as f64 * interval + offset),
            Scale::Dates(_) => Key::Integer(step),
        }
    }
}

#[cold]
fn too_far(value: f64) -> Error {
    Error::illegal_argument(format!(
        "[{value:e}] is more than 2^53 of the histogram's intervals from zero: use a longer \
         [interval], or [hard_bounds] for a range without an end"
    ))
}

/// Finds the steps of many values, and remembers the stretches of time that it has worked out.
pub(super) struct Stepper {
    pub scale: Scale,
    last: Stretch,
    /// In the order of time.
    known: Vec<Stretch>,
}

impl Stepper {
    pub fn new(scale: Scale) -> Stepper {
        Stepper { scale, last: Stretch::default(), known: Vec::new() }
    }

    #[inline]
    pub fn step(&mut self, value: f64) -> Result<i64> {
        let Scale::Dates(calendar) = &self.scale else {
            return self.scale.step(value);
        };
        let instant = value as i64;
        if !(self.last.from..self.last.to).contains(&instant) {
            self.last = find_stretch(calendar, &mut self.known, instant);
        }
        Ok(self.last.key)
    }

    /// The step of the first of some dates in milliseconds, and how many in a row are sure to share it.
    #[inline]
    pub fn run(&mut self, dates: &[i64]) -> Result<(i64, usize)> {
        let step = self.step(dates[0] as f64)?;
        let stretch = self.last.from..self.last.to;
        Ok((step, 1 + Vectors::widest().run_within(&dates[1..], stretch)))
    }

    /// Those that cover the dates from `first` to `last`, if they are few.
    pub fn stretches(&mut self, mut first: i64, last: i64) -> Option<Vec<Stretch>> {
        let Scale::Dates(calendar) = &self.scale else { return None };
        let mut stretches = Vec::new();
        while first <= last {
            let stretch = find_stretch(calendar, &mut self.known, first);
            if stretches.len() == FEW_STRETCHES || stretch.to <= first {
                return None;
            }
            stretches.push(Stretch { from: first, ..stretch });
            first = stretch.to;
        }
        Some(stretches)
    }

    /// The step of every value from `least` to `greatest`, if they all have the same.
    pub fn common_step(&mut self, least: f64, greatest: f64) -> Option<i64> {
        let step = self.step(least).ok()?;
        let is_common = match self.scale {
            Scale::Dates(_) => (greatest as i64) < self.last.to,
            Scale::Numbers { .. } => self.step(greatest).ok()? == step,
        };
        is_common.then_some(step)
    }
}

fn find_stretch(calendar: &Calendar, known: &mut Vec<Stretch>, instant: i64) -> Stretch {
    let place = known.partition_point(|stretch| stretch.to <= instant);
    if let Some(&stretch) = known.get(place).filter(|stretch| stretch.from <= instant) {
        return stretch;
    }
    let stretch = calendar.stretch(instant);
    if known.len() < MAX_STRETCHES {
        known.insert(place, stretch);
    }
    stretch
}
