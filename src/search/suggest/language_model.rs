//! How likely a word is after those before it, going by the shingles of a field.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::dictionary::Dictionary;
use crate::error::Result;
use crate::search::query::Loose;

/// What a sequence of words is worth that the field has seldom or never.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Smoothing {
    StupidBackoff {
        discount: Option<Loose<f64>>,
    },
    Laplace {
        alpha: Option<Loose<f64>>,
    },
    #[serde(alias = "linear")]
    LinearInterpolation {
        trigram_lambda: Loose<f64>,
        bigram_lambda: Loose<f64>,
        unigram_lambda: Loose<f64>,
    },
}

impl Smoothing {
    pub fn is_valid(self) -> bool {
        match self {
            Self::StupidBackoff { discount: number } | Self::Laplace { alpha: number } => {
                number.is_none_or(|number| number.0.is_finite() && number.0 >= 0.0)
            }
            Self::LinearInterpolation { trigram_lambda, bigram_lambda, unigram_lambda } => {
                let lambdas = [trigram_lambda.0, bigram_lambda.0, unigram_lambda.0];
                lambdas.iter().all(|&it| it >= 0.0)
                    && (lambdas.iter().sum::<f64>() - 1.0).abs() < 1e-3
            }
        }
    }
}

pub(super) struct LanguageModel<'a> {
    dictionary: &'a Dictionary<'a>,
    smoothing: Smoothing,
    separator: &'a str,
    tokens: f64,
    distinct_terms: f64,
    counted: BTreeMap<String, f64>,
}

impl<'a> LanguageModel<'a> {
    pub fn new(dictionary: &'a Dictionary<'a>, smoothing: Smoothing, separator: &'a str) -> Self {
        let (tokens, distinct_terms) =
            (dictionary.tokens() as f64, dictionary.distinct_terms() as f64);
        let counted = BTreeMap::new();
        LanguageModel { dictionary, smoothing, separator, tokens, distinct_terms, counted }
    }

    /// Of the last of one to three `words`, given the others. The formulas are Elasticsearch's.
    pub fn likelihood(&mut self, words: &[&str]) -> Result<f64> {
        let count = self.count(words)?;
        let last = words.len() - 1;
        if let Smoothing::Laplace { alpha } = self.smoothing {
            let alpha = alpha.map_or(0.5, |alpha| alpha.0);
            let given =
                if last == 0 { self.tokens } else { self.count(&words[last - 1..][..last])? };
            return Ok((alpha + count) / (given + alpha * self.distinct_terms));
        }
        if last == 0 {
            return Ok((1.0 + count) / (self.tokens + self.distinct_terms));
        }
        let given = self.count(&words[last - 1..][..last])?;
        match self.smoothing {
            Smoothing::LinearInterpolation { trigram_lambda, .. } if last == 2 => {
                Ok(trigram_lambda.0 * count / (1.0 + given) + self.likelihood(&words[1..])?)
            }
            Smoothing::LinearInterpolation { bigram_lambda, unigram_lambda, .. } => {
                let alone = self.likelihood(&words[1..])?;
                Ok(bigram_lambda.0 * count / (0.5 + given) + unigram_lambda.0 * alone)
            }
            Smoothing::StupidBackoff { discount } if count == 0.0 => {
                // One discount is enough, however far it has to back off.
                let shorter = if last == 2 && given > 0.0 { 1 } else { last };
                Ok(discount.map_or(0.4, |it| it.0) * self.likelihood(&words[shorter..])?)
            }
            _ => Ok(count / given.max(1.0)),
        }
    }

    fn count(&mut self, words: &[&str]) -> Result<f64> {
        let shingle = words.join(self.separator);
        if let Some(&count) = self.counted.get(&shingle) {
            return Ok(count);
        }
        self.dictionary.job.budget.spend(2 * size_of::<String>() + shingle.len())?;
        let count = self.dictionary.occurrences(&shingle)? as f64;
        self.counted.insert(shingle, count);
        Ok(count)
    }
}
