//! The loops that use vector instructions. Each is compiled for several generations of processor,
//! and the running one picks its own. They handle only integers, so all give the same results.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x8};

/// For each byte, the places of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut bit) = ([[0; 8]; 256], 0);
    while bit < 256 * 8 {
        let (byte, place) = (bit / 8, bit % 8);
        if byte >> place & 1 == 1 {
            table[byte][(byte % (1 << place) as usize).count_ones() as usize] = place as u32;
        }
        bit += 1;
    }
    table
};

/// The instructions to use.
#[derive(Clone, Copy)]
pub(crate) struct Vectors(Level);

impl Vectors {
    #[inline]
    pub fn widest() -> Vectors {
        Vectors(Level::new())
    }

    #[inline]
    pub fn count_bits<const WORDS: usize>(self, words: &[u64; WORDS]) -> usize {
        dispatch!(self.0, _ => words.iter().map(|word| word.count_ones() as usize).sum())
    }

    /// Writes the number of each set bit, counted from `first`. `room` needs eight places to spare.
    pub fn list_bits(self, words: &[u64], first: u32, room: &mut [u32]) {
        dispatch!(self.0, simd => {
            let (mut base, mut end) = (u32x8::splat(simd, first), 0);
            for word in words {
                // Eight at a time, of which those too many are overwritten.
                for byte in word.to_le_bytes() {
                    let numbers = base + u32x8::from_slice(simd, &SET_BITS[usize::from(byte)]);
                    numbers.store_slice(&mut room[end..end + 8]);
                    (base, end) = (base + 8, end + byte.count_ones() as usize);
                }
            }
        })
    }

    /// Clears the bit of each item that is not wanted. In a last word that the items fill only in
    /// part, it clears the rest too.
    #[inline]
    pub fn keep_bits<T: Copy>(self, items: &[T], is_wanted: impl Fn(T) -> bool, words: &mut [u64]) {
        let (whole, rest) = items.as_chunks::<64>();
        dispatch!(self.0, simd => for (word, items) in words.iter_mut().zip(whole) {
            if *word != 0 {
                let mut flags = [0; 64];
                for place in 0..64 {
                    flags[place] = u8::from(is_wanted(items[place]));
                }
                *word &= !u8x64::from_slice(simd, &flags).simd_eq(0).to_bitmask();
            }
        });
        if let Some(last) = words.get_mut(whole.len()) {
            *last &= rest.iter().rev().fold(0, |bits, &it| bits << 1 | u64::from(is_wanted(it)));
        }
    }

    /// How many of the first `values` lie in `range`.
    #[inline]
    pub fn run_within(self, values: &[i64], range: Range<i64>) -> usize {
        let is_within = |value: &i64| (range.start <= *value) & (*value < range.end);
        let mut run = 0;
        dispatch!(self.0, _ => for values in values.as_chunks::<16>().0 {
            if !values.iter().fold(true, |all, value| all & is_within(value)) {
                break;
            }
            run += values.len();
        });
        run + values[run..].iter().take_while(|value| is_within(value)).count()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::{Level, Vectors};

    /// All that this processor has.
    fn levels() -> impl Iterator<Item = Vectors> {
        let widest = Level::new();
        let levels = [Level::baseline(), widest].into_iter();
        #[cfg(target_arch = "x86_64")]
        let levels = levels
            .chain(widest.as_sse4_2().map(Level::Sse4_2))
            .chain(widest.as_avx2().map(Level::Avx2));
        levels.map(Vectors)
    }

    fn set_bits(words: &[u64]) -> impl Iterator<Item = usize> {
        (0..words.len() * 64).filter(|bit| words[bit / 64] >> (bit % 64) & 1 == 1)
    }

    proptest! {
        #[test]
        fn bits_are_counted_and_listed_as_one_by_one(words: [u64; 4], first in 0..1_u32 << 31) {
            let plain = Vec::from_iter(set_bits(&words).map(|bit| first + bit as u32));
            for vectors in levels() {
                prop_assert_eq!(vectors.count_bits(&words), plain.len());
                let mut room = vec![0; plain.len() + 8];
                vectors.list_bits(&words, first, &mut room);
                prop_assert_eq!(&room[..plain.len()], &plain[..]);
            }
        }

        #[test]
        fn bits_are_kept_as_one_by_one(words: [u64; 4], items in vec(any::<u16>(), 192..=256)) {
            let is_wanted = |item: u16| item < 40_000;
            let is_kept = |&bit: &usize| items.get(bit).is_some_and(|&item| is_wanted(item));
            for vectors in levels() {
                let mut kept = words;
                vectors.keep_bits(&items, is_wanted, &mut kept);
                prop_assert!(set_bits(&kept).eq(set_bits(&words).filter(is_kept)));
            }
        }

        #[test]
        fn a_run_ends_at_the_first_stranger(values in vec(-30..30_i64, 0..100)) {
            let plain = values.iter().take_while(|value| (-29..29).contains(*value)).count();
            for vectors in levels() {
                prop_assert_eq!(vectors.run_within(&values, -29..29), plain);
            }
        }
    }
}
