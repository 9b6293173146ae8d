//! `GET /_cat/recovery`.

use std::sync::Arc;

use super::stats_request;
use super::table::{Cell, Column, Table};
use crate::action::cluster::{GetRecoveries, RecoveryReport};
use crate::cluster::{ExpressionOptions, NodeInfo, Recovery};
use crate::error::Result;
use crate::rest::cluster::format_time;
use crate::rest::{Call, Reply};

struct Row {
    index: Arc<str>,
    number: u32,
    recovery: Recovery,
    source: Option<NodeInfo>,
    target: Option<NodeInfo>,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("index,i,idx", "name of the index", |row| Cell::text(&row.index)),
    Column::shown("shard,s,sh", "number of the shard", |row| Cell::count(row.number)),
    Column::extra("start_time,start", "when it began", |row| {
        Cell::Text(format_time(row.recovery.started_millis))
    }),
    Column::shown("time,t,ti", "how long it took, or has taken", |row| {
        Cell::Time(row.recovery.time_since(row.recovery.started_millis))
    }),
    Column::shown("type,ty", "what it starts from", |row| Cell::text(row.recovery.type_name())),
    Column::shown("stage,st", "how far it is", |row| Cell::text(row.recovery.stage_name())),
    Column::shown("source_host,shost", "address of the primary", |row| host(&row.source)),
    Column::shown("source_node,snode", "name of the primary's node", |row| name(&row.source)),
    Column::shown("target_host,thost", "address of the copy", |row| host(&row.target)),
    Column::shown("target_node,tnode", "name of the copy's node", |row| name(&row.target)),
    Column::shown("files,f", "files to copy", |row| Cell::count(row.recovery.files.len())),
    Column::shown("files_recovered,fr", "files copied", |row| {
        Cell::count(row.recovery.files_recovered())
    }),
    Column::shown("files_percent,fp", "their share", |row| {
        percent(row.recovery.files_recovered(), row.recovery.files.len() as u64)
    }),
    Column::shown("bytes,b", "bytes to copy", |row| Cell::Bytes(row.recovery.bytes())),
    Column::shown("bytes_recovered,br", "bytes copied", |row| {
        Cell::Bytes(row.recovery.bytes_recovered())
    }),
    Column::shown("bytes_percent,bp", "their share", |row| {
        percent(row.recovery.bytes_recovered(), row.recovery.bytes())
    }),
    Column::shown("translog_ops_recovered,tor", "operations replayed", |row| {
        Cell::count(row.recovery.operations_recovered)
    }),
];

fn host(node: &Option<NodeInfo>) -> Cell {
    node.as_ref().map_or(Cell::text("n/a"), |node| Cell::text(node.transport_address.ip()))
}

fn name(node: &Option<NodeInfo>) -> Cell {
    Cell::text(node.as_ref().map_or("n/a", |node| &node.name))
}

fn percent(part: u64, whole: u64) -> Cell {
    Cell::Text(crate::rest::stats::percent(part, whole))
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, COLUMNS)?;
    let active_only = call.params.flag("active_only")?.unwrap_or(false);
    let request =
        GetRecoveries(stats_request(&mut call, ExpressionOptions::with_closed_and_hidden())?.0);
    table.show(&call, request, |report| Ok(rows(report, active_only))).await
}

fn rows(report: RecoveryReport, active_only: bool) -> Vec<Row> {
    let nodes = &report.view.state.nodes;
    let mut rows = Vec::new();
    for (shard, target, recovery) in report.recoveries {
        let index = report.view.indices.iter().find(|index| index.uuid == shard.index);
        if let Some(index) = index.filter(|_| !active_only || recovery.finished_millis.is_none()) {
            let source = recovery.source_node().and_then(|node| nodes.get(node)).cloned();
            rows.push(Row {
                index: index.name.clone(),
                number: shard.number,
                recovery,
                source,
                target: nodes.get(&target).cloned(),
            });
        }
    }
    rows.sort_by_key(|row| (row.index.clone(), row.number));
    rows
}
