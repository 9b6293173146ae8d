//! Martin Porter's algorithm of 1980, with the three amendments that he made later: words of two
//! letters stay, `bli` takes the place of `abli`, and `logi` is added.

use compact_str::CompactString;

/// Suffixes, each with what replaces it. Only the first that fits is tried.
type Rules = &'static [(&'static str, &'static str)];

const PLURALS: Rules = &[("sses", "ss"), ("ies", "i"), ("ss", "ss"), ("s", "")];

#[rustfmt::skip]
const DOUBLE_SUFFIXES: Rules = &[
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"),
    ("bli", "ble"), ("alli", "al"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"),
    ("ization", "ize"), ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("iveness", "ive"),
    ("fulness", "ful"), ("ousness", "ous"), ("aliti", "al"), ("iviti", "ive"), ("biliti", "ble"),
    ("logi", "log"),
];

#[rustfmt::skip]
const DERIVATIONS: Rules = &[
    ("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""),
    ("ness", ""),
];

const ENDINGS: [&str; 19] = [
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou",
    "ism", "ate", "iti", "ous", "ive", "ize",
];

pub(super) fn porter(word: &str) -> CompactString {
    let mut word = CompactString::from(word);
    if word.chars().nth(2).is_none() {
        return word;
    }
    replace(&mut word, PLURALS, 0);
    drop_tense(&mut word);
    if word.strip_suffix('y').is_some_and(has_vowel) {
        word.pop();
        word.push('i');
    }
    replace(&mut word, DOUBLE_SUFFIXES, 1);
    replace(&mut word, DERIVATIONS, 1);
    let stem = ENDINGS.iter().find_map(|ending| {
        word.strip_suffix(ending).filter(|stem| *ending != "ion" || stem.ends_with(['s', 't']))
    });
    if let Some(stem) = stem.filter(|stem| measure(stem) > 1) {
        word.truncate(stem.len());
    }
    let is_long = |stem: &str| measure(stem) > 1 || (measure(stem) == 1 && !ends_short(stem));
    if word.strip_suffix('e').is_some_and(is_long) {
        word.pop();
    }
    if word.ends_with("ll") && measure(&word) > 1 {
        word.pop();
    }
    word
}

fn replace(word: &mut CompactString, rules: Rules, least_measure: usize) {
    let fitting = rules.iter().find_map(|(old, new)| Some((word.strip_suffix(old)?, new)));
    if let Some((stem, new)) = fitting.filter(|(stem, _)| measure(stem) >= least_measure) {
        word.truncate(stem.len());
        word.push_str(new);
    }
}

fn drop_tense(word: &mut CompactString) {
    if word.ends_with("eed") {
        return replace(word, &[("eed", "ee")], 1);
    }
    let stem = word.strip_suffix("ed").or_else(|| word.strip_suffix("ing"));
    let Some(stem) = stem.filter(|stem| has_vowel(stem)) else { return };
    word.truncate(stem.len());

    let mut backwards = word.chars().rev();
    let is_doubled = backwards.next() == backwards.next() && vowels(word).last() == Some(false);
    if ["at", "bl", "iz"].iter().any(|end| word.ends_with(end)) {
        word.push('e');
    } else if is_doubled {
        if !word.ends_with(['l', 's', 'z']) {
            word.pop();
        }
    } else if measure(word) == 1 && ends_short(word) {
        word.push('e');
    }
}

/// For each letter, whether it is a vowel. A `y` is one after a consonant.
fn vowels(word: &str) -> impl Iterator<Item = bool> {
    word.chars().scan(true, |was_vowel, letter| {
        *was_vowel =
            matches!(letter, 'a' | 'e' | 'i' | 'o' | 'u') || (letter == 'y' && !*was_vowel);
        Some(*was_vowel)
    })
}

fn has_vowel(word: &str) -> bool {
    vowels(word).any(|is_vowel| is_vowel)
}

/// How often a consonant follows a vowel.
fn measure(word: &str) -> usize {
    vowels(word).zip(vowels(word).skip(1)).filter(|pair| *pair == (true, false)).count()
}

/// As `hop` does, but not `snow`, `box` or `tray`.
fn ends_short(word: &str) -> bool {
    let last_three = vowels(word).fold([true; 3], |[_, one, two], three| [one, two, three]);
    last_three == [false, true, false] && !word.ends_with(['w', 'x', 'y'])
}

/// Donna Harman's S-stemmer.
pub(super) fn singular(word: &str) -> CompactString {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    match word.strip_suffix("ies") {
        Some(stem) if !stem.is_empty() && !stem.ends_with(['a', 'e']) => {
            CompactString::from(stem) + "y"
        }
        _ if word.chars().nth(2).is_none()
            || ends_in(&["us", "ss", "ies", "aes", "oes", "ees"]) =>
        {
            word.into()
        }
        _ => word.strip_suffix('s').unwrap_or(word).into(),
    }
}

pub(super) fn without_possessive(word: &str) -> CompactString {
    let owner = word.strip_suffix(['s', 'S']).and_then(|it| it.strip_suffix(['\'', '’', '＇']));
    owner.unwrap_or(word).into()
}
