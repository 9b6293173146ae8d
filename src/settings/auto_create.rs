//! `action.auto_create_index`: which indices a write may bring into being.

use super::texts;
use crate::error::{ErrorKind, Result};
use crate::wildcard;

/// `true`, `false`, or patterns that each allow or, after a `-`, forbid. The first match counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct AutoCreate(pub(super) String);

impl AutoCreate {
    pub fn check(&self, index: &str) -> Result<()> {
        let rules = texts::to_list(&self.0);
        let fits = |rule: &&String| wildcard::matches(rule.trim_start_matches(['+', '-']), index);
        let problem = match (self.0.as_str(), rules.iter().find(fits)) {
            ("true", _) => return Ok(()),
            ("false", _) => "is [false]".to_owned(),
            (_, Some(rule)) if rule.starts_with('-') => {
                format!("contains [{rule}] which forbids automatic creation of the index")
            }
            (_, Some(_)) => return Ok(()),
            (all, None) => format!("([{all}]) doesn't match"),
        };
        let reason = format!("no such index [{index}] and [action.auto_create_index] {problem}");
        Err(ErrorKind::IndexNotFound.because(reason).in_index(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_pattern_that_matches_decides() {
        let rules = AutoCreate("-logs-secret*, +logs-*,metrics".to_owned());
        let allowed =
            ["logs-1", "logs-secret", "metrics", "other"].map(|it| rules.check(it).is_ok());
        assert_eq!(allowed, [true, false, true, false]);
    }
}
