//! Chinese words, by jieba's dictionary.

use std::sync::{Arc, LazyLock};

use jieba_rs::Jieba;

use super::Tokenizer;
use super::runs::runs;
use crate::analysis::Token;
use crate::analysis::options::Options;
use crate::error::Result;

/// Bounds the table that jieba keeps for a sentence.
const LONGEST_SENTENCE: usize = 4096;

/// Only a node that meets Chinese pays for its memory.
static DICTIONARY: LazyLock<Jieba> = LazyLock::new(Jieba::new);

pub(super) fn build(options: &mut Options) -> Result<Tokenizer> {
    let adds_inner_words = match options.text_or("mode", "exact")?.as_str() {
        "exact" => false,
        "search" => true,
        _ => return Err(options.invalid("[mode] must be [exact] or [search]")),
    };
    let guesses_unknown_words = options.flag("hmm", true)?;
    Ok(Arc::new(move |text, tokens| {
        for sentence in runs(text, LONGEST_SENTENCE, |char| !char.is_whitespace()) {
            let words = DICTIONARY.cut(&text[sentence.clone()], guesses_unknown_words);
            for word in words.iter().filter(|it| it.word.contains(char::is_alphanumeric)) {
                let start = sentence.start + word.byte_start;
                let position = tokens.positions();
                tokens.append_part(text, start..start + word.word.len())?;
                if !adds_inner_words {
                    continue;
                }
                // They share their word's position, so that a phrase of whole words still matches.
                for inner in DICTIONARY.cut_for_search(word.word, false) {
                    if inner.word != word.word && inner.word.chars().nth(1).is_some() {
                        let offsets = start + inner.byte_start..start + inner.byte_end;
                        tokens.push(Token { position, ..Token::new(inner.word, offsets) })?;
                    }
                }
            }
        }
        Ok(())
    }))
}
