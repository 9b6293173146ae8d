//! `GET /_cluster/allocation/explain`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::state::vacancy_json;
use crate::action::cluster::GetState;
use crate::cluster::{
    ClusterState, Explanation, IndexExpression, IndexState, NodeVerdict, Objection, Prospect,
    ShardCopy, Verdict,
};
use crate::error::{Error, Result};
use crate::rest::indices::master_timeout;
use crate::rest::{Call, Reply};
use crate::transport::NodeId;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with [index], [shard] and [primary]")]
struct Question {
    index: Option<String>,
    shard: Option<usize>,
    primary: Option<bool>,
    current_node: Option<String>,
}

struct Subject<'a> {
    index: &'a IndexState,
    number: usize,
    /// Among the shard's listed copies.
    position: usize,
    copy: &'a ShardCopy,
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let body: Question = call.json()?.unwrap_or_default();
    let params = &mut call.params;
    let question = Question {
        index: params.text("index").or(body.index),
        shard: params.value("shard")?.or(body.shard),
        primary: params.flag("primary")?.or(body.primary),
        current_node: params.text("current_node").or(body.current_node),
    };
    let with_approvals = params.flag("include_yes_decisions")?.unwrap_or(false);
    let with_disks = params.flag("include_disk_info")?.unwrap_or(false);
    let master_timeout = master_timeout(params)?;
    let view = call
        .run(GetState { indices: IndexExpression::default(), local: false, master_timeout })
        .await?;

    let state = &*view.state;
    let Subject { index, number, position, copy } = question.subject(state)?;
    let shard = &index.shards[number];
    let mut answer = json!({
        "index": index.name,
        "shard": number,
        "primary": position == 0,
        "current_state": shard.state_name(copy).to_lowercase(),
    });
    if let Some(node) = copy.node() {
        answer["current_node"] = node_json(state, node, ["id", "name", "attributes"]);
    }
    if let Some(vacancy) = copy.vacancy() {
        answer["unassigned_info"] = vacancy_json(vacancy, shard.is_delayed(copy));
    }
    if with_disks {
        // The master is told which watermark a disk has passed, and no sizes.
        answer["cluster_info"] = json!({"nodes": {}, "shard_sizes": {}, "shard_paths": {}});
    }
    let explanation = Explanation::of(state, index, shard, copy);
    add_prospect(&mut answer, &explanation, index);
    if !explanation.nodes.is_empty() {
        let nodes = explanation.nodes.iter();
        answer["node_allocation_decisions"] =
            nodes.map(|node| decision_json(state, node, with_approvals)).collect();
    }
    Ok(Reply::json(&answer))
}

impl Question {
    fn subject<'a>(&self, state: &'a ClusterState) -> Result<Subject<'a>> {
        let (name, number, is_primary) = match (&self.index, self.shard, self.primary) {
            (Some(name), Some(number), Some(is_primary)) => (name, number, is_primary),
            (None, None, None) if self.current_node.is_none() => return first_unassigned(state),
            _ => return Err(Error::validation("[index], [shard] and [primary] go together")),
        };
        let index = state.indices.get(name.as_str()).ok_or_else(|| Error::index_not_found(name))?;
        let node = self.current_node.as_ref().map(|node| state.find_node(node)).transpose()?;
        let fitting = subjects(index, number).filter(|subject| {
            (subject.position == 0) == is_primary && (node.is_none() || subject.copy.node() == node)
        });
        // Of several replicas, the one that is furthest from being started.
        let progress = |copy: &ShardCopy| (copy.node().is_some(), copy.active_node().is_some());
        fitting.min_by_key(|subject| progress(subject.copy)).ok_or_else(|| {
            let role = if is_primary { "primary" } else { "replica" };
            let place = node.map_or_else(String::new, |node| format!(" on node [{node}]"));
            Error::illegal_argument(format!("[{name}] has no {role} of shard [{number}]{place}"))
        })
    }
}

fn subjects(index: &IndexState, number: usize) -> impl Iterator<Item = Subject<'_>> {
    let copies = index.shards.get(number).into_iter().flat_map(|shard| shard.listed_copies());
    copies.enumerate().map(move |(position, copy)| Subject { index, number, position, copy })
}

/// A primary if there is one, since its replicas only wait for it.
fn first_unassigned(state: &ClusterState) -> Result<Subject<'_>> {
    let all = (state.indices.values())
        .flat_map(|index| (0..index.shards.len()).flat_map(|number| subjects(index, number)));
    let unassigned = all.filter(|subject| subject.copy.node().is_none());
    unassigned.min_by_key(|subject| subject.position > 0).ok_or_else(|| {
        Error::illegal_argument(
            "no shard is unassigned: to ask about an assigned one, give [index], [shard] and [primary]",
        )
    })
}

fn add_prospect(answer: &mut Value, explanation: &Explanation<'_>, index: &IndexState) {
    let summary_key = match &explanation.prospect {
        Prospect::Assignment(verdict) => {
            answer["can_allocate"] = verdict_name(*verdict).into();
            "allocate_explanation"
        }
        Prospect::Delayed => {
            answer["can_allocate"] = "allocation_delayed".into();
            answer["configured_delay_in_millis"] =
                (index.settings.node_left_delay.as_millis() as u64).into();
            "allocate_explanation"
        }
        Prospect::Lost => {
            answer["can_allocate"] = "no_valid_shard_copy".into();
            "allocate_explanation"
        }
        Prospect::UnderWay => "explanation",
        Prospect::Eviction { objections, can_move } => {
            answer["can_remain_on_current_node"] = "no".into();
            answer["can_remain_decisions"] = objections.iter().map(objection_json).collect();
            answer["can_move_to_other_node"] = verdict_name(*can_move).into();
            "move_explanation"
        }
        Prospect::Balance { is_allowed, can_move } => {
            answer["can_remain_on_current_node"] = "yes".into();
            answer["can_rebalance_cluster"] = verdict_name(*is_allowed).into();
            answer["can_rebalance_to_other_node"] = verdict_name(*can_move).into();
            "rebalance_explanation"
        }
    };
    answer[summary_key] = explanation.summary.as_str().into();
}

fn decision_json(state: &ClusterState, node: &NodeVerdict<'_>, with_approvals: bool) -> Value {
    let mut json = node_json(state, node.node, ["node_id", "node_name", "node_attributes"]);
    let decision = if node.is_no_better { "worse_balance" } else { verdict_name(node.verdict) };
    json["node_decision"] = decision.into();
    if !node.objections.is_empty() {
        json["deciders"] = node.objections.iter().map(objection_json).collect();
    } else if with_approvals {
        json["deciders"] =
            json!([{"decider": "all", "decision": "YES", "explanation": "no rule objects"}]);
    }
    json
}

fn node_json(state: &ClusterState, node: &NodeId, [id, name, attributes]: [&str; 3]) -> Value {
    let info = state.nodes.get(node);
    json!({
        id: node,
        name: info.map(|info| &info.name),
        "transport_address": info.map(|info| info.transport_address.to_string()),
        attributes: info.map(|info| &info.attributes),
    })
}

fn objection_json(objection: &Objection<'_>) -> Value {
    json!({
        "decider": objection.decider(),
        "decision": if objection.verdict() == Verdict::No { "NO" } else { "THROTTLE" },
        "explanation": objection.to_string(),
    })
}

fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Yes => "yes",
        Verdict::Throttled => "throttled",
        Verdict::No => "no",
    }
}
