//! `GET /_cat/aliases`.

use std::sync::Arc;

use super::table::{Cell, Column, Table};
use crate::cluster::{Alias, IndexState};
use crate::error::Result;
use crate::rest::indices::AliasSelection;
use crate::rest::{Call, Reply};

struct Row {
    name: String,
    index: Arc<str>,
    alias: Alias,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("alias,a", "name of the alias", |row| Cell::text(&row.name)),
    Column::shown("index,i,idx", "an index that it points to", |row| Cell::text(&row.index)),
    Column::shown("filter,f,fi", "* if it has a filter", |row| {
        Cell::or_dash(row.alias.filter.as_ref().map(|_| "*"))
    }),
    Column::shown("routing.index,ri,routingIndex", "routing of writes", |row| {
        Cell::or_dash(row.alias.index_routing.as_ref())
    }),
    Column::shown("routing.search,rs,routingSearch", "routing of searches", |row| {
        Cell::or_dash(row.alias.search_routing.as_ref())
    }),
    Column::shown("is_write_index,w,isWriteIndex", "whether writes go there", |row| {
        Cell::or_dash(row.alias.is_write_index)
    }),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, COLUMNS)?;
    let (selection, request) = AliasSelection::take(&mut call)?;
    let rows_of = |index: &Arc<IndexState>| {
        let row = |(name, alias): (&str, &Alias)| Row {
            name: name.to_owned(),
            index: index.name.clone(),
            alias: alias.clone(),
        };
        selection.of(index).into_iter().map(row).collect::<Vec<_>>()
    };
    table.show(&call, request, |indices| Ok(indices.iter().flat_map(rows_of).collect())).await
}
