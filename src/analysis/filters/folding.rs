//! Folds characters into plainer ones.

use compact_str::CompactString;
use unicode_general_category::{GeneralCategory, get_general_category};

use super::Filter;
use crate::analysis::options::Options;
use crate::error::Result;

/// Each character of `from` becomes the one at its place in `to`.
pub(super) fn replace_chars(text: &str, from: &str, to: &str) -> CompactString {
    let replace = |char: char| {
        let mut pairs = from.chars().zip(to.chars());
        pairs.find(|(from, _)| *from == char).map_or(char, |(_, to)| to)
    };
    text.chars().map(|char| if char.is_ascii() { char } else { replace(char) }).collect()
}

pub(super) fn ascii(options: &mut Options) -> Result<Filter> {
    let folding = Filter::normalizing(to_ascii);
    if !options.flag("preserve_original", false)? {
        return Ok(folding);
    }
    let with_original = Filter::each(|token, output| {
        let folded = token.with_text(to_ascii(&token.text));
        if folded.text != token.text {
            output.push(folded)?;
        }
        output.push(token)
    });
    Ok(Filter { normalizer: folding.normalizer, shapes_synonyms: false, ..with_original })
}

fn to_ascii(text: &str) -> CompactString {
    let mut folded = CompactString::default();
    for char in text.chars() {
        match ascii_for(char) {
            Some(plain) => folded.push_str(plain),
            None => folded.push(char),
        }
    }
    folded
}

/// For Latin letters, digits and punctuation. Other scripts stay as they are.
fn ascii_for(char: char) -> Option<&'static str> {
    let transliterated = deunicode::deunicode_char(char);
    Some(match char {
        '«' | '»' | '„' | '″' | '‶' | '❮' | '❯' => "\"",
        '‚' | '‵' | '‹' | '›' => "'",
        '—' => "-",
        'Þ' => "TH",
        'ẞ' => "SS",
        'Ŋ' => "N",
        'ŋ' | 'ŉ' => "n",
        'Ə' => "A",
        'ə' => "a",
        'Ǝ' => "E",
        'ǝ' => "e",
        'À'..='ʯ' | 'ᴀ'..='ᶙ' | 'Ḁ'..='ỿ' | 'Ⱡ'..='ⱼ' | 'Ꜩ'..='Ꞇ' | 'ﬀ'..='ﬆ'
            if char.is_alphabetic() =>
        {
            transliterated.filter(|it| it.bytes().all(|byte| byte.is_ascii_alphabetic()))?
        }
        '²'
        | '³'
        | '¹'
        | '‐'..='–'
        | '‘'..='”'
        | '′'
        | '⁄'
        | '⁰'..='ₔ'
        | '①'..='⓿'
        | '❶'..='➓'
        | '！'..='～' => transliterated?,
        _ => return None,
    })
}

/// Makes one spelling of `ä`, `ae` and `a`, and likewise of `ö`, `ü` and `ß`.
pub(super) fn german(text: &str) -> CompactString {
    let (mut plain, mut may_take_an_e, mut follows_a_vowel) =
        (CompactString::default(), false, false);
    for char in text.chars() {
        match char {
            'e' if may_take_an_e => {}
            'ä' => plain.push('a'),
            'ö' => plain.push('o'),
            'ü' => plain.push('u'),
            'ß' => plain.push_str("ss"),
            _ => plain.push(char),
        }
        // The `ue` of `Bauer` and `Quelle` is no umlaut.
        may_take_an_e = matches!(char, 'a' | 'o') || (char == 'u' && !follows_a_vowel);
        follows_a_vowel = "aeiouyqäöü".contains(char);
    }
    plain
}

/// The digits of every script become 0 to 9.
pub(super) fn digits(text: &str) -> CompactString {
    let is_digit = |char: &char| get_general_category(*char) == GeneralCategory::DecimalNumber;
    // Unicode has them in rows of ten, each from its zero.
    let value = |digit: char| ('\0'..digit).rev().take_while(is_digit).count() % 10;
    let plain = |char| if is_digit(&char) { char::from(b'0' + value(char) as u8) } else { char };
    text.chars().map(plain).collect()
}
