//! A parsed script.
//!
//! Runs of operators, of dots and of `else if` are lists, so the tree is only as deep as the
//! source is nested.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fault::Outcome;
use super::operators::{Operator, Unary};
use super::types::Type;
use super::value::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Language {
    #[default]
    Painless,
    /// Lucene's expressions, in which parameters are bare names and all values are doubles.
    Expression,
}

pub(super) struct Program {
    pub source: String,
    pub language: Language,
    pub functions: Vec<(String, Function)>,
    pub main: Function,
    /// Those that it names.
    pub globals: BTreeSet<Global>,
    pub is_volatile: bool,
}

impl Program {
    pub fn truth(&self, value: &Value) -> Outcome<bool> {
        match (self.language, value) {
            (Language::Expression, Value::Double(number)) => Ok(*number != 0.0),
            _ => value.boolean(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Global {
    Params,
    Ctx,
    Doc,
    Score,
    Value,
}

/// A lambda is one too. It starts with a copy of the variables around it.
pub(super) struct Function {
    pub parameters: Vec<Variable>,
    pub result: Type,
    pub body: Block,
    /// One more than the highest slot that it uses.
    pub slots: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub slot: usize,
    pub declared: Type,
}

/// Each statement with its offset in the source.
pub(super) type Block = Vec<(usize, Statement)>;

pub(super) enum Statement {
    Expression(Expression),
    Declare(Vec<(Variable, Option<Expression>)>),
    If { branches: Vec<(Expression, Block)>, otherwise: Block },
    Loop(Box<Loop>),
    ForEach { variable: Variable, items: Expression, body: Block },
    Try { body: Block, handlers: Vec<Handler> },
    Throw { class: String, message: Expression },
    Return(Expression),
    Break,
    Continue,
}

pub(super) struct Loop {
    pub start: Block,
    pub condition: Expression,
    /// False for `do`.
    pub tests_first: bool,
    pub step: Option<Expression>,
    pub body: Block,
}

pub(super) struct Handler {
    pub class: String,
    pub variable: Variable,
    pub body: Block,
}

pub(super) enum Expression {
    Literal(Value),
    Variable(Variable),
    Global(Global),
    List(Vec<Expression>),
    Map(Vec<[Expression; 2]>),
    /// Of this length, and filled with the type's zero.
    Array(Type, Box<Expression>),
    Unary(Unary, Box<Expression>),
    Cast(Type, Box<Expression>),
    /// Applied from left to right.
    Chain(Box<Expression>, Vec<Link>),
    Path(Box<Expression>, Vec<Step>),
    /// A condition and its two branches.
    Choice(Box<[Expression; 3]>),
    /// The first, or the second where that is null.
    Fallback(Box<[Expression; 2]>),
    Assignment(Box<Assignment>),
    /// A constructor's name is `new`. Without a class, it is the script's own or a built-in one.
    Call {
        class: &'static str,
        name: String,
        arguments: Vec<Expression>,
    },
    Lambda(Arc<Function>),
}

pub(super) enum Link {
    And(Expression),
    Or(Expression),
    Apply(Operator, Expression),
    InstanceOf(Type),
}

pub(super) struct Step {
    pub access: Access,
    /// `?.` gives null for null.
    pub tolerates_null: bool,
}

pub(super) enum Access {
    Property(Arc<str>),
    Element(Expression),
    Method(String, Vec<Expression>),
}

pub(super) struct Assignment {
    pub target: Target,
    /// As in `+=`.
    pub operator: Option<Operator>,
    pub value: Expression,
    /// As `i++` does.
    pub yields_old: bool,
}

pub(super) enum Target {
    Variable(Variable),
    Element { holder: Expression, key: Expression },
}
