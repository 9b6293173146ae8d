//! The values of a script, and Java's operators on them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::runtime_error;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Text(Arc<str>),
    List(Arc<[Value]>),
    Map(Arc<BTreeMap<String, Value>>),
}

/// What a number can be cast to.
#[derive(Clone, Copy)]
pub(super) enum Numeric {
    Int,
    Long,
    Float,
    Double,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Numeric {
    pub fn named(name: &str) -> Option<Numeric> {
        match name {
            "int" => Some(Numeric::Int),
            "long" => Some(Numeric::Long),
            "float" => Some(Numeric::Float),
            "double" => Some(Numeric::Double),
            _ => None,
        }
    }

    pub fn cast(self, value: &Value) -> Result<Value> {
        Ok(match (self, value.integer()) {
            (Numeric::Int, Some(integer)) => Value::Int(integer as i32),
            (Numeric::Int, None) => Value::Int(value.double()? as i32),
            (Numeric::Long, Some(integer)) => Value::Long(integer),
            (Numeric::Long, None) => Value::Long(value.double()? as i64),
            (Numeric::Float, _) => Value::Double((value.double()? as f32).into()),
            (Numeric::Double, _) => Value::Double(value.double()?),
        })
    }
}

impl Operator {
    /// With how tightly it binds.
    pub fn named(symbol: &str) -> Option<(Operator, u8)> {
        Some(match symbol {
            "||" => (Operator::Or, 1),
            "&&" => (Operator::And, 2),
            "==" | "===" => (Operator::Equal, 3),
            "!=" | "!==" => (Operator::Unequal, 3),
            "<" => (Operator::Less, 4),
            "<=" => (Operator::AtMost, 4),
            ">" => (Operator::Greater, 4),
            ">=" => (Operator::AtLeast, 4),
            "+" => (Operator::Add, 5),
            "-" => (Operator::Subtract, 5),
            "*" => (Operator::Multiply, 6),
            "/" => (Operator::Divide, 6),
            "%" => (Operator::Remainder, 6),
            _ => return None,
        })
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        let is = |test: fn(Ordering) -> bool| Ok(left.compare(right)?.is_some_and(test));
        let equal = || is(Ordering::is_eq).unwrap_or_else(|_: Error| left == right);
        let calculate = |integers, doubles| left.calculate(right, integers, doubles);
        Ok(Value::Boolean(match self {
            Operator::Or | Operator::And => {
                unreachable!("these decide whether their right side runs")
            }
            Operator::Equal => equal(),
            Operator::Unequal => !equal(),
            Operator::Less => is(Ordering::is_lt)?,
            Operator::AtMost => is(Ordering::is_le)?,
            Operator::Greater => is(Ordering::is_gt)?,
            Operator::AtLeast => is(Ordering::is_ge)?,
            Operator::Add => return calculate(i128::checked_add, |a, b| a + b),
            Operator::Subtract => return calculate(i128::checked_sub, |a, b| a - b),
            Operator::Multiply => return calculate(i128::checked_mul, |a, b| a * b),
            Operator::Divide => return calculate(i128::checked_div, |a, b| a / b),
            Operator::Remainder => return calculate(i128::checked_rem, |a, b| a % b),
        }))
    }
}

impl Value {
    pub(super) fn from_json(json: &Json) -> Value {
        match (json, json.as_i64()) {
            (_, Some(integer)) => integer.try_into().map_or(Value::Long(integer), Value::Int),
            (Json::Null, _) => Value::Null,
            (Json::Bool(flag), _) => Value::Boolean(*flag),
            (Json::Number(number), _) => Value::Double(number.as_f64().unwrap_or(f64::NAN)),
            (Json::String(text), _) => Value::Text(text.as_str().into()),
            (Json::Array(items), _) => Value::List(items.iter().map(Value::from_json).collect()),
            (Json::Object(members), _) => Value::Map(Arc::new(Value::from_members(members))),
        }
    }

    pub(super) fn from_members(members: &Map<String, Json>) -> BTreeMap<String, Value> {
        members.iter().map(|(name, json)| (name.clone(), Value::from_json(json))).collect()
    }

    /// A negative index counts from the end of a list.
    pub(super) fn element(&self, key: &Value) -> Result<Value> {
        match (self, key) {
            (Value::Map(map), Value::Text(name)) => {
                Ok(map.get(&**name).cloned().unwrap_or(Value::Null))
            }
            (Value::List(items), &Value::Int(index)) => {
                let start = if index < 0 { items.len() } else { 0 };
                let item = start.checked_add_signed(index as isize).and_then(|at| items.get(at));
                item.cloned().ok_or_else(|| runtime_error(format!("no list index [{index}]")))
            }
            _ => Err(runtime_error(format!("[{}] has no such element", self.type_name()))),
        }
    }

    pub fn double(&self) -> Result<f64> {
        match (self, self.integer()) {
            (Value::Double(number), _) => Ok(*number),
            (_, Some(integer)) => Ok(integer as f64),
            _ => Err(runtime_error(format!("cannot use [{}] as a number", self.type_name()))),
        }
    }

    pub(super) fn boolean(&self) -> Result<bool> {
        match self {
            Value::Boolean(flag) => Ok(*flag),
            _ => Err(runtime_error(format!("cannot use [{}] as a boolean", self.type_name()))),
        }
    }

    pub(super) fn integer(&self) -> Option<i64> {
        match *self {
            Value::Int(integer) => Some(integer.into()),
            Value::Long(integer) => Some(integer),
            _ => None,
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Boolean(_) => "boolean",
            Value::Int(_) => "int",
            Value::Long(_) => "long",
            Value::Double(_) => "double",
            Value::Text(_) => "String",
            Value::List(_) => "List",
            Value::Map(_) => "Map",
        }
    }

    fn compare(&self, other: &Value) -> Result<Option<Ordering>> {
        match self.integer().zip(other.integer()) {
            Some((left, right)) => Ok(Some(left.cmp(&right))),
            None => Ok(self.double()?.partial_cmp(&other.double()?)),
        }
    }

    /// The result has the wider of the two types, and an integer wraps around.
    fn calculate(
        &self,
        other: &Value,
        integers: fn(i128, i128) -> Option<i128>,
        doubles: fn(f64, f64) -> f64,
    ) -> Result<Value> {
        let Some((left, right)) = self.integer().zip(other.integer()) else {
            return Ok(Value::Double(doubles(self.double()?, other.double()?)));
        };
        let exact =
            integers(left.into(), right.into()).ok_or_else(|| runtime_error("/ by zero"))?;
        Ok(match (self, other) {
            (Value::Int(_), Value::Int(_)) => Value::Int(exact as i32),
            _ => Value::Long(exact as i64),
        })
    }
}
