//! Options in which `{{field}}` or `{{{field}}}` stands for a value of the document.

use serde::Deserialize;
use serde_json::Value as Json;

use super::Document;
use crate::error::{Error, Result};
use crate::script::Value;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    /// Two braces escape it as JSON would, and three don't.
    Field {
        path: String,
        is_escaped: bool,
    },
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(text: String) -> Result<Template> {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, tag)) = rest.split_once("{{") {
            let (tag, end) = tag.strip_prefix('{').map_or((tag, "}}"), |tag| (tag, "}}}"));
            let unclosed = || Error::illegal_argument(format!("[{text}] lacks a closing [{end}]"));
            let (path, after) = tag.split_once(end).ok_or_else(unclosed)?;
            if path.trim_start().starts_with(['#', '^', '/', '>', '!', '&', '=']) {
                return Err(Error::unsupported(format!("Mustache beyond fields, as in [{text}]")));
            }
            pieces.push(Piece::Text(before.to_owned()));
            pieces.push(Piece::Field { path: path.trim().to_owned(), is_escaped: end == "}}" });
            rest = after;
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(Template(pieces))
    }
}

impl Template {
    /// A field that is missing leaves nothing.
    pub fn render(&self, document: &mut Document) -> Result<String> {
        let mut rendered = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => rendered += text,
                Piece::Field { path, is_escaped } => {
                    let Some(value) = document.get(path, true)? else { continue };
                    let text = document.heap.display(&value)?;
                    let quoted = is_escaped.then(|| Json::from(&*text).to_string());
                    rendered += quoted.as_ref().map_or(&text, |it| &it[1..it.len() - 1]);
                    document.heap.spend_on_text(rendered.len())?;
                }
            }
        }
        Ok(rendered)
    }
}

/// Any JSON, in whose strings and keys fields may stand.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub(super) enum ValueTemplate {
    Plain(Json),
    Text(Template),
    List(Vec<ValueTemplate>),
    Map(Vec<(Template, ValueTemplate)>),
}

impl TryFrom<Json> for ValueTemplate {
    type Error = Error;

    fn try_from(json: Json) -> Result<ValueTemplate> {
        Ok(match json {
            Json::String(text) => ValueTemplate::Text(text.try_into()?),
            Json::Array(items) => ValueTemplate::List(
                items.into_iter().map(TryInto::try_into).collect::<Result<_>>()?,
            ),
            Json::Object(members) => {
                let members =
                    members.into_iter().map(|(key, it)| Ok((key.try_into()?, it.try_into()?)));
                ValueTemplate::Map(members.collect::<Result<_>>()?)
            }
            plain => ValueTemplate::Plain(plain),
        })
    }
}

impl ValueTemplate {
    pub fn render(&self, document: &mut Document) -> Result<Value> {
        Ok(match self {
            ValueTemplate::Plain(json) => document.heap.load(json)?,
            ValueTemplate::Text(text) => {
                let text = text.render(document)?;
                document.heap.new_text(&text)?
            }
            ValueTemplate::List(items) => {
                let items =
                    items.iter().map(|item| item.render(document)).collect::<Result<_>>()?;
                document.heap.new_list(items)?
            }
            ValueTemplate::Map(members) => {
                let members = members.iter().map(|(key, value)| {
                    Ok((key.render(document)?.as_str().into(), value.render(document)?))
                });
                let members = members.collect::<Result<_>>()?;
                document.heap.new_map(members)?
            }
        })
    }
}
