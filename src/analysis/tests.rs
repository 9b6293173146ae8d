use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::error::Result;

/// With its definitions inline.
fn custom(tokenizer: Value, filters: Value, char_filters: Value) -> Result<Analyzer> {
    let list = |list: Value| list.as_array().cloned().unwrap_or_default();
    let (filters, char_filters) = (list(filters), list(char_filters));
    Catalog::default().assemble(Recipe { char_filters, tokenizer: Some(tokenizer), filters })
}

fn filtered(filters: Value) -> Analyzer {
    custom(json!("standard"), filters, json!([])).unwrap()
}

fn terms(analyzer: &Analyzer, text: &str) -> String {
    Vec::from_iter(analyzer.tokens(text).unwrap().into_iter().map(|token| token.text)).join("|")
}

/// Each token as `text:from-to`.
fn graph(analyzer: &Analyzer, text: &str) -> String {
    let edge = |token: Token| format!("{}:{}-{}", token.text, token.position, token.end_position());
    Vec::from_iter(analyzer.tokens(text).unwrap().into_iter().map(edge)).join(" ")
}

fn built_in(name: &str, text: &str) -> String {
    terms(&Catalog::default().analyzer(name).unwrap(), text)
}

#[test]
fn the_standard_terms_are_those_of_lucene() {
    for (text, expected) in [
        ("The dog's Well-Fed.", "the dog's well fed"),
        ("2.50 1,000 v1.2.3 a_b ___ a:b 1:2 ½", "2.50 1,000 v1.2.3 a_b a:b 1 2"),
        ("me@example.org/x?y=z", "me example.org x y z"),
        ("İSTANBUL ΟΔΟΣ Straße", "istanbul οδοσ straße"),
        ("東京タワーです 한국어", "東 京 タワー で す 한국어"),
        ("ภาษาไทย๑๒ アa ア_a", "ภาษาไทย ๑๒ ア a ア_a"),
        ("א\"ב ג' a\"b", "א\"ב ג' a b"),
        ("😀😀 👍🏽 🇩🇪🇫 #️⃣ # ❤️ 👨‍👩‍👧 ©", "😀 😀 👍🏽 🇩🇪 #️⃣ ❤️ 👨‍👩‍👧 ©"),
    ] {
        assert_eq!(built_in("standard", text).replace('|', " "), expected);
    }
}

#[test]
fn a_long_word_is_cut_every_255_units() {
    for letter in ["a", "é"] {
        let terms = built_in("standard", &letter.repeat(600));
        assert_eq!(Vec::from_iter(terms.split('|').map(|it| it.chars().count())), [255, 255, 90]);
    }
}

#[test]
fn each_built_in_analyzer_has_its_way() {
    for (name, text, expected) in [
        ("simple", "Tom's 2 cats", "tom|s|cats"),
        ("whitespace", "Tom's 2\u{a0}cats.", "Tom's|2\u{a0}cats."),
        ("keyword", "2017-01-01 ", "2017-01-01 "),
        ("stop", "The 2 Cats", "cats"),
        ("pattern", "Café_au-Lait", "caf|_au|lait"),
        ("english", "Tom's generously likes the ponies", "tom|gener|like|poni"),
        ("snowball", "Tom's generously likes the ponies", "tom|generous|like|poni"),
        ("french", "L'avion et les chevaux", "avion|cheval"),
        ("german", "die Häuser und Haeuser", "haus|haus"),
        ("spanish", "las luces rojas", "luz|roj"),
        ("italian", "dell'amicizia", "amiciz"),
        ("portuguese", "os papéis", "papel"),
        ("russian", "и книгами", "книг"),
        ("turkish", "IĞDIR'da", "ık"),
        ("cjk", "東京都 ｶﾞｷ 日 the", "東京|京都|ガキ|日"),
        ("jieba", "中国科学院，Rust", "中国科学院|rust"),
        ("jieba_search", "计算所", "计算所|计算"),
    ] {
        assert_eq!(built_in(name, text), expected, "{name}");
    }
}

