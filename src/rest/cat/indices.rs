//! `GET /_cat/indices`.

use std::sync::Arc;

use super::stats_request;
use super::table::{Cell, Column, Table};
use crate::action::cluster::StatsReport;
use crate::cluster::{ExpressionOptions, HealthStatus, IndexState, ShardRouting};
use crate::error::Result;
use crate::rest::cluster::format_time;
use crate::rest::{Call, Reply};
use crate::transport::NodeId;

struct Row {
    index: Arc<IndexState>,
    status: HealthStatus,
    primaries: Option<Totals>,
    copies: Option<Totals>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    docs: u64,
    deleted_docs: u64,
    bytes: u64,
    segments: u64,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("health,h", "green, yellow or red", |row| Cell::text(row.status.name())),
    Column::shown("status,s", "whether the index is open", |row| {
        Cell::text(row.index.status_name())
    }),
    Column::shown("index,i,idx", "name of the index", |row| Cell::text(&row.index.name)),
    Column::shown("uuid,id", "UUID of the index", |row| Cell::text(&row.index.uuid)),
    Column::shown("pri,p,shards.primary,shardsPrimary", "number of shards", |row| {
        Cell::count(row.index.settings.number_of_shards)
    }),
    Column::shown("rep,r,shards.replica,shardsReplica", "replicas of each shard", |row| {
        Cell::count(row.index.settings.number_of_replicas)
    }),
    Column::shown("docs.count,dc,docsCount", "documents in its segments", |row| {
        row.primaries.map(|totals| Cell::count(totals.docs)).into()
    }),
    Column::shown("docs.deleted,dd,docsDeleted", "deleted documents not yet merged away", |row| {
        row.primaries.map(|totals| Cell::count(totals.deleted_docs)).into()
    }),
    Column::extra("creation.date,cd", "when it was created, in epoch milliseconds", |row| {
        Cell::Number(row.index.created_millis)
    }),
    Column::extra("creation.date.string,cds", "when it was created", |row| {
        Cell::Text(format_time(row.index.created_millis))
    }),
    Column::shown("store.size,ss,storeSize", "size of all copies", |row| size(row.copies)),
    Column::shown("pri.store.size", "size of the primaries", |row| size(row.primaries)),
    Column::shown("dataset.size", "size of the data, counted once", |row| size(row.primaries)),
    Column::extra("segments.count,sc,segmentsCount", "segments of all copies", |row| {
        row.copies.map(|totals| Cell::count(totals.segments)).into()
    }),
    Column::extra("pri.segments.count", "segments of the primaries", |row| {
        row.primaries.map(|totals| Cell::count(totals.segments)).into()
    }),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let mut table = Table::take(&mut call, COLUMNS)?;
    if call.params.flag("pri")?.unwrap_or(false) {
        table.add_primary_columns();
    }
    let only: Option<HealthStatus> = call.params.value("health")?;
    // Every segment is loaded.
    call.params.flag("include_unloaded_segments")?;
    let request = stats_request(&mut call, ExpressionOptions::with_closed())?;
    table.show(&call, request, |report| Ok(rows(&report, only))).await
}

fn rows(report: &StatsReport, only: Option<HealthStatus>) -> Vec<Row> {
    let rows = report.view.indices.iter().map(|index| Row {
        index: index.clone(),
        status: index.health().status,
        primaries: totals(report, index, |shard| shard.active_primary().into_iter().collect()),
        copies: totals(report, index, |shard| shard.active_copies().collect()),
    });
    rows.filter(|row| only.is_none_or(|status| row.status == status)).collect()
}

/// `None` unless every shard has answered: a part would pass for the whole.
fn totals(
    report: &StatsReport,
    index: &IndexState,
    holders: fn(&ShardRouting) -> Vec<&NodeId>,
) -> Option<Totals> {
    let mut totals = Totals::default();
    for (number, shard) in (0..).zip(&index.shards) {
        shard.active_primary()?;
        for node in holders(shard) {
            let stats = report.of_copy(index.shard_id(number), node)?.shard;
            totals.docs += stats.docs;
            totals.deleted_docs += stats.deleted_docs;
            totals.bytes += stats.bytes;
            totals.segments += stats.segments as u64;
        }
    }
    Some(totals)
}

fn size(totals: Option<Totals>) -> Cell {
    totals.map(|totals| Cell::Bytes(totals.bytes)).into()
}
