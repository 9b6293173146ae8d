//! Which words have which synonyms, from lines in the format of Solr or of WordNet.

use std::collections::BTreeMap;

use compact_str::CompactString;
use indexmap::IndexSet;

use crate::analysis::options::Options;
use crate::analysis::{Analyzer, Token};
use crate::error::{Error, Result};

/// Each word of a line is paired with each other.
const MAX_PAIRS: usize = 1_000_000;

type Words = Vec<CompactString>;

#[derive(Default)]
pub(super) struct Rule {
    pub synonyms: IndexSet<Words>,
    pub keeps_original: bool,
}

#[derive(Default)]
pub(super) struct Rules {
    by_words: BTreeMap<Words, Rule>,
    pairs: usize,
}

/// The terms on the left become those on the right. Without a right side, all mean the same.
struct Line {
    left: Vec<String>,
    right: Option<Vec<String>>,
}

impl Rules {
    /// The words of the rules are cut by `analyzer`, as the text's are.
    pub fn take(options: &mut Options, analyzer: &Analyzer) -> Result<Rules> {
        let texts = options.required_list("synonyms")?;
        let (expands, is_lenient) =
            (options.flag("expand", true)?, options.flag("lenient", false)?);
        // Without files, there is nothing to reload.
        options.flag("updateable", false)?;
        let texts = texts
            .iter()
            .map(|text| text.trim())
            .filter(|it| !it.is_empty() && !it.starts_with('#'));
        let lines = match options.text_or("format", "solr")?.to_lowercase().as_str() {
            "solr" => texts.map(solr_line).collect(),
            "wordnet" => wordnet_lines(texts),
            _ => return Err(options.invalid("[format] must be [solr] or [wordnet]")),
        };
        let failed = |error: Error| options.invalid("failed to build synonyms").caused_by(error);
        let analyze = |terms: &[String]| -> Result<Vec<Words>> {
            let words = terms.iter().map(|term| words_of(term, analyzer));
            words.filter(|words| words.is_ok() || !is_lenient).collect()
        };

        let mut rules = Rules::default();
        for Line { left, right } in lines.map_err(failed)? {
            let left = analyze(&left).map_err(failed)?;
            match right {
                Some(right) => rules.add(&left, &analyze(&right).map_err(failed)?, false),
                None if expands => rules.add(&left, &left, true),
                None => rules.add(&left, &left[..left.len().min(1)], false),
            }
            .map_err(failed)?;
        }
        Ok(rules)
    }

    fn add(&mut self, terms: &[Words], synonyms: &[Words], keeps_original: bool) -> Result<()> {
        self.pairs += terms.len() * synonyms.len();
        if self.pairs > MAX_PAIRS {
            return Err(Error::illegal_argument(format!(
                "the rules make over [{MAX_PAIRS}] pairs"
            )));
        }
        for term in terms {
            for synonym in synonyms.iter().filter(|synonym| !keeps_original || *synonym != term) {
                let rule = self.by_words.entry(term.clone()).or_default();
                rule.synonyms.insert(synonym.clone());
                rule.keeps_original |= keeps_original;
            }
        }
        Ok(())
    }

    /// With the number of tokens that it covers.
    pub fn longest_match(&self, tokens: &[Token]) -> Option<(usize, &Rule)> {
        let (mut words, mut longest) = (Words::new(), None);
        for token in tokens {
            words.push(token.text.clone());
            match self.by_words.range::<Words, _>(&words..).next() {
                Some((key, rule)) if *key == words => longest = Some((words.len(), rule)),
                Some((key, _)) if key.starts_with(&words) => {}
                _ => break,
            }
        }
        longest
    }
}

fn words_of(term: &str, analyzer: &Analyzer) -> Result<Words> {
    let tokens = analyzer.tokens(term)?;
    let problem = if tokens.as_slice().is_empty() {
        "was completely eliminated by the analyzer"
    } else if tokens.as_slice().iter().zip(0..).any(|(token, place)| token.position != place) {
        "is analyzed into tokens that share a position or leave one out"
    } else {
        return Ok(tokens.into_iter().map(|token| token.text).collect());
    };
    Err(Error::illegal_argument(format!("term: {term} {problem}")))
}

/// `a, b => c` or `a, b`. A backslash makes the next character plain.
fn solr_line(text: &str) -> Result<Line> {
    let (mut sides, mut terms, mut term) = (Vec::new(), Vec::new(), String::new());
    let mut chars = text.chars().chain([',']).peekable();
    while let Some(char) = chars.next() {
        let is_arrow = char == '=' && chars.next_if_eq(&'>').is_some();
        if is_arrow || char == ',' {
            terms.extend(
                Some(std::mem::take(&mut term).trim().to_owned()).filter(|it| !it.is_empty()),
            );
            sides.extend(is_arrow.then(|| std::mem::take(&mut terms)));
        } else {
            term.extend(if char == '\\' { chars.next() } else { Some(char) });
        }
    }
    match (sides.pop(), sides.is_empty()) {
        (None, _) => Ok(Line { left: terms, right: None }),
        (Some(left), true) => Ok(Line { left, right: Some(terms) }),
        _ => Err(Error::illegal_argument(format!("[{text}] has more than one [=>]"))),
    }
}

/// Facts such as `s(100000001,1,'woods',n,1,0).` Those with one first number mean the same.
fn wordnet_lines<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Vec<Line>> {
    let fact = |text: &'a str| {
        let (set, _) = text.strip_prefix("s(")?.split_once(',')?;
        let (term, _) = text.split_once('\'')?.1.rsplit_once('\'')?;
        Some((set, term.replace("''", "'")))
    };
    let invalid = |text| Error::illegal_argument(format!("[{text}] is no fact of WordNet"));
    let facts =
        texts.map(|text| fact(text).ok_or_else(|| invalid(text))).collect::<Result<Vec<_>>>()?;
    let sets = facts.chunk_by(|one, next| one.0 == next.0);
    let line = |set: &[(_, String)]| Line {
        left: set.iter().map(|it| it.1.clone()).collect(),
        right: None,
    };
    Ok(sets.map(line).collect())
}
