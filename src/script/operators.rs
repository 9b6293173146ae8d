//! Java's operators.

use std::cmp::Ordering;

use super::fault::{Outcome, throw};
use super::heap::{Heap, deeper};
use super::library;
use super::value::{Number, Special, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    ShiftLeft,
    ShiftRight,
    ShiftUnsigned,
    Finds,
    Matches,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy)]
pub(super) enum Unary {
    Not,
    Minus,
    Plus,
    Complement,
}

impl Unary {
    pub fn named(symbol: &str) -> Option<Unary> {
        Some(match symbol {
            "!" => Unary::Not,
            "-" => Unary::Minus,
            "+" => Unary::Plus,
            "~" => Unary::Complement,
            _ => return None,
        })
    }

    pub fn apply(self, value: &Value) -> Outcome<Value> {
        match self {
            Unary::Not => Ok(Value::Boolean(!value.boolean()?)),
            Unary::Minus => Operator::Multiply.calculate(value, &Value::Int(-1)),
            Unary::Plus => Operator::Multiply.calculate(value, &Value::Int(1)),
            Unary::Complement => Operator::BitXor.calculate(value, &Value::Int(-1)),
        }
    }
}

impl Operator {
    /// With how tightly it binds.
    pub fn named(symbol: &str) -> Option<(Operator, u8)> {
        Some(match symbol {
            "|" => (Operator::BitOr, 3),
            "^" => (Operator::BitXor, 4),
            "&" => (Operator::BitAnd, 5),
            "==" | "===" => (Operator::Equal, 6),
            "!=" | "!==" => (Operator::Unequal, 6),
            "<" => (Operator::Less, 8),
            "<=" => (Operator::AtMost, 8),
            ">" => (Operator::Greater, 8),
            ">=" => (Operator::AtLeast, 8),
            "<<" => (Operator::ShiftLeft, 9),
            ">>" => (Operator::ShiftRight, 9),
            ">>>" => (Operator::ShiftUnsigned, 9),
            "=~" => (Operator::Finds, 10),
            "==~" => (Operator::Matches, 10),
            "+" => (Operator::Add, 11),
            "-" => (Operator::Subtract, 11),
            "*" => (Operator::Multiply, 12),
            "/" => (Operator::Divide, 12),
            "%" => (Operator::Remainder, 12),
            _ => return None,
        })
    }

    pub fn apply(self, heap: &mut Heap, left: &Value, right: &Value) -> Outcome<Value> {
        let is = |test: fn(Ordering) -> bool| Ok(compare_numbers(left, right)?.is_some_and(test));
        let verdict: Outcome<bool> = match (self, left, right) {
            (Operator::Equal, ..) => heap.equal(left, right),
            (Operator::Unequal, ..) => heap.equal(left, right).map(|is_equal| !is_equal),
            (Operator::Less, ..) => is(Ordering::is_lt),
            (Operator::AtMost, ..) => is(Ordering::is_le),
            (Operator::Greater, ..) => is(Ordering::is_gt),
            (Operator::AtLeast, ..) => is(Ordering::is_ge),
            (Operator::Finds | Operator::Matches, ..) => {
                library::has_match(heap, right, left.text()?, self == Operator::Matches)
            }
            (Operator::BitOr, Value::Boolean(left), Value::Boolean(right)) => Ok(left | right),
            (Operator::BitXor, Value::Boolean(left), Value::Boolean(right)) => Ok(left ^ right),
            (Operator::BitAnd, Value::Boolean(left), Value::Boolean(right)) => Ok(left & right),
            (Operator::Add, Value::Text(_), _) | (Operator::Add, _, Value::Text(_)) => {
                let (left, right) = (heap.display(left)?, heap.display(right)?);
                heap.spend_on_text(left.len() + right.len())?;
                return Ok([left, right].concat().as_str().into());
            }
            _ => return self.calculate(left, right),
        };
        verdict.map(Value::Boolean)
    }

    /// The result has the wider of the two types, and an integer wraps around.
    pub fn calculate(self, left: &Value, right: &Value) -> Outcome<Value> {
        let number = |value: &Value| value.number().map_or_else(|| value.is_not("a number"), Ok);
        let is_shift =
            matches!(self, Operator::ShiftLeft | Operator::ShiftRight | Operator::ShiftUnsigned);
        Ok(match (number(left)?, number(right)?) {
            (Number::Double(_), _) | (_, Number::Double(_)) => {
                Value::Double(self.on_doubles(left.double()?, right.double()?)?)
            }
            (Number::Float(_), _) | (_, Number::Float(_)) => {
                Value::Float(self.on_doubles(left.double()?, right.double()?)? as f32)
            }
            (Number::Int(left), right) if is_shift => {
                let unsigned = self == Operator::ShiftUnsigned;
                let left = if unsigned { (left as u32).into() } else { left.into() };
                Value::Int(self.on_longs(left, right.long() & 31)? as i32)
            }
            (Number::Int(left), Number::Int(right)) => {
                Value::Int(self.on_longs(left.into(), right.into())? as i32)
            }
            (left, right) => Value::Long(self.on_longs(left.long(), right.long())?),
        })
    }

