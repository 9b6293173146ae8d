//! Carries out what a user wants.

use std::time::Duration;

use super::plan::{Edit, Guard, Manner, Operation};
use super::{OPERATION, World, nth};
use crate::client::WriteOptions;
use crate::harness::trace;
use crate::model::{Condition, Write};

impl World<'_> {
    pub(super) async fn operate(&self, through: usize, operation: &Operation) {
        trace::count(OPERATION);
        let client = self.client.through(nth(&self.cluster.members(), through));
        match operation {
            Operation::Write(edit, manner) => {
                client.write(self.write(edit), options(*manner)).await;
            }
            Operation::Bulk(edits, manner) => {
                let writes = edits.iter().map(|edit| self.write(edit)).collect();
                client.bulk(writes, options(*manner)).await;
            }
            Operation::Get(index, id) => client.get(index.name(), id).await,
            Operation::MultiGet(index, ids) => client.multi_get(index.name(), ids).await,
            Operation::Search(index, query) => _ = client.search(index.name(), query.clone()).await,
            Operation::Survey(index, survey) => client.survey(index.name(), survey).await,
            Operation::MultiSearch(surveys) => {
                let surveys = surveys.iter().map(|(index, survey)| (index.name(), survey));
                client.multi_search(&Vec::from_iter(surveys)).await;
            }
            Operation::Interrupted { index, survey, by, after_ms } => {
                client.interrupt(index.name(), survey, *by, Duration::from_millis(*after_ms)).await;
            }
            Operation::Collapse(index, query) => client.collapse(index.name(), query).await,
            // Each page goes through another node.
            Operation::Scroll(index, query) => self.client.scroll(index.name(), query, 1).await,
            Operation::SlicedScroll(index, query, slices) => {
                self.client.scroll(index.name(), query, *slices).await;
            }
            Operation::PointInTime(index, survey) => {
                self.client.use_a_point_in_time(index.name(), survey).await;
            }
            Operation::ClearCache(index) => client.clear_cache(index.name()).await,
            Operation::Refresh(index) => _ = client.refresh(index.name()).await,
            Operation::Flush(index) => client.flush(index.name()).await,
            Operation::ForceMerge(index, goal) => client.force_merge(index.name(), goal).await,
            Operation::Append => client.append().await,
            Operation::Annotate => client.annotate().await,
            Operation::LookThroughView => client.look_through_view().await,
        }
    }

    fn write(&self, Edit { index, id, change, guard }: &Edit) -> Write {
        let condition = match (guard, id) {
            (Some(Guard::Unchanged), Some(id)) => self
                .client
                .last_stamp(index.name(), id)
                .map_or(Condition::None, Condition::Unchanged),
            (Some(Guard::ExternalVersion(version)), _) => Condition::ExternalVersion(*version),
            _ => Condition::None,
        };
        Write { index: index.name(), id: id.clone(), change: change.clone(), condition }
    }
}

fn options(manner: Manner) -> WriteOptions {
    let plain = WriteOptions::default();
    match manner {
        Manner::Patient => plain,
        Manner::Impatient => WriteOptions { parameters: "&timeout=2s", ..plain },
        Manner::HangsUp { after_ms } => {
            WriteOptions { hang_up_after: Some(Duration::from_millis(after_ms)), ..plain }
        }
        Manner::Refreshes => WriteOptions { refresh: Some("true"), ..plain },
        // Where the interval is -1, the answer waits until somebody else refreshes.
        Manner::WaitsForRefresh => WriteOptions {
            refresh: Some("wait_for"),
            hang_up_after: Some(Duration::from_millis(1500)),
            ..plain
        },
    }
}
