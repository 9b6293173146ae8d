//! Cuts text into the terms that are indexed and searched.
//!
//! Indexing and querying share one scanner, so they cannot disagree about a word.

mod classes;
mod standard;
mod words;

use serde::{Deserialize, Serialize};
use tantivy::tokenizer::{RawTokenizer, TokenStream, Tokenizer, TokenizerManager};

use standard::StandardTokenizer;

/// The empty positions between two values of a text field, which keep a phrase from spanning them.
pub(crate) const POSITION_GAP: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Analyzer {
    /// Unicode's words, in lower case.
    Standard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub text: String,
    pub position: u32,
}

impl Analyzer {
    /// Its name in a mapping, and among [`tokenizers`].
    pub fn name(self) -> &'static str {
        match self {
            Analyzer::Standard => "standard",
        }
    }

    pub fn tokens(self, text: &str) -> Vec<Token> {
        let mut tokenizer = match self {
            Analyzer::Standard => StandardTokenizer::default(),
        };
        let mut tokens = Vec::new();
        tokenizer.token_stream(text).process(&mut |token| {
            tokens.push(Token { text: token.text.clone(), position: token.position as u32 });
        });
        tokens
    }
}

/// The analyzers for tantivy to index with, and `raw`, which keeps a value whole.
pub(crate) fn tokenizers() -> TokenizerManager {
    let tokenizers = TokenizerManager::new();
    tokenizers.register("raw", RawTokenizer::default());
    tokenizers.register(Analyzer::Standard.name(), StandardTokenizer::default());
    tokenizers
}
