//! Finds the words of a text, by the rules of Unicode's annex 29 as Lucene applies them.
//!
//! Beyond the annex, a run of Thai or a similar script is one word, emoji are words, and a word
//! ends after 255 UTF-16 units, where the scan starts afresh. Plain ASCII words, which are most of
//! most texts, are found by a table of bytes. Anything less plain goes to the full rules, one word
//! at a time.

use std::ops::Range;

use super::classes::{Class, class_of};

pub(super) const MAX_WORD_UNITS: usize = 255;

const ZERO_WIDTH_JOINER: char = '\u{200d}';
const AS_TEXT: char = '\u{fe0e}';
const AS_EMOJI: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Alphanumeric,
    /// Never part of a word.
    Separator,
    /// Part of a word only between two others.
    Infix,
    /// Takes the full rules.
    Complex,
}

const BYTES: [Byte; 256] = {
    let mut bytes = [Byte::Separator; 256];
    let mut byte = 0;
    while byte < bytes.len() {
        bytes[byte] = match byte as u8 {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => Byte::Alphanumeric,
            b'.' | b',' | b':' | b';' | b'\'' => Byte::Infix,
            b'_' | b'#' | b'*' | 0x80.. => Byte::Complex,
            _ => Byte::Separator,
        };
        byte += 1;
    }
    bytes
};

/// The bytes of the first word at or after `from`.
#[inline]
pub(super) fn next_word(text: &str, mut from: usize, max_units: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let kind_at = |at: usize| bytes.get(at).map(|byte| BYTES[usize::from(*byte)]);
    loop {
        while matches!(kind_at(from)?, Byte::Separator | Byte::Infix) {
            from += 1;
        }
        let mut end = from;
        while kind_at(end) == Some(Byte::Alphanumeric) && end - from < max_units {
            end += 1;
        }
        let has_ended = match kind_at(end) {
            None | Some(Byte::Separator) => true,
            Some(Byte::Infix) => matches!(kind_at(end + 1), None | Some(Byte::Separator)),
            Some(Byte::Alphanumeric | Byte::Complex) => false,
        };
        if has_ended {
            return Some(from..end);
        }
        match word_length(&text[from..], max_units) {
            Some(length) => return Some(from..from + length),
            None => from = text.ceil_char_boundary(from + 1),
        }
    }
}

/// The bytes in the longest word that `text` starts with, by the full rules.
fn word_length(text: &str, max_units: usize) -> Option<usize> {
    let start = Cursor { rest: text, room: max_units };
    let (first, class) = start.peek()?;
    let end = match class {
        Class::Letter | Class::HebrewLetter | Class::Digit | Class::Katakana | Class::Connector => {
            word(start)
        }
        Class::EmojiLetter => {
            [word(start), emoji(start)].into_iter().flatten().min_by_key(|end| end.rest.len())
        }
        Class::Ideograph => start.with_marks(|_| true).map(|(_, end)| end),
        Class::Unspaced | Class::UnspacedMark => {
            Some(start.skip(|_, class| matches!(class, Class::Unspaced) || is_mark(class)))
        }
        Class::Region => flag(start),
        Class::Emoji | Class::SkinTone => emoji(start),
        _ if first == ZERO_WIDTH_JOINER => emoji(start),
        _ if first == '#' || first == '*' => keycap(start),
        _ => None,
    };
    end.map(|end| text.len() - end.rest.len())
}

