//! Makes a tree of a query string.
//!
//! ```text
//! group  = clause { [AND | OR] clause }
//! clause = [+ | - | NOT] [field :] ( "(" group ")" | leaf ) [^boost]
//! ```
//!
//! As in Lucene, `AND` and `OR` have no precedence: they only mark the clauses beside them.

use std::ops::Bound;

use super::lexer::{Expected, Lexer, Token, as_prefix, unescape};
use crate::error::{Error, ErrorKind, Result};
use crate::search::criterion::{MAX_CLAUSES, too_many_clauses};
use crate::search::query::fuzzy::Fuzziness;
use crate::search::query::resolver::{MAX_DEPTH, too_deep};
use crate::search::query::text::Operator;

#[derive(Debug, PartialEq)]
pub(super) struct Clause {
    /// What stands between it and the one before.
    pub conjunction: Option<Operator>,
    pub modifier: Option<Modifier>,
    pub field: Option<String>,
    pub body: Body,
    pub boost: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Modifier {
    Required,
    Prohibited,
}

#[derive(Debug, PartialEq)]
pub(super) enum Body {
    Group(Vec<Clause>),
    Word(String),
    /// Bare words in a row. They are analysed together, since a synonym may span them.
    Words(String),
    Phrase(String, Option<u32>),
    Fuzzy(String, Option<Fuzziness>),
    Prefix(String),
    /// Still with its backslashes, as is a regular expression.
    Wildcard(String),
    Regexp(String),
    Range(Bound<String>, Bound<String>),
}

pub(super) fn parse(text: &str) -> Result<Vec<Clause>> {
    let mut parser = Parser { text, lexer: Lexer { rest: text }, clauses: 0 };
    if parser.peek() == Some(Token::End) {
        return Ok(Vec::new());
    }
    parser.group(0)
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    clauses: usize,
}

impl<'a> Parser<'a> {
    /// Also takes the token that ends it.
    fn group(&mut self, depth: usize) -> Result<Vec<Clause>> {
        if depth == MAX_DEPTH {
            return Err(too_deep());
        }
        let end = if depth == 0 { Token::End } else { Token::Close };
        let mut clauses = vec![self.clause(None, depth)?];
        while !self.take(end) {
            let conjunction = match self.peek() {
                Some(Token::End) => return Err(self.expected("a closing [)]")),
                _ if self.take(Token::And) => Some(Operator::And),
                _ => self.take(Token::Or).then_some(Operator::Or),
            };
            clauses.push(self.clause(conjunction, depth)?);
        }
        Ok(clauses)
    }

    fn clause(&mut self, conjunction: Option<Operator>, depth: usize) -> Result<Clause> {
        self.clauses += 1;
        if self.clauses > MAX_CLAUSES {
            return Err(too_many_clauses());
        }
        if conjunction.is_none()
            && let Some(words) = self.words()
        {
            let body = Body::Words(self.plain(&words)?);
            return Ok(Clause { conjunction, modifier: None, field: None, body, boost: 1.0 });
        }
        let modifier = match self.take(Token::Plus) {
            true => Some(Modifier::Required),
            false => self.take(Token::Not).then_some(Modifier::Prohibited),
        };
        let (mut token, mut field) = (self.next()?, None);
        if let Token::Word(name) | Token::Wildcard(name @ "*") = token
            && self.take(Token::Colon)
        {
            (field, token) = (Some(self.plain(name)?), self.next()?);
        }
        let group = (token == Token::Open).then(|| self.group(depth + 1)).transpose()?;
        let boost = self.boost();
        let body = match group {
            Some(clauses) => Body::Group(clauses),
            None => self.leaf(token)?,
        };
        Ok(Clause {
            conjunction,
            modifier,
            field,
            body,
            boost: boost.or_else(|| self.boost()).unwrap_or(1.0),
        })
    }

    /// Two or more words that no operator lays claim to.
    fn words(&mut self) -> Option<String> {
        let (mut words, mut after) = (Vec::new(), self.lexer);
        let mut ahead = self.lexer;
        while let Ok(Token::Word(word)) = ahead.next() {
            use Token::{And, Boost, Colon, Or, Tilde, Wildcard};
            if matches!(
                { ahead }.next(),
                Ok(Colon | Wildcard("*") | Tilde(_) | Boost(_) | And | Or)
            ) {
                break;
            }
            words.push(word);
            after = ahead;
        }
        (words.len() > 1).then(|| {
            self.lexer = after;
            words.join(" ")
        })
    }

