//! `POST` and `DELETE /_cluster/voting_config_exclusions`.

use std::time::Duration;

use crate::action::cluster::{AddVotingExclusions, ClearVotingExclusions};
use crate::cluster::ExcludeVoters;
use crate::error::{Error, Result};
use crate::rest::indices::{master_timeout, parse_timeout};
use crate::rest::{Call, Reply};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn add(mut call: Call) -> Result<Reply> {
    let params = &mut call.params;
    let mut given = |name| params.list(name).filter(|list| !list.is_empty());
    let nodes = match (given("node_ids"), given("node_names")) {
        (Some(ids), None) => ExcludeVoters::Ids(ids),
        (None, Some(names)) => ExcludeVoters::Names(names),
        _ => {
            return Err(Error::illegal_argument(
                "You must set [node_names] or [node_ids] but not both",
            ));
        }
    };
    let timeout = params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    let master_timeout = master_timeout(params)?;
    call.run(AddVotingExclusions { nodes, timeout, master_timeout }).await?;
    Ok(Reply::text(String::new()))
}

pub(super) async fn clear(mut call: Call) -> Result<Reply> {
    let wait_for_removal = call.params.flag("wait_for_removal")?.unwrap_or(true);
    let master_timeout = master_timeout(&mut call.params)?;
    call.run(ClearVotingExclusions { wait_for_removal, master_timeout }).await?;
    Ok(Reply::text(String::new()))
}
