//! `_msearch`: a header line and a body line for each search.

use std::num::NonZeroUsize;

use serde_json::{Map, Value};

use super::response::{self, Style, Writer};
use super::{index_list, request};
use crate::action::search::{MultiSearch, Search};
use crate::error::{Error, ErrorKind, Result};
use crate::json;
use crate::platform::clock::Instant;
use crate::rest::{Call, ErrorJson, Params, Reply};

const MAX_SEARCHES: usize = 10_000;
const MAX_BODY_BYTES: usize = 16 << 20;
const INLINE_BODY_BYTES: usize = 16 << 10;

/// A header may give these, and the URL their defaults.
const OPTIONS: [&str; 13] = [
    "index",
    "search_type",
    "routing",
    "preference",
    "request_cache",
    "allow_partial_search_results",
    "expand_wildcards",
    "ignore_unavailable",
    "allow_no_indices",
    "ignore_throttled",
    "ccs_minimize_roundtrips",
    "max_concurrent_shard_requests",
    "pre_filter_shard_size",
];

pub(super) async fn search(mut call: Call) -> Result<Reply> {
    let (started, style) = (Instant::now(), Style::take(&mut call.params)?);
    let concurrency = call.params.value("max_concurrent_searches")?.map(NonZeroUsize::get);
    let mut defaults = Map::from_iter([("index".to_owned(), index_list(&call).into())]);
    request::copy_params(&mut call.params, &OPTIONS, &mut defaults);
    let body = call.required_body()?;
    if body.len() > MAX_BODY_BYTES {
        return Err(ErrorKind::BodyTooLarge.because("the body of this request may be 16mb at most"));
    }
    let is_small = body.len() <= INLINE_BODY_BYTES;
    let parse = move || parse(&body, &defaults, style);
    let searches = call.search_pool().run_unless(is_small, parse).await?;
    let outcomes = call.run(MultiSearch { searches, concurrency }).await?;

    let mut json = Writer::default();
    json.raw(r#"{"took":"#).value(&started.elapsed().as_millis()).raw(r#","responses":"#);
    let write = move || {
        json.array(&outcomes, |json, outcome| {
            match outcome {
                Ok(Ok(found)) => {
                    response::write_members(json.raw("{"), found, style).raw(r#","status":200}"#)
                }
                Ok(Err(failure)) => json.value(&response::failure_json(failure).1),
                Err(error) => {
                    json.raw(r#"{"error":"#).value(&ErrorJson::with_root_cause(error));
                    json.raw(r#","status":"#).value(&error.status()).raw("}")
                }
            };
        });
        json.raw("}");
        Ok(json.into_reply())
    };
    call.search_pool().run(write).await
}

/// A blank line is an empty header where a body follows it, as in Elasticsearch, and else nothing.
fn parse(body: &[u8], defaults: &Map<String, Value>, style: Style) -> Result<Vec<Search>> {
    let (mut searches, mut header, mut after_blank) = (Vec::new(), None, false);
    for (line, number) in body.split(|&byte| byte == b'\n').zip(1..) {
        if line.trim_ascii().is_empty() {
            after_blank = true;
            continue;
        }
        let parsed = json::check_keys(line).and_then(|()| serde_json::from_slice(line));
        let members: Map<String, Value> = parsed.map_err(|why| {
            ErrorKind::Parse
                .because(format!("line [{number}] of [_msearch] is no JSON object: {why}"))
        })?;
        let stranger =
            members.keys().find(|key| !OPTIONS.contains(&key.as_str()) && *key != "indices");
        match (header.take(), stranger) {
            (None, None) => header = Some(members),
            (None, Some(key)) if !after_blank => {
                return Err(Error::illegal_argument(format!(
                    "key [{key}] is not supported in the metadata section, in line [{number}]"
                )));
            }
            (header, _) => {
                searches.push(one(defaults, header.unwrap_or_default(), members, style)?)
            }
        }
        after_blank = false;
        if searches.len() > MAX_SEARCHES {
            return Err(Error::unsupported(format!("more than {MAX_SEARCHES} searches at once")));
        }
    }
    match header {
        Some(_) => Err(Error::validation("the last search has a header line, but no body line")),
        None => Ok(searches),
    }
}

fn one(
    defaults: &Map<String, Value>,
    header: Map<String, Value>,
    body: Map<String, Value>,
    style: Style,
) -> Result<Search> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (name, value) in defaults.iter().chain(&header).filter(|(_, value)| !value.is_null()) {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let name = if name == "indices" { "index" } else { name };
        query.append_pair(name, &items.iter().map(plain).collect::<Vec<_>>().join(","));
    }
    let mut params = Params::parse(&query.finish());
    request::search(&params.text("index").unwrap_or_default(), body, &mut params, style)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(body: &str) -> Result<Vec<String>> {
        let defaults = Map::from_iter([("index".to_owned(), "default".into())]);
        let searches = parse(body.as_bytes(), &defaults, Style::default())?;
        Ok(searches.iter().map(|search| search.targets.indices.patterns.join("+")).collect())
    }

    #[test]
    fn line_ends_and_blank_lines_change_nothing() {
        let clean = "{\"index\":[\"a\",\"b\"]}\n{\"size\":1}\n{}\n{\"size\":2}\n";
        let without_header = clean.replace("{}", "");
        for body in [clean, clean.trim_end(), &clean.replace('\n', "\r\n\r\n"), &without_header] {
            assert_eq!(indices(body).unwrap(), ["a+b", "default"], "{body}");
        }
    }

    #[test]
    fn lines_that_do_not_pair_up_are_refused() {
        for (body, named) in
            [("{}\n", "no body"), ("{\"size\":1}\n{}", "[size]"), ("{}\n{\n}", "[2]")]
        {
            assert!(indices(body).unwrap_err().reason().contains(named), "{body}");
        }
    }
}
