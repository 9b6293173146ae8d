//! The analyzers that need no definition, as recipes.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Map, Value, json};

use super::catalog::unknown;
use super::options::Options;
use super::{Analyzer, Catalog, Recipe};
use crate::error::Result;

/// Each with its stemmer.
const LANGUAGES: [(&str, &str); 25] = [
    ("arabic", "arabic"),
    ("armenian", "armenian"),
    ("basque", "basque"),
    ("catalan", "catalan"),
    ("danish", "danish"),
    ("dutch", "dutch"),
    ("english", "english"),
    ("estonian", "estonian"),
    ("finnish", "finnish"),
    ("french", "light_french"),
    ("german", "light_german"),
    ("greek", "greek"),
    ("hindi", "hindi"),
    ("hungarian", "hungarian"),
    ("indonesian", "indonesian"),
    ("irish", "irish"),
    ("italian", "light_italian"),
    ("lithuanian", "lithuanian"),
    ("norwegian", "norwegian"),
    ("portuguese", "light_portuguese"),
    ("romanian", "romanian"),
    ("russian", "russian"),
    ("spanish", "light_spanish"),
    ("swedish", "swedish"),
    ("turkish", "turkish"),
];

pub(super) fn analyzer(name: &str) -> Option<Arc<Analyzer>> {
    static BUILT: Mutex<BTreeMap<String, Arc<Analyzer>>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().expect("no holder panics");
    if !built.contains_key(name) {
        let recipe = recipe(name, &mut Options::new(String::new(), json!({})).ok()?).ok()?;
        let analyzer = Catalog::default().assemble(recipe).expect("the recipes are valid");
        built.insert(name.to_owned(), Arc::new(analyzer));
    }
    built.get(name).cloned()
}

pub(super) fn normalizer(name: &str) -> Option<Arc<Analyzer>> {
    static LOWERCASE: LazyLock<Arc<Analyzer>> = LazyLock::new(|| {
        let recipe = Recipe { filters: vec![json!("lowercase")], ..Recipe::default() };
        Arc::new(Catalog::default().assemble(recipe).expect("the recipe is valid"))
    });
    (name == "lowercase").then(|| LOWERCASE.clone())
}

/// The definition of a component that goes by the name of its type.
pub(super) fn preset(role: &str, name: &str) -> Value {
    match (role, name) {
        ("filter", "edge_ngram") => json!({"type": name, "max_gram": 1}),
        ("filter", "truncate") => json!({"type": name, "length": 10}),
        ("filter", "elision") => {
            json!({"type": name, "articles": "l,m,t,qu,n,s,j,d,c,jusqu,quoiqu,lorsqu,puisqu", "articles_case": true})
        }
        _ => json!({"type": name}),
    }
}

pub(super) fn recipe(kind: &str, options: &mut Options) -> Result<Recipe> {
    let lowercase = json!("lowercase");
    let (tokenizer, filters) = match kind {
        "standard" | "default" => {
            let tokenizer = passing_on("standard", &["max_token_length"], options);
            (tokenizer, vec![lowercase, stop(options, "_none_")])
        }
        "simple" => (json!("lowercase"), Vec::new()),
        "whitespace" | "keyword" => (json!(kind), Vec::new()),
        "stop" => (json!("lowercase"), vec![stop(options, "_english_")]),
        "pattern" => {
            let lowercase = options.flag("lowercase", true)?.then_some(lowercase);
            let filters = lowercase.into_iter().chain([stop(options, "_none_")]).collect();
            (passing_on("pattern", &["pattern", "flags"], options), filters)
        }
        "cjk" => {
            let filters =
                [json!("cjk_width"), lowercase, json!("cjk_bigram"), stop(options, "_cjk_")];
            (json!("standard"), filters.into())
        }
        "jieba" | "jieba_search" | "smartcn" => {
            let tokenizer = json!({"type": "jieba", "mode": if kind == "jieba_search" { "search" } else { "exact" }});
            (tokenizer, vec![json!("cjk_width"), lowercase, stop(options, "_none_")])
        }
        "snowball" => {
            let language = options.text_or("language", "English")?.to_lowercase();
            let has_stop_words =
                ["english", "dutch", "german", "french"].contains(&language.as_str());
            let words = format!("_{}_", if has_stop_words { &language } else { "none" });
            let mut filters = match language.as_str() {
                "english" | "porter" | "lovins" => vec![stemmer("possessive_english"), lowercase],
                _ => vec![lowercase],
            };
            filters
                .extend([stop(options, &words), json!({"type": "snowball", "language": language})]);
            (json!("standard"), filters)
        }
        _ => (json!("standard"), language(kind, options)?),
    };
    Ok(Recipe { char_filters: Vec::new(), tokenizer: Some(tokenizer), filters })
}

fn language(name: &str, options: &mut Options) -> Result<Vec<Value>> {
    let (_, stems) = LANGUAGES
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| unknown("analyzer", name))?;
    let elision =
        |articles: &str| json!({"type": "elision", "articles": articles, "articles_case": true});
    let first = match name {
        "english" => Some(stemmer("possessive_english")),
        "french" => Some(json!("elision")),
        "italian" => Some(elision(
            "c,l,all,dall,dell,nell,sull,coll,pell,gl,agl,dagl,degl,negl,sugl,un,m,t,s,v,d",
        )),
        "catalan" => Some(elision("d,l,m,n,s,t")),
        "irish" => Some(elision("d,m,b")),
        "turkish" => Some(json!("apostrophe")),
        _ => None,
    };
    let case = matches!(name, "irish" | "turkish").then_some(name);
    let excluded = options.value("stem_exclusion");
    let last = match name {
        "german" => Some(json!("german_normalization")),
        "dutch" => {
            let rules = ["fiets=>fiets", "bromfiets=>bromfiets", "ei=>eier", "kind=>kinder"];
            Some(json!({"type": "stemmer_override", "rules": rules}))
        }
        _ => None,
    };
    let filters = [
        first,
        Some(json!({"type": "lowercase", "language": case})),
        Some(stop(options, &format!("_{name}_"))),
        excluded.map(|words| json!({"type": "keyword_marker", "keywords": words})),
        last,
        Some(stemmer(stems)),
    ];
    Ok(filters.into_iter().flatten().collect())
}

fn stop(options: &mut Options, default: &str) -> Value {
    let words = options.value("stopwords").unwrap_or_else(|| json!(default));
    json!({"type": "stop", "stopwords": words, "ignore_case": options.value("stopwords_case")})
}

fn stemmer(language: &str) -> Value {
    json!({"type": "stemmer", "language": language})
}

fn passing_on(kind: &str, names: &[&str], options: &mut Options) -> Value {
    let given = names.iter().filter_map(|name| Some((name.to_string(), options.value(name)?)));
    Map::from_iter(given.chain([("type".to_owned(), json!(kind))])).into()
}
