//! Randomness. madsim seeds the generator, on a fresh thread for each run.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rand::Rng;
use rand::rngs::ThreadRng;

pub(crate) fn generator() -> ThreadRng {
    #[expect(clippy::disallowed_methods, reason = "madsim intercepts its seeding")]
    rand::rng()
}

/// A number in `0..bound`.
pub(crate) fn below(bound: u64) -> u64 {
    generator().random_range(0..bound)
}

/// 128 random bits as 22 characters that are safe in a URL and in a file name.
pub(crate) fn uuid() -> String {
    URL_SAFE_NO_PAD.encode(generator().random::<[u8; 16]>())
}
