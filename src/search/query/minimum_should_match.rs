//! How many optional clauses must match: `2`, `-1`, `75%`, `-25%`, or rules such as `2<-25% 9<-3`.

use std::str::FromStr;

use crate::search::criterion::Criterion;

/// Each share applies above its number of clauses. Up to the first number, all clauses must match.
#[derive(Debug)]
pub(super) struct MinimumShouldMatch(Vec<(i64, Share)>);

/// A negative share says how many clauses may fail.
#[derive(Clone, Copy, Debug)]
enum Share {
    Count(i32),
    Percent(i32),
}

impl MinimumShouldMatch {
    /// Only a combination of clauses is changed.
    pub fn apply(&self, criterion: &mut Criterion) {
        match criterion {
            Criterion::Bool(bool) => bool.minimum_should_match = self.of(bool.should.len()),
            Criterion::Boosted(inner, _) => self.apply(inner),
            _ => {}
        }
    }

    /// It may be more than there are, and then nothing matches.
    pub fn of(&self, clauses: usize) -> usize {
        let clauses = clauses as i64;
        let (sign, share) = match self.0.iter().take_while(|(above, _)| clauses > *above).last() {
            None => (0, clauses),
            Some(&(_, Share::Count(count))) => (count, count.into()),
            Some(&(_, Share::Percent(percent))) => (percent, clauses * i64::from(percent) / 100),
        };
        (if sign < 0 { clauses + share } else { share }).max(0) as usize
    }
}

impl FromStr for MinimumShouldMatch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<MinimumShouldMatch, Self::Err> {
        let share = |text: &str| match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Share::Percent),
            None => text.parse().ok().map(Share::Count),
        };
        let rules = if text.contains('<') {
            let rule = |rule: &str| {
                let (above, rest) = rule.split_once('<')?;
                above.parse().ok().zip(share(rest))
            };
            let unspaced = text.split('<').map(str::trim).collect::<Vec<_>>().join("<");
            unspaced.split_whitespace().map(rule).collect()
        } else {
            share(text.trim()).map(|share| vec![(-1, share)])
        };
        rules
            .map(MinimumShouldMatch)
            .ok_or("[minimum_should_match] takes forms such as 2, -1, 75% or 3<90%")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_rounds_towards_zero() {
        for (rule, clauses, expected) in [
            ("2", 5, 2),
            ("7", 5, 7),
            ("-2", 5, 3),
            ("-9", 5, 0),
            ("75%", 5, 3),
            ("-25%", 5, 4),
            ("-25%", 3, 3),
            ("3<90%", 3, 3),
            ("3 < 90%", 4, 3),
            ("2<-25% 9<-3", 8, 6),
            ("2<-25% 9<-3", 20, 17),
        ] {
            let parsed: MinimumShouldMatch = rule.parse().unwrap();
            assert_eq!(parsed.of(clauses), expected, "{rule} of {clauses}");
        }
        for bad in ["", "most", "1.5", "2<", "2<1 3", "%"] {
            assert!(bad.parse::<MinimumShouldMatch>().is_err(), "{bad}");
        }
    }
}
