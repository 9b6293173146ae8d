//! Chinese, Japanese and Korean without a dictionary: overlapping pairs of characters.

use compact_str::{CompactString, format_compact};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

use super::Filter;
use crate::analysis::options::Options;
use crate::analysis::{Token, Tokens};
use crate::error::Result;

/// With the kind of token that the standard tokenizer makes of each.
const SCRIPTS: [(&str, &str); 4] = [
    ("han", "<IDEOGRAPHIC>"),
    ("hiragana", "<HIRAGANA>"),
    ("katakana", "<KATAKANA>"),
    ("hangul", "<HANGUL>"),
];

/// Narrows wide ASCII, and widens narrow katakana.
pub(super) fn usual_width(text: &str) -> CompactString {
    let mut usual = CompactString::default();
    for char in text.chars() {
        if !matches!(char, '\u{ff01}'..='\u{ff5e}' | '\u{ff65}'..='\u{ff9f}') {
            usual.push(char);
            continue;
        }
        for char in char.nfkc() {
            let voiced = usual.chars().next_back().and_then(|last| compose(last, char));
            voiced.inspect(|_| _ = usual.pop());
            usual.push(voiced.unwrap_or(char));
        }
    }
    usual
}

pub(super) fn bigrams(options: &mut Options) -> Result<Filter> {
    let ignored = options.list("ignored_scripts")?.unwrap_or_default();
    if let Some(name) = ignored.iter().find(|name| SCRIPTS.iter().all(|(known, _)| known != name)) {
        return Err(
            options.invalid(format_args!("[{name}] is not han, hiragana, katakana or hangul"))
        );
    }
    let paired = SCRIPTS.into_iter().filter(|(name, _)| !ignored.iter().any(|it| it == name));
    let kinds = Vec::from_iter(paired.map(|(_, kind)| kind));
    let with_singles = options.flag("output_unigrams", false)?;

    Ok(Filter::new(move |tokens| {
        let is_paired = |token: &Token| kinds.contains(&token.kind);
        let touch = |one: &Token, next: &Token| {
            is_paired(one) && is_paired(next) && one.offsets.end == next.offsets.start
        };
        let (mut output, mut next_position) = (Tokens::default(), 0);
        for run in tokens.as_slice().chunk_by(touch) {
            if is_paired(&run[0]) {
                append_pairs(run, with_singles, &mut output)?;
            } else {
                let position = (output.positions() + run[0].position).saturating_sub(next_position);
                output.push(Token { position, ..run[0].clone() })?;
            }
            next_position = run[run.len() - 1].position + 1;
        }
        Ok(output)
    }))
}

fn append_pairs(run: &[Token], with_singles: bool, output: &mut Tokens) -> Result<()> {
    let mut singles = run.iter().flat_map(characters).peekable();
    let mut is_alone = true;
    while let Some(single) = singles.next() {
        let pair = singles.peek().map(|next| {
            let text = format_compact!("{}{}", single.text, next.text);
            Token { kind: "<DOUBLE>", ..Token::new(text, single.offsets.start..next.offsets.end) }
        });
        is_alone &= pair.is_none();
        let position = output.positions();
        if with_singles || is_alone {
            output.append(single)?;
        }
        if let Some(pair) = pair {
            output.push(Token { position, length: 1 + u32::from(with_singles), ..pair })?;
        }
    }
    Ok(())
}

fn characters(token: &Token) -> impl Iterator<Item = Token> {
    // Where a filter has changed the text, its characters have no offsets of their own.
    let is_verbatim = token.text.len() == token.offsets.len();
    token.text.char_indices().map(move |(at, char)| {
        let start = token.offsets.start + at;
        let offsets =
            if is_verbatim { start..start + char.len_utf8() } else { token.offsets.clone() };
        Token { kind: "<SINGLE>", ..Token::new(&token.text[at..at + char.len_utf8()], offsets) }
    })
}
