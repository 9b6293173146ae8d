//! Patterns in which `*` stands for any run of characters, as in the names of indices, fields and
//! settings. No other character is special.

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains('*')
}

/// Whether `pattern` matches all of `text`. Takes time linear in their lengths.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((prefix, after_first_star)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = after_first_star.rsplit_once('*').unwrap_or(("", after_first_star));
    let Some(between) = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)) else {
        return false;
    };
    // The leftmost place for each piece leaves the most room for the next, so nothing is retried.
    middle.split('*').try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

/// Whether some text matches both patterns.
pub(crate) fn intersect(one: &str, other: &str) -> bool {
    fn ends(pattern: &str) -> Option<(&str, &str)> {
        Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
    }
    match (ends(one), ends(other)) {
        (None, _) => matches(other, one),
        (_, None) => matches(one, other),
        // Between its ends, a text has room for the middles of both.
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_run_of_characters() {
        for pattern in ["logs-é-1", "*", "**", "logs*", "*-1", "l*é*1", "*logs-é-1*", "*-*-*"] {
            assert!(matches(pattern, "logs-é-1"), "{pattern}");
        }
        for pattern in ["", "logs", "*logs", "1*", "*1*é*", "logs-?-1", "*-*-*-*"] {
            assert!(!matches(pattern, "logs-é-1"), "{pattern}");
        }
    }

    #[test]
    fn pieces_do_not_overlap() {
        assert!(!matches("ab*ba", "aba"));
        assert!(!matches("a*b*b", "ab"));
        assert!(matches("ab*ba", "abba"));
    }

    #[test]
    fn many_stars_cause_no_backtracking() {
        assert!(!matches(&format!("{}b*", "*a".repeat(500)), &"a".repeat(10_000)));
    }
}
