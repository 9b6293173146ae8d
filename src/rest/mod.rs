//! Elasticsearch's REST API over HTTP/1.1.
//!
//! A handler only turns a [`Call`] into a typed action, and the action's response into a
//! [`Reply`]. It takes each parameter that it knows out of the call, so whatever is left over can be
//! refused by name before anything runs.

mod body;
mod by_query;
mod call;
mod cat;
mod cluster;
mod compression;
mod console;
mod definitions;
mod documents;
mod fields;
mod filter_path;
mod gate;
mod indices;
mod output;
mod params;
mod patience;
mod reply;
mod routes;
mod search;
mod security;
mod server;
mod snapshots;
mod stats;
mod tasks;
mod tokens;

use call::Call;
use params::Params;
use reply::{ErrorJson, Reply};
use routes::Routes;
#[cfg(all(test, not(madsim)))]
pub(crate) use routes::served;
pub(crate) use server::{HttpServer, serve};
