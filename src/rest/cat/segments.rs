//! `GET /_cat/segments`.

use std::net::IpAddr;
use std::sync::Arc;

use super::stats_request;
use super::table::{Cell, Column, Table};
use crate::action::cluster::{GetSegments, StatsReport};
use crate::cluster::ExpressionOptions;
use crate::engine::segment_file_name;
use crate::error::{ErrorKind, Result};
use crate::rest::{Call, Reply};
use crate::shard::SegmentStats;
use crate::transport::NodeId;

struct Row {
    index: Arc<str>,
    number: u32,
    is_primary: bool,
    node: NodeId,
    ip: Option<IpAddr>,
    segment: SegmentStats,
}

const COLUMNS: &[Column<Row>] = &[
    Column::shown("index,i,idx", "name of the index", |row| Cell::text(&row.index)),
    Column::shown("shard,s,sh", "number of the shard", |row| Cell::count(row.number)),
    Column::shown("prirep,p,pr,primaryOrReplica", "p for a primary, r for a replica", |row| {
        Cell::text(if row.is_primary { "p" } else { "r" })
    }),
    Column::shown("ip", "address of its node", |row| row.ip.map(Cell::text).into()),
    Column::extra("id", "id of its node", |row| Cell::text(&row.node)),
    Column::shown("segment,seg", "name of the segment", |row| {
        Cell::Text(segment_file_name(row.segment.generation))
    }),
    Column::shown("generation,g,gen", "its number", |row| Cell::count(row.segment.generation)),
    Column::shown("docs.count,dc,docsCount", "its live documents", |row| {
        Cell::count(row.segment.docs)
    }),
    Column::shown("docs.deleted,dd,docsDeleted", "its deleted documents", |row| {
        Cell::count(row.segment.deleted_docs)
    }),
    Column::shown("size,si", "its size on disk", |row| Cell::Bytes(row.segment.bytes)),
    Column::extra("size.memory,sm,sizeMemory", "always empty: there is no JVM heap", |_| {
        Cell::Empty
    }),
    Column::shown("committed,ic,isCommitted", "whether a flush has kept it", |row| {
        Cell::text(row.segment.is_committed)
    }),
    Column::shown("searchable,is,isSearchable", "whether searches see it", |row| {
        Cell::text(row.segment.is_searchable)
    }),
    Column::extra("version,v,ver", "always empty: there is no Lucene", |_| Cell::Empty),
    Column::shown("compound,ico,isCompound", "whether it is one file, as all are", |_| {
        Cell::text(true)
    }),
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let table = Table::take(&mut call, COLUMNS)?;
    let request = GetSegments(stats_request(&mut call, ExpressionOptions::default())?.0);
    table.show(&call, request, |report| rows(&report)).await
}

fn rows(report: &StatsReport<Vec<SegmentStats>>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for index in &report.view.indices {
        for (number, shard) in (0..).zip(&index.shards) {
            for node in shard.active_copies() {
                let segments = report.of_copy(index.shard_id(number), node).ok_or_else(|| {
                    let reason = format!("the copy on node [{node}] did not answer");
                    ErrorKind::ShardUnavailable.because(reason).in_shard(&index.name, number)
                })?;
                rows.extend(segments.iter().map(|segment| Row {
                    index: index.name.clone(),
                    number,
                    is_primary: shard.active_primary() == Some(node),
                    node: node.clone(),
                    ip: report.view.state.nodes.get(node).map(|it| it.transport_address.ip()),
                    segment: segment.clone(),
                }));
            }
        }
    }
    Ok(rows)
}
