//! What operators work on: literals, names, calls and lambdas.

use std::sync::Arc;

use super::Parser;
use crate::error::Result;
use crate::script::fault::compile_error;
use crate::script::library;
use crate::script::tokens::Token;
use crate::script::tree::{
    Access, Expression, Function, Global, Language, Statement, Step, Variable,
};
use crate::script::types::{self, Type};

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Result<Expression> {
        if self.is_lambda_next() {
            return self.scoped(Parser::lambda);
        }
        if let [Token::Literal(value), rest @ ..] = self.rest {
            self.rest = rest;
            return Ok(Expression::Literal(value.clone()));
        }
        if self.take("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        if self.take("[") {
            return self.collection();
        }
        if self.take("new") {
            return self.construction();
        }
        self.named()
    }

    fn named(&mut self) -> Result<Expression> {
        let (offset, name) = (self.offset(), self.name()?);
        let is_expression = self.language == Language::Expression;
        if self.is_next("(") {
            return match name {
                "ln" if is_expression => self.call("Math", "log"),
                _ => self.call(if is_expression { "Math" } else { "" }, name),
            };
        }
        if let Some(variable) = self.variable(name) {
            return Ok(Expression::Variable(variable));
        }
        if let Some(class) = types::class(name) {
            return self.static_member(class);
        }
        let global = match name {
            "doc" => Global::Doc,
            "_score" => Global::Score,
            _ if is_expression => {
                let step = Step { access: Access::Property(name.into()), tolerates_null: false };
                return Ok(Expression::Path(
                    Box::new(Expression::Global(Global::Params)),
                    vec![step],
                ));
            }
            "params" => Global::Params,
            "ctx" => Global::Ctx,
            "_value" => Global::Value,
            _ => {
                let why = format!("cannot resolve symbol [{name}], or Keelson does not support it");
                return Err(compile_error(self.source, offset, why));
            }
        };
        self.globals.insert(global);
        Ok(Expression::Global(global))
    }

    fn static_member(&mut self, class: &'static str) -> Result<Expression> {
        if self.take("::") {
            return self.method_reference(class);
        }
        self.expect(".")?;
        let name = self.name()?;
        if self.is_next("(") {
            return self.call(class, name);
        }
        let unknown = || self.error(format!("Keelson does not support the field [{class}.{name}]"));
        library::constant(class, name).map(Expression::Literal).ok_or_else(unknown)
    }

    fn call(&mut self, class: &'static str, name: &str) -> Result<Expression> {
        self.is_volatile |= library::is_volatile(class, name);
        Ok(Expression::Call { class, name: name.to_owned(), arguments: self.arguments()? })
    }

    fn construction(&mut self) -> Result<Expression> {
        let name = self.name()?;
        let unknown = || self.error(format!("Keelson does not support the type [{name}]"));
        let (class, element) = types::class(name).zip(Type::named(name)).ok_or_else(unknown)?;
        if !self.take("[") {
            return self.call(class, "new");
        }
        if self.take("]") {
            self.expect("{")?;
            let cast =
                |parser: &mut Self| Ok(Expression::Cast(element, parser.expression()?.into()));
            return self.listed("}", cast).map(Expression::List);
        }
        let length = self.expression()?;
        self.expect("]").map(|()| Expression::Array(element, Box::new(length)))
    }

    /// After the opening bracket of a list or a map.
    fn collection(&mut self) -> Result<Expression> {
        if self.take(":") {
            return self.expect("]").map(|()| Expression::Map(Vec::new()));
        }
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        self.listed("]", |parser| {
            let first = parser.expression()?;
            if !entries.is_empty() || (items.is_empty() && parser.is_next(":")) {
                parser.expect(":")?;
                entries.push([first, parser.expression()?]);
            } else {
                items.push(first);
            }
            Ok(())
        })?;
        Ok(if entries.is_empty() { Expression::List(items) } else { Expression::Map(entries) })
    }

    fn is_lambda_next(&self) -> bool {
        let is_parameter = |token: &&Token| matches!(token, Token::Name(_) | Token::Symbol(","));
        match self.rest {
            [Token::Name(_), Token::Symbol("->"), ..] => true,
            [Token::Symbol("("), rest @ ..] => {
                let after = &rest[rest.iter().take_while(is_parameter).count()..];
                matches!(after, [Token::Symbol(")"), Token::Symbol("->"), ..])
            }
            _ => false,
        }
    }

    fn lambda(&mut self) -> Result<Expression> {
        let parameter = |parser: &mut Self| {
            let declared = parser.declared_type().unwrap_or(Type::Any);
            parser.declare(declared)
        };
        let parameters =
            if self.take("(") { self.listed(")", parameter)? } else { vec![parameter(self)?] };
        self.expect("->")?;
        let outer_loops = std::mem::take(&mut self.loops);
        let body = match self.is_next("{") {
            true => self.braced()?,
            false => vec![(self.offset(), Statement::Return(self.expression()?))],
        };
        self.loops = outer_loops;
        let function = Function { parameters, result: Type::Any, body, slots: self.slots };
        Ok(Expression::Lambda(Arc::new(function)))
    }

    /// `String::trim` is `it -> it.trim()`, and `Integer::compare` is `(a, b) -> Integer.compare(a, b)`.
    fn method_reference(&mut self, class: &'static str) -> Result<Expression> {
        let (offset, name) = (self.offset(), self.name()?.to_owned());
        let is_static = name.starts_with("parse")
            || matches!(name.as_str(), "valueOf" | "compare" | "sum" | "max" | "min")
            || class == "Math";
        let takes_two = name.starts_with("compare") || matches!(&*name, "sum" | "max" | "min");
        let (first, count) = (self.variables.len(), 1 + usize::from(takes_two));
        let parameters: Vec<_> =
            (first..first + count).map(|slot| Variable { slot, declared: Type::Any }).collect();
        let mut arguments: Vec<_> = parameters.iter().copied().map(Expression::Variable).collect();
        let call = if is_static {
            Expression::Call { class, name, arguments }
        } else {
            let receiver = Box::new(arguments.remove(0));
            let access = Access::Method(name, arguments);
            Expression::Path(receiver, vec![Step { access, tolerates_null: false }])
        };
        let body = vec![(offset, Statement::Return(call))];
        let function = Function { parameters, result: Type::Any, body, slots: first + count };
        Ok(Expression::Lambda(Arc::new(function)))
    }
}
