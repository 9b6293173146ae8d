//! Filters that change, drop and add tokens.

mod case;
mod cjk;
mod delimiter;
mod flatten;
mod folding;
mod shingle;
mod stemming;
mod synonyms;
mod word_lists;

use std::collections::BTreeSet;
use std::sync::Arc;

use compact_str::CompactString;

use super::options::Options;
use super::pattern::{Pattern, Replacement};
use super::tokenizers::GramSizes;
use super::{Analyzer, Limits, Token, Tokens};
use crate::error::Result;
pub(super) use case::lowercase;

const ANY_COUNT: usize = i32::MAX as usize;

type Normalizer = dyn Fn(&str) -> CompactString + Send + Sync;

#[derive(Clone)]
pub(super) struct Filter {
    apply: Arc<dyn Fn(Tokens) -> Result<Tokens> + Send + Sync>,
    normalizer: Option<Arc<Normalizer>>,
    /// Whether the rules of a later synonym filter pass through it too.
    shapes_synonyms: bool,
}

impl Filter {
    pub fn apply(&self, tokens: Tokens) -> Result<Tokens> {
        (self.apply)(tokens)
    }

    /// What it does to a text that is not cut, if it only changes characters.
    pub fn normalizer(&self) -> Option<&Normalizer> {
        self.normalizer.as_deref()
    }

    fn new(apply: impl Fn(Tokens) -> Result<Tokens> + Send + Sync + 'static) -> Filter {
        Filter { apply: Arc::new(apply), normalizer: None, shapes_synonyms: true }
    }

    /// Turns each token into any number at its position. A position that is left empty stays.
    fn each(apply: impl Fn(Token, &mut Tokens) -> Result<()> + Send + Sync + 'static) -> Filter {
        Filter::new(move |tokens| {
            let mut output = Tokens::default();
            output.reserve_positions(tokens.positions());
            tokens.into_iter().try_for_each(|token| apply(token, &mut output))?;
            Ok(output)
        })
    }

    fn keeping(keeps: impl Fn(&Token) -> bool + Send + Sync + 'static) -> Filter {
        Filter::each(move |token, output| if keeps(&token) { output.push(token) } else { Ok(()) })
    }

    fn rewriting(rewrite: impl Fn(&str) -> CompactString + Send + Sync + 'static) -> Filter {
        Filter::each(move |token, output| {
            output.push(Token { text: rewrite(&token.text), ..token })
        })
    }

    fn normalizing(rewrite: impl Fn(&str) -> CompactString + Send + Sync + 'static) -> Filter {
        let normalizer = Arc::new(rewrite);
        let rewrite = normalizer.clone();
        Filter { normalizer: Some(normalizer), ..Filter::rewriting(move |text| rewrite(text)) }
    }
}

