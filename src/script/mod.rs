//! Scripts in the part of Painless that people write.
//!
//! ```text
//! source -> tokens -> tree -> machine -> library
//!                                \-> heap
//! ```
//!
//! Types are checked as the script runs, not before. Lists and maps live on a [`Heap`] that is
//! dropped as a whole, so a script may build cycles and leak nothing. A run has budgets for steps,
//! depth and memory, and sees nothing but its [`Inputs`].

mod definition;
mod display;
mod edit;
mod fault;
mod heap;
mod json;
mod library;
mod machine;
mod operators;
mod parser;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;
mod types;
mod value;

use std::sync::Arc;

pub(crate) use self::definition::{Script, StoredScript, fill_in_stored};
pub(crate) use self::edit::{Draft, Edited, Op};
pub(crate) use self::heap::{Heap, Key};
use self::machine::Machine;
use self::tree::Program;
pub(crate) use self::value::Value;
use crate::error::Result;

/// All that a script sees besides its own `params`.
#[derive(Default)]
pub(crate) struct Inputs<'a> {
    pub ctx: Option<Value>,
    pub doc: Option<&'a dyn Fields>,
    pub score: Option<f64>,
    /// `_value`
    pub value: Option<Value>,
    /// Added to `params`.
    pub variables: &'a [(&'a str, Value)],
    pub now_millis: i64,
    /// Asked every few thousand steps whether to go on.
    pub check: Option<&'a dyn Fn() -> Result<()>>,
}

/// The document that `doc` stands for.
pub(crate) trait Fields {
    fn is_mapped(&self, field: &str) -> bool;

    /// In rising order.
    fn values(&self, field: &str) -> Result<Vec<Value>>;

    fn source(&self) -> Result<bytes::Bytes>;
}

impl Script {
    /// Runs once, on a heap that holds its inputs.
    pub fn run(&self, heap: &mut Heap, inputs: &Inputs) -> Result<Value> {
        let params = heap.load_members(self.params())?;
        Machine::run(self.program()?, heap, params, inputs)
    }

    /// As [`Script::run`], for a script that says yes or no and may change nothing.
    pub fn test(&self, heap: &mut Heap, inputs: &Inputs) -> Result<bool> {
        heap.protect();
        let verdict = self.run(heap, inputs);
        heap.rewind();
        heap.unprotect();
        self.program()?.truth(&verdict?).map_err(Into::into)
    }
}

/// Runs a script for many documents or buckets, and loads its `params` only once.
pub(crate) struct Runner {
    program: Arc<Program>,
    heap: Heap,
    params: Value,
}

impl Runner {
    pub fn new(script: &Script) -> Result<Runner> {
        let mut heap = Heap::default();
        let params = heap.load_members(script.params())?;
        heap.protect();
        Ok(Runner { program: script.program()?.clone(), heap, params })
    }

    /// A list or map in the result is on [`Runner::heap`] until the next run.
    pub fn run(&mut self, inputs: &Inputs) -> Result<Value> {
        self.heap.rewind();
        Machine::run(&self.program, &mut self.heap, self.params.clone(), inputs)
    }

    pub fn test(&mut self, inputs: &Inputs) -> Result<bool> {
        let verdict = self.run(inputs)?;
        Ok(self.program.truth(&verdict)?)
    }

    pub fn heap(&mut self) -> &mut Heap {
        &mut self.heap
    }
}
