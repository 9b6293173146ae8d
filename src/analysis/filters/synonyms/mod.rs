//! Adds words, or runs of words, that mean the same.
//!
//! `synonym_graph` gives each alternative a branch of its own, which queries follow exactly. An
//! index can't keep branches, so `synonym` stacks their words on the positions of the text.

mod rules;

use std::collections::VecDeque;

use compact_str::CompactString;

use super::Filter;
use crate::analysis::options::Options;
use crate::analysis::{Analyzer, Token, Tokens};
use crate::error::Result;
use rules::{Rule, Rules};

pub(super) fn build(options: &mut Options, before: &Analyzer, as_graph: bool) -> Result<Filter> {
    let mut analyzer = before.clone();
    analyzer.filters.retain(|(_, filter)| filter.shapes_synonyms);
    let rules = Rules::take(options, &analyzer)?;
    let filter = match as_graph {
        true => Filter::new(move |tokens| branch(&rules, &tokens)),
        false => Filter::new(move |tokens| stack(&rules, &tokens)),
    };
    Ok(Filter { shapes_synonyms: false, ..filter })
}

/// Cuts `tokens` into the longest runs that have a rule, and single tokens that have none.
fn runs<'a>(rules: &'a Rules, tokens: &'a Tokens) -> impl Iterator<Item = Run<'a>> {
    let (mut rest, mut next_position) = (tokens.as_slice(), 0);
    std::iter::from_fn(move || {
        let step = rest.first()?.position + 1 - next_position;
        let (length, rule) = rules.longest_match(rest).map_or((1, None), |it| (it.0, Some(it.1)));
        let tokens = rest.split_off(..length)?;
        next_position = tokens[length - 1].position + 1;
        Some(Run { tokens, rule, step })
    })
}

struct Run<'a> {
    tokens: &'a [Token],
    rule: Option<&'a Rule>,
    /// From the position of the token before: 0 if they share it, and 2 after one that was dropped.
    step: u32,
}

impl Run<'_> {
    fn synonym(&self, word: &CompactString) -> Token {
        let (start, end) =
            (self.tokens[0].offsets.start, self.tokens[self.tokens.len() - 1].offsets.end);
        Token { kind: "SYNONYM", ..Token::new(word.clone(), start..end.max(start)) }
    }
}

fn branch(rules: &Rules, tokens: &Tokens) -> Result<Tokens> {
    let mut output = Tokens::default();
    for run in runs(rules, tokens) {
        let start = (output.positions() + run.step).saturating_sub(1);
        let Some(rule) = run.rule else {
            output.push(Token { position: start, ..run.tokens[0].clone() })?;
            continue;
        };
        let synonyms =
            rule.synonyms.iter().map(|words| words.iter().map(|it| run.synonym(it)).collect());
        let ways: Vec<Vec<Token>> =
            synonyms.chain(rule.keeps_original.then(|| run.tokens.to_vec())).collect();
        // The ways share their ends. Each has the positions in between to itself.
        let end = start + 1 + ways.iter().map(|way| way.len() as u32 - 1).sum::<u32>();
        let (mut branches, mut last_used) = (Vec::new(), start);
        for way in ways {
            let (mut position, last) = (start, way.len() - 1);
            for (number, token) in way.into_iter().enumerate() {
                last_used += u32::from(number < last);
                let to = if number < last { last_used } else { end };
                branches.push(Token { position, length: to - position, ..token });
                position = to;
            }
        }
        branches.sort_by_key(|token| token.position);
        branches.into_iter().try_for_each(|token| output.push(token))?;
        output.reserve_positions(end);
    }
    Ok(with_last_gap(output, tokens))
}

fn stack(rules: &Rules, tokens: &Tokens) -> Result<Tokens> {
    let mut output = Tokens::default();
    // The words that are due at each of the next tokens.
    let mut due: VecDeque<Vec<(&CompactString, Option<Token>)>> = VecDeque::new();
    for run in runs(rules, tokens) {
        let keeps_original = run.rule.is_none_or(|rule| rule.keeps_original);
        for words in run.rule.iter().flat_map(|rule| &rule.synonyms) {
            due.resize(due.len().max(words.len()), Vec::new());
            let length = if keeps_original { run.tokens.len() as u32 } else { 1 };
            for (word, due) in words.iter().zip(&mut due) {
                // A single word stands for the whole run.
                due.push((word, (words.len() == 1).then(|| Token { length, ..run.synonym(word) })));
            }
        }
        for (number, token) in run.tokens.iter().enumerate() {
            let step = if number == 0 { run.step } else { 1 };
            let position = (output.positions() + step).saturating_sub(1);
            if keeps_original {
                output.push(Token { position, ..token.clone() })?;
            }
            for (word, whole) in due.pop_front().into_iter().flatten() {
                output.push(Token { position, ..whole.unwrap_or_else(|| beside(token, word)) })?;
            }
        }
    }
    for (words, last) in due.into_iter().zip(tokens.as_slice().last().into_iter().cycle()) {
        let position = output.positions();
        words
            .iter()
            .try_for_each(|(word, _)| output.push(Token { position, ..beside(last, word) }))?;
    }
    Ok(with_last_gap(output, tokens))
}

fn beside(token: &Token, word: &CompactString) -> Token {
    Token { kind: "SYNONYM", ..Token::new(word.clone(), token.offsets.clone()) }
}

fn with_last_gap(mut output: Tokens, input: &Tokens) -> Tokens {
    let used = input.as_slice().last().map_or(0, |last| last.position + 1);
    output.reserve_positions(output.positions() + input.positions() - used);
    output
}
