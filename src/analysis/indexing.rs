//! How text reaches tantivy: through one tokenizer that allocates nothing.
//!
//! A value's first character says what follows. It is either plain text, for the standard analyzer
//! once more, or the [`TermList`] that another analyzer made when the document was parsed.

use tantivy::tokenizer::{RawTokenizer, Token, TokenStream, Tokenizer, TokenizerManager};

use super::words::{MAX_WORD_UNITS, next_word};
use super::{POSITION_GAP, TermList};

pub(crate) const PLAIN_TEXT: char = 't';
pub(crate) const TERM_LIST: char = 'l';

/// For tantivy to index with: `standard`, and `raw`, which keeps a value whole.
pub(crate) fn tokenizers() -> TokenizerManager {
    let tokenizers = TokenizerManager::new();
    tokenizers.register("raw", RawTokenizer::default());
    tokenizers.register("standard", StandardTokenizer::default());
    tokenizers
}

/// Holds the one token whose buffer all tokens share.
#[derive(Clone, Default)]
pub(super) struct StandardTokenizer {
    token: Token,
}

pub(super) struct StandardTokens<'a> {
    text: &'a str,
    is_term_list: bool,
    token: &'a mut Token,
}

impl Tokenizer for StandardTokenizer {
    type TokenStream<'a> = StandardTokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> StandardTokens<'a> {
        self.token.reset();
        // tantivy starts a field's next value one position past the end of its last token, and
        // uses a token's length for nothing else.
        self.token.position_length = POSITION_GAP;
        let is_term_list = text.starts_with(TERM_LIST);
        StandardTokens { text: &text[1..], is_term_list, token: &mut self.token }
    }
}

impl TokenStream for StandardTokens<'_> {
    fn advance(&mut self) -> bool {
        let token = &mut *self.token;
        if self.is_term_list {
            let Some((position, term)) = TermList::take_first(&mut self.text) else { return false };
            token.position = position;
            term.clone_into(&mut token.text);
            return true;
        }
        let Some(range) = next_word(self.text, token.offset_to, MAX_WORD_UNITS) else {
            return false;
        };
        (token.offset_from, token.offset_to) = (range.start, range.end);
        token.position = token.position.wrapping_add(1);
        token.text.clear();
        let word = &self.text[range];
        if word.is_ascii() {
            token.text.push_str(word);
            token.text.make_ascii_lowercase();
        } else {
            // One character for each, as in Java: İ loses its dot, and a final Σ is no special case.
            token.text.extend(word.chars().filter_map(|char| char.to_lowercase().next()));
        }
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::Catalog;

    proptest! {
        #[test]
        fn it_agrees_with_the_analyzer_that_queries_use(text in r"[a-zA-Z0-9 .,'_İΣ東タ😀]{0,40}|\PC{0,20}") {
            let mut indexed = Vec::new();
            StandardTokenizer::default()
                .token_stream(&format!("{PLAIN_TEXT}{text}"))
                .process(&mut |token| indexed.push((token.text.clone(), token.position as u32)));
            let tokens = Catalog::default().analyzer("standard").unwrap().tokens(&text).unwrap();
            let searched = Vec::from_iter(tokens.into_iter().map(|it| (it.text.into(), it.position)));
            prop_assert_eq!(indexed, searched);
        }
    }
}
