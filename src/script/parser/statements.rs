//! Functions, blocks and statements.

use super::Parser;
use crate::error::Result;
use crate::script::tokens::Token;
use crate::script::tree::{Block, Expression, Function, Handler, Loop, Statement};
use crate::script::types::Type;
use crate::script::value::Value;

const ALWAYS: Expression = Expression::Literal(Value::Boolean(true));
const NOTHING: Expression = Expression::Literal(Value::Null);

impl Parser<'_> {
    /// Takes the definition of a function, if one comes next.
    pub(super) fn function(&mut self) -> Result<Option<(String, Function)>> {
        let Some((result, [Token::Name(name), Token::Symbol("("), rest @ ..])) =
            self.type_in(self.rest)
        else {
            return Ok(None);
        };
        self.rest = rest;
        self.scoped(|parser| {
            let parameters = parser.listed(")", |parser| {
                let declared = parser.declared_type().ok_or_else(|| parser.unexpected())?;
                parser.declare(declared)
            })?;
            let body = parser.braced()?;
            let function = Function { parameters, result, body, slots: parser.slots };
            Ok(Some(((*name).to_owned(), function)))
        })
    }

    /// Up to a closing brace, or the end.
    pub(super) fn statements(&mut self) -> Result<Block> {
        let mut block = Block::new();
        while !self.rest.is_empty() && !self.is_next("}") {
            if !self.take(";") {
                block.push((self.offset(), self.statement()?));
            }
        }
        Ok(block)
    }

    pub(super) fn braced(&mut self) -> Result<Block> {
        self.expect("{")?;
        let block = self.scoped(Parser::statements)?;
        self.expect("}").map(|()| block)
    }

    /// In braces, or a single statement.
    fn block(&mut self) -> Result<Block> {
        if self.is_next("{") {
            return self.braced();
        }
        if self.take(";") {
            return Ok(Block::new());
        }
        self.scoped(|parser| Ok(vec![(parser.offset(), parser.statement()?)]))
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.take("if") {
            return self.conditional();
        }
        if self.take("for") {
            return self.scoped(Parser::for_loop);
        }
        if self.take("while") {
            let condition = self.condition()?;
            return self.repetition(Block::new(), condition, None);
        }
        if self.take("try") {
            return self.attempt();
        }
        let statement = self.simple_statement()?;
        // The last one in a block needs no semicolon.
        if !self.rest.is_empty() && !self.is_next("}") {
            self.expect(";")?;
        }
        Ok(statement)
    }

    fn simple_statement(&mut self) -> Result<Statement> {
        if (self.is_next("break") || self.is_next("continue")) && self.loops == 0 {
            return Err(self.error("[break] and [continue] belong in a loop"));
        }
        self.exits += usize::from(["break", "return", "throw"].iter().any(|it| self.is_next(it)));
        Ok(if self.take("break") {
            Statement::Break
        } else if self.take("continue") {
            Statement::Continue
        } else if self.take("return") {
            let is_bare = self.rest.is_empty() || self.is_next(";") || self.is_next("}");
            Statement::Return(if is_bare { NOTHING } else { self.expression()? })
        } else if self.take("throw") {
            self.expect("new")?;
            let class = self.name()?.to_owned();
            Statement::Throw { class, message: self.arguments()?.pop().unwrap_or(NOTHING) }
        } else if self.take("do") {
            let body = self.loop_body()?;
            self.expect("while")?;
            let (start, condition) = (Block::new(), self.condition()?);
            Statement::Loop(Box::new(Loop {
                start,
                condition,
                tests_first: false,
                step: None,
                body,
            }))
        } else {
            self.declaration_or_expression()?
        })
    }

    fn declaration_or_expression(&mut self) -> Result<Statement> {
        let Some(declared) = self.declared_type() else {
            return self.expression().map(Statement::Expression);
        };
        let mut variables = Vec::new();
        while variables.is_empty() || self.take(",") {
            let variable = self.declare(declared)?;
            variables.push((variable, self.take("=").then(|| self.expression()).transpose()?));
        }
        Ok(Statement::Declare(variables))
    }

    fn condition(&mut self) -> Result<Expression> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")").map(|()| condition)
    }

    fn conditional(&mut self) -> Result<Statement> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.condition()?, self.block()?));
            if !self.take("else") {
                return Ok(Statement::If { branches, otherwise: Block::new() });
            }
            if !self.take("if") {
                return Ok(Statement::If { branches, otherwise: self.block()? });
            }
        }
    }

    fn for_loop(&mut self) -> Result<Statement> {
        self.expect("(")?;
        let (declared, after_type) = self.type_in(self.rest).unwrap_or((Type::Any, self.rest));
        if let [Token::Name(_), Token::Symbol(":") | Token::Name("in"), ..] = after_type {
            self.rest = after_type;
            let variable = self.declare(declared)?;
            self.rest = &self.rest[1..];
            let items = self.expression()?;
            self.expect(")")?;
            return Ok(Statement::ForEach { variable, items, body: self.loop_body()? });
        }
        let mut start = Block::new();
        if !self.is_next(";") {
            start.push((self.offset(), self.declaration_or_expression()?));
        }
        self.expect(";")?;
        let condition = if self.is_next(";") { ALWAYS } else { self.expression()? };
        self.expect(";")?;
        let step = (!self.is_next(")")).then(|| self.expression()).transpose()?;
        self.expect(")")?;
        self.repetition(start, condition, step)
    }

    fn repetition(
        &mut self,
        start: Block,
        condition: Expression,
        step: Option<Expression>,
    ) -> Result<Statement> {
        let exits = self.exits;
        let body = self.loop_body()?;
        if matches!(condition, Expression::Literal(Value::Boolean(true))) && self.exits == exits {
            return Err(self.error("no paths escape from while loop"));
        }
        Ok(Statement::Loop(Box::new(Loop { start, condition, tests_first: true, step, body })))
    }

    fn loop_body(&mut self) -> Result<Block> {
        self.loops += 1;
        let body = self.block();
        self.loops -= 1;
        body
    }

    fn attempt(&mut self) -> Result<Statement> {
        let (body, mut handlers) = (self.braced()?, Vec::new());
        while handlers.is_empty() || self.is_next("catch") {
            self.expect("catch")?;
            self.expect("(")?;
            handlers.push(self.scoped(|parser| {
                let (class, variable) = (parser.name()?.to_owned(), parser.declare(Type::Any)?);
                parser.expect(")")?;
                Ok(Handler { class, variable, body: parser.braced()? })
            })?);
        }
        Ok(Statement::Try { body, handlers })
    }
}
