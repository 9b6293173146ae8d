//! Where sentences and words end, by the rules of Java's `BreakIterator`, with which Elasticsearch
//! cuts fragments. They are older than Unicode's, which the tokenizers follow.

use std::iter;
use std::sync::LazyLock;

use fancy_regex::Regex;

use super::passage::Passage;

/// The end of a sentence. A group holds what already belongs to the next one.
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| {
    let space = r"[\t\r\f\n\u{2028}\p{Zs}]";
    let closing = r#"\p{Pe}\p{Pf}"'"#;
    let stop = format!("[.．][.．{closing}]*");
    let symbol = r"[^\p{L}\p{N}\s\p{Pe}\p{Pf}!?。！？.．,]";
    let rules = [
        format!(r"[!?。！？][!?。！？.．{closing}]*{space}*\u{{2029}}?"),
        format!(r"{stop}{space}{{2,}}(\p{{L}})"),
        format!(r"{stop}{space}+([\p{{L}}--\p{{Ll}}])"),
        format!(r"{stop}{space}*({symbol}+\p{{L}})"),
        format!(r"[।॥]{space}*|\u{{2029}}"),
    ];
    Regex::new(&rules.join("|")).expect("the pattern is valid")
});

/// A word, a number, a run of spaces, or any other single character.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let letters = r"(?:[\p{L}\p{Mc}--[\p{Han}\p{Hiragana}\p{Katakana}ー]][\p{Mn}\p{Me}\p{Cf}]*)+";
    let word = format!(r#"{letters}(?:[\p{{Pd}}\p{{Pc}}‧"'.]{letters})*[।॥]?"#);
    let number = r#"\p{N}+(?:["',٫.]\p{N}+)*"#;
    let rules = [
        &format!(r"(?:[\p{{Sc}}#.--¢]?{number}|{word})(?:{word}|{number})*"),
        r"[\p{Zs}\t]*(?:\r\n|[\r\n\f\u{2028}\u{2029}])|[\p{Zs}\t]+",
        r"[\p{Katakana}ー・]+|[\p{Hiragana}ー・]+|\p{Han}+|(?s:.)",
    ];
    Regex::new(&rules.join("|")).expect("the pattern is valid")
});

/// Rising offsets, from a passage's start to its end.
pub(super) struct Boundaries(Vec<usize>);

impl Boundaries {
    pub fn of_sentences(passage: &Passage<'_>) -> Boundaries {
        let ends = SENTENCE_END.captures_iter(passage.text).flatten().filter_map(|groups| {
            let next_sentence = groups.iter().skip(1).flatten().next();
            next_sentence.map(|next| next.start()).or(groups.get(0).map(|all| all.end()))
        });
        Boundaries::at(passage, ends.collect())
    }

    pub fn of_words(passage: &Passage<'_>) -> Boundaries {
        let text = passage.text;
        let splits_quantity = |&end: &usize| {
            text[..end].ends_with(char::is_numeric) && text[end..].starts_with(['%', '&', '¢', '‰'])
        };
        let ends = WORD.find_iter(text).flatten().map(|word| word.end());
        Boundaries::at(passage, ends.filter(|end| !splits_quantity(end)).collect())
    }

    fn at(passage: &Passage<'_>, bytes: Vec<usize>) -> Boundaries {
        let bytes = iter::once(0).chain(bytes).chain([passage.text.len()]);
        Boundaries(bytes.map(|byte| passage.unit_at(byte)).collect())
    }

    /// The last one before `offset`, or else the start.
    pub fn before(&self, offset: usize) -> usize {
        self.0[self.0.partition_point(|&at| at < offset).saturating_sub(1)]
    }

    /// The first one after `offset`, or else the end.
    pub fn after(&self, offset: usize) -> usize {
        self.0[self.0.partition_point(|&at| at <= offset).min(self.0.len() - 1)]
    }
}
