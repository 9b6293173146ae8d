//! A place for snapshots: a folder that all nodes share, or a bucket of an S3 service.
//!
//! ```text
//! catalogs/<generation>        which snapshots there are; the highest generation counts
//! catalogs/reserve-<id>        in a folder, space for the catalogs that free a full disk
//! snapshots/<uuid>.contents    the files of each shard
//! snapshots/<uuid>.metadata    mappings, settings and the like
//! data/<id>-<number>.part      a part of a file, which any number of snapshots may share
//! ```
//!
//! Nothing is ever overwritten, no name is used twice, and there is no lock. A change takes effect
//! when the next catalog is created, which only one writer can do. Three rules keep snapshots whole,
//! however late a crashed or cut-off node gets to its next step:
//!
//! 1. A snapshot enters the catalog as in progress before it writes anything, and succeeds only if
//!    it is still in progress there when all that it has written is durable.
//! 2. It shares only the files of the snapshots that were in the catalog when it entered.
//! 3. A sweep first lists the files, and then reads the catalog. Only if no snapshot is in progress
//!    does it remove those of the listed files that no snapshot has, and no restore needs.

mod buckets;
mod catalog;
mod contents;
mod files;
mod settings;
mod store;
mod sweep;
mod verification;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::buckets::Buckets;
pub(crate) use self::catalog::{Catalog, Entry, FailedShard, Runner, State};
pub(crate) use self::contents::{Backup, Contents, StoredShard, Tally};
pub(crate) use self::files::StoredFile;
pub(crate) use self::settings::RepositorySettings;
use self::store::Store;
pub(crate) use self::sweep::Freed;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Folder, Pool};
use crate::settings::{NodeSettings, S3Client};

/// What a node needs to open a repository.
#[derive(Clone)]
pub(crate) struct Repositories {
    /// The start of every path.
    files: Folder,
    allowed_paths: Vec<PathBuf>,
    s3_clients: BTreeMap<String, S3Client>,
    buckets: Buckets,
    pool: Pool,
}

#[derive(Clone)]
pub(crate) struct Repository {
    pub name: String,
    pub settings: RepositorySettings,
    store: Store,
    pool: Pool,
}

impl Repositories {
    pub fn new(settings: &NodeSettings, files: Folder, pool: Pool) -> Repositories {
        let (allowed_paths, s3_clients) =
            (settings.repository_paths.clone(), settings.s3_clients.clone());
        Repositories { files, allowed_paths, s3_clients, buckets: Buckets::new(), pool }
    }

    /// Touches nothing yet.
    pub async fn open(&self, name: &str, settings: &RepositorySettings) -> Result<Repository> {
        let store = Store::open(self, settings).await.map_err(|error| {
            ErrorKind::Repository.because(format!("[{name}] cannot be opened: {error}"))
        })?;
        let (name, settings) = (name.to_owned(), settings.clone());
        Ok(Repository { name, settings, store, pool: self.pool.clone() })
    }
}

impl Repository {
    pub fn require_writable(&self) -> Result<()> {
        if self.settings.is_read_only { Err(self.error("is read-only")) } else { Ok(()) }
    }

    fn error(&self, predicate: &str) -> Error {
        ErrorKind::Repository.because(format!("repository [{}] {predicate}", self.name))
    }
}
