//! From tokens to a tree, with each variable's name turned into a slot.

mod expressions;
mod operands;
mod statements;

use std::collections::BTreeSet;
use std::fmt::Display;

use super::fault::compile_error;
use super::tokens::{Token, tokens};
use super::tree::{Function, Global, Language, Program, Variable};
use super::types::Type;
use crate::error::{Error, Result};

const MAX_SOURCE_BYTES: usize = 65_535;
/// Of brackets, blocks and operators within each other.
const MAX_NESTING: usize = 64;
const MAX_VARIABLES: usize = 256;

pub(super) fn parse(source: &str, language: Language) -> Result<Program> {
    if source.len() > MAX_SOURCE_BYTES {
        let why = format!("a script may have at most {MAX_SOURCE_BYTES} bytes");
        return Err(compile_error(source, MAX_SOURCE_BYTES, why));
    }
    let (tokens, offsets) = tokens(source)?;
    let mut parser = Parser {
        source,
        language,
        offsets: &offsets,
        rest: &tokens,
        depth: 0,
        variables: Vec::new(),
        slots: 0,
        loops: 0,
        exits: 0,
        globals: BTreeSet::new(),
        is_volatile: false,
    };
    let mut functions = Vec::new();
    while let Some(function) = parser.function()? {
        functions.push(function);
    }
    let body = parser.statements()?;
    if !parser.rest.is_empty() {
        return Err(parser.unexpected());
    }
    let main = Function { parameters: Vec::new(), result: Type::Any, body, slots: parser.slots };
    let Parser { globals, is_volatile, .. } = parser;
    Ok(Program { source: source.to_owned(), language, functions, main, globals, is_volatile })
}

struct Parser<'a> {
    source: &'a str,
    language: Language,
    offsets: &'a [usize],
    rest: &'a [Token<'a>],
    depth: usize,
    /// Those in scope, by slot.
    variables: Vec<(&'a str, Type)>,
    /// The most that were ever in scope.
    slots: usize,
    /// How many loops are open.
    loops: usize,
    /// How many statements so far could leave a loop.
    exits: usize,
    globals: BTreeSet<Global>,
    is_volatile: bool,
}

impl<'a> Parser<'a> {
    fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("a script may be nested at most {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Forgets the variables that `parse` declares.
    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.variables.len();
        let parsed = self.deeper(parse);
        self.variables.truncate(outer);
        parsed
    }

    fn declare(&mut self, declared: Type) -> Result<Variable> {
        let (name, slot) = (self.name()?, self.variables.len());
        if self.variable(name).is_some() {
            return Err(self.error(format!("variable [{name}] is already defined")));
        }
        if slot == MAX_VARIABLES {
            return Err(self.error(format!("a script may have {MAX_VARIABLES} variables at once")));
        }
        self.variables.push((name, declared));
        self.slots = self.slots.max(slot + 1);
        Ok(Variable { slot, declared })
    }

    fn variable(&self, name: &str) -> Option<Variable> {
        let slot = self.variables.iter().position(|(known, _)| *known == name)?;
        Some(Variable { slot, declared: self.variables[slot].1 })
    }

    /// The type that `tokens` start with, and what follows it.
    fn type_in(&self, tokens: &'a [Token<'a>]) -> Option<(Type, &'a [Token<'a>])> {
        let (mut found, mut rest) = match tokens {
            [Token::Name("Map"), Token::Symbol("."), Token::Name("Entry"), rest @ ..] => {
                (Type::Other, rest)
            }
            [Token::Name(name), rest @ ..] if self.variable(name).is_none() => {
                (Type::named(name)?, rest)
            }
            _ => return None,
        };
        while let [Token::Symbol("["), Token::Symbol("]"), after @ ..] = rest {
            (found, rest) = (Type::List, after);
        }
        Some((found, rest))
    }

    /// Takes a type, if a name follows it.
    fn declared_type(&mut self) -> Option<Type> {
        let (declared, rest @ [Token::Name(_), ..]) = self.type_in(self.rest)? else { return None };
        self.rest = rest;
        Some(declared)
    }

    /// Items between commas, up to and with `closing`.
    fn listed<T>(
        &mut self,
        closing: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(closing) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self) -> Result<&'a str> {
        let [Token::Name(name), rest @ ..] = self.rest else {
            return Err(self.unexpected());
        };
        self.rest = rest;
        Ok(name)
    }

    /// Whether a symbol or a keyword comes next.
    fn is_next(&self, text: &str) -> bool {
        matches!(self.rest, [Token::Symbol(next) | Token::Name(next), ..] if *next == text)
    }

    fn take(&mut self, text: &str) -> bool {
        let is_next = self.is_next(text);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.take(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Of the next token.
    fn offset(&self) -> usize {
        let place = self.offsets.len() - self.rest.len();
        self.offsets.get(place).copied().unwrap_or(self.source.len())
    }

    fn error(&self, why: impl Display) -> Error {
        compile_error(self.source, self.offset(), why)
    }

    fn unexpected(&self) -> Error {
        match self.rest.first() {
            None => self.error("unexpected end of script"),
            Some(Token::Literal(value)) => self.error(format!("unexpected {}", value.type_name())),
            Some(Token::Name(text) | Token::Symbol(text)) => {
                self.error(format!("unexpected token [{text}]"))
            }
        }
    }
}
