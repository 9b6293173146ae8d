//! Jacques Savoy's light stemmers, which remove little more than number and gender.

use compact_str::CompactString;

use crate::analysis::filters::folding::replace_chars;

/// In a word of more letters than the number, the first suffix becomes the second.
type Rule = (usize, &'static str, &'static str);

struct Word(CompactString);

impl Word {
    fn letters(&self) -> usize {
        self.0.chars().count()
    }

    /// Applies the first rule that fits, and returns whether there was one.
    fn apply(&mut self, rules: &[Rule]) -> bool {
        let fits = |(shortest, old, _): &&Rule| self.0.ends_with(old) && self.letters() > *shortest;
        let Some((_, old, new)) = rules.iter().find(fits) else { return false };
        self.0.truncate(self.0.len() - old.len());
        self.0.push_str(new);
        true
    }

    /// Drops `suffix` from a word of more letters than `shortest`, if it follows one of `letters`.
    fn drop_after(&mut self, shortest: usize, letters: &str, suffix: &'static str) -> bool {
        let stem = self.0.strip_suffix(suffix);
        stem.is_some_and(|stem| stem.ends_with(|last| letters.contains(last)))
            && self.apply(&[(shortest, suffix, "")])
    }
}

fn without_accents(word: &str) -> Word {
    Word(replace_chars(word, "àáâäòóôöèéêëùúûüìíîï", "aaaaooooeeeeuuuuiiii"))
}

pub(super) fn german(word: &str) -> CompactString {
    const BEFORE_S: &str = "bdfghklmnt";
    let mut word = Word(replace_chars(word, "àáâäòóôöùúûüìíîï", "aaaaoooouuuuiiii"));
    let cases =
        [(5, "ern", ""), (4, "em", ""), (4, "en", ""), (4, "er", ""), (4, "es", ""), (3, "e", "")];
    if !word.apply(&cases) {
        word.drop_after(3, BEFORE_S, "s");
    }
    if !word.apply(&[(5, "est", ""), (4, "er", ""), (4, "en", "")]) {
        word.drop_after(4, BEFORE_S, "st");
    }
    word.0
}

pub(super) fn spanish(word: &str) -> CompactString {
    if word.chars().count() < 5 {
        return word.into();
    }
    let mut word = without_accents(word);
    let plurals = [(0, "ces", "z"), (0, "os", ""), (0, "as", ""), (0, "es", "")];
    if !word.apply(&plurals) {
        word.apply(&[(0, "o", ""), (0, "a", ""), (0, "e", "")]);
    }
    word.0
}

pub(super) fn italian(word: &str) -> CompactString {
    if word.chars().count() < 6 {
        return word.into();
    }
    let mut word = without_accents(word);
    let endings = ["ie", "he", "ii", "hi", "ia", "io", "e", "i", "a", "o"];
    word.apply(&endings.map(|ending| (0, ending, "")));
    word.0
}

pub(super) fn portuguese(word: &str) -> CompactString {
    #[rustfmt::skip]
    const PLURALS: &[Rule] = &[
        (3, "ns", "m"), (4, "eis", "el"), (4, "éis", "el"), (4, "ais", "al"), (4, "óis", "ol"),
        (4, "is", "il"), (3, "ões", "ão"), (3, "ães", "ão"), (6, "mente", ""), (3, "s", ""),
    ];
    #[rustfmt::skip]
    const FEMININES: &[Rule] = &[(6, "ona", "ão"), (6, "ora", "or"), (6, "esa", "ês")];
    if word.chars().count() < 4 {
        return word.into();
    }
    let mut word = Word(word.into());
    if !word.drop_after(4, "rslz", "es") {
        word.apply(PLURALS);
    }
    word.apply(FEMININES);
    word.apply(&[(4, "e", ""), (4, "a", ""), (4, "o", "")]);
    replace_chars(&without_accents(&word.0).0, "ãõç", "aoc")
}

pub(super) fn french(word: &str) -> CompactString {
    let mut word = Word(word.into());
    word.apply(&[(5, "eaux", "eau"), (5, "aux", "al"), (5, "x", "")]);
    word.apply(&[(3, "x", "")]);
    word.apply(&[(3, "s", "")]);
    drop_french_suffix(&mut word);

    if word.letters() > 4 {
        let mut letters =
            Vec::from_iter(replace_chars(&word.0, "àáâôèéêùûîç", "aaaoeeeuuic").chars());
        letters.dedup_by(|one, other| one == other && one.is_alphabetic());
        word.0 = letters.into_iter().collect();
    }
    word.apply(&[(4, "ie", "")]);
    if word.letters() > 4 {
        for letter in ["r", "e", "e"] {
            word.apply(&[(0, letter, "")]);
        }
    }
    word.0
}

fn drop_french_suffix(word: &mut Word) {
    #[rustfmt::skip]
    const OF_VERBS: &[Rule] = &[
        (9, "issement", "ir"), (8, "issant", "ir"), (7, "ivement", "if"), (6, "ement", "e"),
        (11, "ficatrice", "fier"), (10, "ficateur", "fier"), (9, "catrice", "quer"),
        (8, "cateur", "quer"), (8, "atrice", "er"), (7, "ateur", "er"),
    ];
    #[rustfmt::skip]
    const OF_GENDERS: &[Rule] = &[
        (5, "ième", ""), (7, "teuse", "ter"), (6, "teur", "ter"), (5, "euse", "eu"),
        (8, "ère", "er"), (7, "ive", "if"), (4, "folle", "fou"), (4, "molle", "mou"),
        (9, "nnelle", "n"), (9, "nnel", "n"),
    ];
    #[rustfmt::skip]
    const OF_NOUNS: &[Rule] = &[
        (8, "esse", "e"), (7, "inage", "in"), (12, "ualisation", "uel"), (9, "isation", ""),
        (9, "isateur", ""), (8, "ation", ""), (8, "ition", ""),
    ];
    if word.apply(OF_VERBS) {
        return;
    }
    word.apply(&[(6, "trice", "teur")]);
    if word.apply(OF_GENDERS) {
        return;
    }
    word.apply(&[(4, "ète", "et")]);
    word.apply(&[(8, "ique", "")]);
    word.apply(OF_NOUNS);
}
