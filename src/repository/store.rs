//! The few things that a repository asks of a folder or a bucket.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use super::settings::Place;
use super::{Repositories, RepositorySettings};
use crate::error::{Error, Result};
use crate::platform::{Bucket, Folder, Pool, random};

/// Starts the names of files that only hold space, so that a full disk can take one more catalog.
const RESERVE: &str = "reserve-";

#[derive(Clone, Copy)]
pub(super) enum Shelf {
    Catalogs,
    Snapshots,
    Data,
}

impl Shelf {
    const ALL: [Shelf; 3] = [Shelf::Catalogs, Shelf::Snapshots, Shelf::Data];

    fn name(self) -> &'static str {
        match self {
            Shelf::Catalogs => "catalogs",
            Shelf::Snapshots => "snapshots",
            Shelf::Data => "data",
        }
    }

    /// Within the repository.
    pub fn path_of(self, name: &str) -> String {
        format!("{}/{name}", self.name())
    }
}

#[derive(Clone)]
pub(super) enum Store {
    Folder(Folder, Pool),
    /// With the start of every key.
    Bucket(Bucket, String),
}

impl Store {
    pub async fn open(node: &Repositories, settings: &RepositorySettings) -> Result<Store> {
        match &settings.place {
            Place::Folder(location) => {
                let path = confined(Path::new(location), &node.allowed_paths)?;
                Ok(Store::Folder(node.files.child(&path.to_string_lossy()), node.pool.clone()))
            }
            Place::Bucket { client: name, bucket, base_path, overrides } => {
                let mut client = node.s3_clients.get(name).cloned().unwrap_or_default();
                client.check_overrides(name, overrides)?;
                overrides.iter().try_for_each(|(name, text)| client.set(name, text))?;
                let address = client.address_of(name, bucket)?;
                Ok(Store::Bucket(node.buckets.open(address, &node.pool).await?, base_path.clone()))
            }
        }
    }

    /// Makes the folders of a new repository.
    pub async fn prepare(&self) -> Result<()> {
        for shelf in Shelf::ALL {
            if let Store::Folder(root, pool) = self {
                in_folder(root, pool, shelf, Folder::ensure_exists).await?;
            }
        }
        Ok(())
    }

    /// Sets aside at least `bytes` for [`Store::publish`], unless that has been done.
    pub async fn reserve(&self, bytes: usize) -> Result<()> {
        let Store::Folder(root, pool) = self else { return Ok(()) };
        let top_up = move |folder: &Folder| match reserves(folder)?.values().sum::<u64>() {
            held if held >= bytes as u64 => Ok(()),
            _ => folder.write_file(&format!("{RESERVE}{}", random::uuid()), &vec![0; 2 * bytes]),
        };
        in_folder(root, pool, Shelf::Catalogs, top_up).await
    }

    pub async fn get(&self, shelf: Shelf, name: String) -> Result<Option<Bytes>> {
        match self {
            Store::Folder(root, pool) => {
                in_folder(root, pool, shelf, move |it| it.read(&name)).await
            }
            Store::Bucket(bucket, base) => bucket.get(&key(base, shelf, &name)).await,
        }
    }

    /// For a name that is new. It is durable after [`Store::sync`].
    pub async fn put(&self, shelf: Shelf, name: String, bytes: Vec<u8>) -> Result<()> {
        match self {
            Store::Folder(root, pool) => {
                in_folder(root, pool, shelf, move |it| it.write_file(&name, &bytes)).await
            }
            Store::Bucket(bucket, base) => bucket.put(&key(base, shelf, &name), bytes.into()).await,
        }
    }

    /// Creates a file all at once and durably. Returns false if the name is taken.
    pub async fn publish(&self, shelf: Shelf, name: String, bytes: Vec<u8>) -> Result<bool> {
        match self {
            Store::Folder(root, pool) => {
                in_folder(root, pool, shelf, move |it| publish_even_if_full(it, &name, &bytes))
                    .await
            }
            Store::Bucket(bucket, base) => {
                bucket.put_new(&key(base, shelf, &name), bytes.into()).await
            }
        }
    }

