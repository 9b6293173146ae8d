//! The standard analyzer as a tantivy tokenizer: words, in lower case.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use super::POSITION_GAP;
use super::words::next_word;

/// Holds the one token whose buffer all tokens share.
#[derive(Clone, Default)]
pub(super) struct StandardTokenizer {
    token: Token,
}

pub(super) struct StandardTokens<'a> {
    text: &'a str,
    token: &'a mut Token,
}

impl Tokenizer for StandardTokenizer {
    type TokenStream<'a> = StandardTokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> StandardTokens<'a> {
        self.token.reset();
        // tantivy starts a field's next value one position past the end of its last token, and
        // uses a token's length for nothing else.
        self.token.position_length = POSITION_GAP;
        StandardTokens { text, token: &mut self.token }
    }
}

impl TokenStream for StandardTokens<'_> {
    fn advance(&mut self) -> bool {
        let token = &mut *self.token;
        let Some(range) = next_word(self.text, token.offset_to) else { return false };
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
    use crate::analysis::Analyzer;

    fn terms(text: &str) -> Vec<String> {
        let tokens = Analyzer::Standard.tokens(text);
        assert!(tokens.iter().zip(0..).all(|(token, place)| token.position == place));
        tokens.into_iter().map(|token| token.text).collect()
    }

    #[test]
    fn terms_are_those_of_lucene() {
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
            assert_eq!(terms(text).join(" "), expected);
        }
    }

    #[test]
    fn a_long_word_is_cut_every_255_units() {
        for letter in ["a", "é"] {
            let lengths = terms(&letter.repeat(600)).into_iter().map(|term| term.chars().count());
            assert_eq!(lengths.collect::<Vec<_>>(), [255, 255, 90]);
        }
    }
}
