//! `GET /_cat/repositories` and `GET /_cat/snapshots`.

use std::time::Duration;

use super::table::{Cell, Column, Table};
use crate::action::indices::ReadState;
use crate::action::snapshots::GetSnapshots;
use crate::error::Result;
use crate::repository::{Entry, RepositorySettings, State};
use crate::rest::cluster::format_time;
use crate::rest::indices::ignore_where_to_read;
use crate::rest::snapshots::selection;
use crate::rest::{Call, Reply};

const REPOSITORIES: &[Column<(String, &str)>] = &[
    Column::shown("id,repoId", "name of the repository", |(name, _)| Cell::text(name)),
    Column::shown("type,t", "fs or s3", |(_, kind)| Cell::text(kind)),
];

/// A row is the name of a repository, and one of its snapshots.
const SNAPSHOTS: &[Column<(String, Entry)>] = &[
    Column::shown("id,snapshot", "name of the snapshot", |(_, it)| Cell::text(&it.name)),
    Column::shown("status,s", "its state", |(_, it)| Cell::text(it.state_name())),
    Column::shown("start_epoch,ste,startEpoch", "its start, in seconds since 1970", |(_, it)| {
        Cell::Number(it.started_millis / 1000)
    }),
    Column::shown("start_time,sti,startTime", "that time of day", |(_, it)| {
        time_of_day(it.started_millis)
    }),
    Column::shown("end_epoch,ete,endEpoch", "its end, in seconds since 1970", |(_, it)| {
        Cell::Number(it.ended_millis.unwrap_or(0) / 1000)
    }),
    Column::shown("end_time,eti,endTime", "that time of day", |(_, it)| {
        time_of_day(it.ended_millis.unwrap_or(0))
    }),
    Column::shown("duration,dur", "how long it took", |(_, it)| {
        Cell::Time(Duration::from_millis(it.took_millis()))
    }),
    Column::shown("indices,i", "number of indices", |(_, it)| Cell::count(it.indices.len())),
    Column::shown("successful_shards,ss", "shards that it holds", |(_, it)| {
        Cell::count(it.successful_shards())
    }),
    Column::shown("failed_shards,fs", "shards that it lacks", |(_, it)| {
        Cell::count(it.failures.len())
    }),
    Column::shown("total_shards,ts", "all shards", |(_, it)| Cell::count(it.shards)),
    Column::extra("reason,r", "why it has failed", |(_, it)| match &it.state {
        State::Failed(reason) => Cell::text(reason),
        _ => it.failures.first().map(|failure| Cell::text(&failure.reason)).into(),
    }),
];

fn time_of_day(millis: i64) -> Cell {
    Cell::text(format_time(millis).split(['T', '.']).nth(1).unwrap_or_default())
}

pub(super) async fn repositories(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, REPOSITORIES)?;
    ignore_where_to_read(&mut call.params)?;
    table
        .show(&call, ReadState("cluster:admin/repository/get"), |state| {
            let all = state.definitions.all::<RepositorySettings>();
            Ok(all.map(|(name, settings)| (name.to_owned(), settings.type_name())).collect())
        })
        .await
}

pub(super) async fn snapshots(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, SNAPSHOTS)?;
    let selection = selection(&mut call, &["*"])?;
    table.show(&call, GetSnapshots(selection), Ok).await
}