    pub async fn sync(&self, shelf: Shelf) -> Result<()> {
        match self {
            Store::Folder(root, pool) => in_folder(root, pool, shelf, Folder::sync).await,
            Store::Bucket(..) => Ok(()),
        }
    }

    /// Each file's name and length.
    pub async fn list(&self, shelf: Shelf) -> Result<BTreeMap<String, u64>> {
        match self {
            Store::Folder(root, pool) => in_folder(root, pool, shelf, lengths).await,
            Store::Bucket(bucket, base) => {
                Ok(bucket.list(&key(base, shelf, "")).await?.into_iter().collect())
            }
        }
    }

    /// It need not exist.
    pub async fn remove(&self, shelf: Shelf, name: String) -> Result<()> {
        match self {
            Store::Folder(root, pool) => {
                in_folder(root, pool, shelf, move |it| it.remove_file(&name)).await
            }
            Store::Bucket(bucket, base) => bucket.remove(&key(base, shelf, &name)).await,
        }
    }
}

fn key(base: &str, shelf: Shelf, name: &str) -> String {
    format!("{base}/{}", shelf.path_of(name))
}

async fn in_folder<T: Send + 'static>(
    root: &Folder,
    pool: &Pool,
    shelf: Shelf,
    job: impl FnOnce(&Folder) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let folder = root.child(shelf.name());
    pool.run(move || Ok(job(&folder)?)).await
}

fn publish_even_if_full(folder: &Folder, name: &str, bytes: &[u8]) -> io::Result<bool> {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    match folder.publish(name, bytes) {
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
            reserves(folder)?.keys().try_for_each(|name| folder.remove_file(name))?;
            folder.publish(name, bytes)
        }
        published => published,
    }
}

fn reserves(folder: &Folder) -> io::Result<BTreeMap<String, u64>> {
    let mut files = lengths(folder)?;
    files.retain(|name, _| name.starts_with(RESERVE));
    Ok(files)
}

fn lengths(folder: &Folder) -> io::Result<BTreeMap<String, u64>> {
    let names = match folder.list() {
        // Were it taken for empty, a lost mount would send snapshots to the node's own disk.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let advice = "mount it, or register the repository again to start an empty one";
            return Err(io::Error::new(error.kind(), format!("{error}: {advice}")));
        }
        names => names?,
    };
    let mut lengths = BTreeMap::new();
    for name in names {
        lengths.extend(folder.length(&name)?.map(|length| (name, length)));
    }
    Ok(lengths)
}

/// A relative `location` is within the first of the `allowed` folders.
fn confined(location: &Path, allowed: &[PathBuf]) -> Result<PathBuf> {
    let path = allowed.first().map(|first| first.join(location));
    let is_within = |path: &PathBuf| {
        let mut rests = allowed.iter().filter_map(|root| path.strip_prefix(root).ok());
        rests.any(|rest| rest.components().all(|part| part != Component::ParentDir))
    };
    path.filter(is_within).ok_or_else(|| {
        Error::illegal_argument(format!(
            "location [{}] doesn't match any of the locations specified by [path.repo]",
            location.display()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_cannot_leave_the_allowed_folders() {
        let allowed = ["/mnt/a", "/mnt/b"].map(PathBuf::from);
        let place = |location| confined(Path::new(location), &allowed).ok();
        assert_eq!(place("x/y"), Some("/mnt/a/x/y".into()));
        assert_eq!(place("/mnt/b"), Some("/mnt/b".into()));
        for outside in ["..", "x/../../b", "/mnt", "/mnt/ab", "/mnt/b/../c"] {
            assert_eq!(place(outside), None, "{outside}");
        }
        assert!(confined(Path::new("x"), &[]).is_err());
    }
}
