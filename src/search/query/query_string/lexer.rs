//! Cuts a query string into tokens. Their texts still have their backslashes.

use std::ops::Bound;

/// What a backslash takes the meaning from.
const SPECIAL: &str = r#"\+-!():^[]"{}~*?|&/"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    And,
    Or,
    Not,
    Plus,
    Open,
    Close,
    Colon,
    Boost(f32),
    /// With what follows it.
    Tilde(&'a str),
    Word(&'a str),
    /// `+`, `-` or `!` before a space, which is no operator.
    Sign(&'a str),
    /// A word with `*` or `?` in it.
    Wildcard(&'a str),
    Quoted(&'a str),
    Regexp(&'a str),
    Range(Bound<&'a str>, Bound<&'a str>),
    End,
}

/// What was expected, where the string has something else.
pub(super) type Expected = &'static str;

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn next(&mut self) -> Result<Token<'a>, Expected> {
        self.rest = self.rest.trim_start_matches(is_space);
        let Some(first) = self.rest.chars().next() else { return Ok(Token::End) };
        if !ends_word(first) && !matches!(first, '+' | '-') {
            return self.word();
        }
        let sign = self.take(1);
        Ok(match first {
            '+' | '-' | '!' if self.rest.starts_with(is_space) => Token::Sign(sign),
            '+' => Token::Plus,
            '-' | '!' => Token::Not,
            '(' => Token::Open,
            ')' => Token::Close,
            ':' => Token::Colon,
            '^' => Token::Boost(self.number().ok_or("a number after [^]")?),
            '~' => {
                Token::Tilde(self.take_until(|char| ends_word(char) || matches!(char, '*' | '?')))
            }
            '"' => Token::Quoted(self.enclosed('"').ok_or("a closing [\"]")?),
            '/' => Token::Regexp(self.enclosed('/').ok_or("a closing [/]")?),
            '[' | '{' => self.range(first == '[').ok_or("a range such as [1 TO 5}")?,
            _ => return Err("no closing bracket"),
        })
    }

    fn word(&mut self) -> Result<Token<'a>, Expected> {
        Ok(match self.take_until(ends_word) {
            "" => return Err("a character after [\\]"),
            "AND" | "&&" => Token::And,
            "OR" | "||" => Token::Or,
            "NOT" => Token::Not,
            word if find_unescaped(word, |char| matches!(char, '*' | '?')) < word.len() => {
                Token::Wildcard(word)
            }
            word => Token::Word(word),
        })
    }

    fn number(&mut self) -> Option<f32> {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let whole = digits(self.rest);
        let fraction = self.rest[whole..].strip_prefix('.').map(digits).filter(|&count| count > 0);
        let number = self.take(whole + fraction.map_or(0, |count| count + 1)).parse().ok();
        number.filter(|number: &f32| whole > 0 && number.is_finite())
    }

    fn enclosed(&mut self, end: char) -> Option<&'a str> {
        let inside = self.take_until(|char| char == end);
        self.rest = self.rest.strip_prefix(end)?;
        Some(inside)
    }

    fn range(&mut self, includes_lower: bool) -> Option<Token<'a>> {
        let lower = self.range_end()?;
        self.range_end()?.filter(|&word| word == "TO")?;
        let upper = self.range_end()?;
        self.rest = self.rest.trim_start_matches(is_space);
        let includes_upper = self.rest.starts_with(']');
        self.rest = self.rest.strip_prefix([']', '}'])?;
        let bound = |end: Option<&'a str>, is_included| match end {
            None => Bound::Unbounded,
            Some(text) if is_included => Bound::Included(text),
            Some(text) => Bound::Excluded(text),
        };
        Some(Token::Range(bound(lower, includes_lower), bound(upper, includes_upper)))
    }

    /// The inner `None` is a bare `*`.
    fn range_end(&mut self) -> Option<Option<&'a str>> {
        self.rest = self.rest.trim_start_matches(is_space);
        if let Some(quoted) = self.rest.strip_prefix('"') {
            self.rest = quoted;
            return self.enclosed('"').map(Some);
        }
        let text = self.take_until(|char| is_space(char) || matches!(char, ']' | '}'));
        (!text.is_empty()).then_some((text != "*").then_some(text))
    }

    fn take_until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        self.take(find_unescaped(self.rest, is_end))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        taken
    }
}

fn is_space(char: char) -> bool {
    matches!(char, ' ' | '\t' | '\n' | '\r' | '\u{3000}')
}

fn ends_word(char: char) -> bool {
    is_space(char) || r#"!():^[]"{}~/"#.contains(char)
}

/// Stops also at a backslash with nothing after it, and else at the end.
fn find_unescaped(text: &str, is_wanted: impl Fn(char) -> bool) -> usize {
    let mut chars = text.char_indices();
    while let Some((at, char)) = chars.next() {
        let stops = if char == '\\' { chars.next().is_none() } else { is_wanted(char) };
        if stops {
            return at;
        }
    }
    text.len()
}

/// The start of a word whose only wildcard is a `*` at its end.
pub(super) fn as_prefix(word: &str) -> Option<&str> {
    let (start, rest) = word.split_at(find_unescaped(word, |char| matches!(char, '*' | '?')));
    (rest == "*" && !start.is_empty()).then_some(start)
}

pub(super) fn escape(text: &str) -> String {
    let escaped = |char| SPECIAL.contains(char).then_some('\\').into_iter().chain([char]);
    text.chars().flat_map(escaped).collect()
}

/// `\u00e9` stands for a character by its number.
pub(super) fn unescape(text: &str) -> Result<String, Expected> {
    let (mut units, mut chars) = (Vec::with_capacity(text.len()), text.chars());
    while let Some(char) = chars.next() {
        let plain = if char == '\\' { chars.next().unwrap_or(char) } else { char };
        if (char, plain) != ('\\', 'u') {
            units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
            continue;
        }
        let mut digits = (0..4).map(|_| chars.next()?.to_digit(16));
        let unit = digits.try_fold(0, |unit, digit| Some(unit * 16 + digit? as u16));
        units.push(unit.ok_or("four hexadecimal digits after [\\u]")?);
    }
    Ok(String::from_utf16_lossy(&units))
}
