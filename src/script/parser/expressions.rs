//! Operators, by precedence climbing.

use super::Parser;
use crate::error::Result;
use crate::script::operators::{Operator, Unary};
use crate::script::tokens::Token;
use crate::script::tree::{Access, Assignment, Expression, Link, Step, Target};
use crate::script::value::Value;

const OR: u8 = 1;
const AND: u8 = 2;
const INSTANCE_OF: u8 = 7;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.deeper(Parser::assignment)
    }

    pub(super) fn arguments(&mut self) -> Result<Vec<Expression>> {
        self.expect("(")?;
        self.listed(")", Parser::expression)
    }

    fn assignment(&mut self) -> Result<Expression> {
        let first = self.chain(0)?;
        if self.take("?:") {
            return Ok(Expression::Fallback(Box::new([first, self.expression()?])));
        }
        if self.take("?") {
            let then = self.expression()?;
            self.expect(":")?;
            return Ok(Expression::Choice(Box::new([first, then, self.expression()?])));
        }
        let [Token::Symbol(symbol), rest @ ..] = self.rest else { return Ok(first) };
        let Some(operator) = symbol.strip_suffix('=') else { return Ok(first) };
        let (target, operator) = (self.target(first)?, Operator::named(operator).map(|it| it.0));
        self.rest = rest;
        let assignment =
            Assignment { target, operator, value: self.expression()?, yields_old: false };
        Ok(Expression::Assignment(Box::new(assignment)))
    }

    fn target(&self, expression: Expression) -> Result<Target> {
        let unfit = || self.error("only a variable, a field or an element can be assigned to");
        match expression {
            Expression::Variable(variable) => Ok(Target::Variable(variable)),
            Expression::Path(base, mut steps) => {
                let key = match steps.pop().filter(|step| !step.tolerates_null).map(|it| it.access)
                {
                    Some(Access::Property(name)) => Expression::Literal(Value::Text(name)),
                    Some(Access::Element(key)) => key,
                    _ => return Err(unfit()),
                };
                Ok(Target::Element { holder: Expression::Path(base, steps), key })
            }
            _ => Err(unfit()),
        }
    }

    /// Takes operators that bind more tightly than `weakest`.
    fn chain(&mut self, weakest: u8) -> Result<Expression> {
        let (first, mut links) = (self.unary()?, Vec::new());
        while let [Token::Symbol(text) | Token::Name(text), rest @ ..] = self.rest {
            let operator = Operator::named(text);
            let strength = match (*text, operator) {
                ("||", _) => OR,
                ("&&", _) => AND,
                ("instanceof", _) => INSTANCE_OF,
                (_, operator) => operator.map_or(0, |(_, strength)| strength),
            };
            if strength <= weakest {
                break;
            }
            self.rest = rest;
            if strength == INSTANCE_OF {
                let wanted;
                (wanted, self.rest) = self.type_in(rest).ok_or_else(|| self.unexpected())?;
                links.push(Link::InstanceOf(wanted));
                continue;
            }
            let right = self.deeper(|parser| parser.chain(strength))?;
            links.push(match operator {
                Some((operator, _)) => Link::Apply(operator, right),
                None if strength == OR => Link::Or(right),
                None => Link::And(right),
            });
        }
        Ok(if links.is_empty() { first } else { Expression::Chain(Box::new(first), links) })
    }

    fn unary(&mut self) -> Result<Expression> {
        let [Token::Symbol(symbol), rest @ ..] = self.rest else { return self.path() };
        if *symbol == "("
            && let Some((wanted, [Token::Symbol(")"), operand @ ..])) = self.type_in(rest)
        {
            self.rest = operand;
            return Ok(Expression::Cast(wanted, Box::new(self.deeper(Parser::unary)?)));
        }
        if matches!(*symbol, "++" | "--") {
            self.rest = rest;
            let operand = self.deeper(Parser::unary)?;
            return self.increment(operand, symbol, false);
        }
        let Some(operator) = Unary::named(symbol) else { return self.path() };
        self.rest = rest;
        Ok(Expression::Unary(operator, Box::new(self.deeper(Parser::unary)?)))
    }

    fn increment(&self, operand: Expression, symbol: &str, yields_old: bool) -> Result<Expression> {
        Ok(Expression::Assignment(Box::new(Assignment {
            target: self.target(operand)?,
            operator: Some(if symbol == "++" { Operator::Add } else { Operator::Subtract }),
            value: Expression::Literal(Value::Int(1)),
            yields_old,
        })))
    }

    fn path(&mut self) -> Result<Expression> {
        let (mut operand, mut steps) = (self.operand()?, Vec::new());
        while let [Token::Symbol(symbol @ ("." | "?." | "[")), rest @ ..] = self.rest {
            self.rest = rest;
            let access = if *symbol == "[" { self.element()? } else { self.member()? };
            steps.push(Step { access, tolerates_null: *symbol == "?." });
        }
        if !steps.is_empty() {
            operand = Expression::Path(Box::new(operand), steps);
        }
        let [Token::Symbol(symbol @ ("++" | "--")), rest @ ..] = self.rest else {
            return Ok(operand);
        };
        self.rest = rest;
        self.increment(operand, symbol, true)
    }

    fn element(&mut self) -> Result<Access> {
        let key = self.expression()?;
        self.expect("]").map(|()| Access::Element(key))
    }

    fn member(&mut self) -> Result<Access> {
        let name = self.name()?;
        Ok(match self.is_next("(") {
            true => Access::Method(name.to_owned(), self.arguments()?),
            false => Access::Property(name.into()),
        })
    }
}