fn word(start: Cursor<'_>) -> Option<Cursor<'_>> {
    use Class::*;
    let is_letter = |class| matches!(class, Letter | EmojiLetter | HebrewLetter);
    let is_alphanumeric = |class| is_letter(class) || class == Digit;
    let mut cursor = start;
    let mut previous = Connector;
    let mut has_substance = false;
    while let Some((class, after)) = cursor.with_marks(|_| true) {
        let joins = match (previous, class) {
            (_, Connector) | (Connector | Katakana, Katakana) => true,
            (Katakana, _) => false,
            _ => is_alphanumeric(class),
        };
        let bridged = || {
            after.with_marks(|next| match class {
                MidLetter | MidEither | SingleQuote if is_letter(previous) => is_letter(next),
                MidDigit | MidEither | SingleQuote if previous == Digit => next == Digit,
                DoubleQuote => previous == HebrewLetter && next == HebrewLetter,
                _ => false,
            })
        };
        (previous, cursor) = if joins || (previous, class) == (HebrewLetter, SingleQuote) {
            (class, after)
        } else if let Some(beyond) = bridged() {
            beyond
        } else {
            break;
        };
        has_substance |= previous != Connector;
    }
    has_substance.then_some(cursor)
}

fn flag(start: Cursor<'_>) -> Option<Cursor<'_>> {
    let (_, half) = start.with_marks(|class| class == Class::Region)?;
    half.with_marks(|class| class == Class::Region).map(|(_, end)| end)
}

fn keycap(start: Cursor<'_>) -> Option<Cursor<'_>> {
    let base =
        start.take(|_, _| true)?.skip(|char, class| char != KEYCAP && is_emoji_mark(char, class));
    let base = base.take(|char, _| char == AS_EMOJI).unwrap_or(base);
    Some(base.take(|char, _| char == KEYCAP)?.skip(is_emoji_mark))
}

/// Pictures with joiners between them, such as a family.
fn emoji(start: Cursor<'_>) -> Option<Cursor<'_>> {
    let (mut end, mut may_join) = picture(start)?;
    while may_join && let Some(next) = picture(end) {
        (end, may_join) = next;
    }
    Some(end)
}

/// One picture with its marks, and whether a joiner ties it to what follows.
fn picture(start: Cursor<'_>) -> Option<(Cursor<'_>, bool)> {
    let lone_tone = start.take(|_, class| class == Class::SkinTone);
    let base = lone_tone.or_else(|| {
        let joined = start.skip(|char, _| char == ZERO_WIDTH_JOINER);
        joined.take(|_, class| matches!(class, Class::Emoji | Class::EmojiLetter))
    })?;
    let marked = base.skip(is_emoji_mark);
    let marks = &base.rest[..base.rest.len() - marked.rest.len()];
    Some(match marked.take(|char, _| char == AS_EMOJI && lone_tone.is_none()) {
        Some(selected) => (selected, selected.rest.starts_with(ZERO_WIDTH_JOINER)),
        None => (marked, marks.ends_with(ZERO_WIDTH_JOINER)),
    })
}

fn is_mark(class: Class) -> bool {
    matches!(class, Class::Mark | Class::UnspacedMark | Class::SkinTone)
}

fn is_emoji_mark(char: char, class: Class) -> bool {
    is_mark(class) && char != AS_TEXT && char != AS_EMOJI
}

/// A place in a word, which sees no further than the longest word may reach.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    rest: &'a str,
    /// In UTF-16 units.
    room: usize,
}

impl<'a> Cursor<'a> {
    fn peek(self) -> Option<(char, Class)> {
        let char = self.rest.chars().next().filter(|char| char.len_utf16() <= self.room)?;
        Some((char, class_of(char)))
    }

    fn take(self, wanted: impl Fn(char, Class) -> bool) -> Option<Cursor<'a>> {
        let (char, _) = self.peek().filter(|(char, class)| wanted(*char, *class))?;
        Some(Cursor { rest: &self.rest[char.len_utf8()..], room: self.room - char.len_utf16() })
    }

    fn skip(mut self, wanted: impl Fn(char, Class) -> bool) -> Cursor<'a> {
        while let Some(next) = self.take(&wanted) {
            self = next;
        }
        self
    }

    /// Takes one character and the marks on it.
    fn with_marks(self, wanted: impl Fn(Class) -> bool) -> Option<(Class, Cursor<'a>)> {
        let (_, class) = self.peek()?;
        let after = self.take(|_, class| wanted(class))?;
        Some((class, after.skip(|_, class| is_mark(class))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use unicode_segmentation::UnicodeSegmentation;

    use super::*;

    fn words(text: &str) -> Vec<&str> {
        std::iter::successors(next_word(text, 0, MAX_WORD_UNITS), |word| {
            next_word(text, word.end, MAX_WORD_UNITS)
        })
        .map(|word| &text[word])
        .collect()
    }

    fn words_by_the_full_rules(mut text: &str) -> Vec<&str> {
        let mut words = Vec::new();
        while let Some(first) = text.chars().next() {
            let length = word_length(text, MAX_WORD_UNITS);
            words.extend(length.map(|length| &text[..length]));
            text = &text[length.unwrap_or(first.len_utf8())..];
        }
        words
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_byte_table_agrees_with_the_full_rules(
            text in "([\\x00-\\x7f]|[aZ1.,:;'_ #]{1,5}|[éא名ア\u{301}\u{200d}\u{20e3}😀’]|a{250,256}){0,12}"
        ) {
            prop_assert_eq!(words(&text), words_by_the_full_rules(&text));
        }

        #[test]
        fn words_of_spaced_scripts_are_those_of_the_annex(
            text in "[abЯé12٣ア한名_.,:;'’\" -]{0,24}"
        ) {
            prop_assert_eq!(words(&text), text.unicode_words().collect::<Vec<_>>());
        }
    }
}
