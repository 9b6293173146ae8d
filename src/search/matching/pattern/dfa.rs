//! Turns an expression into a deterministic automaton, within bounds on its size and on the work.
//!
//! Characters that the expression never tells apart form one class. The expression becomes a graph
//! of nodes, of which many can be active at once, and each set of nodes that occurs is a state.
//! Lucene's complement, which regex libraries lack, is a finished automaton with its answers
//! reversed, put back into the graph.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::expression::Expression;
use crate::error::{Error, Result};

/// Some tens of milliseconds, and of megabytes.
const MAX_STEPS: usize = 5_000_000;
const STEPS_FOR_A_NODE: usize = 25;

pub(super) struct Dfa {
    /// The first character of each class, rising from zero.
    classes: Vec<u32>,
    ascii_classes: [u8; 128],
    table: Table,
}

struct Table {
    /// By state, and then by class.
    next: Vec<u32>,
    accepts: Vec<bool>,
}

impl Dfa {
    const FAILED: u32 = 0;
    pub const START: u32 = 1;

    pub fn new(expression: &Expression, max_states: usize) -> Result<Dfa> {
        let mut classes = vec![0];
        expression.list_edges(&mut classes);
        classes.sort_unstable();
        classes.dedup();
        let mut builder = Builder { classes: &classes, nodes: Vec::new(), max_states, steps: 0 };
        let table = builder.table_of(expression)?;
        let ascii_classes = std::array::from_fn(|char| class_of(&classes, char as u32) as u8);
        Ok(Dfa { classes, ascii_classes, table })
    }

    #[inline]
    pub fn next(&self, state: u32, char: u32) -> Option<u32> {
        let ascii = self.ascii_classes.get(char as usize);
        let class = ascii.map_or_else(|| class_of(&self.classes, char), |&class| class.into());
        let next = self.table.next[state as usize * self.classes.len() + class];
        (next != Dfa::FAILED).then_some(next)
    }

    pub fn accepts(&self, state: u32) -> bool {
        self.table.accepts[state as usize]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.table.next[..]) + size_of_val(&self.classes[..])
    }
}

fn class_of(classes: &[u32], char: u32) -> usize {
    classes.partition_point(|&first| first <= char) - 1
}

#[derive(Default)]
struct Node {
    /// Where a character of some classes leads.
    moves: Vec<(Range<usize>, usize)>,
    /// The nodes that are active whenever this one is.
    implies: Vec<usize>,
    /// The step at which it was last added to a set.
    seen: usize,
}

struct Builder<'a> {
    classes: &'a [u32],
    nodes: Vec<Node>,
    max_states: usize,
    steps: usize,
}

impl Builder<'_> {
    fn table_of(&mut self, expression: &Expression) -> Result<Table> {
        let end = self.push(Node::default())?;
        let start = self.add(expression, end)?;
        let mut states = IndexSet::<Vec<usize>, RandomState>::default();
        states.extend([Vec::new(), self.with_implied(vec![start])?]);

        let mut table = Table { next: Vec::new(), accepts: Vec::new() };
        while let Some(active) = states.get_index(table.accepts.len()).cloned() {
            table.accepts.push(active.contains(&end));
            for class in 0..self.classes.len() {
                let moves = active.iter().flat_map(|&node| &self.nodes[node].moves);
                let (mut targets, mut tried) = (Vec::new(), 1 + active.len());
                for (classes, target) in moves {
                    targets.extend(classes.contains(&class).then_some(*target));
                    tried += 1;
                }
                self.spend(tried)?;
                table.next.push(states.insert_full(self.with_implied(targets)?).0 as u32);
            }
            if states.len() - 1 > self.max_states {
                return Err(Error::illegal_argument(format!(
                    "the pattern is too complex: it needs more than [{}] states, which is the \
                     limit of [max_determinized_states]",
                    self.max_states
                )));
            }
        }
        Ok(table)
    }

    /// Returns the node from which a match of `expression` leads to `next`.
    fn add(&mut self, expression: &Expression, next: usize) -> Result<usize> {
        self.spend(1)?;
        match expression {
            Expression::Chars(ranges) => {
                self.spend(ranges.len())?;
                let class = |char| class_of(self.classes, char);
                let moves = ranges.iter().map(|it| (class(it.start)..class(it.end), next));
                self.push(Node { moves: moves.collect(), ..Node::default() })
            }
            Expression::Sequence(parts) => {
                parts.iter().try_rfold(next, |next, part| self.add(part, next))
            }
            Expression::Either(parts) => {
                let starts = parts.iter().map(|part| self.add(part, next));
                let implies = starts.collect::<Result<_>>()?;
                self.fork(implies)
            }
            Expression::Not(inner) => self.add_complement(inner, next),
            Expression::Repeat { inner, least, most } => {
                let optional = match most {
                    None => {
                        let again = self.fork(vec![next])?;
                        let once = self.add(inner, again)?;
                        self.nodes[again].implies.push(once);
                        again
                    }
                    Some(most) => (*least..*most).try_fold(next, |rest, _| {
                        let once = self.add(inner, rest)?;
                        self.fork(vec![once, next])
                    })?,
                };
                (0..*least).try_fold(optional, |rest, _| self.add(inner, rest))
            }
        }
    }

    fn add_complement(&mut self, inner: &Expression, next: usize) -> Result<usize> {
        let table = self.table_of(inner)?;
        let first = self.nodes.len();
        for (row, accepts) in table.next.chunks(self.classes.len()).zip(table.accepts) {
            let (mut node, mut class) = (Node::default(), 0);
            for run in row.chunk_by(|left, right| left == right) {
                node.moves.push((class..class + run.len(), first + run[0] as usize));
                class += run.len();
            }
            node.implies.extend((!accepts).then_some(next));
            self.push(node)?;
        }
        Ok(first + Dfa::START as usize)
    }

    /// Sorted, and without repeats.
    fn with_implied(&mut self, mut pending: Vec<usize>) -> Result<Vec<usize>> {
        self.spend(1)?;
        let mut active = Vec::new();
        while let Some(number) = pending.pop() {
            let node = &mut self.nodes[number];
            if std::mem::replace(&mut node.seen, self.steps) != self.steps {
                active.push(number);
                pending.extend(&node.implies);
            }
        }
        active.sort_unstable();
        self.spend(active.len()).map(|()| active)
    }

    fn fork(&mut self, implies: Vec<usize>) -> Result<usize> {
        self.push(Node { implies, ..Node::default() })
    }

    fn push(&mut self, node: Node) -> Result<usize> {
        self.spend(STEPS_FOR_A_NODE)?;
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(Error::illegal_argument(format!(
                "the pattern is too complex: its automaton takes more than [{MAX_STEPS}] steps to \
                 determinize, whatever [max_determinized_states] allows"
            )));
        }
        Ok(())
    }
}
