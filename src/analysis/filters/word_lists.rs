//! Filters that look a token up in a list of words.

use std::collections::BTreeSet;

use compact_str::CompactString;

use super::{Filter, lowercase};
use crate::analysis::Token;
use crate::analysis::options::Options;
use crate::analysis::pattern::Pattern;
use crate::error::Result;

const ENGLISH: &str = "a an and are as at be but by for if in into is it no not of on or such that \
    the their then there these they this to was will with";

/// With their ISO 639-1 codes.
const LANGUAGES: [(&str, &str); 24] = [
    ("arabic", "ar"),
    ("armenian", "hy"),
    ("basque", "eu"),
    ("catalan", "ca"),
    ("danish", "da"),
    ("dutch", "nl"),
    ("estonian", "et"),
    ("finnish", "fi"),
    ("french", "fr"),
    ("german", "de"),
    ("greek", "el"),
    ("hindi", "hi"),
    ("hungarian", "hu"),
    ("indonesian", "id"),
    ("irish", "ga"),
    ("italian", "it"),
    ("lithuanian", "lt"),
    ("norwegian", "no"),
    ("portuguese", "pt"),
    ("romanian", "ro"),
    ("russian", "ru"),
    ("spanish", "es"),
    ("swedish", "sv"),
    ("turkish", "tr"),
];

/// Where Snowball's lists, which Elasticsearch uses, differ from the library's: the words that they
/// add, and those that they lack.
const AMENDMENTS: [(&str, &str, &str); 8] = [
    ("fi", "tuota tällä", "tallä tuotä"),
    (
        "fr",
        "ceci cela celà cet cette ici leurs quel quelle quelles quels sans soi",
        "as aura auras avions ayante ayantes ayants est fût sommes son étante étantes étants été étés",
    ),
    ("de", "unse unsem unsen unses", "dass unsere unserem unseren unseres"),
    ("hu", "első elő először előtt ő ők őket", "elsõ elõ elõször elõtt õ õk õket"),
    ("pt", "", "estar haver ser é"),
    ("ru", "говорил жизнь кажется сегодня сказал сказала сказать человек", ""),
    ("es", "sido siendo", "sentid sentida sentidas sentido sentidos siente sintiendo"),
    ("sv", "sitt", "sitta"),
];

struct Words {
    words: BTreeSet<CompactString>,
    ignores_case: bool,
}

impl Words {
    fn new<T: AsRef<str>>(words: impl IntoIterator<Item = T>, ignores_case: bool) -> Words {
        let key =
            |word: T| if ignores_case { lowercase(word.as_ref()) } else { word.as_ref().into() };
        Words { words: words.into_iter().map(key).collect(), ignores_case }
    }

    fn take(options: &mut Options, list: &str, ignores_case: &str) -> Result<Words> {
        Ok(Words::new(options.required_list(list)?, options.flag(ignores_case, false)?))
    }

    fn contains(&self, word: &str) -> bool {
        if self.ignores_case {
            self.words.contains(&lowercase(word))
        } else {
            self.words.contains(word)
        }
    }
}

pub(super) fn stop(options: &mut Options) -> Result<Filter> {
    let entries = options.list("stopwords")?.unwrap_or_else(|| vec!["_english_".to_owned()]);
    let mut words = Vec::new();
    for entry in &entries {
        match entry.strip_prefix('_').and_then(|it| it.strip_suffix('_')) {
            Some(name) if !name.is_empty() => words
                .extend(stop_words_of(name).ok_or_else(|| {
                    options.unsupported(format_args!("the stop words [{entry}]"))
                })?),
            _ => words.push(entry.as_str()),
        }
    }
    let words = Words::new(words, options.flag("ignore_case", false)?);
    if !options.flag("remove_trailing", true)? {
        return Err(options.unsupported("[remove_trailing] as false"));
    }
    Ok(match words.words.is_empty() {
        true => Filter::new(Ok),
        false => Filter::keeping(move |token| !words.contains(&token.text)),
    })
}

fn stop_words_of(language: &str) -> Option<Vec<&'static str>> {
    let english = ENGLISH.split_whitespace();
    Some(match language {
        "none" => Vec::new(),
        "english" => english.collect(),
        "cjk" => english.filter(|word| *word != "an").chain(["s", "t", "www"]).collect(),
        _ => {
            let (_, code) = LANGUAGES.iter().find(|(name, _)| *name == language)?;
            let amendment = AMENDMENTS.into_iter().find(|(of, ..)| of == code);
            let (_, added, lacking) = amendment.unwrap_or_default();
            let words = stop_words::lookup(code)?.iter().copied();
            let kept = words.filter(|word| !lacking.split_whitespace().any(|it| it == *word));
            kept.chain(added.split_whitespace()).collect()
        }
    })
}

pub(super) fn keep(options: &mut Options) -> Result<Filter> {
    let words = Words::take(options, "keep_words", "keep_words_case")?;
    Ok(Filter::keeping(move |token| words.contains(&token.text)))
}

pub(super) fn keyword_marker(options: &mut Options) -> Result<Filter> {
    if let Some(pattern) = options.text("keywords_pattern")? {
        let pattern = Pattern::whole(&pattern, options)?;
        return Ok(Filter::each(move |token, output| {
            let is_keyword = pattern.matches(&token.text).next().transpose()?.is_some();
            output.push(Token { is_keyword: is_keyword || token.is_keyword, ..token })
        }));
    }
    let words = Words::take(options, "keywords", "ignore_case")?;
    Ok(Filter::each(move |token, output| {
        output.push(Token { is_keyword: token.is_keyword || words.contains(&token.text), ..token })
    }))
}

/// Drops the `l'` of `l'avion`.
pub(super) fn elision(options: &mut Options) -> Result<Filter> {
    let articles = Words::take(options, "articles", "articles_case")?;
    Ok(Filter::normalizing(move |text| {
        let parts = text.split_once(['\'', '’']).filter(|(article, _)| articles.contains(article));
        parts.map_or(text, |(_, word)| word).into()
    }))
}