#[test]
fn tokenizers_take_their_options() {
    for (tokenizer, text, expected) in [
        (json!({"type": "standard", "max_token_length": "3"}), "jumped", "jum|ped"),
        (json!({"type": "ngram", "token_chars": ["letter"]}), "ab 1é", "a|ab|b|é"),
        (json!({"type": "edge_ngram", "min_gram": 2, "max_gram": 9}), "a bc", "a |a b|a bc"),
        (json!({"type": "char_group", "tokenize_on_chars": ["-", "\\n"]}), "a-b c\nd", "a|b c|d"),
        (json!({"type": "pattern", "pattern": r"(?<=\p{Lower})(?=\p{Upper})"}), "aBc", "a|Bc"),
        (json!({"type": "pattern", "pattern": r"\<(\w+)\>", "group": 1}), "<a> b <c>", "a|c"),
        (json!("path_hierarchy"), "/a/b", "/a|/a/b"),
        (json!({"type": "path_hierarchy", "delimiter": ".", "reverse": true}), "a.b", "a.b|b"),
    ] {
        assert_eq!(terms(&custom(tokenizer, json!([]), json!([])).unwrap(), text), expected);
    }
}

#[test]
fn a_dropped_word_leaves_its_position_empty() {
    assert_eq!(graph(&filtered(json!(["stop"])), "end of time"), "end:0-1 time:2-3");
    let shingles = filtered(json!(["stop", {"type": "shingle", "output_unigrams": false}]));
    assert_eq!(terms(&shingles, "end of time to"), "end _|_ time|time _");
}

#[test]
fn synonyms_of_several_words_branch_or_stack() {
    let rules = json!(["China, cn", "ny, New York", "tv => telly"]);
    let with = |kind: &str| json!({"type": kind, "synonyms": rules});
    let branching = filtered(json!(["lowercase", with("synonym_graph")]));
    assert_eq!(graph(&branching, "china tv"), "cn:0-1 china:0-1 telly:1-2");
    assert_eq!(graph(&branching, "NY pie"), "new:0-1 ny:0-2 york:1-2 pie:2-3");
    let stacking = filtered(json!(["lowercase", with("synonym")]));
    assert_eq!(graph(&stacking, "NY pie"), "ny:0-1 new:0-1 pie:1-2 york:1-2");

    let ways = json!({"type": "synonym_graph", "synonyms": ["a1 b c, d e"]});
    let flat = filtered(json!([ways, "flatten_graph"]));
    assert_eq!(graph(&flat, "d e f"), "a1:0-1 d:0-1 b:1-2 e:1-3 c:2-3 f:3-4");
}

#[test]
fn offsets_point_into_the_text_as_it_was() {
    let char_filters =
        json!(["html_strip", {"type": "mapping", "mappings": ["é => ee", "& => and"]}]);
    let analyzer = custom(json!("whitespace"), json!([]), char_filters).unwrap();
    let text = "<p>café &amp; t<b>e</b>a</p>";
    let tokens = analyzer.tokens(text).unwrap().into_iter();
    let found =
        Vec::from_iter(tokens.map(|token| format!("{}={}", token.text, &text[token.offsets])));
    assert_eq!(found, ["cafee=café", "and=&amp;", "tea=t<b>e</b>a"]);
}

#[test]
fn normalizing_skips_what_works_on_words() {
    let analyzer = filtered(json!(["lowercase", "asciifolding", "stop", "porter_stem"]));
    assert_eq!(analyzer.normalize("The Æsops «Ж»").unwrap(), "the aesops \"ж\"");
}

#[test]
fn an_index_defines_its_own_and_may_hide_what_is_built_in() {
    let analysis = json!({
        "filter": {"stop": {"type": "stop", "stopwords": "cat, dog"}},
        "analyzer": {
            "mine": {"tokenizer": "letter", "filter": ["stop"]},
            "standard": {"type": "english", "stem_exclusion": ["likes"]},
        },
    });
    let catalog = Catalog::new(analysis, Limits::default()).unwrap();
    assert_eq!(terms(&catalog.analyzer("mine").unwrap(), "the cat likes"), "the|likes");
    assert_eq!(terms(&catalog.analyzer("standard").unwrap(), "the cats likes"), "cat|likes");
}