    fn leaf(&mut self, token: Token<'a>) -> Result<Body> {
        let tilde = match self.peek() {
            Some(Token::Tilde(amount)) if self.take(Token::Tilde(amount)) => Some(amount),
            _ => None,
        };
        Ok(match (token, tilde) {
            (Token::Word(word) | Token::Sign(word), None) => Body::Word(self.plain(word)?),
            (Token::Word(word) | Token::Sign(word), Some("")) => {
                Body::Fuzzy(self.plain(word)?, None)
            }
            (Token::Word(word) | Token::Sign(word), Some(edits)) => {
                let edits =
                    edits.parse().map_err(|_| self.expected("0, 1 or 2 edits after [~]"))?;
                Body::Fuzzy(self.plain(word)?, Some(edits))
            }
            (Token::Quoted(text), slop) => {
                let slop = slop.and_then(|slop| slop.parse::<f32>().ok());
                Body::Phrase(self.plain(text)?, slop.map(|slop| slop as u32))
            }
            (Token::Wildcard(pattern), _) => match as_prefix(pattern) {
                Some(start) => Body::Prefix(self.plain(start)?),
                None => Body::Wildcard(pattern.to_owned()),
            },
            (Token::Regexp(source), _) => Body::Regexp(source.to_owned()),
            (Token::Range(lower, upper), None) => {
                Body::Range(self.bound(lower)?, self.bound(upper)?)
            }
            _ => return Err(self.expected("a word, a phrase, a range or a group")),
        })
    }

    fn bound(&self, bound: Bound<&str>) -> Result<Bound<String>> {
        Ok(match bound {
            Bound::Included(text) => Bound::Included(self.plain(text)?),
            Bound::Excluded(text) => Bound::Excluded(self.plain(text)?),
            Bound::Unbounded => Bound::Unbounded,
        })
    }

    fn boost(&mut self) -> Option<f32> {
        let Token::Boost(boost) = self.peek()? else { return None };
        self.take(Token::Boost(boost)).then_some(boost)
    }

    fn plain(&self, text: &str) -> Result<String> {
        unescape(text).map_err(|what| self.expected(what))
    }

    fn next(&mut self) -> Result<Token<'a>> {
        self.lexer.next().map_err(|what| self.expected(what))
    }

    fn peek(&self) -> Option<Token<'a>> {
        { self.lexer }.next().ok()
    }

    fn take(&mut self, token: Token) -> bool {
        self.peek() == Some(token) && self.lexer.next().is_ok()
    }

    fn expected(&self, what: Expected) -> Error {
        let position = self.text[..self.text.len() - self.lexer.rest.len()].chars().count();
        let start = &self.text[..self.text.floor_char_boundary(1000)];
        ErrorKind::QueryShard.because(format!(
            "Failed to parse query [{start}]: expected {what} at position {position}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::lexer::escape;
    use super::*;
    use crate::search::query::tests::query_strings;

    #[test]
    fn broken_syntax_is_refused() {
        for text in [
            "(a", "a)", "()", "a AND", "OR a", "a:", "\"a", "/a", "[1 TO", "[1 2]", "a^", "a\\",
            "a:b:c", "a~x", "\\u12",
        ] {
            assert!(
                parse(text).unwrap_err().reason().starts_with("Failed to parse query"),
                "{text}"
            );
        }
    }

    #[test]
    fn long_and_deep_strings_meet_a_limit() {
        assert_eq!(parse(&"(".repeat(1_000_000)), Err(too_deep()));
        assert_eq!(parse(&"+a ".repeat(1_000_000)), Err(too_many_clauses()));
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4096))]

        #[test]
        fn any_input_gives_a_tree_or_an_error(text in query_strings()) {
            if let Err(error) = parse(&text) {
                prop_assert_eq!(error.status(), 400);
            }
        }

        #[test]
        fn an_escaped_word_is_read_as_it_was(word in r#"[a-cué\\+!():^\[\]"{}~*?|&/-]{1,8}"#) {
            let bodies: Vec<_> = parse(&escape(&word)).unwrap().into_iter().map(|it| it.body).collect();
            prop_assert_eq!(bodies, [Body::Word(word)]);
        }
    }
}
