//! How a node reaches an S3 service. Keys are settings of the node, so that neither the cluster
//! state nor a response ever holds them.

use super::Texts;
use super::given::{Given, Secret, parse_text};
use super::units::parse_bool;
use crate::error::{Error, Result};
use crate::platform::{BucketAddress, BucketKeys};

const DEFAULT_REGION: &str = "us-east-1";

/// All that is under `s3.client.NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct S3Client {
    access_key: Option<Secret>,
    secret_key: Option<Secret>,
    session_token: Option<Secret>,
    uses_environment: bool,
    endpoint: Option<String>,
    region: Option<String>,
    is_plain_http: bool,
    has_path_style: Option<bool>,
}

impl S3Client {
    /// Those that a repository may set for itself.
    pub const OVERRIDES: [&str; 4] = ["endpoint", "region", "protocol", "path_style_access"];

    pub(super) fn assign(&mut self, key: &str, given: &Given) -> Result<()> {
        match key {
            "access_key" => self.access_key = Some(given.secret()?),
            "secret_key" => self.secret_key = Some(given.secret()?),
            "session_token" => self.session_token = Some(given.secret()?),
            "use_environment" => self.uses_environment = given.parse(parse_bool)?,
            "endpoint" => {
                let endpoint = given.secret()?.reveal().to_owned();
                if endpoint.contains('@') {
                    let name = given.name;
                    return Err(Error::illegal_argument(format!("[{name}] must hold no password")));
                }
                self.endpoint = Some(endpoint);
            }
            "region" => self.region = Some(given.parse(parse_text)?),
            "protocol" => self.is_plain_http = given.parse(parse_is_plain_http)?,
            "path_style_access" => self.has_path_style = Some(given.parse(parse_bool)?),
            _ => return Err(given.unknown()),
        }
        Ok(())
    }

    /// Its credentials go only where the node's settings say. `name` is this client's.
    pub fn check_overrides(&self, name: &str, overrides: &Texts) -> Result<()> {
        if self.endpoint.is_some()
            && ["endpoint", "protocol"].iter().any(|it| overrides.contains_key(*it))
        {
            return Err(Error::illegal_argument(format!(
                "[s3.client.{name}.endpoint] is set, so a repository can have no other [endpoint] \
                 or [protocol]"
            )));
        }
        Ok(())
    }

    /// `name` is one of [`S3Client::OVERRIDES`].
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        self.assign(name, &Given { name, values: &[text.to_owned()] })
    }

    /// `name` is this client's.
    pub fn address_of(&self, name: &str, bucket: &str) -> Result<BucketAddress> {
        let reveal = |secret: &Option<Secret>| Some(secret.as_ref()?.reveal().to_owned());
        let keys = match (reveal(&self.access_key), reveal(&self.secret_key)) {
            (Some(id), Some(secret)) => {
                Some(BucketKeys { id, secret, token: reveal(&self.session_token) })
            }
            (None, None) if self.uses_environment => None,
            _ => {
                return Err(Error::illegal_argument(format!(
                    "a node needs [s3.client.{name}.access_key] and [s3.client.{name}.secret_key] \
                     in its settings, or else [s3.client.{name}.use_environment]"
                )));
            }
        };
        let scheme = if self.is_plain_http { "http" } else { "https" };
        let endpoint = self.endpoint.as_ref().map(|given| match given.contains("://") {
            true => given.clone(),
            false => format!("{scheme}://{given}"),
        });
        Ok(BucketAddress {
            bucket: bucket.to_owned(),
            region: self.region.as_deref().unwrap_or(DEFAULT_REGION).to_owned(),
            // Few services but Amazon's have a host name for each bucket.
            has_path_style: self.has_path_style.unwrap_or(endpoint.is_some()),
            endpoint,
            keys,
        })
    }
}

fn parse_is_plain_http(text: &str) -> Result<bool> {
    match text {
        "http" => Ok(true),
        "https" => Ok(false),
        _ => Err(Error::illegal_argument("only [http] and [https] are allowed")),
    }
}
