//! `Math`, and the classes of numbers and booleans.

use std::f64::consts;
use std::str::FromStr;

use super::Found;
use crate::platform::random;
use crate::script::fault::{Outcome, throw};
use crate::script::machine::Machine;
use crate::script::operators::Operator;
use crate::script::types::Type;
use crate::script::value::Value;

pub(super) fn constant(class: &str, name: &str) -> Option<Value> {
    Some(match (class, name) {
        ("Math", "PI") => Value::Double(consts::PI),
        ("Math", "E") => Value::Double(consts::E),
        ("Double", "NaN") => Value::Double(f64::NAN),
        ("Double", "POSITIVE_INFINITY") => Value::Double(f64::INFINITY),
        ("Double", "NEGATIVE_INFINITY") => Value::Double(f64::NEG_INFINITY),
        ("Double", "MAX_VALUE") => Value::Double(f64::MAX),
        ("Double", "MIN_VALUE") => Value::Double(f64::from_bits(1)),
        ("Float", "MAX_VALUE") => Value::Float(f32::MAX),
        ("Integer", "MAX_VALUE") => Value::Int(i32::MAX),
        ("Integer", "MIN_VALUE") => Value::Int(i32::MIN),
        ("Long", "MAX_VALUE") => Value::Long(i64::MAX),
        ("Long", "MIN_VALUE") => Value::Long(i64::MIN),
        ("Boolean", "TRUE" | "FALSE") => Value::Boolean(name == "TRUE"),
        _ => return None,
    })
}

pub(super) fn method(it: &Value, name: &str, arguments: &[Value]) -> Found {
    let wanted = match (name, arguments) {
        ("isNaN", []) => return Ok(Some(it.double()?.is_nan().into())),
        ("booleanValue", []) => Type::Boolean,
        ("intValue", []) => Type::Int,
        ("longValue", []) => Type::Long,
        ("floatValue", []) => Type::Float,
        ("doubleValue", []) => Type::Double,
        _ => return Ok(None),
    };
    wanted.cast(it.clone()).map(Some)
}

pub(super) fn call(machine: &mut Machine, class: &str, name: &str, arguments: &[Value]) -> Found {
    match class {
        "Math" => math(name, arguments),
        "" => scoring(name, arguments),
        "Character" => character(name, arguments),
        "Integer" | "Long" | "Float" | "Double" | "Boolean" => {
            boxed(machine, class, name, arguments)
        }
        _ => Ok(None),
    }
}

fn boxed(machine: &mut Machine, class: &str, name: &str, arguments: &[Value]) -> Found {
    let own = Type::named(class).unwrap_or(Type::Any);
    let parses =
        name == "valueOf" || name.strip_prefix("parse").is_some_and(|it| class.starts_with(it));
    Ok(Some(match (name, arguments) {
        (_, [Value::Text(text)]) if parses => {
            machine.heap.spend_on_text(text.len())?;
            match own {
                Type::Int => Value::Int(parse(text)?),
                Type::Long => Value::Long(parse(text)?),
                Type::Float => Value::Float(parse(text.trim())?),
                Type::Double => Value::Double(parse(text.trim())?),
                _ => text.eq_ignore_ascii_case("true").into(),
            }
        }
        (_, [Value::Text(text), Value::Int(radix @ 2..=36)]) if parses => {
            let parsed =
                i64::from_str_radix(text, *radix as u32).or_else(|_| not_a_number(text))?;
            own.accept(Value::narrowest(parsed))?
        }
        ("valueOf", [value]) => own.accept(value.clone())?,
        ("toString", [value]) => Value::Text(machine.heap.display(&own.accept(value.clone())?)?),
        ("toHexString", [Value::Int(number)]) if own == Type::Int => {
            (&*format!("{number:x}")).into()
        }
        ("toHexString", [number]) if own == Type::Long => {
            (&*format!("{:x}", number.long()?)).into()
        }
        ("compare", [left, right]) => Value::Int(machine.heap.order(left, right)? as i32),
        ("sum", [left, right]) => own.accept(Operator::Add.calculate(left, right)?)?,
        ("max" | "min", [left, right]) => {
            let is_left = machine.heap.order(left, right)?.is_ge() == (name == "max");
            own.accept(if is_left { left } else { right }.clone())?
        }
        ("isNaN", [number]) => number.double()?.is_nan().into(),
        ("isFinite", [number]) => number.double()?.is_finite().into(),
        ("isInfinite", [number]) => number.double()?.is_infinite().into(),
        _ => return Ok(None),
    }))
}

