//! The tables of nodes: `nodes`, `master`, `nodeattrs` and `plugins`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use super::table::{Cell, Column, Table};
use crate::action::cluster::{GetNodeStats, ListNodes, NodeList, NodeStats};
use crate::cluster::NodeInfo;
use crate::error::Result;
use crate::platform::{DiskSpace, Usage};
use crate::rest::cluster::API_VERSION;
use crate::rest::indices::master_timeout;
use crate::rest::{Call, Reply};
use crate::transport::NodeId;

const SHORT_ID_LENGTH: usize = 4;

#[derive(Clone)]
pub(super) struct Node {
    pub id: NodeId,
    pub info: NodeInfo,
    is_master: bool,
    /// `None` if it did not answer.
    pub stats: Option<Arc<NodeStats>>,
}

const NODE_COLUMNS: &[Column<Node>] = &[
    Column::extra("id,nodeId", "id of the node", |node| Cell::text(&node.id)),
    Column::extra("pid,p", "id of its process", Node::pid),
    Column::shown("ip,i", "its IP address", Node::ip),
    Column::extra("port,po", "its transport port", Node::port),
    Column::extra("http_address,http", "where it serves HTTP", |node| {
        Cell::text(node.info.http_address)
    }),
    Column::extra("version,v", "release of the API that it speaks", |_| Cell::text(API_VERSION)),
    Column::extra("disk.total,dt,diskTotal", "size of its disk", |node| {
        node.disk(|it| Cell::Bytes(it.total))
    }),
    Column::extra("disk.used,du,diskUsed", "what is taken of that", |node| {
        node.disk(|it| Cell::Bytes(it.used()))
    }),
    Column::extra("disk.avail,d,da,disk,diskAvail", "what is left", |node| {
        node.disk(|it| Cell::Bytes(it.available))
    }),
    Column::extra("disk.used_percent,dup,diskUsedPercent", "share that is taken", |node| {
        node.disk(|it| decimal(it.used_percent()))
    }),
    Column::extra("ram.current,rc,ramCurrent", "memory in use on its machine", |node| {
        node.usage(|it| Cell::Bytes(it.machine_bytes.saturating_sub(it.machine_free_bytes)))
    }),
    Column::shown("ram.percent,rp,ramPercent", "its share", |node| {
        node.usage(|it| {
            Cell::count(100 - (100 * it.machine_free_bytes / it.machine_bytes.max(1)).min(100))
        })
    }),
    Column::extra("ram.max,rm,ramMax", "memory of its machine", |node| {
        node.usage(|it| Cell::Bytes(it.machine_bytes))
    }),
    Column::extra("resident,rss", "memory of its process", |node| {
        node.usage(|it| Cell::Bytes(it.resident_bytes))
    }),
    Column::extra("file_desc.current,fdc,fileDescriptorCurrent", "its open files", |node| {
        node.usage(|it| it.open_files.map(Cell::count).into())
    }),
    Column::extra("file_desc.max,fdm,fileDescriptorMax", "their limit", |node| {
        node.usage(|it| it.max_open_files.map(Cell::count).into())
    }),
    Column::shown("load_1m,l", "load average over a minute", |node| {
        node.usage(|it| decimal(it.load[0]))
    }),
    Column::shown("load_5m", "over 5 minutes", |node| node.usage(|it| decimal(it.load[1]))),
    Column::shown("load_15m", "over 15 minutes", |node| node.usage(|it| decimal(it.load[2]))),
    Column::extra("uptime,u", "age of its process", |node| {
        node.usage(|it| Cell::Time(Duration::from_secs(it.uptime_seconds)))
    }),
    Column::shown("node.role,r,role,nodeRole", "d: data, m: master, v: voting only", |node| {
        or_dash(node.info.roles.names().iter().map(|name| &name[..1]).collect())
    }),
    Column::extra("node.roles,rs", "its roles in full", |node| {
        or_dash(node.info.roles.names().join(","))
    }),
    Column::shown("master,m,cluster_manager,cm", "* for the elected master", |node| {
        Cell::or_dash(node.is_master.then_some("*"))
    }),
    Column::shown("name,n", "its name", Node::name),
];

/// The one row is empty while this node knows of no master.
const MASTER_COLUMNS: &[Column<Option<(NodeId, NodeInfo)>>] = &[
    Column::shown("id", "id of the master", |row| Cell::or_dash(row.as_ref().map(|(id, _)| id))),
    Column::shown("host,h", "its host", |row| {
        Cell::or_dash(row.as_ref().map(|it| it.1.transport_address.ip()))
    }),
    Column::shown("ip", "its IP address", |row| {
        Cell::or_dash(row.as_ref().map(|it| it.1.transport_address.ip()))
    }),
    Column::shown("node,n", "its name", |row| {
        Cell::or_dash(row.as_ref().map(|(_, node)| &node.name))
    }),
];

