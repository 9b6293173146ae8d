use proptest::prelude::*;

use super::*;

fn regexp(source: &str) -> Result<TermPattern> {
    TermPattern::regexp(source, RegexpOptions::default())
}

#[test]
fn regular_expressions_have_lucenes_operators() {
    for (source, matching, others) in [
        ("ab{2,3}c?", "abb abbbc", "ab abbbb xabb"),
        ("[^a-cé]\\d+|é.", "x12 é中", "a1 é é12"),
        ("a~bc", "adc ac abbc", "abc"),
        ("aa.+&.+bb", "aabb aaxbb", "aab abb"),
        ("@&~(ab.+)", "ab x", "abc"),
        ("n<8-120>", "n8 n008 n99 n120", "n7 n121 n"),
        ("<008-120>", "008 099", "8 0008 121"),
        ("\"a.\"\\*|#", "a.*", "ab* #"),
    ] {
        let pattern = regexp(source).unwrap();
        assert!(matching.split(' ').all(|term| pattern.matches(term.as_bytes())), "{source}");
        assert!(!others.split(' ').any(|term| pattern.matches(term.as_bytes())), "{source}");
    }
    let plain = RegexpOptions { flags: "NONE".parse().unwrap(), ..RegexpOptions::default() };
    assert!(TermPattern::regexp("a@b&~#<", plain).unwrap().matches(b"a@b&~#<"));
}

#[test]
fn a_pattern_that_would_explode_names_the_limit() {
    for source in ["[ab]*a[ab]{20}", "((a{999}){999}){999}", "(){4000000000}"] {
        let error = regexp(source).err().unwrap();
        assert!(error.reason().contains("max_determinized_states"), "{source}: {error}");
    }
    assert!(regexp(&"(".repeat(100_000)).is_err());
}

#[test]
fn a_prefix_takes_any_bytes_after_it() {
    assert!(TermPattern::prefix("é").matches(b"\xC3\xA9\0\xFF"));
    assert!(TermPattern::fuzzy("nirv", 1, 1, true, true).matches(b"nrivana\0\xFF"));
    assert!(!TermPattern::prefix("é").matches("è".as_bytes()));
}

proptest! {
    #[test]
    fn any_regular_expression_compiles_or_is_refused(source in r#"[ab1-3é.*+?|&~#@(){}<>\[\]^,"\\d-]{0,14}"#) {
        if let Ok(pattern) = regexp(&source) {
            pattern.matches("ab1é".as_bytes());
        }
    }

    #[test]
    fn a_star_matches_as_it_does_in_names(source in "[abé*]{0,7}", term in "[abé]{0,7}") {
        let pattern = TermPattern::wildcard(&Wild::parse(&source).unwrap(), false).unwrap();
        prop_assert_eq!(pattern.matches(term.as_bytes()), crate::wildcard::matches(&source, &term));
    }

    #[test]
    fn fuzziness_is_an_edit_distance(
        word in "[abé]{0,6}",
        term in "[abé]{0,6}",
        edits in 0..3_u8,
        fixed in 0..3_usize,
        transpositions: bool,
    ) {
        let prefix: String = word.chars().take(fixed).collect();
        let distance = if transpositions { strsim::osa_distance } else { strsim::levenshtein };
        let is_near = |rest| distance(&word[prefix.len()..], rest) <= edits.into();
        let pattern = TermPattern::fuzzy(&word, edits, fixed, transpositions, false);
        prop_assert_eq!(pattern.matches(term.as_bytes()), term.strip_prefix(&prefix).is_some_and(is_near));
    }
}
