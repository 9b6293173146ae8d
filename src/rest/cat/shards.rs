//! `GET /_cat/shards`.

use std::sync::Arc;
use std::time::Duration;

use super::stats_request;
use super::table::{Cell, Column, Table};
use crate::action::cluster::StatsReport;
use crate::cluster::{ExpressionOptions, NodeInfo, ShardCopy, Vacancy};
use crate::error::Result;
use crate::platform::clock;
use crate::rest::cluster::format_time;
use crate::rest::{Call, Reply};
use crate::shard::ShardStats;
use crate::transport::NodeId;

/// One copy of a shard.
struct Row {
    index: Arc<str>,
    number: u32,
    is_primary: bool,
    copy: ShardCopy,
    state: &'static str,
    recovery_source: &'static str,
    node: Option<NodeInfo>,
    /// Where it is moving to.
    target: Option<(NodeId, NodeInfo)>,
    stats: Option<ShardStats>,
    now_millis: i64,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("index,i,idx", "name of the index", |row| Cell::text(&row.index)),
    Column::shown("shard,s,sh", "number of the shard", |row| Cell::count(row.number)),
    Column::shown("prirep,p,pr,primaryOrReplica", "p for a primary, r for a replica", |row| {
        Cell::text(if row.is_primary { "p" } else { "r" })
    }),
    Column::shown("state,st", "state of the copy", |row| Cell::text(row.state)),
    Column::shown("docs,d,dc", "documents in its segments", |row| {
        row.of_stats(|stats| Cell::count(stats.docs))
    }),
    Column::shown("store,sto", "size on disk", |row| {
        row.of_stats(|stats| Cell::Bytes(stats.bytes))
    }),
    Column::shown("dataset", "size of the data", |row| {
        row.of_stats(|stats| Cell::Bytes(stats.bytes))
    }),
    Column::shown("ip", "address of its node", |row| {
        row.node.as_ref().map(|node| Cell::text(node.transport_address.ip())).into()
    }),
    Column::extra("id", "id of its node", |row| {
        row.copy.placement().map(|placement| Cell::text(&placement.node)).into()
    }),
    Column::shown("node,n", "name of its node", |row| {
        let cell = |node: &NodeInfo| match &row.target {
            Some((id, NodeInfo { name, transport_address, .. })) => {
                Cell::Text(format!("{} -> {} {id} {name}", node.name, transport_address.ip()))
            }
            None => Cell::text(&node.name),
        };
        row.node.as_ref().map(cell).into()
    }),
    Column::extra("unassigned.reason,ur", "why it is not started", |row| {
        row.of_vacancy(|vacancy| Cell::text(vacancy.reason.name()))
    }),
    Column::extra("unassigned.at,ua", "when it became unassigned", |row| {
        row.of_vacancy(|vacancy| Cell::Text(format_time(vacancy.since_millis)))
    }),
    Column::extra("unassigned.for,uf", "how long ago that was", |row| {
        row.of_vacancy(|vacancy| {
            let millis = row.now_millis - vacancy.since_millis;
            Cell::Time(Duration::from_millis(millis.try_into().unwrap_or(0)))
        })
    }),
    Column::extra("unassigned.details,ud", "its last failure", |row| {
        row.of_vacancy(|vacancy| vacancy.details.clone().map(Cell::Text).into())
    }),
    Column::extra("recoverysource.type,rs", "what it will start from", |row| {
        row.of_vacancy(|_| Cell::Text(row.recovery_source.to_lowercase()))
    }),
    Column::extra("segments.count,sc,segmentsCount", "number of segments", |row| {
        row.of_stats(|stats| Cell::count(stats.segments))
    }),
    Column::extra("seq_no.max,sqm,maxSeqNo", "highest sequence number", |row| {
        row.of_stats(|stats| Cell::Number(stats.max_seq_no.0))
    }),
];

impl Row {
    fn of_stats(&self, cell: impl FnOnce(&ShardStats) -> Cell) -> Cell {
        self.stats.as_ref().map(cell).into()
    }

    fn of_vacancy(&self, cell: impl FnOnce(&Vacancy) -> Cell) -> Cell {
        self.copy.vacancy().map(cell).into()
    }
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, COLUMNS)?;
    let request = stats_request(&mut call, ExpressionOptions::with_closed_and_hidden())?;
    table.show(&call, request, |report| Ok(rows(&report))).await
}

fn rows(report: &StatsReport) -> Vec<Row> {
    let now_millis = clock::now_millis();
    let mut rows = Vec::new();
    for index in &report.view.indices {
        for (number, shard) in (0..).zip(&index.shards) {
            for (position, copy) in shard.listed_copies().enumerate() {
                let node = copy.placement().map(|placement| &placement.node);
                rows.push(Row {
                    index: index.name.clone(),
                    number,
                    is_primary: position == 0,
                    copy: copy.clone(),
                    state: shard.state_name(copy),
                    target: shard.relocating_node(copy).and_then(|id| {
                        Some((id.clone(), report.view.state.nodes.get(id)?.clone()))
                    }),
                    recovery_source: shard.recovery_source(position == 0),
                    node: node.and_then(|node| report.view.state.nodes.get(node)).cloned(),
                    stats: node
                        .and_then(|node| report.of_copy(index.shard_id(number), node))
                        .map(|stats| stats.shard),
                    now_millis,
                });
            }
        }
    }
    rows
}
