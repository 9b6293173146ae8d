//! Creating and deleting data streams.

use super::metadata::{ChangeTimeouts, refuse_wildcards};
use crate::action::{Access, Action, Claim, Context, Guard};
use crate::cluster::{AddDataStream, IndexExpression, RemoveDataStreams};
use crate::error::Result;

pub(crate) struct CreateDataStream {
    pub task: AddDataStream,
    pub timeouts: ChangeTimeouts,
}

impl Action for CreateDataStream {
    const NAME: &'static str = "indices:admin/data_stream/create";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.name(&self.task.name)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<bool> {
        self.timeouts.submit(context, self.task).await
    }
}

pub(crate) struct DeleteDataStreams {
    pub names: IndexExpression,
    pub timeouts: ChangeTimeouts,
}

impl Action for DeleteDataStreams {
    const NAME: &'static str = "indices:admin/data_stream/delete";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.names)
    }

    async fn run(self, context: &Context) -> Result<bool> {
        refuse_wildcards(context, &self.names)?;
        self.timeouts.submit(context, RemoveDataStreams(self.names)).await
    }
}
