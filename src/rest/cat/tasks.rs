//! `GET /_cat/tasks`.

use std::net::SocketAddr;

use jiff::Timestamp;

use super::table::{Cell, Column, Table};
use crate::action::tasks::{TaskInfo, TaskList};
use crate::error::Result;
use crate::rest::cluster::API_VERSION;
use crate::rest::tasks::{list_request, task_type};
use crate::rest::{Call, Reply};

struct Row {
    task: TaskInfo,
    node_name: String,
    address: SocketAddr,
}

const COLUMNS: &[Column<Row>] = &[
    Column::extra("id", "number of the task on its node", |row| Cell::count(row.task.id.number)),
    Column::shown("action,ac", "what the task does", |row| Cell::text(&row.task.action)),
    Column::shown("task_id,ti", "id of the task", |row| Cell::text(&row.task.id)),
    Column::shown("parent_task_id,pti", "id of its parent", |row| {
        row.task.lineage.parent.as_ref().map_or(Cell::text("-"), Cell::text)
    }),
    Column::shown("type,ty", "direct on its parent's node, else transport", |row| {
        Cell::text(task_type(&row.task))
    }),
    Column::shown("start_time,start", "when it started, in epoch milliseconds", |row| {
        Cell::Number(row.task.started_millis)
    }),
    Column::shown("timestamp,ts,hms,hhmmss", "when it started, in UTC", |row| {
        let started = Timestamp::from_millisecond(row.task.started_millis).unwrap_or_default();
        Cell::text(started.strftime("%H:%M:%S"))
    }),
    Column::shown("running_time,time", "how long it has run", |row| {
        Cell::Time(row.task.running_time)
    }),
    Column::extra("running_time_ns", "how long it has run, in nanoseconds", |row| {
        Cell::count(row.task.running_time.as_nanos())
    }),
    Column::extra("node_id,ni", "id of its node", |row| Cell::text(&row.task.id.node)),
    Column::shown("ip,i", "IP address of its node", |row| Cell::text(row.address.ip())),
    Column::extra("port,po", "transport port of its node", |row| Cell::count(row.address.port())),
    Column::shown("node,n", "name of its node", |row| Cell::text(&row.node_name)),
    Column::extra("version,v", "version of the API", |_| Cell::text(API_VERSION)),
    Column::extra("x_opaque_id,x", "the request's X-Opaque-Id header", |row| {
        Cell::text(row.task.lineage.opaque_id.as_deref().unwrap_or("-"))
    }),
    Column::shown("description,desc", "what it works on, with ?detailed", |row| {
        Cell::text(&row.task.description)
    }),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let mut table = Table::take(&mut call, COLUMNS)?;
    if !call.params.flag("detailed")?.unwrap_or(false) {
        table.omit(&["description"]);
    }
    let request = list_request(&mut call.params)?;
    table.show(&call, request, rows).await
}

fn rows(list: TaskList) -> Result<Vec<Row>> {
    // A table has no place to say that it is incomplete.
    if let Some((_, error)) = list.failures.into_iter().next() {
        return Err(error);
    }
    let mut rows = Vec::new();
    for (_, node, tasks) in list.nodes {
        let address = node.transport_address;
        rows.extend(tasks.into_iter().map(|task| Row {
            task,
            node_name: node.name.clone(),
            address,
        }));
    }
    rows.sort_by_key(|row| row.task.started_millis);
    Ok(rows)
}
