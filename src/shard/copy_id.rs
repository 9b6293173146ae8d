//! The name of one copy of a shard.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::platform::random;

/// Names one assignment of a copy to a node. A promotion keeps it. Opening the same files again is
/// another assignment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CopyId(Arc<str>);

impl CopyId {
    pub fn generate() -> CopyId {
        CopyId(random::uuid().into())
    }
}

impl fmt::Display for CopyId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
