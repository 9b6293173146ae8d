//! Cuts a script into tokens.

use super::{Value, compile_error};
use crate::error::Result;

/// One that starts another comes after it.
const SYMBOLS: [&str; 25] = [
    "===", "!==", "==", "!=", "<=", ">=", "&&", "||", "?:", "+", "-", "*", "/", "%", "<", ">", "!",
    "?", ":", "(", ")", "[", "]", ".", ",",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Literal(Value),
    Name(&'a str),
    Symbol(&'static str),
    Semicolon,
}

pub(super) fn tokens(source: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (Vec::new(), skip_blanks(source)?);
    while let Some(first) = rest.chars().next() {
        let starts_fraction = first == '.' && rest[1..].starts_with(|it: char| it.is_ascii_digit());
        let (token, length) = match first {
            _ if first.is_ascii_digit() || starts_fraction => number(rest)?,
            'a'..='z' | 'A'..='Z' | '_' => word(rest),
            '\'' | '"' => string(rest, first)?,
            ';' => (Token::Semicolon, 1),
            _ => {
                let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
                let symbol = symbol.ok_or_else(|| unexpected(first))?;
                (Token::Symbol(symbol), symbol.len())
            }
        };
        tokens.push(token);
        rest = skip_blanks(&rest[length..])?;
    }
    Ok(tokens)
}

pub(super) fn unexpected(what: impl std::fmt::Display) -> crate::error::Error {
    compile_error(format!("unexpected [{what}]: Keelson's scripts are single expressions"))
}

fn skip_blanks(mut rest: &str) -> Result<&str> {
    loop {
        rest = rest.trim_start();
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| compile_error("a comment has no end"))?.1;
        } else {
            return Ok(rest);
        }
    }
}

fn word(rest: &str) -> (Token<'_>, usize) {
    let length = rest.bytes().take_while(|it| it.is_ascii_alphanumeric() || *it == b'_').count();
    let token = match &rest[..length] {
        "true" => Token::Literal(Value::Boolean(true)),
        "false" => Token::Literal(Value::Boolean(false)),
        "null" => Token::Literal(Value::Null),
        name => Token::Name(name),
    };
    (token, length)
}

fn number(rest: &str) -> Result<(Token<'static>, usize)> {
    let bytes = rest.as_bytes();
    let continues = |&at: &usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        other => other.is_ascii_alphanumeric() || other == b'.',
    };
    let length = 1 + (1..bytes.len()).take_while(continues).count();
    let text = rest[..length].to_ascii_lowercase();
    let (digits, suffix) = text.split_at(length - 1);
    let value = match suffix {
        _ if text.starts_with("0x") => i32::from_str_radix(&text[2..], 16).ok().map(Value::Int),
        "l" => digits.parse().ok().map(Value::Long),
        "f" => digits.parse::<f32>().ok().map(|float| Value::Double(float.into())),
        "d" => digits.parse().ok().map(Value::Double),
        _ if text.contains(['.', 'e']) => text.parse().ok().map(Value::Double),
        _ if text.starts_with('0') => i32::from_str_radix(&text, 8).ok().map(Value::Int),
        _ => text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Long)).ok(),
    };
    let value = value.ok_or_else(|| compile_error(format!("[{text}] is not a number")))?;
    Ok((Token::Literal(value), length))
}

fn string(rest: &str, quote: char) -> Result<(Token<'static>, usize)> {
    let (mut text, mut characters) = (String::new(), rest.char_indices().skip(1));
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some((_, escaped)) if escaped == quote || escaped == '\\' => text.push(escaped),
                _ => return Err(compile_error("only a backslash or a quote can be escaped")),
            },
            _ if character == quote => {
                return Ok((Token::Literal(Value::Text(text.into())), at + 1));
            }
            _ => text.push(character),
        }
    }
    Err(compile_error("a string has no end"))
}