    fn on_longs(self, left: i64, right: i64) -> Outcome<i64> {
        Ok(match self {
            Operator::Divide | Operator::Remainder if right == 0 => {
                return throw("ArithmeticException", "/ by zero");
            }
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Multiply => left.wrapping_mul(right),
            Operator::Divide => left.wrapping_div(right),
            Operator::Remainder => left.wrapping_rem(right),
            Operator::BitOr => left | right,
            Operator::BitXor => left ^ right,
            Operator::BitAnd => left & right,
            Operator::ShiftLeft => left.wrapping_shl(right as u32),
            Operator::ShiftRight => left.wrapping_shr(right as u32),
            _ => (left as u64).wrapping_shr(right as u32) as i64,
        })
    }

    fn on_doubles(self, left: f64, right: f64) -> Outcome<f64> {
        Ok(match self {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide => left / right,
            Operator::Remainder => left % right,
            _ => return throw("ClassCastException", "only integers have bits to work on"),
        })
    }
}

fn compare_numbers(left: &Value, right: &Value) -> Outcome<Option<Ordering>> {
    match left.integer().zip(right.integer()) {
        Some((left, right)) => Ok(Some(left.cmp(&right))),
        None => Ok(left.double()?.partial_cmp(&right.double()?)),
    }
}

impl Heap {
    /// Numbers of different types are equal if their values are.
    pub fn equal(&mut self, left: &Value, right: &Value) -> Outcome<bool> {
        self.equal_at(left, right, 0)
    }

    fn equal_at(&mut self, left: &Value, right: &Value, depth: usize) -> Outcome<bool> {
        self.spend_steps(1)?;
        let pairs: Vec<_> = match (left, right) {
            (Value::Null, Value::Null) | (Value::Doc, Value::Doc) => return Ok(true),
            (Value::Boolean(left), Value::Boolean(right)) => return Ok(left == right),
            (Value::Text(left), Value::Text(right)) | (Value::Huge(left), Value::Huge(right)) => {
                return self.spend_on_text(left.len().min(right.len())).map(|()| left == right);
            }
            (Value::Object(left), Value::Object(right)) => return Ok(left == right),
            (
                Value::List(left) | Value::View(left) | Value::Entry(left),
                Value::List(right) | Value::View(right) | Value::Entry(right),
            ) if self.list(*left).len() == self.list(*right).len() => {
                let others = self.list(*right).iter().cloned().map(Some);
                self.list(*left).iter().cloned().zip(others).collect()
            }
            (Value::Map(left), Value::Map(right)) | (Value::Set(left), Value::Set(right))
                if self.map(*left).len() == self.map(*right).len() =>
            {
                let (ours, theirs) = (self.map(*left), self.map(*right));
                ours.iter().map(|(key, value)| (value.clone(), theirs.get(key).cloned())).collect()
            }
            _ => return Ok(natural_order(left, right).is_ok_and(|it| it == Some(Ordering::Equal))),
        };
        self.spend_steps(pairs.len())?;
        for (left, right) in pairs {
            let Some(right) = right else { return Ok(false) };
            if !self.equal_at(&left, &right, deeper(depth)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// As `compareTo` has it.
    pub fn order(&mut self, left: &Value, right: &Value) -> Outcome<Ordering> {
        self.spend_on_text(left.as_text().map_or(0, |text| text.len()))?;
        let nan_last = || Ok(left.double()?.is_nan().cmp(&right.double()?.is_nan()));
        natural_order(left, right)?.map_or_else(nan_last, Ok)
    }
}

fn natural_order(left: &Value, right: &Value) -> Outcome<Option<Ordering>> {
    if let Some((left, right)) = left.moment().zip(right.moment()) {
        return Ok(Some(left.cmp(&right)));
    }
    match (left, right, left.special().zip(right.special())) {
        (Value::Text(left), Value::Text(right), _) => {
            Ok(Some(left.encode_utf16().cmp(right.encode_utf16())))
        }
        (Value::Boolean(left), Value::Boolean(right), _) => Ok(Some(left.cmp(right))),
        (.., Some((Special::Named(left, first), Special::Named(right, second)))) => {
            Ok(Some((first, left).cmp(&(second, right))))
        }
        _ => compare_numbers(left, right),
    }
}
