//! `POST /_cluster/reroute`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::state;
use crate::action::cluster::RerouteShards;
use crate::cluster::{Command, Reroute};
use crate::error::{Error, Result};
use crate::rest::indices::{SettingsView, change_timeouts};
use crate::rest::{Call, Reply};

/// The master does nothing else while it checks them.
const MAX_COMMANDS: usize = 1000;
const DEFAULT_METRICS: &str = "version,master_node,blocks,nodes,routing_table,routing_nodes";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with [commands]")]
struct Body {
    commands: Vec<Command>,
    dry_run: bool,
}

pub(super) async fn post(mut call: Call) -> Result<Reply> {
    let Body { commands, dry_run } = call.json()?.unwrap_or_default();
    if commands.len() > MAX_COMMANDS {
        return Err(Error::validation(format!("at most {MAX_COMMANDS} commands fit in a request")));
    }
    let metrics = match call.params.text("metric").as_deref() {
        Some("none") => None,
        list => Some(state::metrics(list.unwrap_or(DEFAULT_METRICS))?),
    };
    let settings = SettingsView::take(&mut call)?;
    let params = &mut call.params;
    let explain = params.flag("explain")?.unwrap_or(false);
    let action = RerouteShards {
        reroute: Reroute { commands, retry_failed: params.flag("retry_failed")?.unwrap_or(false) },
        dry_run: params.flag("dry_run")?.unwrap_or(false) || dry_run,
        explain,
        timeouts: change_timeouts(params)?,
    };
    let rerouted = call.run(action).await?;

    let mut answer = json!({"acknowledged": rerouted.acknowledged});
    if let Some(metrics) = metrics {
        answer["state"] = state::state_json(&rerouted.view, &metrics, &settings);
    }
    if explain {
        answer["explanations"] = rerouted.outcomes.iter().map(explanation).collect();
    }
    Ok(Reply::json(&answer))
}

fn explanation((command, outcome): &(Command, Result<()>)) -> Value {
    let (decision, explanation) = match outcome {
        Ok(()) => ("YES", "nothing stands in its way"),
        Err(refusal) => ("NO", refusal.reason()),
    };
    let name = command.name();
    json!({
        "command": name,
        "parameters": json!(command)[name],
        "decisions": [{
            "decider": format!("{name}_allocation_command"),
            "decision": decision,
            "explanation": explanation,
        }],
    })
}
