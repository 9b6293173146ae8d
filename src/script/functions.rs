//! The static members of Java's classes that a script may use.

use std::f64::consts;

use super::Value;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(super) enum Function {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
    Test(fn(f64) -> bool),
    Round,
}

pub(super) fn constant(class: &str, name: &str) -> Option<Value> {
    Some(match (class, name) {
        ("Math", "PI") => Value::Double(consts::PI),
        ("Math", "E") => Value::Double(consts::E),
        ("Double", "NaN") => Value::Double(f64::NAN),
        ("Double", "POSITIVE_INFINITY") => Value::Double(f64::INFINITY),
        ("Double", "NEGATIVE_INFINITY") => Value::Double(f64::NEG_INFINITY),
        ("Double", "MAX_VALUE") => Value::Double(f64::MAX),
        ("Integer", "MAX_VALUE") => Value::Int(i32::MAX),
        ("Integer", "MIN_VALUE") => Value::Int(i32::MIN),
        ("Long", "MAX_VALUE") => Value::Long(i64::MAX),
        ("Long", "MIN_VALUE") => Value::Long(i64::MIN),
        _ => return None,
    })
}

impl Function {
    pub fn named(class: &str, name: &str, argument_count: usize) -> Option<Function> {
        match (class, name, argument_count) {
            ("Double", "isNaN", 1) => Some(Function::Test(f64::is_nan)),
            ("Double", "isFinite", 1) => Some(Function::Test(f64::is_finite)),
            ("Double", "isInfinite", 1) => Some(Function::Test(f64::is_infinite)),
            ("Math", "round", 1) => Some(Function::Round),
            ("Math", _, 1) => unary(name).map(Function::Unary),
            ("Math", _, 2) => binary(name).map(Function::Binary),
            _ => None,
        }
    }

    /// `arguments` are as many as the function was found with.
    pub fn call(self, arguments: &[Value]) -> Result<Value> {
        let first = arguments[0].double()?;
        Ok(match self {
            Function::Unary(function) => Value::Double(function(first)),
            Function::Binary(function) => Value::Double(function(first, arguments[1].double()?)),
            Function::Test(test) => Value::Boolean(test(first)),
            // Java rounds a half up, not away from zero.
            Function::Round if first.fract() == -0.5 => Value::Long(first.trunc() as i64),
            Function::Round => Value::Long(first.round() as i64),
        })
    }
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
