//! API keys, which every node has to take from their making until their invalidation.

use serde_json::json;

use super::{Client, text};
use crate::cluster::Request;
use crate::harness::trace;

#[derive(Clone)]
pub(super) struct Key {
    id: String,
    encoded: String,
    is_valid: bool,
}

impl Client<'_> {
    /// One that may only look at the cluster's health.
    pub async fn create_key(&self) {
        let body = json!({"name": "probe", "role_descriptors": {"own": {"cluster": ["monitor"]}}});
        let (_, made) =
            self.insist("", Request::new("POST", "/_security/api_key").body(body)).await;
        assert_eq!(made.status, 200, "META: {made:?}");
        let [id, encoded] = ["id", "encoded"].map(|name| text(&made.body[name]).to_owned());
        self.keys.borrow_mut().push(Key { id, encoded, is_valid: true });
    }

    pub async fn invalidate_a_key(&self, choice: usize) {
        let keys = self.keys.borrow().clone();
        let Some(number) = choice.checked_rem(keys.len()) else { return };
        let request =
            Request::new("DELETE", "/_security/api_key").body(json!({"ids": [keys[number].id]}));
        assert_eq!(self.insist("", request).await.1.status, 200);
        self.keys.borrow_mut()[number].is_valid = false;
    }

    /// For a cluster at rest.
    pub(super) async fn audit_keys(&self) {
        let keys = self.keys.borrow().clone();
        for Key { id, encoded, is_valid } in keys {
            for machine in self.cluster.members() {
                let status = async |path| {
                    let request = Request::new("GET", path).authorized(format!("ApiKey {encoded}"));
                    machine.send(&request).await.expect("LIVE: it runs").status
                };
                let statuses = (status("/").await, status("/_search").await);
                let expected = if is_valid { (200, 403) } else { (401, 401) };
                assert_eq!(statuses, expected, "META: key {id} on {}", machine.name);
            }
            trace::count(if is_valid { "key: taken" } else { "key: refused" });
        }
    }
}
