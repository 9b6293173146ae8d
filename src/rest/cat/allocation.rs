//! `GET /_cat/allocation`.

use std::collections::BTreeMap;

use super::stats_request;
use super::table::{Cell, Column, Table};
use crate::cluster::{ExpressionOptions, NodeInfo};
use crate::error::{Error, Result};
use crate::rest::{Call, Reply};
use crate::wildcard;

/// A data node, or else the copies that have none.
#[derive(Default)]
struct Row {
    node: Option<NodeInfo>,
    copies: usize,
    /// `None` if a started copy did not tell its size.
    bytes: Option<u64>,
}

const NOT_MEASURED: &str = "always empty: Keelson does not measure disks";

const COLUMNS: &[Column<Row>] = &[
    Column::shown("shards,s", "number of copies on the node", |row| Cell::count(row.copies)),
    Column::shown("disk.indices,di,diskIndices", "size of its started copies", |row| {
        row.bytes.map(Cell::Bytes).into()
    }),
    // Elasticsearch too leaves these empty for a node whose disk it has no figures of.
    Column::extra("disk.used,du,diskUsed", NOT_MEASURED, |_| Cell::Empty),
    Column::extra("disk.avail,da,diskAvail", NOT_MEASURED, |_| Cell::Empty),
    Column::extra("disk.total,dt,diskTotal", NOT_MEASURED, |_| Cell::Empty),
    Column::extra("disk.percent,dp,diskPercent", NOT_MEASURED, |_| Cell::Empty),
    Column::shown("host,h", "host of the node", Row::address),
    Column::shown("ip", "address of the node", Row::address),
    Column::shown("node,n", "name of the node", |row| {
        Cell::text(row.node.as_ref().map_or("UNASSIGNED", |node| &node.name))
    }),
];

impl Row {
    fn address(&self) -> Cell {
        self.node.as_ref().map(|node| Cell::text(node.transport_address.ip())).into()
    }
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let prefers_json = call.prefers_json();
    let table = Table::take(&mut call.params, prefers_json, COLUMNS)?;
    let request = stats_request(&mut call, ExpressionOptions::with_closed_and_hidden())?;
    if let Some(help) = table.help() {
        return call.refuse_leftovers().map(|()| help);
    }
    let selectors: Vec<_> = call.path("node_id").unwrap_or("_all").split(',').collect();
    let is_known = |selector: &str| {
        matches!(selector, "_all" | "_master")
            || !selector.starts_with('_') && !selector.contains(':')
    };

    let report = call.run(request).await?;
    let state = &report.view.state;
    let is_id = |selector: &str| state.nodes.keys().any(|id| id.as_str() == selector);
    if let Some(selector) = selectors.iter().find(|text| !is_known(text) && !is_id(text)) {
        return Err(Error::unsupported(format!("the node selector [{selector}] here")));
    }
    let selected = state.nodes.iter().filter(|(id, node)| {
        let selects = |selector: &&str| match *selector {
            "_all" => true,
            "_master" => state.master.as_ref() == Some(id),
            _ => id.as_str() == *selector || wildcard::matches(selector, &node.name),
        };
        node.holds_data() && selectors.iter().any(selects)
    });
    let mut rows: BTreeMap<_, _> = selected
        .map(|(id, node)| (id, Row { node: Some(node.clone()), copies: 0, bytes: Some(0) }))
        .collect();
    let mut unassigned = Row::default();
    for index in &report.view.indices {
        for (number, shard) in (0..).zip(&index.shards) {
            for copy in shard.copies() {
                let row = copy.node().map_or(Some(&mut unassigned), |node| rows.get_mut(node));
                let Some(row) = row else { continue };
                row.copies += 1;
                if let Some(node) = copy.active_node() {
                    let stats = report.of_copy(index.shard_id(number), node);
                    row.bytes = row.bytes.zip(stats).map(|(sum, stats)| sum + stats.shard.bytes);
                }
            }
        }
    }
    let unassigned = Some(unassigned).filter(|row| row.copies > 0);
    Ok(table.reply(rows.into_values().chain(unassigned).collect()))
}
