//! The standard analyzer once more, for the building of segments: it allocates nothing for a term.

use super::words::{MAX_WORD_UNITS, next_word};

/// Shows `visit` the terms of `text`, each one position after the last.
#[inline]
pub(crate) fn standard_terms(text: &str, scratch: &mut String, mut visit: impl FnMut(&str)) {
    // One pass over all of it is faster than one for each word, and moves no word's ends.
    text.clone_into(scratch);
    scratch.make_ascii_lowercase();
    let (is_ascii, mut lowered, mut from) = (text.is_ascii(), String::new(), 0);
    while let Some(range) = next_word(scratch, from, MAX_WORD_UNITS) {
        from = range.end;
        let mut word = &scratch[range];
        if !is_ascii && !word.is_ascii() {
            // One character for each, as in Java: İ loses its dot, and a final Σ is no special case.
            lowered.clear();
            lowered.extend(word.chars().filter_map(|char| char.to_lowercase().next()));
            word = &lowered;
        }
        visit(word);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::Catalog;

    proptest! {
        #[test]
        fn it_agrees_with_the_analyzer_that_queries_use(text in r"[a-zA-Z0-9 .,'_İΣ東タ😀]{0,40}|\PC{0,20}") {
            let mut indexed = Vec::new();
            let keep = |term: &str| indexed.push((term.to_owned(), indexed.len() as u32));
            standard_terms(&text, &mut String::new(), keep);
            let tokens = Catalog::default().analyzer("standard").unwrap().tokens(&text).unwrap();
            let searched = Vec::from_iter(tokens.into_iter().map(|it| (it.text.into(), it.position)));
            prop_assert_eq!(indexed, searched);
        }
    }
}
