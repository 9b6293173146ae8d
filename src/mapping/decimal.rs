//! Numbers printed by a pattern of Java's `DecimalFormat`, such as `#,##0.00` or `0.0%`.

use super::scalar::{Malformed, preview};
use crate::error::{Error, Result};

const MAX_PATTERN_BYTES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DecimalFormat {
    positive: Affixes,
    negative: Affixes,
    factor: f64,
    fewest_whole_digits: usize,
    fewest_decimals: usize,
    most_decimals: usize,
    /// The digits between two commas, or 0.
    group: usize,
    /// The fewest digits of the exponent, if there is one.
    exponent: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Affixes {
    prefix: String,
    suffix: String,
}

/// One side of a pattern's `;`.
#[derive(Default)]
struct Side {
    affixes: Affixes,
    digits: String,
    factor: Option<f64>,
}

impl DecimalFormat {
    pub fn new(pattern: &str) -> Result<DecimalFormat> {
        DecimalFormat::read(pattern).map_err(|why| {
            Error::illegal_argument(format!("Invalid format: [{}]: {why}", preview(pattern)))
        })
    }

    fn read(pattern: &str) -> Result<DecimalFormat, Malformed> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err("it is too long".into());
        }
        let mut chars = pattern.chars().peekable();
        let Side { affixes: positive, digits, factor } = Side::read(&mut chars)?;
        let negative = match chars.peek() {
            Some(_) => Side::read(&mut chars)?.affixes,
            None => Affixes { prefix: format!("-{}", positive.prefix), ..positive.clone() },
        };
        let (digits, exponent) = digits
            .split_once('E')
            .map_or((&*digits, None), |(digits, rest)| (digits, Some(rest.len())));
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.replace(',', "").contains("0#")
            || decimals.contains(['.', ','])
            || decimals.contains("#0")
            || exponent == Some(0)
        {
            return Err("its digits are out of order".into());
        }
        let zeros = |part: &str| part.matches('0').count();
        // Java reads `#.##` as `0.##`, and `.##` as `.0#`.
        let lacks_zero = digits.contains('.') && zeros(digits) == 0;
        if exponent.is_some() && whole.len() > zeros(whole).max(1) {
            return Err("Keelson does not support engineering notation".into());
        }
        Ok(DecimalFormat {
            positive,
            negative,
            factor: factor.unwrap_or(1.0),
            fewest_whole_digits: zeros(whole) + usize::from(lacks_zero && !whole.is_empty()),
            fewest_decimals: zeros(decimals) + usize::from(lacks_zero && whole.is_empty()),
            most_decimals: decimals.len(),
            group: whole.rsplit_once(',').map_or(0, |(_, group)| group.len()),
            exponent,
        })
    }

    /// Rounds a tie to the even digit.
    pub fn print(&self, number: f64) -> String {
        if number.is_nan() {
            return "NaN".to_owned();
        }
        let size = number.abs() * self.factor;
        let digits = match self.exponent {
            _ if size.is_infinite() => "∞".to_owned(),
            Some(width) => self.scientific(size, width),
            None => self.plain(size),
        };
        let affixes = if number.is_sign_negative() { &self.negative } else { &self.positive };
        format!("{}{digits}{}", affixes.prefix, affixes.suffix)
    }

    fn plain(&self, size: f64) -> String {
        let mut digits = size.to_string();
        if digits.split_once('.').is_some_and(|(_, rest)| rest.len() > self.most_decimals) {
            digits = format!("{size:.*}", self.most_decimals);
        }
        let (whole, decimals) = digits.split_once('.').unwrap_or((&digits, ""));
        self.arrange(whole, decimals)
    }

    fn scientific(&self, size: f64, width: usize) -> String {
        let whole_digits = self.fewest_whole_digits.max(1);
        let printed = format!("{size:.*e}", whole_digits - 1 + self.most_decimals);
        let (digits, exponent) = printed.split_once('e').expect("it was printed with one");
        let exponent = exponent.parse::<i64>().expect("an exponent is a number");
        let exponent = if size == 0.0 { 0 } else { exponent + 1 - whole_digits as i64 };
        let digits = digits.replace('.', "");
        let (whole, decimals) = digits.split_at(whole_digits);
        let sign = if exponent < 0 { "-" } else { "" };
        format!("{}E{sign}{:0width$}", self.arrange(whole, decimals), exponent.abs())
    }

    fn arrange(&self, whole: &str, decimals: &str) -> String {
        let whole = format!("{:0>1$}", whole.trim_start_matches('0'), self.fewest_whole_digits);
        let decimals = format!("{:0<1$}", decimals.trim_end_matches('0'), self.fewest_decimals);
        let mut text = String::new();
        for (place, digit) in whole.char_indices() {
            if place > 0 && self.group > 0 && (whole.len() - place).is_multiple_of(self.group) {
                text.push(',');
            }
            text.push(digit);
        }
        match (text.is_empty(), decimals.is_empty()) {
            (true, true) => "0".to_owned(),
            (false, true) => text,
            (_, false) => format!("{text}.{decimals}"),
        }
    }
}

impl Side {
    fn read(chars: &mut std::iter::Peekable<std::str::Chars<'_>>) -> Result<Side, Malformed> {
        let (mut side, mut is_quoted) = (Side::default(), false);
        while let Some(char) = chars.next() {
            let is_in_digits = side.affixes.suffix.is_empty() && !side.digits.contains('E');
            match char {
                '\'' if chars.next_if_eq(&'\'').is_some() => side.push_literal(char),
                '\'' => is_quoted = !is_quoted,
                _ if is_quoted => side.push_literal(char),
                ';' => break,
                '#' | '0' | ',' | '.' if is_in_digits => side.digits.push(char),
                '#' | '0' | ',' | '.' => return Err("its digits must stand together".into()),
                'E' if is_in_digits && !side.digits.is_empty() => {
                    side.digits.push(char);
                    side.digits.extend(std::iter::from_fn(|| chars.next_if_eq(&'0')));
                }
                '%' | '‰' => {
                    side.factor = Some(if char == '%' { 100.0 } else { 1000.0 });
                    side.push_literal(char);
                }
                _ => side.push_literal(char),
            }
        }
        if is_quoted { Err("a quote is not closed".into()) } else { Ok(side) }
    }

    fn push_literal(&mut self, char: char) {
        let Affixes { prefix, suffix } = &mut self.affixes;
        if self.digits.is_empty() { prefix.push(char) } else { suffix.push(char) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_in_java() {
        for (pattern, number, expected) in [
            ("#,##0.00", 1234567.891, "1,234,567.89"),
            ("0000", 42.5, "0042"),
            ("#.##", 0.5, "0.5"),
            ("#.00", 0.5, ".50"),
            ("#", 0.2, "0"),
            ("0.0%", -0.256, "-25.6%"),
            ("Value is ##0.0", 50.0, "Value is 50.0"),
            ("$0;($0)", -3.0, "($3)"),
            ("'#'0", 7.0, "#7"),
            ("0.00E00", 0.012345, "1.23E-02"),
        ] {
            assert_eq!(DecimalFormat::new(pattern).unwrap().print(number), expected);
        }
        for pattern in ["0#", "0.0.0", "0 0", "'0", "0E"] {
            assert!(DecimalFormat::new(pattern).is_err(), "{pattern}");
        }
    }
}
