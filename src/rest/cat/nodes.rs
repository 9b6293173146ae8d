//! `GET /_cat/nodes` and `GET /_cat/master`.

use super::table::{Cell, Column, Table};
use crate::action::NodeFilter;
use crate::action::cluster::{ListNodes, NodeList};
use crate::cluster::NodeInfo;
use crate::error::Result;
use crate::rest::cluster::API_VERSION;
use crate::rest::indices::master_timeout;
use crate::rest::{Call, Reply};

const SHORT_ID_LENGTH: usize = 4;

struct Row {
    id: String,
    node: NodeInfo,
    is_master: bool,
}

const NODE_COLUMNS: &[Column<Row>] = &[
    Column::extra("id,nodeId", "id of the node", |row| Cell::text(&row.id)),
    Column::shown("ip,i", "its IP address", |row| ip(&row.node)),
    Column::extra("port,po", "its transport port", |row| {
        Cell::count(row.node.transport_address.port())
    }),
    Column::extra("http_address,http", "where it serves HTTP", |row| {
        Cell::text(row.node.http_address)
    }),
    Column::extra("version,v", "release of the API that it speaks", |_| Cell::text(API_VERSION)),
    Column::shown("node.role,r,role,nodeRole", "d: data, m: master, v: voting only", |row| {
        or_dash(row.node.roles.names().iter().map(|name| &name[..1]).collect())
    }),
    Column::extra("node.roles,rs", "its roles in full", |row| {
        or_dash(row.node.roles.names().join(","))
    }),
    Column::shown("master,m,cluster_manager,cm", "* for the elected master", |row| {
        Cell::text(if row.is_master { "*" } else { "-" })
    }),
    Column::shown("name,n", "its name", |row| Cell::text(&row.node.name)),
];

/// The one row is empty while this node knows of no master.
const MASTER_COLUMNS: &[Column<Option<Row>>] = &[
    Column::shown("id", "id of the master", |row| of_master(row, |row| Cell::text(&row.id))),
    Column::shown("host,h", "its host", |row| of_master(row, |row| ip(&row.node))),
    Column::shown("ip", "its IP address", |row| of_master(row, |row| ip(&row.node))),
    Column::shown("node,n", "its name", |row| of_master(row, |row| Cell::text(&row.node.name))),
];

fn ip(node: &NodeInfo) -> Cell {
    Cell::text(node.transport_address.ip())
}

fn or_dash(text: String) -> Cell {
    if text.is_empty() { Cell::text("-") } else { Cell::Text(text) }
}

fn of_master(master: &Option<Row>, cell: fn(&Row) -> Cell) -> Cell {
    master.as_ref().map_or(Cell::text("-"), cell)
}

pub(super) async fn all(mut call: Call) -> Result<Reply> {
    let prefers_json = call.prefers_json();
    let table = Table::take(&mut call.params, prefers_json, NODE_COLUMNS)?;
    let full_id = call.params.flag("full_id")?.unwrap_or(false);
    // No figure of segments is shown.
    call.params.flag("include_unloaded_segments")?;
    let request = request(&mut call)?;
    if let Some(help) = table.help() {
        return call.refuse_leftovers().map(|()| help);
    }

    let mut rows = rows(call.run(request).await?);
    if !full_id {
        rows.iter_mut().for_each(|row| row.id = row.id.chars().take(SHORT_ID_LENGTH).collect());
    }
    Ok(table.reply(rows))
}

pub(super) async fn master(mut call: Call) -> Result<Reply> {
    let prefers_json = call.prefers_json();
    let table = Table::take(&mut call.params, prefers_json, MASTER_COLUMNS)?;
    let request = request(&mut call)?;
    if let Some(help) = table.help() {
        return call.refuse_leftovers().map(|()| help);
    }

    let master = rows(call.run(request).await?).into_iter().find(|row| row.is_master);
    Ok(table.reply(vec![master]))
}

fn request(call: &mut Call) -> Result<ListNodes> {
    // The answer is always this node's view.
    call.params.flag("local")?;
    Ok(ListNodes { filter: NodeFilter::default(), timeout: master_timeout(&mut call.params)? })
}

fn rows(NodeList { master, nodes, .. }: NodeList) -> Vec<Row> {
    let rows = nodes.into_iter().map(|(id, node)| Row {
        is_master: master.as_ref() == Some(&id),
        id: id.to_string(),
        node,
    });
    rows.collect()
}
