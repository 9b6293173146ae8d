//! The APIs for whole indices, and the parameters that select indices in any API.

mod aliases;
mod data_streams;
mod lifecycle;
mod maintenance;
mod mappings;
mod resolve;
mod rollover;
mod settings;

use std::time::Duration;

use serde_json::json;

pub(super) use self::aliases::Selection as AliasSelection;
pub(super) use self::data_streams::stream_patterns;
pub(super) use self::maintenance::shards_json;
pub(super) use self::settings::{SettingsView, settings_json};
use super::{Call, Params, Reply, Routes};
use crate::action::indices::{ChangeTimeouts, Waiting};
use crate::cluster::{ExpressionOptions, IndexExpression};
use crate::error::{Error, Result};
use crate::settings::units;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Stands in for a time-out of -1.
const A_YEAR: Duration = Duration::from_secs(365 * 86_400);

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["PUT"], &["/{index}"], lifecycle::create);
    routes.add(&["GET"], &["/{index}"], lifecycle::get);
    routes.add(&["HEAD"], &["/{index}"], lifecycle::exists);
    routes.add(&["DELETE"], &["/{index}"], lifecycle::delete);
    routes.add(&["POST"], &["/{index}/_open"], lifecycle::open);
    routes.add(&["POST"], &["/{index}/_close"], lifecycle::close);

    let mapping = ["/{index}/_mapping", "/{index}/_mappings"];
    routes.add(&["GET"], &["/_mapping", "/_mappings"], mappings::get);
    routes.add(&["GET"], &mapping, mappings::get);
    routes.add(&["PUT", "POST"], &mapping, mappings::put);

    let typed = ["/{index}/_doc/_mapping", "/{index}/{type}/_mapping", "/{index}/_mapping/{type}"];
    routes.add(&["GET", "PUT", "POST"], &typed, |_| async {
        Err(Error::illegal_argument(
            "an index has one mapping for all types: use [/{index}/_mapping]",
        ))
    });

    let settings = ["/_settings", "/{index}/_settings"];
    routes.add(&["GET"], &["/_settings/{name}", "/{index}/_settings/{name}"], settings::get);
    routes.add(&["GET"], &settings, settings::get);
    routes.add(&["PUT"], &settings, settings::put);

    routes.add(&["GET", "POST"], &["/_refresh", "/{index}/_refresh"], maintenance::refresh);
    routes.add(&["GET", "POST"], &["/_flush", "/{index}/_flush"], maintenance::flush);
    routes.add(&["POST"], &["/_forcemerge", "/{index}/_forcemerge"], maintenance::force_merge);
    routes.add(&["POST"], &["/_cache/clear", "/{index}/_cache/clear"], maintenance::clear_caches);

    let fields = ["/_mapping/field/{fields}", "/{index}/_mapping/field/{fields}"];
    routes.add(&["GET"], &fields, mappings::get_fields);
    routes.add(&["PUT"], &["/{index}/_block/{block}"], |call| lifecycle::set_block(call, true));
    routes.add(&["DELETE"], &["/{index}/_block/{block}"], |call| lifecycle::set_block(call, false));
    routes.add(&["POST"], &["/{index}/_rollover", "/{index}/_rollover/{name}"], rollover::post);
    routes.add(&["GET"], &["/_resolve/index/{name}"], resolve::get);
    aliases::add_routes(routes);
    data_streams::add_routes(routes);
}

/// The indices in the path's `{index}`, or all of them if the route has no such segment.
pub(super) fn expression(call: &mut Call, defaults: ExpressionOptions) -> Result<IndexExpression> {
    let list = call.path("index").unwrap_or("").to_owned();
    expression_in(&list, &mut call.params, defaults)
}

/// The indices in `list`, which has commas between them.
pub(super) fn expression_in(
    list: &str,
    params: &mut Params,
    defaults: ExpressionOptions,
) -> Result<IndexExpression> {
    // Empty parts stay, as names that don't exist: a lone comma must not come to mean every index.
    let patterns = list.split_terminator(',').map(str::to_owned).collect();
    let mut options = defaults;
    options.ignore_unavailable =
        params.flag("ignore_unavailable")?.unwrap_or(defaults.ignore_unavailable);
    options.allow_no_indices =
        params.flag("allow_no_indices")?.unwrap_or(defaults.allow_no_indices);
    // No index is throttled.
    params.flag("ignore_throttled")?;
    if let Some(kinds) = params.list("expand_wildcards") {
        expand_wildcards(&mut options, &kinds)?;
    }
    Ok(IndexExpression::new(patterns, options))
}

/// Lets wildcards match these kinds of indices, and no others.
pub(super) fn expand_wildcards(options: &mut ExpressionOptions, kinds: &[String]) -> Result<()> {
    let (mut open, mut closed, mut hidden) = (false, false, false);
    for kind in kinds {
        match kind.as_str() {
            "open" => open = true,
            "closed" => closed = true,
            "hidden" => hidden = true,
            "all" => (open, closed, hidden) = (true, true, true),
            "none" => (open, closed, hidden) = (false, false, false),
            _ => {
                return Err(Error::illegal_argument(format!(
                    "[expand_wildcards] takes open, closed, hidden, all or none, not [{kind}]"
                )));
            }
        }
    }
    (options.expand_open, options.expand_closed, options.expand_hidden) = (open, closed, hidden);
    Ok(())
}

/// For an API that only reads what the cluster state holds about indices.
fn expression_to_read(call: &mut Call) -> Result<IndexExpression> {
    ignore_where_to_read(&mut call.params)?;
    expression(call, ExpressionOptions::with_closed())
}

pub(super) fn ignore_where_to_read(params: &mut Params) -> Result<()> {
    // A node shows a change before it acknowledges it, so the master need not be asked.
    params.flag("local")?;
    master_timeout(params).map(drop)
}

/// For a change that must not report success when it reached no index.
fn expression_to_change(call: &mut Call) -> Result<IndexExpression> {
    expression(
        call,
        ExpressionOptions { allow_no_indices: false, ..ExpressionOptions::with_closed() },
    )
}

pub(super) fn master_timeout(params: &mut Params) -> Result<Duration> {
    master_timeout_or(params, DEFAULT_TIMEOUT)
}

pub(super) fn master_timeout_or(params: &mut Params, default: Duration) -> Result<Duration> {
    let elasticsearch = params.convert("master_timeout", parse_timeout)?;
    let opensearch = params.convert("cluster_manager_timeout", parse_timeout)?;
    Ok(elasticsearch.or(opensearch).unwrap_or(default))
}

pub(super) fn change_timeouts(params: &mut Params) -> Result<ChangeTimeouts> {
    let acknowledgement = params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    Ok(ChangeTimeouts { master: master_timeout(params)?, acknowledgement })
}

fn waiting(params: &mut Params) -> Result<Waiting> {
    Ok(Waiting {
        wait_for: params.value("wait_for_active_shards")?,
        timeout: params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT),
        master_timeout: master_timeout(params)?,
    })
}

pub(super) fn parse_timeout(text: &str) -> Result<Duration> {
    if text == "-1" { Ok(A_YEAR) } else { units::parse_duration(text) }
}

pub(super) fn acknowledged(by_all: bool) -> Reply {
    Reply::json(&json!({"acknowledged": by_all}))
}
