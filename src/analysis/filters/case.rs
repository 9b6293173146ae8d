//! Lower and upper case. As in Java, each character becomes one character.

use compact_str::CompactString;

use super::Filter;
use crate::analysis::options::Options;
use crate::error::Result;

/// İ loses its dot, and a final Σ is no special case.
pub(in crate::analysis) fn lowercase(text: &str) -> CompactString {
    text.chars().filter_map(|char| char.to_lowercase().next()).collect()
}

pub(super) fn uppercase(text: &str) -> CompactString {
    let upper = |char: char| {
        let mut upper = char.to_uppercase();
        upper.next().filter(|_| upper.len() == 0).unwrap_or(char)
    };
    text.chars().map(upper).collect()
}

pub(super) fn to_lower(options: &mut Options) -> Result<Filter> {
    Ok(match options.text("language")?.map(|it| it.to_lowercase()).as_deref() {
        None => Filter::normalizing(lowercase),
        Some("turkish") => Filter::normalizing(turkish),
        Some("irish") => Filter::normalizing(irish),
        Some("greek") => Filter::normalizing(greek),
        Some(other) => {
            return Err(options.invalid(format_args!("[{other}] has no lower case of its own")));
        }
    })
}

fn turkish(text: &str) -> CompactString {
    lowercase(&text.replace("I\u{307}", "i").replace('I', "ı"))
}

/// The capital in `nAthair` shows where the word starts, and so does the hyphen in `n-athair`.
fn irish(text: &str) -> CompactString {
    let mut lower = lowercase(text);
    let word = text.strip_prefix(['n', 't']);
    if word.is_some_and(|word| word.starts_with(|char| "AEIOUÁÉÍÓÚ".contains(char))) {
        lower.insert(1, '-');
    }
    lower
}

fn greek(text: &str) -> CompactString {
    super::folding::replace_chars(&lowercase(text), "ςάέήίϊΐύϋΰόώ", "σαεηιιιυυυοω")
}
