//! Searches for an order of one document's requests that explains their answers.
//!
//! This is a check of linearizability, with one addition. A write that is not yet durable can be
//! read and then undone by a crash, so the search also guesses which earlier state a crash would
//! fall back to. A durable write makes all before it durable, as it does in a log.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use super::register::{Answer, Effect, Found, Register, Write};
use super::{Query, Source, Span};

/// The search is exponential in the writes that are open at once. Beyond this, a run fails.
const MAX_STATES: usize = 300_000;
/// Of discarded writes to one document. A read of a longer one would be a false alarm.
const LONGEST_BRANCH: usize = 4;

/// A request, as far as it concerns one document. It takes effect at one moment of its span.
#[derive(Debug)]
pub struct Step<'a> {
    pub span: Span,
    /// Steps that come first even where their spans would allow otherwise.
    pub after: Vec<usize>,
    /// For a read: writes that it may have seen on a branch of the history that was then dropped.
    pub discarded: Vec<usize>,
    pub action: Action<'a>,
}

impl Action<'_> {
    /// Whether it got no answer, and so may never have happened.
    pub fn is_optional(&self) -> bool {
        matches!(
            self,
            Action::Write { answer: Answer::Unknown, .. }
                | Action::DeleteIndex { acknowledged: false }
        )
    }

    fn reads(&self, id: &str, register: &Register) -> bool {
        match self {
            Action::Get(found) => register.shows(*found),
            Action::Search { query, hit } => {
                register.source.as_ref().filter(|it| query.matches(id, it)) == *hit
            }
            Action::Write { .. } | Action::DeleteIndex { .. } => false,
        }
    }
}

