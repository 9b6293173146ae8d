//! The tables of work that waits: `thread_pool` and `pending_tasks`.

use super::nodes::{Node, measure, measured};
use super::table::{Cell, Column, Table};
use crate::action::cluster::GetPendingTasks;
use crate::cluster::PendingTask;
use crate::error::Result;
use crate::platform::PoolStats;
use crate::rest::indices::master_timeout;
use crate::rest::{Call, Reply};
use crate::wildcard;

struct Row {
    node: Node,
    name: String,
    pool: PoolStats,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("node_name,nn", "name of the node", |row| row.node.name()),
    Column::extra("node_id,id", "its id", |row| Cell::text(&row.node.id)),
    Column::extra("pid,p", "id of its process", |row| row.node.pid()),
    Column::extra("host,h", "its host", |row| row.node.ip()),
    Column::extra("ip,i", "its IP address", |row| row.node.ip()),
    Column::extra("port,po", "its transport port", |row| row.node.port()),
    Column::shown("name,n", "name of the pool", |row| Cell::text(&row.name)),
    Column::shown("active,a", "jobs that are running", |row| Cell::count(row.pool.active)),
    Column::shown("queue,q", "jobs that wait", |row| Cell::count(row.pool.waiting)),
    Column::extra("queue_size,qs", "how many may wait", |row| {
        row.pool.queue_size.map_or(Cell::Number(-1), Cell::count)
    }),
    Column::shown("rejected,r", "jobs that were refused", |row| Cell::count(row.pool.rejected)),
    Column::extra("completed,c", "jobs that are done", |row| Cell::count(row.pool.completed)),
    Column::extra("size,sz", "how many may run", |row| Cell::count(row.pool.size)),
];

const TASK_COLUMNS: &[Column<PendingTask>] = &[
    Column::shown("insertOrder,o", "number of the task", |task| Cell::count(task.number)),
    Column::shown("timeInQueue,t", "how long it has waited", |task| Cell::Time(task.age)),
    Column::shown("priority,p", "the same for all", |_| Cell::text("NORMAL")),
    Column::shown("source,s", "its kind", |task| Cell::text(&task.name)),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let (table, request) = (Table::take(&mut call, COLUMNS)?, measure(&mut call, false)?);
    let patterns = call.path_list("name").or(call.params.list("thread_pool_patterns"));
    let is_wanted = |name: &str| {
        patterns.as_ref().is_none_or(|all| all.iter().any(|it| wildcard::matches(it, name)))
    };
    let rows = |(list, answers)| {
        let mut rows = Vec::new();
        for node in measured(list, answers) {
            let pools = node
                .stats
                .iter()
                .flat_map(|stats| &stats.pools)
                .filter(|(name, _)| is_wanted(name));
            rows.extend(pools.cloned().map(|(name, pool)| Row { node: node.clone(), name, pool }));
        }
        Ok(rows)
    };
    table.show(&call, request, rows).await
}

pub(super) async fn pending_tasks(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, TASK_COLUMNS)?;
    let local = call.params.flag("local")?.unwrap_or(false);
    let request = GetPendingTasks { local, master_timeout: master_timeout(&mut call.params)? };
    table.show(&call, request, Ok).await
}