fn parse<T: FromStr>(text: &str) -> Outcome<T> {
    text.parse().or_else(|_| not_a_number(text))
}

fn not_a_number<T>(text: &str) -> Outcome<T> {
    throw("NumberFormatException", format!("[{text:.100}] is not such a number"))
}

fn character(name: &str, arguments: &[Value]) -> Found {
    let &[Value::Char(char)] = arguments else { return Ok(None) };
    Ok(Some(match name {
        "isDigit" => char.is_numeric().into(),
        "isLetter" => char.is_alphabetic().into(),
        "isLetterOrDigit" => char.is_alphanumeric().into(),
        "isWhitespace" => char.is_whitespace().into(),
        "isUpperCase" => char.is_uppercase().into(),
        "isLowerCase" => char.is_lowercase().into(),
        "toUpperCase" => Value::Char(char.to_uppercase().next().unwrap_or(char)),
        "toLowerCase" => Value::Char(char.to_lowercase().next().unwrap_or(char)),
        _ => return Ok(None),
    }))
}

/// As in Painless, `abs`, `min` and `max` give doubles even for integers.
fn math(name: &str, arguments: &[Value]) -> Found {
    Ok(match (name, arguments) {
        ("random", []) => Some(Value::Double(random::below(1 << 53) as f64 / (1_u64 << 53) as f64)),
        ("round", [number]) => {
            // Java rounds a half up, not away from zero.
            let number = number.double()?;
            let rounded = if number.fract() == -0.5 { number.trunc() } else { number.round() };
            Some(Value::Long(rounded as i64))
        }
        ("toIntExact", [number]) => match i32::try_from(number.long()?) {
            Ok(narrow) => Some(Value::Int(narrow)),
            Err(_) => return throw("ArithmeticException", "integer overflow"),
        },
        (_, [number]) => {
            unary(name).zip(Some(number.double()?)).map(|(it, x)| Value::Double(it(x)))
        }
        (_, [left, right]) => {
            let (left, right) = (left.double()?, right.double()?);
            binary(name).map(|function| Value::Double(function(left, right)))
        }
        _ => None,
    })
}

fn unary(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "abs" => f64::abs,
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        "rint" => f64::round_ties_even,
        "signum" => |number| if number == 0.0 { number } else { number.signum() },
        "sqrt" => f64::sqrt,
        "cbrt" => f64::cbrt,
        "exp" => f64::exp,
        "expm1" => f64::exp_m1,
        "log" => f64::ln,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "sinh" => f64::sinh,
        "cosh" => f64::cosh,
        "tanh" => f64::tanh,
        "toDegrees" => f64::to_degrees,
        "toRadians" => f64::to_radians,
        _ => return None,
    })
}

fn binary(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        // Unlike Rust's, Java's pass a NaN on.
        "min" => |left, right| if left < right || left.is_nan() { left } else { right },
        "max" => |left, right| if left > right || left.is_nan() { left } else { right },
        "pow" => f64::powf,
        "atan2" => f64::atan2,
        "hypot" => f64::hypot,
        _ => return None,
    })
}

/// The functions that `script_score` has without a class.
fn scoring(name: &str, arguments: &[Value]) -> Found {
    let Ok(numbers) = arguments.iter().map(Value::double).collect::<Outcome<Vec<_>>>() else {
        return Ok(None);
    };
    Ok(Some(Value::Double(match (name, &numbers[..]) {
        ("saturation", &[value, half]) => value / (half + value),
        ("sigmoid", &[value, half, power]) => {
            value.powf(power) / (half.powf(power) + value.powf(power))
        }
        (_, &[origin, scale, offset, decay, value]) => {
            let scales = ((value - origin).abs() - offset).max(0.0) / scale;
            match name {
                "decayNumericGauss" => decay.powf(scales * scales),
                "decayNumericExp" => decay.powf(scales),
                "decayNumericLinear" => (1.0 - scales * (1.0 - decay)).max(0.0),
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    })))
}
