//! Date math in the names of indices: `<logs-{now/d}>`, or `<logs-{now/M{yyyy.MM|+12:00}}>`.
//!
//! Between braces stands an expression, which may end in a format and a time zone in braces of their
//! own. Outside of them a backslash takes the next character as it is.

use std::borrow::Cow;

use jiff::tz::TimeZone;

use crate::error::{Error, Result};
use crate::mapping::{DateFormat, Now, Rounding, parse_time_zone};
use crate::platform::clock;

const DEFAULT_FORMAT: &str = "uuuu.MM.dd";

/// What `name` stands for now. Only one between angle brackets changes.
pub(crate) fn resolve_date_math(name: &str) -> Result<Cow<'_, str>> {
    let Some(template) = name.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
        return Ok(name.into());
    };
    fill(template, &Now::new(clock::now_millis())).map(Cow::Owned).map_err(|error| {
        Error::illegal_argument(format!("invalid dynamic name expression [{template}]. {error}"))
    })
}

fn fill(template: &str, now: &Now) -> Result<String> {
    let mut name = String::new();
    let mut characters = template.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.extend(characters.next()),
            '{' => {
                let (placeholder, rest) = split_placeholder(characters.as_str())?;
                name.push_str(&evaluate(placeholder, now)?);
                characters = rest.chars();
            }
            '}' => return Err(Error::illegal_argument("a [}] must close a [{], or be escaped")),
            _ => name.push(character),
        }
    }
    Ok(name)
}

/// What stands before the brace that closes a placeholder, and what follows it.
fn split_placeholder(text: &str) -> Result<(&str, &str)> {
    let mut depth = 1;
    for (place, brace) in text.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return Ok((&text[..place], &text[place + 1..]));
        }
    }
    Err(Error::illegal_argument("date math placeholder is open ended"))
}

fn evaluate(placeholder: &str, now: &Now) -> Result<String> {
    let (math, style) = match placeholder.split_once('{') {
        None => (placeholder, DEFAULT_FORMAT),
        Some((math, rest)) => {
            let misplaced = || Error::illegal_argument("a date format must end its placeholder");
            (math, rest.strip_suffix('}').ok_or_else(misplaced)?)
        }
    };
    // Older code means the calendar's year by this, as Joda did.
    let style = &if style.contains('w') { style.to_owned() } else { style.replace("YYYY", "yyyy") };
    let (format, zone) = match style.split_once('|') {
        Some((format, zone)) => (DateFormat::new(format)?, parse_time_zone(zone)?),
        None => (DateFormat::new(style)?, TimeZone::UTC),
    };
    Ok(format.print_in(format.evaluate(math, &zone, now, Rounding::First)?, &zone))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// 2024-03-22T18:00Z
    const NOW: i64 = 1_711_130_400_000;

    #[test]
    fn placeholders_become_dates() {
        for (template, expected) in [
            ("logs-{now/d}", "logs-2024.03.22"),
            ("logs-{now/M}-x", "logs-2024.03.01-x"),
            ("logs-{now/M-1M{yyyy.MM}}", "logs-2024.02"),
            ("logs-{now/d{yyyy.MM.dd|+12:00}}", "logs-2024.03.23"),
            (r"é\{on\}-{now{yyyy}}-{now+1y{yy}}", "é{on}-2024-25"),
        ] {
            assert_eq!(fill(template, &Now::new(NOW)).unwrap(), expected);
        }
    }

    #[test]
    fn a_malformed_placeholder_is_refused() {
        for template in ["{now", "a}", "{}", "{now{}}", "{now{yyyy}x}", "{now/x}", "{now{yy|Mars}}"]
        {
            assert!(fill(template, &Now::new(NOW)).is_err(), "{template}");
        }
    }

    proptest! {
        #[test]
        fn any_template_gives_a_name_or_a_refusal(
            template in r"(\{now|[-+][0-9]{0,19}[yMwdhHms]|/[yMwdh]|\{(yyyy|MM|ww|')|\|\|?|\+12:00|[{}\\é]){0,12}"
        ) {
            prop_assert!(fill(&template, &Now::new(NOW)).err().is_none_or(|error| error.status() == 400));
        }

        #[test]
        fn days_add_up(first in 0..100_000u32, second in 0..100_000u32) {
            let name = |math: String| fill(&format!("{{now{math}/d}}"), &Now::new(NOW)).unwrap();
            prop_assert_eq!(name(format!("+{first}d+{second}d")), name(format!("+{}h", 24 * (first + second))));
            prop_assert_eq!(name(format!("-{first}w+{}d", 7 * first)), "2024.03.22");
        }
    }
}
