//! `_alias` and `_aliases`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{acknowledged, change_timeouts, expression, ignore_where_to_read};
use crate::action::indices::{GetIndices, UpdateAliases};
use crate::cluster::{
    Alias, AliasStep, ChangeAliases, ExpressionOptions, IndexExpression, IndexState,
};
use crate::error::{Error, ErrorKind, Result};
use crate::json::strings;
use crate::rest::{Call, Reply, Routes};
use crate::search::Loose;
use crate::wildcard;

pub(super) fn add_routes(routes: &mut Routes) {
    let named = ["/{index}/_alias/{name}", "/{index}/_aliases/{name}"];
    let all = ["/_alias", "/_aliases", "/_alias/{name}", "/{index}/_alias", "/{index}/_aliases"];
    routes.add(&["GET", "HEAD"], &[&all[..], &named].concat(), get);
    routes.add(&["PUT", "POST"], &named, put);
    routes.add(&["DELETE"], &named, delete);
    routes.add(&["POST"], &["/_aliases"], update);
}

/// The aliases that a path's `{name}` asks for.
pub(in crate::rest) struct Selection {
    /// Each with whether it adds names, or takes them away.
    parts: Vec<(String, bool)>,
    sees_hidden: bool,
}

impl Selection {
    pub fn take(call: &mut Call) -> Result<(Selection, GetIndices)> {
        ignore_where_to_read(&mut call.params)?;
        let indices = expression(call, ExpressionOptions::with_closed_and_hidden())?;
        let (mut parts, mut after_wildcard) = (Vec::new(), false);
        for part in call.path("name").unwrap_or("*").split(',') {
            let part = if part == "_all" { "*" } else { part };
            after_wildcard |= wildcard::is_pattern(part);
            let exclusion = part.strip_prefix('-').filter(|_| after_wildcard);
            parts.push((exclusion.unwrap_or(part).to_owned(), exclusion.is_none()));
        }
        Ok((
            Selection { parts, sees_hidden: indices.options.expand_hidden },
            GetIndices { indices },
        ))
    }

    pub fn of<'a>(&self, index: &'a IndexState) -> Vec<(&'a str, &'a Alias)> {
        let aliases = index.aliases.iter().map(|(name, alias)| (&**name, alias));
        let is_shown = |alias: &Alias| self.sees_hidden || alias.is_hidden != Some(true);
        aliases.filter(|(name, alias)| self.includes(name) && is_shown(alias)).collect()
    }

    fn includes(&self, name: &str) -> bool {
        let last = self.parts.iter().rfind(|(pattern, _)| wildcard::matches(pattern, name));
        last.is_some_and(|(_, adds)| *adds)
    }

    /// Those that were asked for by name, in order.
    fn names(&self) -> Vec<&str> {
        let parts = self.parts.iter().map(|(part, _)| part.as_str());
        let mut names: Vec<_> =
            parts.filter(|it| !wildcard::is_pattern(it) && self.includes(it)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

async fn get(mut call: Call) -> Result<Reply> {
    let (selection, request) = Selection::take(&mut call)?;
    let (mut answer, mut missing) = (Map::new(), selection.names());
    for index in call.run(request).await? {
        let aliases = selection.of(&index);
        missing.retain(|name| aliases.iter().all(|(found, _)| found != name));
        let is_listed =
            call.path("name").is_none() && (!index.settings.hidden || call.path("index").is_some());
        if is_listed || !aliases.is_empty() {
            let aliases = aliases.into_iter().map(|(name, alias)| (name, json!(alias)));
            answer.insert(index.name.to_string(), json!({"aliases": aliases.collect::<Value>()}));
        }
    }
    if missing.is_empty() {
        return Ok(if call.is_head() {
            Reply::exists(!answer.is_empty())
        } else {
            Reply::json(&answer)
        });
    }
    let noun = if missing.len() == 1 { "alias" } else { "aliases" };
    answer.insert("error".to_owned(), format!("{noun} [{}] missing", missing.join(",")).into());
    answer.insert("status".to_owned(), 404.into());
    Ok(Reply::failure(404, &answer))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Update {
    actions: Vec<Action>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add(Details),
    Remove(Details),
    RemoveIndex(Details),
}

#[derive(Default, Deserialize)]
struct Details {
    #[serde(default, alias = "indices", deserialize_with = "strings")]
    index: Vec<String>,
    #[serde(default, alias = "aliases", deserialize_with = "strings")]
    alias: Vec<String>,
    must_exist: Option<Loose<bool>>,
    #[serde(flatten)]
    options: Map<String, Value>,
}

impl Details {
    fn in_path(call: &mut Call) -> Result<Details> {
        let body: Details = call.json()?.unwrap_or_default();
        let list = |name| call.path_list(name).unwrap_or_default();
        Ok(Details { index: list("index"), alias: list("name"), ..body })
    }
}

impl Action {
    fn into_step(self) -> Result<(IndexExpression, AliasStep)> {
        let (Action::Add(details) | Action::Remove(details) | Action::RemoveIndex(details)) = &self;
        let Details { index, alias: names, must_exist, options } = details;
        if index.is_empty() {
            return Err(Error::validation("One of [index] or [indices] is required"));
        }
        let alias = Alias::deserialize(Value::from(options.clone()))
            .map_err(|why| ErrorKind::Parse.because(format!("failed to parse an alias: {why}")))?;
        let step = match (&self, names.is_empty()) {
            (Action::RemoveIndex(_), true) => AliasStep::RemoveIndex,
            (Action::RemoveIndex(_), false) => {
                return Err(Error::validation("[remove_index] takes no [alias]"));
            }
            (_, true) => return Err(Error::validation("One of [alias] or [aliases] is required")),
            (Action::Add(_), _) => AliasStep::Add { names: names.clone(), alias },
            (Action::Remove(_), _) => AliasStep::Remove {
                patterns: names.clone(),
                must_exist: must_exist.is_some_and(|it| it.0),
            },
        };
        let options = ExpressionOptions {
            only_indices: true,
            allow_no_indices: false,
            ..ExpressionOptions::with_closed()
        };
        Ok((IndexExpression::new(index.clone(), options), step))
    }
}

async fn put(mut call: Call) -> Result<Reply> {
    let action = Action::Add(Details::in_path(&mut call)?);
    change(call, vec![action]).await
}

async fn delete(mut call: Call) -> Result<Reply> {
    let action = Action::Remove(Details::in_path(&mut call)?);
    change(call, vec![action]).await
}

async fn update(mut call: Call) -> Result<Reply> {
    let Update { actions } = call.required_json()?;
    if actions.is_empty() {
        return Err(Error::validation("No action specified"));
    }
    change(call, actions).await
}

async fn change(mut call: Call, actions: Vec<Action>) -> Result<Reply> {
    let steps = actions.into_iter().map(Action::into_step).collect::<Result<_>>()?;
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(UpdateAliases { change: ChangeAliases(steps), timeouts }).await.map(acknowledged)
}