const ATTRIBUTE_COLUMNS: &[Column<(Node, String, String)>] = &[
    Column::shown("node,name", "name of the node", |(node, ..)| node.name()),
    Column::extra("id,nodeId", "its id", |(node, ..)| Cell::text(&node.id)),
    Column::extra("pid,p", "id of its process", |(node, ..)| node.pid()),
    Column::shown("host,h", "its host", |(node, ..)| node.ip()),
    Column::shown("ip,i", "its IP address", |(node, ..)| node.ip()),
    Column::extra("port,po", "its transport port", |(node, ..)| node.port()),
    Column::shown("attr,attr.name", "name of the attribute", |(_, name, _)| Cell::text(name)),
    Column::shown("value,attr.value", "its value", |(.., value)| Cell::text(value)),
];

/// Keelson has no plugins, so this table has no rows.
const PLUGIN_COLUMNS: &[Column<Infallible>] = &[
    Column::extra("id", "id of the node", |row| match *row {}),
    Column::shown("name,n", "its name", |row| match *row {}),
    Column::shown("component,c", "name of the plugin", |row| match *row {}),
    Column::shown("version,v", "its version", |row| match *row {}),
    Column::extra("description,d", "what it does", |row| match *row {}),
];

impl Node {
    pub fn name(&self) -> Cell {
        Cell::text(&self.info.name)
    }

    pub fn ip(&self) -> Cell {
        Cell::text(self.info.transport_address.ip())
    }

    pub fn port(&self) -> Cell {
        Cell::count(self.info.transport_address.port())
    }

    pub fn pid(&self) -> Cell {
        self.usage(|usage| Cell::count(usage.pid))
    }

    pub fn disk(&self, cell: fn(DiskSpace) -> Cell) -> Cell {
        self.stats.as_ref().and_then(|stats| stats.space).map(cell).into()
    }

    fn usage(&self, cell: fn(Usage) -> Cell) -> Cell {
        self.stats.as_ref().and_then(|stats| stats.usage).map(cell).into()
    }
}

fn decimal(number: f64) -> Cell {
    Cell::Hundredths((number * 100.0).round() as u64)
}

fn or_dash(text: String) -> Cell {
    Cell::or_dash(Some(text).filter(|text| !text.is_empty()))
}

pub(super) async fn all(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, NODE_COLUMNS)?;
    let full_id = call.params.flag("full_id")?.unwrap_or(false);
    // No figure of segments is shown.
    call.params.flag("include_unloaded_segments")?;
    let request = measure(&mut call, false)?;
    let rows = |(list, answers)| {
        let mut nodes = measured(list, answers);
        for node in nodes.iter_mut().filter(|_| !full_id) {
            node.id =
                node.id.as_str().chars().take(SHORT_ID_LENGTH).collect::<String>().as_str().into();
        }
        Ok(nodes)
    };
    table.show(&call, request, rows).await
}

pub(super) async fn master(mut call: Call) -> Result<Reply> {
    let (table, request) = (Table::take(&mut call, MASTER_COLUMNS)?, list(&mut call)?);
    let rows = |NodeList { state, nodes, .. }| {
        Ok(vec![nodes.into_iter().find(|(id, _)| state.master.as_ref() == Some(id))])
    };
    table.show(&call, request, rows).await
}

pub(super) async fn attributes(mut call: Call) -> Result<Reply> {
    let (table, request) = (Table::take(&mut call, ATTRIBUTE_COLUMNS)?, measure(&mut call, false)?);
    let rows = |(list, answers)| {
        let rows = measured(list, answers).into_iter().flat_map(|node| {
            node.info
                .attributes
                .clone()
                .into_iter()
                .map(move |(name, value)| (node.clone(), name, value))
        });
        Ok(rows.collect())
    };
    table.show(&call, request, rows).await
}

pub(super) async fn plugins(mut call: Call) -> Result<Reply> {
    let (table, request) = (Table::take(&mut call, PLUGIN_COLUMNS)?, list(&mut call)?);
    table.show(&call, request, |_| Ok(Vec::new())).await
}

fn list(call: &mut Call) -> Result<ListNodes> {
    // The answer is always this node's view.
    call.params.flag("local")?;
    let filter = call.path("node_id").unwrap_or("_all").parse()?;
    Ok(ListNodes { filter, timeout: master_timeout(&mut call.params)? })
}

pub(super) fn measure(call: &mut Call, with_copies: bool) -> Result<GetNodeStats> {
    Ok(GetNodeStats { nodes: list(call)?, with_copies })
}

pub(super) fn measured(
    NodeList { state, nodes, .. }: NodeList,
    answers: Vec<Result<NodeStats>>,
) -> Vec<Node> {
    let nodes = nodes.into_iter().zip(answers).map(|((id, info), stats)| Node {
        is_master: state.master.as_ref() == Some(&id),
        id,
        info,
        stats: stats.ok().map(Arc::new),
    });
    nodes.collect()
}
