//! `GET /_cat/count`.

use jiff::Timestamp;
use serde_json::Map;

use super::table::{Cell, Column, Table};
use crate::action::search::{Search, SearchOutcome, Tuning};
use crate::error::{ErrorKind, Result};
use crate::platform::clock;
use crate::rest::search::{shard_search, targets_in_path};
use crate::rest::{Call, Reply};
use crate::search::Total;

const COLUMNS: &[Column<(Timestamp, u64)>] = &[
    Column::shown("epoch,t,time", "seconds since 1970", |(now, _)| Cell::text(now.as_second())),
    Column::shown("timestamp,ts,hms,hhmmss", "time of day in UTC", |(now, _)| {
        Cell::text(now.strftime("%H:%M:%S"))
    }),
    Column::shown("count,dc,docs.count,docsCount", "number of documents", |(_, count)| {
        Cell::count(*count)
    }),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, COLUMNS)?;
    let body = Map::from_iter([
        ("size".to_owned(), 0.into()),
        ("track_total_hits".to_owned(), true.into()),
    ]);
    let targets = targets_in_path(&mut call)?;
    let request = Search {
        targets,
        search: shard_search(body)?,
        keep_alive: None,
        tuning: Tuning::default(),
    };
    let rows = |outcome: SearchOutcome| {
        // The table has no place to say that a shard is missing from the count.
        let whole = outcome.ok().filter(|found| found.shards.failures.is_empty());
        let total = whole.and_then(|found| found.hits.total).map(Total::value);
        let total = total.ok_or_else(|| {
            ErrorKind::ShardUnavailable.because("not every shard could be counted")
        })?;
        Ok(vec![(Timestamp::from_millisecond(clock::now_millis()).unwrap_or_default(), total)])
    };
    table.show(&call, request, rows).await
}
