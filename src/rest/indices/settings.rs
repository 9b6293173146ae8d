//! `GET` and `PUT /{index}/_settings`.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{acknowledged, change_timeouts, expression_to_change, expression_to_read};
use crate::action::indices::{GetIndices, PutSettings};
use crate::cluster::{ChangeSettings, IndexState};
use crate::error::{Error, Result};
use crate::rest::{Call, Reply};
pub(in crate::rest) use crate::settings::settings_json;
use crate::settings::{SettingsUpdate, Texts};
use crate::wildcard;

/// What Elasticsearch 8.19 reports for an index that it created, as a number and for people.
const VERSION_CREATED: (&str, &str) = ("8536000", "8.19.0");

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let view = SettingsView::take(&mut call)?;
    let indices = expression_to_read(&mut call)?;
    let mut answer = Map::new();
    for index in call.run(GetIndices { indices }).await? {
        let sections = view.sections(&index);
        if sections.values().any(|section| *section != json!({})) {
            answer.insert(index.name.to_string(), sections.into());
        }
    }
    Ok(Reply::json(&answer))
}

pub(super) async fn put(mut call: Call) -> Result<Reply> {
    let mut body: Map<String, Value> = call.required_json()?;
    // The settings may be wrapped as they are when an index is created.
    let wrapped = if body.len() == 1 { body.remove("settings") } else { None };
    let update = SettingsUpdate::from_json(wrapped.unwrap_or(body.into()))?;
    if update.is_empty() {
        return Err(Error::validation("no settings to update"));
    }
    let change = ChangeSettings {
        indices: expression_to_change(&mut call)?,
        update,
        preserve_existing: call.params.flag("preserve_existing")?.unwrap_or(false),
    };
    // The answer shows no settings.
    call.params.flag("flat_settings")?;
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(PutSettings { change, timeouts }).await.map(acknowledged)
}

/// Which settings of an index to show, and how.
pub(in crate::rest) struct SettingsView {
    patterns: Vec<String>,
    flat: bool,
    include_defaults: bool,
    human: bool,
}

impl SettingsView {
    pub fn take(call: &mut Call) -> Result<SettingsView> {
        let names = call.path("name").filter(|names| *names != "_all").unwrap_or("*");
        Ok(SettingsView {
            patterns: names.split(',').map(str::to_owned).collect(),
            flat: call.params.flag("flat_settings")?.unwrap_or(false),
            include_defaults: call.params.flag("include_defaults")?.unwrap_or(false),
            human: call.params.flag("human")?.unwrap_or(false),
        })
    }

    /// `settings`, and `defaults` if they were asked for.
    pub fn sections(&self, index: &IndexState) -> Map<String, Value> {
        let mut settings = index.settings.given().clone();
        let mut show = |name: &str, text: String| settings.insert(format!("index.{name}"), text);
        show("creation_date", index.created_millis.to_string());
        show("provided_name", index.provided_name.to_string());
        show("uuid", index.uuid.to_string());
        show("version.created", VERSION_CREATED.0.to_owned());
        if self.human {
            let created = Timestamp::from_millisecond(index.created_millis).unwrap_or_default();
            show("creation_date_string", format!("{created:.3}"));
            show("version.created_string", VERSION_CREATED.1.to_owned());
        }

        let mut sections = Map::new();
        sections.insert("settings".to_owned(), self.render(settings));
        if self.include_defaults {
            sections.insert("defaults".to_owned(), self.render(index.settings.defaults()));
        }
        sections
    }

    fn render(&self, mut settings: Texts) -> Value {
        settings
            .retain(|name, _| self.patterns.iter().any(|pattern| wildcard::matches(pattern, name)));
        settings_json(settings, self.flat)
    }
}
