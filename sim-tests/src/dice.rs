//! The simulator's own random choices. They have a generator apart from the nodes', which also
//! works outside a run, where plans are drawn.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

thread_local! {
    static GENERATOR: RefCell<SmallRng> = RefCell::new(SmallRng::seed_from_u64(0));
}

/// Decides all further choices on this thread.
pub fn seed(seed: u64) {
    GENERATOR.set(SmallRng::seed_from_u64(seed));
}

pub fn between(range: RangeInclusive<usize>) -> usize {
    GENERATOR.with_borrow_mut(|generator| generator.random_range(range))
}

pub fn below(bound: usize) -> usize {
    between(0..=bound - 1)
}

pub fn one_in(odds: usize) -> bool {
    below(odds) == 0
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[below(choices.len())].clone()
}

/// Each of `choices` with a chance of two in three. One fixed mix would starve the rare paths.
pub fn subset<T: Clone>(choices: &[T]) -> Vec<T> {
    choices.iter().filter(|_| !one_in(3)).cloned().collect()
}

pub fn shuffled<T: Clone>(items: &[T]) -> Vec<T> {
    let mut items = items.to_vec();
    GENERATOR.with_borrow_mut(|generator| items.shuffle(generator));
    items
}

pub fn millis(range: RangeInclusive<usize>) -> Duration {
    Duration::from_millis(between(range) as u64)
}

pub fn garbage(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    GENERATOR.with_borrow_mut(|generator| generator.fill(bytes.as_mut_slice()));
    bytes
}
