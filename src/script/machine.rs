//! Runs a program by walking its tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fault::{Outcome, exhausted, illegal, throw};
use super::heap::{Heap, Key, Members, Object};
use super::operators::Unary;
use super::tree::{
    Access, Assignment, Block, Expression, Function, Global, Handler, Language, Link, Loop,
    Program, Statement, Step, Target, Variable,
};
use super::types::Type;
use super::value::{Handle, Special, Value};
use super::{Inputs, library};
use crate::error::{Error, ErrorKind, Result};

/// Of expressions, blocks and calls within each other. It bounds the machine's own recursion.
const MAX_DEPTH: usize = 256;
const STEPS_BETWEEN_CHECKS: usize = 4096;

pub(super) struct Machine<'a> {
    pub heap: &'a mut Heap,
    pub inputs: &'a Inputs<'a>,
    /// By its list: the map whose `values` or `entrySet` a view is, and which of the two.
    pub map_views: BTreeMap<Handle, (Handle, &'static str)>,
    program: &'a Program,
    params: Value,
    /// Those of the function that runs.
    variables: Vec<Value>,
    depth: usize,
    next_check: usize,
    /// Of the latest statement.
    offset: usize,
}

/// How a statement ends.
enum Flow {
    /// With its value, which is the script's if nothing follows.
    Next(Value),
    Break,
    Continue,
    Return(Value),
}

impl<'a> Machine<'a> {
    pub fn run(
        program: &'a Program,
        heap: &'a mut Heap,
        params: Value,
        inputs: &'a Inputs<'a>,
    ) -> Result<Value> {
        heap.reset_steps();
        let (variables, next_check) = (Vec::new(), STEPS_BETWEEN_CHECKS);
        let mut machine = Machine {
            heap,
            inputs,
            map_views: BTreeMap::new(),
            program,
            params,
            variables,
            depth: 0,
            next_check,
            offset: 0,
        };
        let outcome = machine.add_params().and_then(|()| machine.enter(&program.main, vec![], &[]));
        outcome.map_err(|fault| match Error::from(fault) {
            error if error.kind() == ErrorKind::Script => {
                error.in_script(&program.source, machine.offset)
            }
            error => error,
        })
    }

    fn add_params(&mut self) -> Outcome<()> {
        let document = self.inputs.doc.filter(|_| self.program.source.contains("_source"));
        let Value::Map(own) = self.params else { return Ok(()) };
        if document.is_none() && self.inputs.variables.is_empty() {
            return Ok(());
        }
        let mut members = self.heap.map(own).clone();
        members.extend(self.inputs.variables.iter().map(|(name, it)| ((*name).into(), it.clone())));
        if let Some(document) = document {
            members.insert("_source".into(), self.heap.parse(&document.source()?)?);
        }
        self.params = self.heap.new_map(members)?;
        Ok(())
    }

    /// Calls a lambda.
    pub fn invoke(&mut self, lambda: &Value, arguments: &[Value]) -> Outcome<Value> {
        if let Value::Object(object) = lambda
            && let Object::Closure(function, captured) = self.heap.object(*object)
        {
            let (function, captured) = (function.clone(), captured.clone());
            return self.enter(&function, captured, arguments);
        }
        lambda.is_not("a function")
    }