#[test]
fn bad_definitions_are_refused_by_name() {
    let filter = |definition: Value| json!({"filter": {"f": definition}});
    for (analysis, fragment) in [
        (json!({"analyser": {}}), "analyser"),
        (json!({"analyzer": {"a": {"filter": ["stop"]}}}), "[tokenizer] is required"),
        (json!({"analyzer": {"a": {"type": "klingon"}}}), "analyzer [klingon]"),
        (json!({"normalizer": {"n": {"filter": ["stop"]}}}), "may not use filter [stop]"),
        (filter(json!({"type": "phonetic"})), "filter [phonetic]"),
        (
            filter(json!({"type": "stop", "stopwords_path": "a"})),
            "the option [stopwords_path] (list the words in the settings), in filter [f]",
        ),
        (filter(json!({"type": "synonym", "synonyms_path": "a"})), "[synonyms_path]"),
        (filter(json!({"type": "synonym", "synonyms": ["a => b => c"]})), "more than one [=>]"),
        (filter(json!({"type": "ngram", "max_gram": 3})), "[index.max_ngram_diff]"),
        (filter(json!({"type": "shingle", "max_shingle_size": 5})), "[index.max_shingle_diff]"),
        (filter(json!({"type": "pattern_replace", "pattern": "("})), "its pattern"),
        (
            filter(json!({"type": "pattern_replace", "pattern": "a", "replacement": "$1"})),
            "a group",
        ),
    ] {
        let error = Catalog::new(analysis, Limits::default()).err().unwrap().to_string();
        assert!(error.contains(fragment), "{error}");
    }
}

#[test]
fn filters_that_multiply_are_stopped() {
    let doubling =
        json!({"type": "pattern_replace", "pattern": ".+", "replacement": "$0".repeat(99)});
    let error = filtered(vec![doubling; 9].into()).tokens("a").unwrap_err();
    assert!(error.reason().contains("at most"), "{error}");
    let error = filtered(vec![json!("keyword_repeat"); 30].into()).tokens("a").unwrap_err();
    assert!(error.reason().contains("[2000000] tokens"), "{error}");
}

fn any_filter() -> impl Strategy<Value = Value> {
    let rules = json!(["a, b c", "c a => d, é é é", "b => a"]);
    let with_rules = ["synonym", "synonym_graph"]
        .map(|kind| json!({"type": kind, "synonyms": rules, "lenient": true}));
    let names = "lowercase uppercase asciifolding cjk_width cjk_bigram decimal_digit elision stop \
        unique keyword_repeat porter_stem snowball ngram edge_ngram shingle flatten_graph limit trim";
    prop::sample::select(Vec::from_iter(
        names.split_whitespace().map(Value::from).chain(with_rules),
    ))
}

proptest! {
    #[test]
    fn any_chain_keeps_positions_in_order_and_offsets_in_the_text(
        tokenizer in prop::sample::select(&["standard", "whitespace", "ngram", "path_hierarchy"][..]),
        filters in prop::collection::vec(any_filter(), 0..5),
        text in "([abcé東京ｶﾞ/'] ?|<b>|&lt;| the ){0,12}",
    ) {
        let char_filters = json!(["html_strip", {"type": "mapping", "mappings": ["é => e東", "京 => "]}]);
        let tokens = custom(json!(tokenizer), filters.into(), char_filters).unwrap().tokens(&text).unwrap();
        prop_assert!(tokens.as_slice().is_sorted_by_key(|token| token.position));
        for token in tokens.as_slice() {
            prop_assert!(token.length > 0 && token.position < tokens.positions());
            prop_assert!(text.get(token.offsets.clone()).is_some(), "{token:?}");
        }
    }
}

#[test]
fn word_delimiter_graph_spans_the_parts_that_it_joins() {
    let filters = vec![json!({"type": "word_delimiter_graph", "catenate_words": true})];
    let recipe = Recipe { tokenizer: Some(json!("whitespace")), filters, ..Recipe::default() };
    let tokens = Catalog::default().assemble(recipe).unwrap().tokens("Neil's WiFi-5 x").unwrap();
    let shown = tokens.into_iter().map(|it| format!("{}@{}+{}", it.text, it.position, it.length));
    let expected = ["Neil@0+1", "WiFi@1+2", "Wi@1+1", "Fi@2+1", "5@3+1", "x@4+1"];
    assert_eq!(Vec::from_iter(shown), expected);
}
