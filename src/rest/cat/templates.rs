//! `GET /_cat/templates` and `GET /_cat/component_templates`.

use super::table::{Cell, Column, Table};
use crate::action::indices::ReadState;
use crate::cluster::{ClusterState, ComponentTemplate, IndexTemplate, LegacyTemplate};
use crate::error::Result;
use crate::rest::definitions::matching;
use crate::rest::indices::ignore_where_to_read;
use crate::rest::{Call, Reply};

struct Row {
    name: String,
    patterns: Vec<String>,
    order: Option<i64>,
    version: Option<i64>,
    /// The components of an index template, or the users of a component.
    related: Option<Vec<String>>,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("name,n", "name of the template", |row| Cell::text(&row.name)),
    Column::shown("index_patterns,t", "the names that it applies to", |row| {
        Cell::list(&row.patterns)
    }),
    Column::shown("order,o,p", "its order or priority", |row| row.order.map(Cell::Number).into()),
    Column::shown("version,v", "its version", |row| row.version.map(Cell::Number).into()),
    Column::shown("composed_of,c", "its components", |row| {
        row.related.as_deref().map(Cell::list).into()
    }),
];

const COMPONENT_COLUMNS: &[Column<Row>] = &[
    Column::shown("name,n", "name of the component", |row| Cell::text(&row.name)),
    Column::shown("version,v", "its version", |row| row.version.map(Cell::Number).into()),
    Column::shown("included_in,i", "the templates that use it", |row| {
        row.related.as_deref().map(Cell::list).into()
    }),
];

pub(super) async fn get(call: Call) -> Result<Reply> {
    show(call, COLUMNS, |call, state| {
        let legacy = matching::<LegacyTemplate>(call, state).into_iter().map(|(name, it)| Row {
            name: name.to_owned(),
            patterns: it.index_patterns.clone(),
            order: Some(it.order.into()),
            version: it.version,
            related: None,
        });
        let others = matching::<IndexTemplate>(call, state).into_iter().map(|(name, it)| Row {
            name: name.to_owned(),
            patterns: it.index_patterns.clone(),
            order: it.priority.unwrap_or(0).try_into().ok(),
            version: it.version,
            related: Some(it.composed_of.clone()),
        });
        legacy.chain(others).collect()
    })
    .await
}

pub(super) async fn components(call: Call) -> Result<Reply> {
    show(call, COMPONENT_COLUMNS, |call, state| {
        let rows = matching::<ComponentTemplate>(call, state).into_iter().map(|(name, it)| {
            let users = state.definitions.all::<IndexTemplate>();
            let users = users.filter(|(_, user)| user.composed_of.iter().any(|part| part == name));
            let related = Some(users.map(|(user, _)| user.to_owned()).collect());
            Row {
                name: name.to_owned(),
                patterns: Vec::new(),
                order: None,
                version: it.version,
                related,
            }
        });
        rows.collect()
    })
    .await
}

async fn show(
    mut call: Call,
    columns: &'static [Column<Row>],
    rows: fn(&Call, &ClusterState) -> Vec<Row>,
) -> Result<Reply> {
    let table = Table::take(&mut call, columns)?;
    ignore_where_to_read(&mut call.params)?;
    let request = ReadState("indices:admin/index_template/get");
    table.show(&call, request, |state| Ok(rows(&call, &state))).await
}
