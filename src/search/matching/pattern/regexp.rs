//! Lucene's regular expressions. They match a whole term, and have no anchors.

use std::ops::Range;
use std::str::FromStr;

use super::expression::{CHARS_END, Expression, span, spellings};
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 50;
/// In a row, as in `a+?`.
const MAX_REPEATS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct RegexpOptions {
    pub flags: RegexpFlags,
    pub ignores_case: bool,
    pub max_states: usize,
}

impl RegexpOptions {
    /// Unless a query says otherwise.
    pub const MAX_STATES: usize = 10_000;
}

impl Default for RegexpOptions {
    fn default() -> RegexpOptions {
        RegexpOptions {
            flags: RegexpFlags::default(),
            ignores_case: false,
            max_states: RegexpOptions::MAX_STATES,
        }
    }
}

/// Which of the optional operators are on: a bit for each of [`OPERATORS`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct RegexpFlags(u8);

const OPERATORS: [(&str, char); 5] = [
    ("INTERSECTION", '&'),
    ("COMPLEMENT", '~'),
    ("EMPTY", '#'),
    ("ANYSTRING", '@'),
    ("INTERVAL", '<'),
];

impl RegexpFlags {
    /// Lucene has a bit for named automata before the last of ours.
    pub fn from_lucene(bits: u32) -> RegexpFlags {
        RegexpFlags((bits & 0xF | bits >> 1 & 0x10) as u8)
    }

    fn allows(self, operator: char) -> bool {
        let bit = OPERATORS.iter().position(|&(_, optional)| optional == operator);
        bit.is_none_or(|bit| self.0 >> bit & 1 == 1)
    }
}

impl Default for RegexpFlags {
    fn default() -> RegexpFlags {
        RegexpFlags(u8::MAX)
    }
}

impl FromStr for RegexpFlags {
    type Err = String;

    fn from_str(text: &str) -> Result<RegexpFlags, String> {
        let bits = |name: &str| match name.trim() {
            "NONE" => Ok(0),
            "ALL" | "" => Ok(u8::MAX),
            name => match OPERATORS.iter().position(|&(known, _)| known == name) {
                Some(bit) => Ok(1 << bit),
                None => Err(format!("Unknown regexp flag [{name}]")),
            },
        };
        let names = text.to_uppercase();
        names
            .split_terminator('|')
            .try_fold(RegexpFlags(if names.is_empty() { u8::MAX } else { 0 }), |flags, name| {
                Ok(RegexpFlags(flags.0 | bits(name)?))
            })
    }
}

