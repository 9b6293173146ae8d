//! The simulator's own random choices, all drawn from the run's seed.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::Rng;
use rand::rngs::ThreadRng;
use rand::seq::SliceRandom;

fn generator() -> ThreadRng {
    #[expect(clippy::disallowed_methods, reason = "madsim seeds it, on a fresh thread each run")]
    rand::rng()
}

pub fn between(range: RangeInclusive<usize>) -> usize {
    generator().random_range(range)
}

pub fn one_in(odds: usize) -> bool {
    between(1..=odds) == 1
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[between(0..=choices.len() - 1)].clone()
}

/// Each of `choices` with a chance of two in three. One fixed mix would starve the rare paths.
pub fn subset<T: Clone>(choices: &[T]) -> Vec<T> {
    choices.iter().filter(|_| !one_in(3)).cloned().collect()
}

pub fn shuffled<T: Clone>(items: &[T]) -> Vec<T> {
    let mut items = items.to_vec();
    items.shuffle(&mut generator());
    items
}

pub fn millis(range: RangeInclusive<usize>) -> Duration {
    Duration::from_millis(between(range) as u64)
}

pub fn garbage(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    generator().fill(bytes.as_mut_slice());
    bytes
}
