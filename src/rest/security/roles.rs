//! `_security/role`, and the list of privileges.

use std::sync::Arc;

use serde_json::json;

use super::{WRITE, deleted, listing, name_in_path};
use crate::action::security::{DeleteRole, PutRole, ReadAccounts};
use crate::error::Result;
use crate::rest::{Call, Reply, Routes};
use crate::security::{Privileges, Role, SUPERUSER};

pub(super) fn add_routes(routes: &mut Routes) {
    let one = "/_security/role/{name}";
    routes.add(WRITE, &[one], put);
    routes.add(&["GET"], &["/_security/role", one], get);
    routes.add(&["DELETE"], &[one], delete);
    routes.add(&["GET"], &["/_security/privilege/_builtin"], privileges);
}

async fn put(mut call: Call) -> Result<Reply> {
    let action = PutRole { name: name_in_path(&mut call), role: call.required_json()? };
    Ok(Reply::json(&json!({"role": {"created": call.run(action).await?}})))
}

async fn get(call: Call) -> Result<Reply> {
    let state = call.run(ReadAccounts("cluster:admin/xpack/security/role/get")).await?;
    let stored = state.definitions.all::<Arc<Role>>().map(|(name, _)| name);
    Ok(listing(&call, [SUPERUSER].into_iter().chain(stored), |name| Some(json!(state.role(name)?))))
}

async fn delete(mut call: Call) -> Result<Reply> {
    let name = name_in_path(&mut call);
    call.run(DeleteRole(name)).await.map(deleted)
}

async fn privileges(call: Call) -> Result<Reply> {
    call.run(ReadAccounts("cluster:admin/xpack/security/privilege/builtin/get")).await?;
    let [cluster, index] =
        [Privileges::ON_CLUSTER, Privileges::ON_INDICES].map(|all| Vec::from_iter(all.names()));
    Ok(Reply::json(&json!({"cluster": cluster, "index": index, "remote_cluster": []})))
}