pub(super) fn parse(source: &str, options: RegexpOptions) -> Result<Expression> {
    if source.is_empty() {
        return Ok(Expression::Sequence(Vec::new()));
    }
    let mut parser = Parser { source, rest: source, options, depth: 0 };
    let expression = parser.union()?;
    if parser.rest.is_empty() { Ok(expression) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    options: RegexpOptions,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn union(&mut self) -> Result<Expression> {
        let mut parts = vec![self.intersection()?];
        while self.take('|') {
            parts.push(self.intersection()?);
        }
        Ok(Expression::Either(parts))
    }

    fn intersection(&mut self) -> Result<Expression> {
        let first = self.sequence()?;
        if !self.sees('&') {
            return Ok(first);
        }
        let mut failures = vec![first.negated()];
        while self.take('&') {
            failures.push(self.sequence()?.negated());
        }
        Ok(Expression::Either(failures).negated())
    }

    fn sequence(&mut self) -> Result<Expression> {
        let mut parts = vec![self.repetition()?];
        while !(self.rest.is_empty() || self.sees(')') || self.sees('|') || self.sees('&')) {
            parts.push(self.repetition()?);
        }
        Ok(Expression::Sequence(parts))
    }

    fn repetition(&mut self) -> Result<Expression> {
        let mut expression = self.atom()?;
        for _ in 0..=MAX_REPEATS {
            let (least, most) = match () {
                () if self.take('?') => (0, Some(1)),
                () if self.take('*') => (0, None),
                () if self.take('+') => (1, None),
                () if self.take('{') => self.counts()?,
                () => return Ok(expression),
            };
            expression = expression.repeated(least, most);
        }
        Err(self.expected(&format!("at most {MAX_REPEATS} repetitions in a row")))
    }

    fn counts(&mut self) -> Result<(u32, Option<u32>)> {
        let counts = self.until('}')?;
        let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
        match (number(least), number(most)) {
            (Some(least), None) if most.is_empty() => Ok((least, None)),
            (Some(least), Some(most)) if least <= most => Ok((least, Some(most))),
            _ => Err(self.expected("counts such as {2}, {2,} or {2,5}")),
        }
    }

    fn atom(&mut self) -> Result<Expression> {
        if let Some(class) = self.named_class() {
            return Ok(Expression::Chars(class));
        }
        Ok(match () {
            () if self.take('~') => self.deeper(Parser::atom)?.negated(),
            () if self.take('[') => Expression::Chars(self.class()?),
            () if self.take('.') => Expression::any_char(),
            () if self.take('#') => Expression::Either(Vec::new()),
            () if self.take('@') => Expression::any_text(),
            () if self.take('"') => Expression::text(self.until('"')?, self.options.ignores_case),
            () if self.take('<') => self.interval()?,
            () if self.take('(') => self.group()?,
            () => Expression::Chars(spellings(self.char()?, self.options.ignores_case)),
        })
    }

    fn group(&mut self) -> Result<Expression> {
        if self.take(')') {
            return Ok(Expression::Sequence(Vec::new()));
        }
        let inner = self.deeper(Parser::union)?;
        if self.take(')') { Ok(inner) } else { Err(self.expected("')'")) }
    }

    fn deeper(&mut self, parse: fn(&mut Self) -> Result<Expression>) -> Result<Expression> {
        if self.depth == MAX_DEPTH {
            return Err(self.expected(&format!("a depth of at most {MAX_DEPTH}")));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn class(&mut self) -> Result<Vec<Range<u32>>> {
        let (is_negated, mut ranges) = (self.take('^'), Vec::new());
        while ranges.is_empty() || !self.take(']') {
            if let Some(class) = self.named_class() {
                ranges.extend(class);
                continue;
            }
            let first = self.char()?;
            if !self.take('-') {
                ranges.extend(spellings(first, self.options.ignores_case));
                continue;
            }
            match self.char()? {
                last if last < first => return Err(self.expected("a range that rises")),
                last => ranges.push(span(first, last)),
            }
        }
        Ok(if is_negated { all_but(ranges) } else { ranges })
    }

    /// Such as `\d`.
    fn named_class(&mut self) -> Option<Vec<Range<u32>>> {
        let name = self.rest.strip_prefix('\\')?.chars().next()?;
        let ranges = match name.to_ascii_lowercase() {
            'd' => Vec::from([span('0', '9')]),
            's' => vec![span('\t', '\n'), span('\r', '\r'), span(' ', ' ')],
            'w' => vec![span('0', '9'), span('A', 'Z'), span('_', '_'), span('a', 'z')],
            _ => return None,
        };
        self.rest = &self.rest[2..];
        Some(if name.is_uppercase() { all_but(ranges) } else { ranges })
    }

    /// Bounds of one length fix the number of digits. Others allow any zeros in front.
    fn interval(&mut self) -> Result<Expression> {
        let (left, right) = self.until('>')?.split_once('-').unwrap_or_default();
        let bounds = number(left).zip(number(right));
        let (one, other) = bounds.ok_or_else(|| self.expected("an interval such as <1-20>"))?;
        let (low, high) = (u64::from(one.min(other)), u64::from(one.max(other)));
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) + 1;
        let zeros = |least, most| Expression::between('0', '0').repeated(least, most);
        if left.len() == right.len() {
            let padding = left.len() as u32 - digits(high);
            let numbers = numbers_between(low, high, digits(high));
            return Ok(Expression::Sequence(vec![zeros(padding, Some(padding)), numbers]));
        }
        let by_width = (digits(low)..=digits(high))
            .map(|width| numbers_between(low, high.min(10_u64.pow(width) - 1), width));
        Ok(Expression::Sequence(vec![zeros(0, None), Expression::Either(by_width.collect())]))
    }

    fn char(&mut self) -> Result<char> {
        self.take('\\');
        let char = self.rest.chars().next().ok_or_else(|| self.expected("a character"))?;
        self.rest = &self.rest[char.len_utf8()..];
        Ok(char)
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let split = self.rest.split_once(end);
        let (before, after) = split.ok_or_else(|| self.expected(&format!("'{end}'")))?;
        self.rest = after;
        Ok(before)
    }

    fn sees(&self, operator: char) -> bool {
        self.rest.starts_with(operator) && self.options.flags.allows(operator)
    }

    fn take(&mut self, operator: char) -> bool {
        let is_there = self.sees(operator);
        if is_there {
            self.rest = &self.rest[1..];
        }
        is_there
    }

    fn expected(&self, what: &str) -> Error {
        let position = self.source.chars().count() - self.rest.chars().count();
        Error::illegal_argument(format!(
            "invalid regular expression: expected {what} at position {position}"
        ))
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn all_but(mut ranges: Vec<Range<u32>>) -> Vec<Range<u32>> {
    ranges.sort_by_key(|range| range.start);
    let (mut gaps, mut start) = (Vec::new(), 0);
    for range in ranges {
        gaps.push(start..range.start);
        start = start.max(range.end);
    }
    gaps.push(start..CHARS_END);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

/// Each written with `width` digits.
fn numbers_between(low: u64, high: u64, width: u32) -> Expression {
    if low == 0 && high == 10_u64.pow(width) - 1 {
        return Expression::between('0', '9').repeated(width, Some(width));
    }
    let unit = 10_u64.pow(width - 1);
    let by_first_digit = (low / unit..=high / unit).map(|digit| {
        let (base, char) = (digit * unit, char::from(b'0' + digit as u8));
        let rest =
            numbers_between(low.saturating_sub(base), (high - base).min(unit - 1), width - 1);
        Expression::Sequence(vec![Expression::between(char, char), rest])
    });
    Expression::Either(by_first_digit.collect())
}
