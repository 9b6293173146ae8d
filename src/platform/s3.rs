//! A bucket of an S3 service. Its twin is in `simulated.rs`.

use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};

use super::BucketAddress;
use crate::error::{Error, ErrorKind, Result};

/// Enough for the largest object on a slow line.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const RETRIES: usize = 4;

#[derive(Clone)]
pub(crate) struct Bucket(AmazonS3);

impl Bucket {
    /// Blocks, to read the system's certificates. Sends nothing.
    pub fn open(address: BucketAddress) -> Result<Bucket> {
        let BucketAddress { bucket, region, endpoint, has_path_style, keys } = address;
        super::process::cryptography();
        let mut builder = match keys {
            None => AmazonS3Builder::from_env(),
            Some(keys) => {
                let builder = AmazonS3Builder::new().with_access_key_id(keys.id);
                let builder = builder.with_secret_access_key(keys.secret);
                keys.token.into_iter().fold(builder, AmazonS3Builder::with_token)
            }
        };
        let mut options = ClientOptions::new().with_timeout(REQUEST_TIMEOUT);
        if let Some(endpoint) = endpoint {
            let endpoint = match has_path_style {
                true => endpoint,
                false => endpoint.replacen("://", &format!("://{bucket}."), 1),
            };
            options = options.with_allow_http(endpoint.starts_with("http://"));
            builder = builder.with_endpoint(checked_url(&endpoint)?);
        }
        let builder = builder
            .with_bucket_name(bucket)
            .with_region(region)
            .with_virtual_hosted_style_request(!has_path_style)
            .with_client_options(options)
            .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() });
        builder.build().map(Bucket).map_err(failure)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        match async { self.0.get(&Path::from(key)).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            bytes => bytes.map(Some).map_err(failure),
        }
    }

    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.0.put(&Path::from(key), bytes.into()).await.map(drop).map_err(failure)
    }

    /// Returns false if there is such an object already.
    pub async fn put_new(&self, key: &str, bytes: Bytes) -> Result<bool> {
        match self.0.put_opts(&Path::from(key), bytes.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            put => put.map(|_| true).map_err(failure),
        }
    }

    /// The last part of the name of each object under `prefix`, and its size.
    pub async fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let prefix = Path::from(prefix);
        let objects: Vec<_> = self.0.list(Some(&prefix)).try_collect().await.map_err(failure)?;
        let depth = prefix.parts().count() + 1;
        let own = objects.iter().filter(|object| object.location.parts().count() == depth);
        Ok(own.filter_map(|it| Some((it.location.filename()?.to_owned(), it.size))).collect())
    }

    pub async fn remove(&self, key: &str) -> Result<()> {
        match self.0.delete(&Path::from(key)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            removed => removed.map_err(failure),
        }
    }
}

/// The library takes an endpoint's being a URL for granted.
fn checked_url(endpoint: &str) -> Result<String> {
    let url = reqwest::Url::parse(endpoint).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.as_str().parse::<hyper::Uri>().is_ok()
    });
    let url = url.ok_or_else(|| Error::illegal_argument(format!("[{endpoint}] is not a URL")))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// A service's refusal may quote the request, with its key and token. Its code says enough.
fn failure(error: impl ToString) -> Error {
    let message = error.to_string();
    let Some((attempt, answer)) = message.split_once("Server returned") else {
        return ErrorKind::Io.because(message);
    };
    let between = |start, end| Some(answer.split_once(start)?.1.split_once(end)?.0);
    let parts = [between("status code: ", ':'), between("<Code>", '<')];
    let verdict = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    ErrorKind::Io.because(format!("{attempt}the service refused: {verdict}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn of_a_refusal_only_its_status_and_code_are_shown() {
        let shown = |body: &str| {
            let message =
                format!("PUT - Server returned non-2xx status code: 403 Forbidden: {body}");
            super::failure(message).reason().replace("PUT - the service refused: ", "")
        };
        assert_eq!(shown(r#"{"error": "bad token"}"#), "403 Forbidden");
        assert_eq!(shown("<Code>Denied</Code><Token>a</Token>"), "403 Forbidden, Denied");
    }
}
