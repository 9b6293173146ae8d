//! The parameters that every API takes, which shape its JSON after the handler has written it.

use std::fmt::Display;
use std::iter;

use hyper::{HeaderMap, header};

use super::Params;
use super::filter_path::FilterPath;
use super::tokens::Tokens;
use crate::error::{Error, Result};

/// Indentation multiplies the size of deeply nested JSON.
const MAX_PRETTY_BYTES: usize = 512 << 20;
/// It is made from a tree, which takes many times the size of the JSON.
const MAX_YAML_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Output {
    pretty: bool,
    pub is_yaml: bool,
    filter: Option<FilterPath>,
}

impl Output {
    /// `human` and `format` stay in `params`, for the handlers whose answers depend on them.
    pub fn take(params: &mut Params, headers: &HeaderMap) -> Result<Output> {
        // Errors never carry a stack trace.
        params.flag("error_trace")?;
        if let Some(human) = params.flag("human")? {
            params.offer("human", human.to_string());
        }
        let mut is_yaml = headers.get(header::ACCEPT).is_some_and(|it| it == "application/yaml");
        if let Some(format) = params.text("format") {
            if !matches!(format.as_str(), "json" | "yaml" | "txt" | "text") {
                return Err(Error::unsupported(format!("responses in [format] [{format}]")));
            }
            is_yaml = format == "yaml";
            params.offer("format", if is_yaml { "json".to_owned() } else { format });
        }
        Ok(Output {
            is_yaml,
            pretty: params.flag("pretty")?.unwrap_or(false),
            filter: params.list("filter_path").map(|paths| FilterPath::new(&paths)).transpose()?,
        })
    }

    pub fn unfiltered(&self) -> Output {
        Output { filter: None, ..*self }
    }

    pub fn apply(&self, mut json: Vec<u8>) -> Result<Vec<u8>> {
        if let Some(filter) = &self.filter {
            json = filter.apply(json)?;
        }
        if self.is_yaml {
            return to_yaml(&json);
        }
        if self.pretty { indent(&json) } else { Ok(json) }
    }
}

fn to_yaml(json: &[u8]) -> Result<Vec<u8>> {
    let refuse =
        |why: &dyn Display| Error::illegal_argument(format!("this response has no YAML: {why}"));
    if json.len() > MAX_YAML_BYTES {
        return Err(refuse(&"it is larger than 16mb"));
    }
    let tree: serde_json::Value = serde_json::from_slice(json).map_err(|why| refuse(&why))?;
    Ok(format!("---\n{}", serde_norway::to_string(&tree).map_err(|why| refuse(&why))?).into_bytes())
}

/// Lays JSON out as Elasticsearch does, down to the space before a colon.
fn indent(json: &[u8]) -> Result<Vec<u8>> {
    let mut output = Vec::with_capacity(2 * json.len());
    let new_line = |output: &mut Vec<u8>, depth: usize| {
        output.push(b'\n');
        output.extend(iter::repeat_n(b' ', 2 * depth));
    };
    let mut open_brackets = Vec::new();
    let mut previous: &[u8] = b"";
    let mut after_key = false;
    for token in Tokens::new(json) {
        let is_first = matches!(previous, b"{" | b"[");
        if matches!(token, b"}" | b"]") {
            open_brackets.pop();
            if is_first {
                output.push(b' ');
            } else {
                new_line(&mut output, open_brackets.len());
            }
        } else if after_key {
            output.extend(b" : ");
            after_key = false;
        } else if let Some(&bracket) = open_brackets.last() {
            output.extend((!is_first).then_some(b','));
            new_line(&mut output, open_brackets.len());
            after_key = bracket == b'{';
        }
        if let [bracket @ (b'{' | b'[')] = token {
            open_brackets.push(*bracket);
        }
        output.extend(token);
        previous = token;
        if output.len() > MAX_PRETTY_BYTES {
            return Err(Error::illegal_argument("the response is too large for [pretty]"));
        }
    }
    output.push(b'\n');
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(query: &str, json: &str) -> Result<String> {
        let mut params = Params::parse(query);
        let output = Output::take(&mut params, &HeaderMap::new())?;
        assert_eq!(params.leftover(), None);
        Ok(String::from_utf8(output.apply(json.into())?).unwrap())
    }

    #[test]
    fn pretty_indents_and_leaves_values_as_written() {
        let json = r#"{"a":[1.10, {"b":"x,\\"}],"c":{},"d":[],"e":0}"#;
        let expected = r#"{
  "a" : [
    1.10,
    {
      "b" : "x,\\"
    }
  ],
  "c" : { },
  "d" : [ ]
}
"#;
        assert_eq!(shape("pretty&filter_path=-e", json).unwrap(), expected);
        assert_eq!(shape("pretty=false&human&error_trace&format=json", json).unwrap(), json);
    }

    #[test]
    fn bad_values_are_refused() {
        for query in ["pretty=yes", "human=1", "format=cbor"] {
            assert!(shape(query, "{}").is_err(), "{query}");
        }
    }
}
