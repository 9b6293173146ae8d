//! Cuts a script into tokens.

use std::sync::Arc;

use super::fault::compile_error;
use super::value::{Special, Value};
use crate::error::Result;
use crate::pattern::Pattern;

/// One that starts another comes after it.
const SYMBOLS: [&str; 52] = [
    ">>>=", ">>>", ">>=", "<<=", "===", "!==", "==~", "==", "!=", "<=", ">=", "=~", "&&", "||",
    "?:", "?.", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<", ">>", "->", "::",
    "+", "-", "*", "/", "%", "<", ">", "!", "~", "&", "|", "^", "=", "?", ":", "(", ")", "[", "]",
    ".", ",", ";",
];
/// Each takes a while to compile, and much memory.
const MAX_PATTERNS: usize = 32;
const MAX_BACKTRACKING: usize = 100_000;

#[derive(Clone)]
pub(super) enum Token<'a> {
    Literal(Value),
    Name(&'a str),
    Symbol(&'a str),
}

/// A token and its length, or what is wrong there.
type Scanned<'a> = Result<(Token<'a>, usize), String>;

/// The tokens, and the offset of each.
pub(super) fn tokens(source: &str) -> Result<(Vec<Token<'_>>, Vec<usize>)> {
    let (mut tokens, mut offsets, mut patterns) = (Vec::new(), Vec::new(), 0);
    let mut rest = skip_blanks(source);
    while let Some(first) = rest.chars().next() {
        let offset = source.len() - rest.len();
        let is_digit_at = |at: usize| rest.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        let scanned = match first {
            '0'..='9' => number(rest),
            '.' if is_digit_at(1) => number(rest),
            // As in `a ?.5 : 1`.
            '?' if is_digit_at(2) && rest.starts_with("?.") => Ok((Token::Symbol("?"), 1)),
            'a'..='z' | 'A'..='Z' | '_' | '$' => Ok(word(rest)),
            '\'' | '"' => string(rest, first),
            '{' | '}' => Ok((Token::Symbol(&rest[..1]), 1)),
            '/' if rest.starts_with("/*") => Err("a comment has no end".into()),
            '/' if !ends_operand(tokens.last()) && patterns == MAX_PATTERNS => {
                Err(format!("a script may have at most {MAX_PATTERNS} regular expressions"))
            }
            '/' if !ends_operand(tokens.last()) => {
                patterns += 1;
                pattern(rest)
            }
            _ => (SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)))
                .map(|symbol| (Token::Symbol(symbol), symbol.len()))
                .ok_or_else(|| format!("unexpected character [{first}]")),
        };
        let (token, length) = scanned.map_err(|why| compile_error(source, offset, why))?;
        tokens.push(token);
        offsets.push(offset);
        rest = skip_blanks(&rest[length..]);
    }
    Ok((tokens, offsets))
}

/// After one, a slash divides. Anywhere else it starts a regular expression.
fn ends_operand(token: Option<&Token>) -> bool {
    match token {
        None | Some(Token::Name("return")) => false,
        Some(Token::Symbol(symbol)) => matches!(*symbol, ")" | "]" | "++" | "--"),
        Some(_) => true,
    }
}

fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start();
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some((_, after)) = rest.strip_prefix("/*").and_then(|it| it.split_once("*/"))
        {
            rest = after;
        } else {
            return rest;
        }
    }
}

fn word(rest: &str) -> (Token<'_>, usize) {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    let length = rest.bytes().take_while(is_part).count();
    let token = match &rest[..length] {
        "true" => Token::Literal(Value::Boolean(true)),
        "false" => Token::Literal(Value::Boolean(false)),
        "null" => Token::Literal(Value::Null),
        name => Token::Name(name),
    };
    (token, length)
}

fn number(rest: &str) -> Scanned<'static> {
    let (bytes, is_hex) = (rest.as_bytes(), rest.starts_with("0x") || rest.starts_with("0X"));
    let continues = |&at: &usize| match bytes[at] {
        b'+' | b'-' => !is_hex && matches!(bytes[at - 1], b'e' | b'E'),
        // As in `list.0.name`.
        b'.' => !bytes.get(at + 1).is_some_and(u8::is_ascii_alphabetic),
        other => other.is_ascii_alphanumeric(),
    };
    let length = 1 + (1..bytes.len()).take_while(continues).count();
    let text = rest[..length].to_ascii_lowercase();
    let (digits, suffix) = text.split_at(length - 1);
    let value = match suffix {
        "l" if is_hex => {
            u64::from_str_radix(&digits[2..], 16).ok().map(|it| Value::Long(it as i64))
        }
        _ if is_hex => u32::from_str_radix(&text[2..], 16).ok().map(|it| Value::Int(it as i32)),
        "l" => digits.parse().ok().map(Value::Long),
        "f" => digits.parse().ok().map(Value::Float),
        "d" => digits.parse().ok().map(Value::Double),
        _ if text.contains(['.', 'e']) => text.parse().ok().map(Value::Double),
        _ if text.starts_with('0') => i32::from_str_radix(&text, 8).ok().map(Value::Int),
        _ => text.parse().ok().map(Value::narrowest),
    };
    Ok((Token::Literal(value.ok_or_else(|| format!("[{text}] is not a number"))?), length))
}

fn string(rest: &str, quote: char) -> Scanned<'static> {
    let (mut text, mut characters) = (String::new(), rest.char_indices().skip(1));
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some((_, escaped)) if escaped == quote || escaped == '\\' => text.push(escaped),
                _ => return Err("only a backslash or the string's quote can be escaped".into()),
            },
            _ if character == quote => return Ok((Token::Literal(text.as_str().into()), at + 1)),
            _ => text.push(character),
        }
    }
    Err("a string has no end".into())
}

fn pattern(rest: &str) -> Scanned<'static> {
    let mut is_escaped = false;
    let end = rest.bytes().enumerate().skip(1).find(|&(_, byte)| {
        let is_end = byte == b'/' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    let (end, _) = end.ok_or("a regular expression has no end")?;
    let flags: String = rest[end + 1..].chars().take_while(char::is_ascii_alphabetic).collect();
    if let Some(flag) = flags.chars().find(|flag| !"imsx".contains(*flag)) {
        return Err(format!("Keelson does not support the flag [{flag}] of a regular expression"));
    }
    let compile = |start: &str, finish: &str| {
        let source = format!("{start}(?{flags}:{}){finish}", &rest[1..end]);
        Pattern::java(&source, MAX_BACKTRACKING).map_err(|error| error.to_string())
    };
    let pattern = Special::Pattern { anywhere: compile("", "")?, whole: compile(r"\A", r"\z")? };
    Ok((Token::Literal(Value::Special(Arc::new(pattern))), end + 1 + flags.len()))
}