/// `before` is the analyzer up to this filter.
pub(super) fn build(
    kind: &str,
    options: &mut Options,
    limits: Limits,
    before: &Analyzer,
) -> Result<Option<Filter>> {
    Ok(Some(match kind {
        "lowercase" => case::to_lower(options)?,
        "uppercase" => Filter::normalizing(case::uppercase),
        "asciifolding" => folding::ascii(options)?,
        "german_normalization" => Filter::normalizing(folding::german),
        "decimal_digit" => Filter::normalizing(folding::digits),
        "cjk_width" => Filter::normalizing(cjk::usual_width),
        "cjk_bigram" => cjk::bigrams(options)?,

        "trim" => Filter::normalizing(|text| text.trim().into()),
        "reverse" => Filter::rewriting(|text| text.chars().rev().collect()),
        "apostrophe" => Filter::rewriting(|text| text.split(['\'', '’']).take(1).collect()),
        "truncate" => {
            let length = options.number("length", 0, 1..=ANY_COUNT)?;
            Filter::rewriting(move |text| text.chars().take(length).collect())
        }
        "pattern_replace" => pattern_replace(options)?,
        "elision" => word_lists::elision(options)?,

        "stop" => word_lists::stop(options)?,
        "keep" => word_lists::keep(options)?,
        "length" => length(options)?,
        "limit" => limit(options)?,
        "unique" => unique(options.flag("only_on_same_position", false)?),
        "remove_duplicates" => unique(true),

        "keyword_marker" => word_lists::keyword_marker(options)?,
        "keyword_repeat" => Filter::each(|token, output| {
            output.push(Token { is_keyword: true, ..token.clone() })?;
            output.push(Token { is_keyword: false, ..token })
        }),
        "stemmer_override" => stemming::overrides(options)?,
        "stemmer" => stemming::stemmer(options)?,
        "snowball" => stemming::snowball(options)?,
        "porter_stem" => stemming::porter(),

        "ngram" => grams(options, Some(limits))?,
        "edge_ngram" => grams(options, None)?,
        "shingle" => shingle::build(options, limits)?,
        "word_delimiter" => delimiter::build(options, false)?,
        "word_delimiter_graph" => delimiter::build(options, true)?,
        "synonym" => synonyms::build(options, before, false)?,
        "synonym_graph" => synonyms::build(options, before, true)?,
        "flatten_graph" => Filter::new(flatten::flatten),
        _ => return Ok(None),
    }))
}

fn pattern_replace(options: &mut Options) -> Result<Filter> {
    let pattern = Pattern::take(options, None)?;
    let replacement = Replacement::take(options, &pattern)?;
    let most = if options.flag("all", true)? { usize::MAX } else { 1 };
    Ok(Filter::each(move |token, output| {
        let (mut text, mut copied) = (String::new(), 0);
        for found in pattern.matches(&token.text).take(most) {
            let found = found?;
            text += &token.text[copied..found.range().start];
            replacement.append(&found, &mut text)?;
            super::pattern::check_growth(&text)?;
            copied = found.range().end;
        }
        output.push(token.with_text(text + &token.text[copied..]))
    }))
}

fn length(options: &mut Options) -> Result<Filter> {
    let min = options.number("min", 0, 0..=ANY_COUNT)?;
    let max = options.number("max", ANY_COUNT, min..=ANY_COUNT)?;
    Ok(Filter::keeping(move |token| (min..=max).contains(&token.text.encode_utf16().count())))
}

fn limit(options: &mut Options) -> Result<Filter> {
    let count = options.number("max_token_count", 1, 1..=ANY_COUNT)?;
    // Reading the rest changes no token.
    options.flag("consume_all_tokens", false)?;
    Ok(Filter::new(move |tokens| {
        let mut output = Tokens::default();
        tokens.into_iter().take(count).try_for_each(|token| output.push(token))?;
        Ok(output)
    }))
}

/// A repeated word leaves no gap.
fn unique(only_on_same_position: bool) -> Filter {
    Filter::new(move |tokens| {
        let (mut output, mut seen) = (Tokens::default(), BTreeSet::new());
        let (mut last_position, mut closed) = (0, 0);
        for token in tokens {
            let step = token.position - std::mem::replace(&mut last_position, token.position);
            if only_on_same_position && step > 0 {
                seen.clear();
            }
            match seen.insert(token.text.clone()) {
                true => output.push(Token { position: token.position - closed, ..token })?,
                false => closed += step,
            }
        }
        Ok(output)
    })
}

fn grams(options: &mut Options, limits: Option<Limits>) -> Result<Filter> {
    let sizes = GramSizes::take(options, limits)?;
    let preserves_original = options.flag("preserve_original", false)?;
    Ok(Filter::each(move |token, output| {
        sizes
            .grams(&token.text)
            .try_for_each(|gram| output.push(token.with_text(&token.text[gram])))?;
        let is_a_gram = (sizes.min..=sizes.max).contains(&token.text.chars().count());
        if preserves_original && !is_a_gram { output.push(token) } else { Ok(()) }
    }))
}