#[derive(Debug)]
pub enum Action<'a> {
    Write { write: &'a Write, answer: Answer, decay: Decay },
    DeleteIndex { acknowledged: bool },
    Get(Option<&'a Found>),
    Search { query: &'a Query, hit: Option<&'a Source> },
}

/// From when a write's traces may vanish.
#[derive(Clone, Copy, Debug)]
pub struct Decay {
    /// The write as a whole. Never, if it is durable.
    pub undone_from: Option<Duration>,
    /// The version that it leaves behind if it is a delete.
    pub forgotten_from: Duration,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    register: Register,
    forgotten_from: Duration,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    done: Vec<bool>,
    current: Version,
    /// What a crash would leave, and from when there is one.
    fallback: Option<(Version, Duration)>,
}

/// Fails with the step that the longest order could not get past.
///
/// The next state to try is the one that has explained the answers furthest, with the fewest
/// guesses. A dozen writes without an answer have too many orders to try them all.
pub fn find(id: &str, steps: &[Step<'_>]) -> Result<(), usize> {
    let start = State { done: vec![false; steps.len()], ..State::default() };
    let mut untried = BinaryHeap::from([(Duration::ZERO, Reverse(0), start)]);
    let mut tried = BTreeSet::new();
    let mut furthest = (Duration::ZERO, 0);
    while let Some((_, Reverse(guesses), mut state)) = untried.pop() {
        state.take_reads(id, steps);
        let Some(deadline) = state.deadline(steps) else {
            return Ok(());
        };
        furthest = furthest.max(deadline);
        if !tried.contains(&state) {
            for (next, is_a_guess) in state.successors(steps, deadline) {
                let guesses = guesses + usize::from(is_a_guess);
                untried.push((next.explained_until(steps), Reverse(guesses), next));
            }
            tried.insert(state);
        }
        assert!(tried.len() < MAX_STATES, "STORY: too many open writes of [{id}] to check");
    }
    Err(furthest.1)
}

impl State {
    /// When the first open step ends, and which it is. No step that starts later can be next.
    fn deadline(&self, steps: &[Step<'_>]) -> Option<(Duration, usize)> {
        (0..steps.len())
            .filter(|step| !self.done[*step])
            .map(|step| (steps[step].span.end, step))
            .min()
    }

    fn explained_until(&self, steps: &[Step<'_>]) -> Duration {
        let open = steps.iter().zip(&self.done).filter(|(_, done)| !**done).map(|(step, _)| step);
        let answered = open.filter(|step| !step.action.is_optional());
        answered.map(|step| step.span.end).min().unwrap_or(Duration::MAX)
    }

    fn candidates(&self, steps: &[Step<'_>], deadline: Duration) -> Vec<usize> {
        let may_be_next = |step: &usize| {
            let Step { span, after, .. } = &steps[*step];
            !self.done[*step]
                && span.start <= deadline
                && after.iter().all(|first| self.done[*first])
        };
        (0..steps.len()).filter(may_be_next).collect()
    }

    /// A read changes nothing, so there is no harm in placing it as soon as it fits.
    fn take_reads(&mut self, id: &str, steps: &[Step<'_>]) {
        while let Some((deadline, _)) = self.deadline(steps) {
            let mut reads = self.candidates(steps, deadline);
            reads.retain(|step| self.explains(id, steps, &steps[*step]));
            if reads.is_empty() {
                return;
            }
            reads.into_iter().for_each(|read| self.done[read] = true);
        }
    }

    /// Whether `read` fits now, or on a branch that some of its discarded writes would make here.
    fn explains(&self, id: &str, steps: &[Step<'_>], read: &Step<'_>) -> bool {
        if read.action.reads(id, &self.current.register) {
            return true;
        }
        let unused = read.discarded.iter().filter(|step| !self.done[**step]);
        let unused: Vec<&Write> = unused
            .filter_map(|step| match steps[*step].action {
                Action::Write { write, .. } => Some(write),
                _ => None,
            })
            .collect();
        // Most reads are of writes that lasted, so the search is kept short for those.
        let register = &self.current.register;
        let longest = match read.action {
            Action::Get(Some(Found { source, .. })) | Action::Search { hit: Some(source), .. } => {
                let sources = unused.iter().filter_map(|write| write.source());
                let mut tokens = sources.chain(&register.source).map(Source::token);
                if tokens.any(|token| token == source.token()) { LONGEST_BRANCH } else { 0 }
            }
            _ => 1,
        };
        register.may_become(&unused, longest, |end| read.action.reads(id, end))
    }

    /// Each with whether it is a guess: that a step without an answer happened, or a crash.
    fn successors(
        &self,
        steps: &[Step<'_>],
        (deadline, due): (Duration, usize),
    ) -> Vec<(State, bool)> {
        let Version { register, forgotten_from } = &self.current;
        let mut registers = vec![register.clone()];
        if register.source.is_none() && register.version.is_some() && *forgotten_from <= deadline {
            registers.push(Register { version: None, ..register.clone() });
        }

        let mut successors = Vec::new();
        for step in self.candidates(steps, deadline) {
            let mut unchanged = self.clone();
            unchanged.done[step] = true;
            let is_optional = steps[step].action.is_optional();
            match steps[step].action {
                Action::Write { write, answer, decay } => {
                    let effects = registers.iter().filter_map(|it| it.apply(write, answer));
                    let states = effects.flat_map(|effect| unchanged.after(effect, decay));
                    successors.extend(states.map(|state| (state, is_optional)));
                }
                Action::DeleteIndex { .. } => {
                    let empty = State { done: unchanged.done.clone(), ..State::default() };
                    successors.push((empty, is_optional));
                }
                Action::Get(_) | Action::Search { .. } => {}
            }
            // That a step never happened need not be decided until it is in the way.
            if is_optional && (step == due || steps.iter().any(|it| it.after.contains(&step))) {
                successors.push((unchanged, false));
            }
        }
        if let Some((current, _)) = self.fallback.clone().filter(|(_, from)| *from <= deadline) {
            successors.push((State { current, fallback: None, done: self.done.clone() }, true));
        }
        successors
    }

    fn after(&self, effect: Effect, decay: Decay) -> Vec<State> {
        let Effect::Becomes(register) = effect else {
            return vec![self.clone()];
        };
        let current = Version { register, forgotten_from: decay.forgotten_from };
        let with = |fallback| State { current: current.clone(), fallback, done: self.done.clone() };
        let Some(from) = decay.undone_from else {
            return vec![with(None)];
        };
        let further_back = self.fallback.clone().map(|(version, first)| (version, first.max(from)));
        further_back.into_iter().chain([(self.current.clone(), from)]).map(Some).map(with).collect()
    }
}
