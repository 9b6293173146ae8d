//! Runs the tree of an expression.

use super::parser::Expression;
use super::value::Operator;
use super::{Language, Script, Value};
use crate::error::Result;

pub(super) struct Scope<'a> {
    pub script: &'a Script,
    pub variables: &'a [(&'a str, Value)],
}

impl Scope<'_> {
    pub fn evaluate(&self, expression: &Expression) -> Result<Value> {
        let value = match expression {
            Expression::Literal(value) => value.clone(),
            Expression::Parameter(name) => self.parameter(&self.evaluate(name)?),
            Expression::Element(parts) => {
                self.evaluate(&parts[0])?.element(&self.evaluate(&parts[1])?)?
            }
            Expression::Not(operand) => Value::Boolean(!self.holds(operand)?),
            Expression::Negative(operand) => {
                Operator::Multiply.apply(&self.evaluate(operand)?, &Value::Int(-1))?
            }
            Expression::Cast(numeric, operand) => numeric.cast(&self.evaluate(operand)?)?,
            Expression::Binary(operator, sides) => self.binary(*operator, sides)?,
            Expression::Choice(parts) => {
                self.evaluate(&parts[if self.holds(&parts[0])? { 1 } else { 2 }])?
            }
            Expression::Fallback(parts) => match self.evaluate(&parts[0])? {
                Value::Null => self.evaluate(&parts[1])?,
                value => value,
            },
            Expression::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.evaluate(argument));
                function.call(&arguments.collect::<Result<Vec<_>>>()?)?
            }
        };
        Ok(match (self.script.language, value) {
            (Language::Expression, Value::Boolean(flag)) => Value::Double(flag.into()),
            (Language::Expression, whole @ (Value::Int(_) | Value::Long(_))) => {
                Value::Double(whole.double()?)
            }
            (_, value) => value,
        })
    }

    fn holds(&self, condition: &Expression) -> Result<bool> {
        let value = self.evaluate(condition)?;
        match self.script.language {
            Language::Painless => value.boolean(),
            Language::Expression => Ok(value.double()? != 0.0),
        }
    }

    fn binary(&self, operator: Operator, [left, right]: &[Expression; 2]) -> Result<Value> {
        match operator {
            Operator::Or => Ok(Value::Boolean(self.holds(left)? || self.holds(right)?)),
            Operator::And => Ok(Value::Boolean(self.holds(left)? && self.holds(right)?)),
            _ => operator.apply(&self.evaluate(left)?, &self.evaluate(right)?),
        }
    }

    fn parameter(&self, name: &Value) -> Value {
        let Value::Text(name) = name else {
            return Value::Null;
        };
        let variable = self.variables.iter().find(|(known, _)| *known == &**name);
        let variable = variable.map(|(_, value)| value.clone());
        variable.or_else(|| self.script.params.get(&**name).cloned()).unwrap_or(Value::Null)
    }
}
