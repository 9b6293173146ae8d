//! Tasks: what a node is working on, and for whom.
//!
//! Each action is a task on the node that coordinates it, and each request that it sends for its
//! work is a child task on the node that serves it.
//!
//! A task is cancelled by dropping its future. That drops its calls, and the transport drops their
//! handlers, so a cancellation reaches every descendant without a message of its own. A client that
//! hangs up has the same effect. A write can't be cancelled, since half of one would be of no use. A
//! task of many writes is told to stop instead, and does so between two of them.

mod actions;
mod id;
mod registry;
mod results;

pub(super) use self::actions::register_handlers;
pub(crate) use self::actions::{
    CancelTasks, FoundTask, GetTask, ListTasks, Rethrottle, TaskFilter, TaskList,
};
pub(crate) use self::id::TaskId;
pub(crate) use self::registry::TaskInfo;
pub(super) use self::registry::{Lineage, Registry, Running, Task};
pub(super) use self::results::store_result;
