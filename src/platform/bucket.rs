//! Where a bucket of an S3 service is. `s3.rs` reaches it.

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct BucketAddress {
    pub bucket: String,
    pub region: String,
    /// A URL. `None` is Amazon's.
    pub endpoint: Option<String>,
    /// Whether the bucket's name goes into the path, and not before the host.
    pub has_path_style: bool,
    /// `None` looks where Amazon's tools do: in the environment, and then at the machine's role.
    pub keys: Option<BucketKeys>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct BucketKeys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}
