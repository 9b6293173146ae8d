//! `GET /_cat/health`.

use std::time::Duration;

use jiff::Timestamp;

use super::table::{Cell, Column, Table};
use crate::action::cluster::{ClusterHealth, Conditions, HealthReport};
use crate::cluster::ExpressionOptions;
use crate::error::Result;
use crate::platform::clock;
use crate::rest::indices::{expression, master_timeout};
use crate::rest::{Call, Reply};

struct Row {
    now: Timestamp,
    report: HealthReport,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("epoch,t,time", "seconds since 1970", |row| Cell::Number(row.now.as_second())),
    Column::shown("timestamp,ts,hms,hhmmss", "time of day in UTC", |row| {
        Cell::text(row.now.strftime("%H:%M:%S"))
    }),
    Column::shown("cluster,cl", "name of the cluster", |row| Cell::text(&row.report.cluster_name)),
    Column::shown("status,st", "green, yellow or red", |row| {
        Cell::text(row.report.total.status.name())
    }),
    Column::shown("node.total,nt,nodeTotal", "all nodes", |row| Cell::count(row.report.nodes)),
    Column::shown("node.data,nd,nodeData", "nodes that hold data", |row| {
        Cell::count(row.report.data_nodes)
    }),
    Column::shown("shards,sh,shards.total,shardsTotal", "active copies", |row| {
        Cell::count(row.report.total.active)
    }),
    Column::shown("pri,p,shards.primary,shardsPrimary", "active primaries", |row| {
        Cell::count(row.report.total.active_primaries)
    }),
    Column::shown("relo,r,shards.relocating,shardsRelocating", "copies that are moving", |row| {
        Cell::count(row.report.total.relocating)
    }),
    Column::shown(
        "init,i,shards.initializing,shardsInitializing",
        "copies that are starting",
        |row| Cell::count(row.report.total.initializing),
    ),
    Column::shown(
        "unassign,u,shards.unassigned,shardsUnassigned",
        "copies without a node",
        |row| Cell::count(row.report.total.unassigned),
    ),
    Column::shown("unassign.pri,up,shards.unassigned.primary", "primaries without a node", |row| {
        Cell::count(row.report.total.unassigned_primaries)
    }),
    Column::shown("pending_tasks,pt,pendingTasks", "changes that wait for the master", |row| {
        Cell::count(row.report.backlog.len())
    }),
    Column::shown("max_task_wait_time,mtwt,maxTaskWaitTime", "the longest such wait", |row| {
        row.report.backlog.first().map_or(Cell::text("-"), |oldest| Cell::Time(oldest.age))
    }),
    Column::shown(
        "active_shards_percent,asp,activeShardsPercent",
        "share of active copies",
        |row| Cell::Text(format!("{:.1}%", row.report.total.active_percent())),
    ),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let mut table = Table::take(&mut call, COLUMNS)?;
    if call.params.flag("ts")? == Some(false) {
        table.omit(&["epoch", "timestamp"]);
    }
    let request = ClusterHealth {
        master_timeout: master_timeout(&mut call.params)?,
        indices: expression(&mut call, ExpressionOptions::with_closed_and_hidden())?,
        conditions: Conditions::default(),
        after_tasks: false,
        local: false,
        timeout: Duration::ZERO,
    };
    let now = || Timestamp::from_millisecond(clock::now_millis()).unwrap_or_default();
    table.show(&call, request, |report| Ok(vec![Row { now: now(), report }])).await
}
