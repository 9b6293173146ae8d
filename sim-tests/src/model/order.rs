//! Searches for an order of one document's requests that explains their answers.
//!
//! This is a check of linearizability, with one addition. A write that is not yet durable can be
//! read and then undone by a crash, so the state is a stack of registers of which a crash may pop
//! some. A durable write makes all before it durable, as it does in a log.

use std::collections::BTreeSet;
use std::time::Duration;

use super::register::{Answer, Effect, Found, Register, Write};
use super::{Query, Source, Span};

/// A request, as far as it concerns one document. It takes effect at one moment of its span.
#[derive(Debug)]
pub struct Step<'a> {
    pub span: Span,
    pub action: Action<'a>,
}

#[derive(Debug)]
pub enum Action<'a> {
    Write {
        write: &'a Write,
        answer: Answer,
        decay: Decay,
    },
    DeleteIndex {
        acknowledged: bool,
    },
    Get(Option<&'a Found>),
    /// `after` are the steps that asked for a refresh and were answered before the search.
    Search {
        query: &'a Query,
        hit: Option<&'a Source>,
        after: Vec<usize>,
    },
}

/// From when a write's traces may vanish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decay {
    /// The write as a whole. Never, if it is durable.
    pub undone_from: Option<Duration>,
    /// The version that it leaves behind if it is a delete.
    pub forgotten_from: Duration,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    done: Vec<bool>,
    /// Oldest first. When it is empty, the document was never written.
    stack: Vec<(Register, Decay)>,
}

/// Fails with the step that the longest order could not get past.
pub fn find(id: &str, steps: &[Step<'_>]) -> Result<(), usize> {
    let mut untried = vec![State { done: vec![false; steps.len()], stack: Vec::new() }];
    let mut tried = BTreeSet::new();
    let mut furthest = (Duration::ZERO, 0);
    while let Some(mut state) = untried.pop() {
        state.take_reads(id, steps);
        let Some(deadline) = state.deadline(steps) else {
            return Ok(());
        };
        furthest = furthest.max(deadline);
        if !tried.contains(&state) {
            state.push_successors(steps, deadline.0, &mut untried);
            tried.insert(state);
        }
    }
    Err(furthest.1)
}

impl State {
    fn register(&self) -> Register {
        self.stack.last().map(|(register, _)| register.clone()).unwrap_or_default()
    }

    /// When the first open step ends, and which it is. No step that starts later can be next.
    fn deadline(&self, steps: &[Step<'_>]) -> Option<(Duration, usize)> {
        (0..steps.len())
            .filter(|step| !self.done[*step])
            .map(|step| (steps[step].span.end, step))
            .min()
    }

    fn candidates(&self, steps: &[Step<'_>], deadline: Duration) -> Vec<usize> {
        let may_be_next = |step: &usize| !self.done[*step] && steps[*step].span.start <= deadline;
        (0..steps.len()).filter(may_be_next).collect()
    }

    /// A read changes nothing, so there is no harm in placing it as soon as it fits.
    fn take_reads(&mut self, id: &str, steps: &[Step<'_>]) {
        let register = self.register();
        while let Some((deadline, _)) = self.deadline(steps) {
            let mut reads = self.candidates(steps, deadline);
            reads.retain(|step| match &steps[*step].action {
                Action::Get(found) => register.shows(*found),
                Action::Search { query, hit, after } => {
                    after.iter().all(|write| self.done[*write])
                        && register.source.as_ref().filter(|it| query.matches(id, it)) == *hit
                }
                _ => false,
            });
            if reads.is_empty() {
                return;
            }
            reads.into_iter().for_each(|read| self.done[read] = true);
        }
    }

    /// The likelier successors come last, since they are tried first.
    fn push_successors(&self, steps: &[Step<'_>], deadline: Duration, successors: &mut Vec<State>) {
        let mut registers = vec![self.register()];
        if let Some((register, decay)) = self.stack.last() {
            if decay.undone_from.is_some_and(|from| from <= deadline) {
                let mut undone = self.clone();
                undone.stack.pop();
                successors.push(undone);
            }
            if register.source.is_none() && decay.forgotten_from <= deadline {
                registers.push(Register { version: None, ..register.clone() });
            }
        }

        for step in self.candidates(steps, deadline).into_iter().rev() {
            let mut unchanged = self.clone();
            unchanged.done[step] = true;
            match steps[step].action {
                Action::Write { write, answer, decay } => {
                    let effects = registers.iter().filter_map(|it| it.apply(write, answer));
                    successors.extend(effects.map(|effect| unchanged.clone().after(effect, decay)));
                    successors.extend((answer == Answer::Unknown).then_some(unchanged));
                }
                Action::DeleteIndex { acknowledged } => {
                    successors.push(State { done: unchanged.done.clone(), stack: Vec::new() });
                    successors.extend((!acknowledged).then_some(unchanged));
                }
                Action::Get(_) | Action::Search { .. } => {}
            }
        }
    }

    fn after(mut self, effect: Effect, decay: Decay) -> State {
        if let Effect::Becomes(register) = effect {
            if decay.undone_from.is_none() {
                self.stack.clear();
            }
            self.stack.push((register, decay));
        }
        self
    }
}