    fn enter(
        &mut self,
        function: &Function,
        mut variables: Vec<Value>,
        arguments: &[Value],
    ) -> Outcome<Value> {
        let (wanted, given) = (function.parameters.len(), arguments.len());
        if wanted != given {
            return illegal(format!("a function of {wanted} parameters is given {given}"));
        }
        variables.resize(function.slots.max(variables.len()), Value::Null);
        self.heap.spend_steps(variables.len() / 4)?;
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            variables[parameter.slot] = parameter.declared.accept(argument.clone())?;
        }
        let outer = std::mem::replace(&mut self.variables, variables);
        let flow = self.block(&function.body);
        self.variables = outer;
        match flow? {
            Flow::Next(value) | Flow::Return(value) => function.result.accept(value),
            Flow::Break | Flow::Continue => Ok(Value::Null),
        }
    }

    /// Counts a step, and a level of recursion for as long as `work` runs.
    fn within<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.heap.spend_steps(1)?;
        if self.heap.steps() >= self.next_check {
            self.next_check = self.heap.steps() + STEPS_BETWEEN_CHECKS;
            self.inputs.check.map(|check| check()).transpose()?;
        }
        if self.depth == MAX_DEPTH {
            return exhausted(format!(
                "a depth of {MAX_DEPTH} for calls and what is nested in them"
            ));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    fn block(&mut self, block: &Block) -> Outcome<Flow> {
        self.within(|machine| {
            let mut flow = Flow::Next(Value::Null);
            for (offset, statement) in block {
                machine.offset = *offset;
                flow = machine.statement(statement)?;
                if !matches!(flow, Flow::Next(_)) {
                    break;
                }
            }
            Ok(flow)
        })
    }

    fn statement(&mut self, statement: &Statement) -> Outcome<Flow> {
        match statement {
            Statement::Expression(expression) => self.evaluate(expression).map(Flow::Next),
            Statement::Declare(variables) => self.declare(variables),
            Statement::If { branches, otherwise } => self.branch(branches, otherwise),
            Statement::Loop(repetition) => self.repeat(repetition),
            Statement::ForEach { variable, items, body } => self.for_each(*variable, items, body),
            Statement::Try { body, handlers } => self.attempt(body, handlers),
            Statement::Throw { class, message } => {
                let message = self.evaluate(message)?;
                throw(class, self.heap.display(&message)?)
            }
            Statement::Return(value) => self.evaluate(value).map(Flow::Return),
            Statement::Break => Ok(Flow::Break),
            Statement::Continue => Ok(Flow::Continue),
        }
    }

    fn declare(&mut self, variables: &[(Variable, Option<Expression>)]) -> Outcome<Flow> {
        for (Variable { slot, declared }, value) in variables {
            self.variables[*slot] = match value {
                Some(value) => declared.accept(self.evaluate(value)?)?,
                None => declared.zero(),
            };
        }
        Ok(Flow::Next(Value::Null))
    }

    fn branch(&mut self, branches: &[(Expression, Block)], otherwise: &Block) -> Outcome<Flow> {
        for (condition, block) in branches {
            if self.holds(condition)? {
                return self.block(block);
            }
        }
        self.block(otherwise)
    }

    fn repeat(&mut self, repetition: &Loop) -> Outcome<Flow> {
        let Loop { start, condition, tests_first, step, body } = repetition;
        self.block(start)?;
        let mut goes_on = !tests_first || self.holds(condition)?;
        while goes_on {
            match self.block(body)? {
                Flow::Break => break,
                done @ Flow::Return(_) => return Ok(done),
                Flow::Next(_) | Flow::Continue => {}
            }
            step.as_ref().map(|step| self.evaluate(step)).transpose()?;
            goes_on = self.holds(condition)?;
        }
        Ok(Flow::Next(Value::Null))
    }

    fn for_each(&mut self, variable: Variable, items: &Expression, body: &Block) -> Outcome<Flow> {
        let items = self.evaluate(items)?;
        for item in self.heap.items(&items)? {
            self.variables[variable.slot] = variable.declared.cast(item)?;
            match self.block(body)? {
                Flow::Break => break,
                done @ Flow::Return(_) => return Ok(done),
                Flow::Next(_) | Flow::Continue => {}
            }
        }
        Ok(Flow::Next(Value::Null))
    }

    fn attempt(&mut self, body: &Block, handlers: &[Handler]) -> Outcome<Flow> {
        self.block(body).or_else(|fault| {
            let caught = handlers.iter().find_map(|it| Some((it, fault.caught_as(&it.class)?)));
            let Some((handler, message)) = caught else { return Err(fault) };
            self.variables[handler.variable.slot] = Special::Exception(message.into()).into();
            self.block(&handler.body)
        })
    }

    fn holds(&mut self, condition: &Expression) -> Outcome<bool> {
        let value = self.evaluate(condition)?;
        self.program.truth(&value)
    }

    fn evaluate(&mut self, expression: &Expression) -> Outcome<Value> {
        let value = self.within(|machine| machine.compute(expression))?;
        Ok(self.in_language(value))
    }

    fn in_language(&self, value: Value) -> Value {
        match (self.program.language, value) {
            (Language::Expression, Value::Boolean(flag)) => Value::Double(flag.into()),
            (Language::Expression, Value::Int(number)) => Value::Double(number.into()),
            (Language::Expression, Value::Long(number)) => Value::Double(number as f64),
            (_, value) => value,
        }
    }

    fn evaluate_all(&mut self, expressions: &[Expression]) -> Outcome<Vec<Value>> {
        let mut values = Vec::with_capacity(expressions.len());
        for expression in expressions {
            values.push(self.evaluate(expression)?);
        }
        Ok(values)
    }

    fn compute(&mut self, expression: &Expression) -> Outcome<Value> {
        match expression {
            Expression::Literal(value) => Ok(value.clone()),
            Expression::Variable(variable) => Ok(self.variables[variable.slot].clone()),
            Expression::Global(global) => self.global(*global),
            Expression::List(items) => {
                self.evaluate_all(items).and_then(|it| self.heap.new_list(it))
            }
            Expression::Map(entries) => self.map(entries),
            Expression::Array(element, length) => self.array(*element, length),
            Expression::Unary(Unary::Not, operand) => self.holds(operand).map(|it| (!it).into()),
            Expression::Unary(operator, operand) => operator.apply(&self.evaluate(operand)?),
            Expression::Cast(wanted, operand) => wanted.cast(self.evaluate(operand)?),
            Expression::Chain(first, links) => self.chain(first, links),
            Expression::Path(first, steps) => self.path(first, steps),
            Expression::Choice(parts) => {
                let chosen = if self.holds(&parts[0])? { 1 } else { 2 };
                self.evaluate(&parts[chosen])
            }
            Expression::Fallback(parts) => match self.evaluate(&parts[0])? {
                Value::Null => self.evaluate(&parts[1]),
                value => Ok(value),
            },
            Expression::Assignment(assignment) => self.assign(assignment),
            Expression::Call { class, name, arguments } => self.call(class, name, arguments),
            Expression::Lambda(function) => self.closure(function),
        }
    }

    fn global(&self, global: Global) -> Outcome<Value> {
        let inputs = self.inputs;
        let (name, value) = match global {
            Global::Params => return Ok(self.params.clone()),
            Global::Ctx => ("ctx", inputs.ctx.clone()),
            Global::Doc => ("doc", inputs.doc.map(|_| Value::Doc)),
            Global::Score => ("_score", inputs.score.map(Value::Double)),
            Global::Value => ("_value", inputs.value.clone()),
        };
        value.map_or_else(|| illegal(format!("this kind of script has no [{name}]")), Ok)
    }

    fn map(&mut self, entries: &[[Expression; 2]]) -> Outcome<Value> {
        let mut members = Members::new();
        for [key, value] in entries {
            members.insert(Key::of(&self.evaluate(key)?)?, self.evaluate(value)?);
        }
        self.heap.new_map(members)
    }

    fn array(&mut self, element: Type, length: &Expression) -> Outcome<Value> {
        let Ok(length) = usize::try_from(self.evaluate(length)?.long()?) else {
            return throw("NegativeArraySizeException", "an array's length is negative");
        };
        let list = self.heap.hold_list(Vec::new())?;
        self.heap.list_mut(list, length)?.resize(length, element.zero());
        Ok(Value::List(list))
    }

    fn closure(&mut self, function: &Arc<Function>) -> Outcome<Value> {
        self.heap.new_object(Object::Closure(function.clone(), self.variables.clone()))
    }

    fn chain(&mut self, first: &Expression, links: &[Link]) -> Outcome<Value> {
        let mut value = self.evaluate(first)?;
        for link in links {
            let result = match link {
                Link::And(right) => (self.program.truth(&value)? && self.holds(right)?).into(),
                Link::Or(right) => (self.program.truth(&value)? || self.holds(right)?).into(),
                Link::InstanceOf(wanted) => wanted.includes(&value).into(),
                Link::Apply(operator, right) => {
                    let right = self.evaluate(right)?;
                    operator.apply(self.heap, &value, &right)?
                }
            };
            value = self.in_language(result);
        }
        Ok(value)
    }

    fn path(&mut self, first: &Expression, steps: &[Step]) -> Outcome<Value> {
        let mut value = self.evaluate(first)?;
        for Step { access, tolerates_null } in steps {
            self.heap.spend_steps(1)?;
            value = match access {
                _ if *tolerates_null && value.is_null() => continue,
                Access::Property(name) => self.property(&value, name)?,
                Access::Element(key) => {
                    let key = self.evaluate(key)?;
                    self.element(&value, &key)?
                }
                Access::Method(name, arguments) => {
                    let arguments = self.evaluate_all(arguments)?;
                    self.within(|machine| machine.method(&value, name, &arguments))?
                }
            };
        }
        Ok(value)
    }

    fn assign(&mut self, assignment: &Assignment) -> Outcome<Value> {
        let Assignment { target, operator, value, yields_old } = assignment;
        let (holder, key) = match target {
            Target::Variable(_) => (Value::Null, Value::Null),
            Target::Element { holder, key } => (self.evaluate(holder)?, self.evaluate(key)?),
        };
        let old = match (target, operator) {
            (_, None) => Value::Null,
            (Target::Variable(variable), _) => self.variables[variable.slot].clone(),
            (Target::Element { .. }, _) => self.element(&holder, &key)?,
        };
        let mut new = self.evaluate(value)?;
        if let Some(operator) = operator {
            // As in Java, the result keeps the type of what it replaces.
            new = Type::of(&old).cast(operator.apply(self.heap, &old, &new)?)?;
        }
        match target {
            Target::Variable(Variable { slot, declared }) => {
                new =
                    if operator.is_some() { declared.cast(new)? } else { declared.accept(new)? };
                self.variables[*slot] = new.clone();
            }
            Target::Element { .. } => self.set_element(&holder, &key, new.clone())?,
        }
        Ok(if *yields_old { old } else { new })
    }

    fn call(&mut self, class: &str, name: &str, arguments: &[Expression]) -> Outcome<Value> {
        let (arguments, program) = (self.evaluate_all(arguments)?, self.program);
        let is_meant = |(own_name, function): &&(String, Function)| {
            class.is_empty() && own_name == name && function.parameters.len() == arguments.len()
        };
        match program.functions.iter().find(is_meant) {
            Some((_, function)) => self.enter(function, Vec::new(), &arguments),
            None => library::call(self, class, name, &arguments),
        }
    }
}
