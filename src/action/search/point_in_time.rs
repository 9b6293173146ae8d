//! Opening a point in time: a search for nothing, whose contexts stay open for other searches.

use std::time::Duration;

use serde_json::Map;

use super::contexts::Holder;
use super::held::{self, HeldId, HeldKind};
use super::{Phases, SearchFailure, Targets, Tuning, prepare};
use crate::action::{Access, Action, Claim, Context, Guard};
use crate::error::{Error, Result};
use crate::search::{Request, ShardSearch};

pub(crate) struct OpenPointInTime {
    pub targets: Targets,
    pub keep_alive: Duration,
}

impl Action for OpenPointInTime {
    const NAME: &'static str = "indices:data/read/open_point_in_time";
    const ACCESS: Access = Access::Read;
    /// With the number of its shards.
    type Response = Result<(HeldId, usize), SearchFailure>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        self.targets.authorize(guard)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.targets.claim()
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let OpenPointInTime { targets: request, keep_alive } = self;
        held::check_keep_alive(context, Some(keep_alive))?;
        let nothing = Request::parse(Map::from_iter([("size".to_owned(), 0.into())]))?;
        let mut search = ShardSearch {
            count_up_to: None,
            // Every later search would lack the shard, and not say so.
            allows_partial_results: false,
            uses_cache: Some(false),
            ..ShardSearch::new(nothing, 0)
        };
        let targets = request.resolve(context).await?;
        prepare::settle(context, &mut search, &request, &targets).await?;
        if !search.looked_up.is_empty() {
            return Err(Error::unsupported("a point in time on an alias with a [terms] lookup"));
        }
        let (kind, count) = (HeldKind::PointInTime, targets.len());
        let phases = Phases::new(context, &request, Tuning::default());
        let mut page = phases.query(targets, search, &Holder::Client { kind, keep_alive }).await?;
        Ok(page.give_up("open").map_or_else(|| Ok((page.into_held(kind), count)), Err))
    }
}
