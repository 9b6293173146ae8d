//! From tokens to the tree of an expression, by precedence climbing.

use super::functions::{self, Function};
use super::tokens::{Token, tokens, unexpected};
use super::value::{Numeric, Operator};
use super::{Language, Value, compile_error};
use crate::error::Result;

/// Of the tree, whose evaluation recurses. A chain of operators grows by one with each.
const MAX_HEIGHT: usize = 128;

pub(super) enum Expression {
    Literal(Value),
    /// An entry of `params`, by its name.
    Parameter(Box<Expression>),
    /// An entry of a map or a list.
    Element(Box<[Expression; 2]>),
    Not(Box<Expression>),
    Negative(Box<Expression>),
    Cast(Numeric, Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    /// A condition and its two branches.
    Choice(Box<[Expression; 3]>),
    /// The first, or the second where that is null.
    Fallback(Box<[Expression; 2]>),
    Call(Function, Vec<Expression>),
}

pub(super) fn parse(source: &str, language: Language) -> Result<Expression> {
    let tokens = tokens(source)?;
    let rest = tokens.strip_prefix(&[Token::Name("return")]).unwrap_or(&tokens);
    let rest = rest.strip_suffix(&[Token::Semicolon]).unwrap_or(rest);
    let mut parser = Parser { rest, language, depth: 0 };
    let tree = parser.expression()?;
    if !parser.rest.is_empty() {
        return Err(parser.unexpected());
    }
    Ok(tree.expression)
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
    language: Language,
    depth: usize,
}

struct Tree {
    expression: Expression,
    height: usize,
}

impl Tree {
    fn leaf(value: Value) -> Tree {
        Tree { expression: Expression::Literal(value), height: 1 }
    }

    fn above(height: usize, expression: Expression) -> Result<Tree> {
        check_height(height).map(|()| Tree { expression, height: height + 1 })
    }

    fn wrap(self, make: impl FnOnce(Box<Expression>) -> Expression) -> Result<Tree> {
        Tree::above(self.height, make(Box::new(self.expression)))
    }

    fn join<const N: usize>(
        parts: [Tree; N],
        make: impl FnOnce(Box<[Expression; N]>) -> Expression,
    ) -> Result<Tree> {
        let height = parts.iter().map(|part| part.height).max().unwrap_or(0);
        Tree::above(height, make(Box::new(parts.map(|part| part.expression))))
    }
}

fn check_height(height: usize) -> Result<()> {
    if height < MAX_HEIGHT {
        return Ok(());
    }
    Err(compile_error(format!("an expression is nested more than {MAX_HEIGHT} deep")))
}

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Result<Tree> {
        let first = self.binary(0)?;
        if self.take("?:") {
            return Tree::join([first, self.deeper(Parser::expression)?], Expression::Fallback);
        }
        if !self.take("?") {
            return Ok(first);
        }
        let then = self.deeper(Parser::expression)?;
        self.expect(":")?;
        Tree::join([first, then, self.deeper(Parser::expression)?], Expression::Choice)
    }

    /// Takes operators that bind more tightly than `weakest`.
    fn binary(&mut self, weakest: u8) -> Result<Tree> {
        let mut left = self.unary()?;
        while let [Token::Symbol(symbol), rest @ ..] = self.rest
            && let Some((operator, strength)) = Operator::named(symbol)
            && strength > weakest
        {
            self.rest = rest;
            let right = self.deeper(|parser| parser.binary(strength))?;
            left = Tree::join([left, right], |sides| Expression::Binary(operator, sides))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Tree> {
        if let [Token::Symbol("("), Token::Name(name), Token::Symbol(")"), rest @ ..] = self.rest
            && let Some(numeric) = Numeric::named(name)
        {
            self.rest = rest;
            return self.deeper(Parser::unary)?.wrap(|operand| Expression::Cast(numeric, operand));
        }
        if self.take("!") {
            return self.deeper(Parser::unary)?.wrap(Expression::Not);
        }
        if self.take("-") {
            return self.deeper(Parser::unary)?.wrap(Expression::Negative);
        }
        if self.take("+") {
            return self.deeper(Parser::unary);
        }
        let mut tree = self.primary()?;
        while let Some(key) = self.key()? {
            tree = Tree::join([tree, key], Expression::Element)?;
        }
        Ok(tree)
    }

    fn primary(&mut self) -> Result<Tree> {
        if self.take("(") {
            let inner = self.deeper(Parser::expression)?;
            return self.expect(")").map(|()| inner);
        }
        if let [Token::Literal(value), rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(Tree::leaf(value.clone()));
        }
        let name = self.name()?;
        match (self.language, name) {
            (Language::Expression, _) if self.rest.first() == Some(&Token::Symbol("(")) => {
                self.call("Math", if name == "ln" { "log" } else { name })
            }
            (Language::Expression, _) => {
                Tree::leaf(Value::Text(name.into())).wrap(Expression::Parameter)
            }
            (_, "params") => {
                self.key()?.ok_or_else(|| self.unexpected())?.wrap(Expression::Parameter)
            }
            (_, "Math" | "Double" | "Integer" | "Long") => {
                self.expect(".")?;
                let member = self.name()?;
                let constant = functions::constant(name, member);
                constant.map_or_else(|| self.call(name, member), |value| Ok(Tree::leaf(value)))
            }
            _ => Err(unexpected(name)),
        }
    }

    /// Takes `.name`, `.get(key)` or `[key]`.
    fn key(&mut self) -> Result<Option<Tree>> {
        let (closing, rest) = match self.rest {
            [Token::Symbol("["), rest @ ..] => ("]", rest),
            [Token::Symbol("."), Token::Name("get"), Token::Symbol("("), rest @ ..] => (")", rest),
            [Token::Symbol("."), Token::Name(name), rest @ ..] => {
                self.rest = rest;
                return Ok(Some(Tree::leaf(Value::Text((*name).into()))));
            }
            _ => return Ok(None),
        };
        self.rest = rest;
        let key = self.deeper(Parser::expression)?;
        self.expect(closing).map(|()| Some(key))
    }

    fn call(&mut self, class: &str, name: &str) -> Result<Tree> {
        self.expect("(")?;
        let (mut arguments, mut height) = (Vec::new(), 0);
        while !self.take(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            let argument = self.deeper(Parser::expression)?;
            height = height.max(argument.height);
            arguments.push(argument.expression);
        }
        let count = arguments.len();
        let unknown = || compile_error(format!("no method [{class}.{name}] of {count} arguments"));
        let function = Function::named(class, name, count).ok_or_else(unknown)?;
        Tree::above(height, Expression::Call(function, arguments))
    }

    fn deeper(&mut self, parse: impl FnOnce(&mut Self) -> Result<Tree>) -> Result<Tree> {
        check_height(self.depth)?;
        self.depth += 1;
        let tree = parse(self);
        self.depth -= 1;
        tree
    }

    fn name(&mut self) -> Result<&'a str> {
        let [Token::Name(name), rest @ ..] = self.rest else {
            return Err(self.unexpected());
        };
        self.rest = rest;
        Ok(name)
    }

    fn take(&mut self, symbol: &'static str) -> bool {
        let is_next = self.rest.first() == Some(&Token::Symbol(symbol));
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> crate::error::Error {
        match self.rest.first() {
            None => compile_error("unexpected end of script"),
            Some(Token::Literal(value)) => unexpected(value.type_name()),
            Some(Token::Name(text)) => unexpected(text),
            Some(Token::Symbol(text)) => unexpected(text),
            Some(Token::Semicolon) => unexpected(';'),
        }
    }
}
