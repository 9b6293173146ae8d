//! Repositories.

use serde_json::{Value, json};

use super::{repository_in_path, repository_patterns};
use crate::action::indices::{ChangeState, ReadState};
use crate::action::snapshots::{CleanUp, PutRepository, VerifyRepository, repositories_matching};
use crate::cluster::{Kind, Undefine};
use crate::error::Result;
use crate::rest::indices::{acknowledged, change_timeouts, ignore_where_to_read};
use crate::rest::{Call, Reply};

pub(super) async fn put(mut call: Call) -> Result<Reply> {
    let action = PutRepository {
        name: call.required_path("repository").to_owned(),
        settings: call.required_json()?,
        verifies: call.params.flag("verify")?.unwrap_or(true),
        timeouts: change_timeouts(&mut call.params)?,
    };
    call.run(action).await.map(acknowledged)
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    ignore_where_to_read(&mut call.params)?;
    let state = call.run(ReadState("cluster:admin/repository/get")).await?;
    let found = repositories_matching(&state, &repository_patterns(&call))?;
    Ok(Reply::json(&Value::from_iter(found.into_iter().map(|(name, it)| (name, json!(it))))))
}

/// Its files stay.
pub(super) async fn delete(mut call: Call) -> Result<Reply> {
    let mut patterns = repository_patterns(&call);
    patterns.iter_mut().filter(|it| *it == "_all").for_each(|it| *it = "*".to_owned());
    let task = Undefine { kind: Kind::Repository, patterns };
    let (name, timeouts) = ("cluster:admin/repository/delete", change_timeouts(&mut call.params)?);
    call.run(ChangeState { name, task, timeouts }).await.map(acknowledged)
}

pub(super) async fn verify(mut call: Call) -> Result<Reply> {
    call.params.ignore(&["timeout"]);
    let name = repository_in_path(&mut call)?;
    let nodes = call.run(VerifyRepository(name)).await?;
    let nodes = nodes.iter().map(|(id, name)| (id.as_str(), json!({"name": name})));
    Ok(Reply::json(&json!({"nodes": Value::from_iter(nodes)})))
}

pub(super) async fn clean_up(mut call: Call) -> Result<Reply> {
    call.params.ignore(&["timeout"]);
    let name = repository_in_path(&mut call)?;
    let freed = call.run(CleanUp(name)).await?;
    Ok(Reply::json(
        &json!({"results": {"deleted_bytes": freed.bytes, "deleted_blobs": freed.files}}),
    ))
}
