//! The name of a task in the whole cluster, as in `oTUltX4IQMOUUVeiohTt8A:124`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::transport::NodeId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TaskId {
    pub node: NodeId,
    pub number: u64,
}

impl fmt::Display for TaskId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.node, self.number)
    }
}

impl FromStr for TaskId {
    type Err = Error;

    fn from_str(text: &str) -> Result<TaskId> {
        let parsed = text.split_once(':').and_then(|(node, number)| {
            Some(TaskId { node: node.into(), number: number.parse().ok()? })
        });
        parsed.ok_or_else(|| Error::illegal_argument(format!("malformed task id {text}")))
    }
}
