//! What each character means to the word scanner.
//!
//! The classes come from the Unicode tables of `regex-syntax`, cut back to the characters of
//! Unicode 12.1, the version of Lucene's tokenizer. Which terms a text gives is part of the stored
//! format, so a newer table must not bring new letters.

use std::sync::LazyLock;

use regex_syntax::hir::{self, HirKind};

/// Mostly the `Word_Break` property of Unicode's annex 29.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Other,
    Letter,
    HebrewLetter,
    Digit,
    Katakana,
    /// `_` and its kin, which join anything in a word.
    Connector,
    /// Joins two letters, as `:` does.
    MidLetter,
    /// Joins two digits, as `,` does.
    MidDigit,
    /// Joins two letters or two digits, as `.` does.
    MidEither,
    SingleQuote,
    DoubleQuote,
    /// Accents and invisible marks, which belong to the character before them.
    Mark,
    /// Han and hiragana: each is a word.
    Ideograph,
    /// Thai and the other scripts without spaces, which only a dictionary could cut.
    Unspaced,
    /// A mark of those scripts, which may also start a run.
    UnspacedMark,
    Emoji,
    /// A letter that is an emoji as well, such as Ⓜ.
    EmojiLetter,
    SkinTone,
    /// Two of these make a flag.
    Region,
}

const UNSPACED_SCRIPTS: &str = r"[\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Tham}\p{Tai_Viet}\p{Ahom}]";
const UNSPACED_SYMBOLS: &str = r"\u109e\u109f\u19da\u19de\u19df\u1aa0-\u1aad\uaa77-\uaa79\uaade\uaadf\U0001173a\U0001173b\U0001173f";

/// By code point, up to the last that has a class.
static CLASSES: LazyLock<Vec<Class>> = LazyLock::new(|| {
    let known = |set: &str| format!(r"[[{set}]&&\p{{Age=12.1}}]");
    // A later set overrides an earlier one.
    let sets = [
        (Class::Ideograph, known(r"\p{Han}\p{Hiragana}")),
        (Class::Emoji, r"\p{Extended_Pictographic}".to_owned()),
        (Class::Letter, known(r"\p{WB=ALetter}")),
        (Class::EmojiLetter, known(r"\p{WB=ALetter}&&\p{Emoji}")),
        (Class::HebrewLetter, known(r"\p{WB=Hebrew_Letter}")),
        (Class::Digit, known(r"\p{WB=Numeric}")),
        (Class::Katakana, known(r"\p{WB=Katakana}")),
        (Class::Connector, known(r"\p{WB=ExtendNumLet}")),
        (Class::MidLetter, known(r"\p{WB=MidLetter}")),
        (Class::MidDigit, known(r"\p{WB=MidNum}")),
        (Class::MidEither, known(r"\p{WB=MidNumLet}")),
        (Class::Mark, known(r"\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}")),
        (Class::Unspaced, known(&format!(r"{UNSPACED_SCRIPTS}&&\p{{L}}"))),
        (Class::Unspaced, known(UNSPACED_SYMBOLS)),
        (Class::UnspacedMark, known(&format!(r"{UNSPACED_SCRIPTS}&&\p{{M}}"))),
        (Class::SkinTone, known(r"\p{Emoji_Modifier}")),
        (Class::Region, known(r"\p{WB=Regional_Indicator}")),
        // Where later versions of Unicode changed their mind.
        (Class::Other, known(r"\u02e5-\u02eb\u055a\u055f\u058a\ua708-\ua716\U00016fe2")),
        (Class::Mark, known(r"\p{Prepended_Concatenation_Mark}\u1a7f")),
        (Class::MidDigit, known(r"\ufe10\ufe14")),
        (Class::Emoji, r"[\U0001fb00-\U0001fbff]".to_owned()),
    ];
    let mut classes = Vec::new();
    for (class, set) in sets {
        let set = regex_syntax::parse(&set).expect("the sets are valid").into_kind();
        let ranges = match set {
            HirKind::Class(hir::Class::Unicode(set)) => set.ranges().to_vec(),
            _ => unreachable!("each set has several characters"),
        };
        for range in ranges {
            let (first, last) = (range.start() as usize, range.end() as usize);
            classes.resize(classes.len().max(last + 1), Class::Other);
            classes[first..=last].fill(class);
        }
    }
    classes[usize::from(b'\'')] = Class::SingleQuote;
    classes[usize::from(b'"')] = Class::DoubleQuote;
    classes
});

pub(super) fn class_of(char: char) -> Class {
    CLASSES.get(char as usize).copied().unwrap_or(Class::Other)
}
