//! Unicode's words, each with the kind of its script.

use std::sync::Arc;

use super::{Tokenizer, max_token_length};
use crate::analysis::Token;
use crate::analysis::classes::{Class, class_of};
use crate::analysis::options::Options;
use crate::analysis::words::next_word;
use crate::error::Result;

pub(super) fn build(options: &mut Options) -> Result<Tokenizer> {
    let max_units = max_token_length(options)?;
    Ok(Arc::new(move |text, tokens| {
        let mut from = 0;
        while let Some(offsets) = next_word(text, from, max_units) {
            from = offsets.end;
            let word = &text[offsets.clone()];
            tokens.append(Token { kind: kind_of(word), ..Token::new(word, offsets) })?;
        }
        Ok(())
    }))
}

fn kind_of(word: &str) -> &'static str {
    use Class::*;
    let chars = || word.chars().filter(|char| class_of(*char) != Mark);
    let has = |wanted: &[Class]| chars().any(|char| wanted.contains(&class_of(char)));
    let is_hangul = |char| {
        matches!(char, '\u{1100}'..='\u{11ff}' | '\u{3131}'..='\u{318e}' | '\u{a960}'..='\u{a97c}'
            | '\u{ac00}'..='\u{d7fb}' | '\u{ffa0}'..='\u{ffdc}')
    };
    match chars().next().map(|first| (first, class_of(first))) {
        Some(('\u{3041}'..='\u{309f}' | '\u{1b001}'..='\u{1b152}', Ideograph)) => "<HIRAGANA>",
        Some((_, Ideograph)) => "<IDEOGRAPHIC>",
        Some((_, Unspaced | UnspacedMark)) => "<SOUTHEAST_ASIAN>",
        Some((_, Emoji | SkinTone | Region | Other)) => "<EMOJI>",
        _ if word.ends_with('\u{20e3}') => "<EMOJI>",
        _ if chars().all(|char| class_of(char) == Katakana) => "<KATAKANA>",
        _ if chars().all(is_hangul) => "<HANGUL>",
        _ if has(&[Letter, EmojiLetter, HebrewLetter, Katakana]) => "<ALPHANUM>",
        _ => "<NUM>",
    }
}
