//! Removes HTML's markup, and decodes its entities.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use fancy_regex::Regex;

use super::Edit;
use crate::analysis::options::Options;
use crate::error::{Error, Result};

/// These may stand inside a word. Any other tag ends a line.
const INLINE: [&str; 31] = [
    "a", "abbr", "acronym", "b", "basefont", "bdo", "big", "cite", "code", "dfn", "em", "font",
    "i", "img", "input", "kbd", "label", "q", "s", "samp", "select", "small", "span", "strike",
    "strong", "sub", "sup", "textarea", "tt", "u", "var",
];

/// Nothing in it looks around, so it takes linear time.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        r"<!--.*?(?:-->|\z)",
        r"<!\[CDATA\[(?<data>.*?)(?:\]\]>|\z)",
        r"(?<code><script[\s>].*?(?:</\s*script\s*>|\z)|<style[\s>].*?(?:</\s*style\s*>|\z))",
        r"<[!?][^<>]*>",
        r#"</?\s*(?<tag>[a-z_:][-\w:.]*)(?:\s+[a-z_:][-\w:.]*(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]*))?)*\s*/?>"#,
        r"&(?<entity>#x?[0-9a-f]{1,8}|[a-z][a-z0-9]{1,30});",
    ];
    let pattern = format!("(?is){}", alternatives.join("|"));
    Regex::new(&pattern).expect("the pattern is valid")
});

pub(super) fn build(options: &mut Options) -> Result<Arc<Edit>> {
    let kept = options.list("escaped_tags")?.unwrap_or_default();
    Ok(Arc::new(move |text, rewriter| {
        for found in MARKUP.captures_iter(text) {
            let found = found.map_err(|error| Error::illegal_argument(error.to_string()))?;
            let whole = found.get(0).expect("a match has a whole");
            let new = if let Some(tag) = found.name("tag") {
                let is_it = |name: &str| name.eq_ignore_ascii_case(tag.as_str());
                if kept.iter().any(|name| is_it(name)) {
                    continue;
                }
                Cow::from(if INLINE.into_iter().any(is_it) { "" } else { "\n" })
            } else if found.name("entity").is_some() {
                html_escape::decode_html_entities(whole.as_str()).replace('\u{a0}', " ").into()
            } else if found.name("code").is_some() {
                "\n".into()
            } else {
                found.name("data").map_or("", |data| data.as_str()).into()
            };
            rewriter.replace(whole.range(), &new)?;
        }
        Ok(())
    }))
}
