//! `GET /_cat/allocation`.

use super::nodes::{Node, measure, measured};
use super::table::{Cell, Column, Table};
use crate::action::cluster::NodeList;
use crate::cluster::ClusterState;
use crate::error::Result;
use crate::platform::DiskSpace;
use crate::rest::{Call, Reply};
use crate::transport::NodeId;

/// A data node, or else the copies that have none.
struct Row {
    node: Option<Node>,
    copies: usize,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("shards,s", "number of copies on the node", |row| Cell::count(row.copies)),
    Column::shown("disk.indices,di,diskIndices", "size of its started copies", |row| {
        let stats = row.node.as_ref().and_then(|node| node.stats.as_ref());
        stats.map(|it| Cell::Bytes(it.copies.iter().map(|(_, copy)| copy.shard.bytes).sum())).into()
    }),
    Column::shown("disk.used,du,diskUsed", "what is taken of its disk", |row| {
        row.disk(|it| Cell::Bytes(it.used()))
    }),
    Column::shown("disk.avail,da,diskAvail", "what is left", |row| {
        row.disk(|it| Cell::Bytes(it.available))
    }),
    Column::shown("disk.total,dt,diskTotal", "size of the disk", |row| {
        row.disk(|it| Cell::Bytes(it.total))
    }),
    Column::shown("disk.percent,dp,diskPercent", "share that is taken", |row| {
        row.disk(|it| Cell::Number(it.used_percent() as i64))
    }),
    Column::shown("host,h", "host of the node", |row| row.node.as_ref().map(Node::ip).into()),
    Column::shown("ip", "address of the node", |row| row.node.as_ref().map(Node::ip).into()),
    Column::shown("node,n", "name of the node", |row| {
        Cell::text(row.node.as_ref().map_or("UNASSIGNED", |node| &node.info.name))
    }),
];

impl Row {
    fn disk(&self, cell: fn(DiskSpace) -> Cell) -> Cell {
        self.node.as_ref().map(|node| node.disk(cell)).into()
    }
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, COLUMNS)?;
    let request = measure(&mut call, true)?;
    let rows = |(list, answers): (NodeList, _)| {
        let state = list.state.clone();
        let nodes = measured(list, answers).into_iter().filter(|node| node.info.holds_data());
        let rows =
            nodes.map(|node| Row { copies: copies_on(&state, Some(&node.id)), node: Some(node) });
        let unassigned = Some(Row { node: None, copies: copies_on(&state, None) });
        Ok(rows.chain(unassigned.filter(|row| row.copies > 0)).collect())
    };
    table.show(&call, request, rows).await
}

fn copies_on(state: &ClusterState, node: Option<&NodeId>) -> usize {
    let shards = state.indices.values().flat_map(|index| &index.shards);
    shards.flat_map(|shard| shard.copies()).filter(|copy| copy.node() == node).count()
}
