//! Walks the JSON of a response without parsing its values, so that a number in a document's
//! source is passed on exactly as it was written.

/// Yields brackets, strings with their quotes, and other scalars. Commas and colons are left out.
///
/// The JSON is trusted to be valid: anything else gives nonsense, but no panic.
pub(super) struct Tokens<'a> {
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub fn new(json: &'a [u8]) -> Tokens<'a> {
        Tokens { rest: json }
    }

    /// The first byte of the next token.
    pub fn peek(&mut self) -> Option<u8> {
        let start = self.rest.iter().position(|byte| !is_separator(*byte))?;
        self.rest = &self.rest[start..];
        Some(self.rest[0])
    }

    /// The next value, with all that it holds.
    pub fn whole_value(&mut self) -> &'a [u8] {
        self.peek();
        let start = self.rest;
        let mut depth = 0_isize;
        for token in self.by_ref() {
            match token {
                b"{" | b"[" => depth += 1,
                b"}" | b"]" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                break;
            }
        }
        &start[..start.len() - self.rest.len()]
    }

    fn string_length(&self) -> Option<usize> {
        let mut length = 1;
        loop {
            length += memchr::memchr2(b'"', b'\\', self.rest.get(length..)?)? + 1;
            if self.rest[length - 1] == b'"' {
                return Some(length);
            }
            length += 1;
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let length = match self.peek()? {
            b'{' | b'[' | b'}' | b']' => Some(1),
            b'"' => self.string_length(),
            _ => self.rest.iter().position(|byte| is_separator(*byte) || b"}]".contains(byte)),
        };
        let (token, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = rest;
        Some(token)
    }
}

fn is_separator(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b',' || byte == b':'
}
