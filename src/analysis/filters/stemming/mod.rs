//! Reduces the forms of a word to one.

mod english;
mod light;

use std::collections::BTreeMap;

use compact_str::CompactString;
use snowball_stemmers_rs::{Algorithm, Stemmer};

use super::Filter;
use crate::analysis::Token;
use crate::analysis::options::Options;
use crate::error::Result;

/// No word is this long, and some stemmers take quadratic time.
const LONGEST_WORD_BYTES: usize = 1024;

pub(super) fn stemmer(options: &mut Options) -> Result<Filter> {
    let language = language(options, "porter")?;
    let stem: fn(&str) -> CompactString = match language.as_str() {
        "english" | "porter" => english::porter,
        "minimal_english" => english::singular,
        "possessive_english" => return Ok(Filter::rewriting(english::without_possessive)),
        "light_french" => light::french,
        "light_german" => light::german,
        "light_italian" => light::italian,
        "light_portuguese" => light::portuguese,
        "light_spanish" => light::spanish,
        "porter2" => return by_snowball("english", options),
        _ => return by_snowball(&language, options),
    };
    Ok(stemming(stem))
}

pub(super) fn snowball(options: &mut Options) -> Result<Filter> {
    by_snowball(&language(options, "english")?, options)
}

pub(super) fn porter() -> Filter {
    stemming(english::porter)
}

fn language(options: &mut Options, default: &str) -> Result<String> {
    let name = options.text_or("name", default)?;
    Ok(options.text_or("language", &name)?.to_lowercase())
}

fn by_snowball(language: &str, options: &Options) -> Result<Filter> {
    // Snowball 3 has changed these, and Elasticsearch has them as they were.
    let older = match language {
        "english" => Some(rust_stemmers::Algorithm::English),
        "french" => Some(rust_stemmers::Algorithm::French),
        "german" => Some(rust_stemmers::Algorithm::German),
        "swedish" => Some(rust_stemmers::Algorithm::Swedish),
        _ => None,
    };
    if let Some(stemmer) = older.map(rust_stemmers::Stemmer::create) {
        return Ok(stemming(move |word| stemmer.stem(word).into()));
    }
    let algorithm = match language {
        "arabic" => Algorithm::Arabic,
        "armenian" => Algorithm::Armenian,
        "basque" => Algorithm::Basque,
        "catalan" => Algorithm::Catalan,
        "danish" => Algorithm::Danish,
        "dutch" => Algorithm::DutchPorter,
        "dutch_kp" | "kp" => Algorithm::Dutch,
        "estonian" => Algorithm::Estonian,
        "finnish" => Algorithm::Finnish,
        "german2" => Algorithm::German,
        "greek" => Algorithm::Greek,
        "hindi" => Algorithm::Hindi,
        "hungarian" => Algorithm::Hungarian,
        "indonesian" => Algorithm::Indonesian,
        "irish" => Algorithm::Irish,
        "italian" => Algorithm::Italian,
        "lithuanian" => Algorithm::Lithuanian,
        "lovins" => Algorithm::Lovins,
        "nepali" => Algorithm::Nepali,
        "norwegian" => Algorithm::Norwegian,
        "porter" => Algorithm::Porter,
        "portuguese" => Algorithm::Portuguese,
        "romanian" => Algorithm::Romanian,
        "russian" => Algorithm::Russian,
        "serbian" => Algorithm::Serbian,
        "spanish" => Algorithm::Spanish,
        "tamil" => Algorithm::Tamil,
        "turkish" => Algorithm::Turkish,
        "yiddish" => Algorithm::Yiddish,
        _ => return Err(options.unsupported(format_args!("the stemmer [{language}]"))),
    };
    let stemmer = Stemmer::create(algorithm);
    Ok(stemming(move |word| stemmer.stem(word).into()))
}

fn stemming(stem: impl Fn(&str) -> CompactString + Send + Sync + 'static) -> Filter {
    Filter::each(move |token, output| {
        match token.is_keyword || token.text.len() > LONGEST_WORD_BYTES {
            true => output.push(token),
            false => output.push(Token { text: stem(&token.text), ..token }),
        }
    })
}

/// From rules such as `mice, mouses => mouse`.
pub(super) fn overrides(options: &mut Options) -> Result<Filter> {
    let mut stems = BTreeMap::new();
    for rule in options.required_list("rules")? {
        let sides = rule.split_once("=>").map(|(words, stem)| (words, stem.trim()));
        let Some((words, stem)) = sides.filter(|(_, stem)| !stem.is_empty() && !stem.contains(','))
        else {
            return Err(
                options.invalid(format_args!("[{rule}] is not of the form [words => stem]"))
            );
        };
        for word in words.split(',') {
            stems.entry(CompactString::from(word.trim())).or_insert(CompactString::from(stem));
        }
    }
    Ok(Filter::each(move |token, output| {
        match stems.get(&token.text).filter(|_| !token.is_keyword) {
            Some(stem) => output.push(Token { text: stem.clone(), is_keyword: true, ..token }),
            None => output.push(token),
        }
    }))
}
