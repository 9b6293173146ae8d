//! `GET` and `HEAD /`.

use serde_json::json;

use crate::action::cluster::GetIdentity;
use crate::error::Result;
use crate::rest::{Call, Reply};

/// The release of Elasticsearch whose API Keelson speaks.
pub(in crate::rest) const API_VERSION: &str = "8.19.0";

pub(super) async fn get(call: Call) -> Result<Reply> {
    let identity = call.run(GetIdentity).await?;
    Ok(Reply::json(&json!({
        "name": identity.node_name,
        "cluster_name": identity.cluster_name,
        "cluster_uuid": identity.cluster_uuid.as_deref().unwrap_or("_na_"),
        // Typed clients fail on a missing key, so those that mean nothing here are present too.
        "version": {
            "number": API_VERSION,
            "keelson_version": env!("CARGO_PKG_VERSION"),
            "build_flavor": "default",
            "build_type": "keelson",
            "build_hash": "unknown",
            "build_date": "1970-01-01T00:00:00Z",
            "build_snapshot": false,
            "lucene_version": "9.12.2",
            "minimum_wire_compatibility_version": API_VERSION,
            "minimum_index_compatibility_version": API_VERSION,
        },
        // Elasticsearch's older clients check for these very words.
        "tagline": "You Know, for Search",
    })))
}
