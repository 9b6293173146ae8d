//! Reaching the node, and telling it who asks.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use keelson::process;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::WithBody;
use ureq::{Agent, RequestBuilder};

use super::Result;

/// Not flags, which other users of the machine can see.
const PASSWORD: &str = "KEELSON_PASSWORD";
const API_KEY: &str = "KEELSON_API_KEY";

#[derive(clap::Args)]
#[group(id = "connection")]
pub struct Options {
    /// Of any node
    #[arg(long, default_value = "http://127.0.0.1:9200")]
    url: String,

    /// Log in with the password in KEELSON_PASSWORD. Or set KEELSON_API_KEY to an encoded key
    #[arg(long, value_name = "NAME")]
    user: Option<String>,

    /// The authority of the node's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
}

pub struct Connection {
    agent: Agent,
    url: String,
    authorization: Option<String>,
}

impl Connection {
    /// `patience` is for each answer.
    pub fn new(options: &Options, patience: Duration) -> Result<Connection> {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(process::cryptography())
            .root_certs(options.authorities()?);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .tls_config(tls.build())
            .timeout_global(Some(patience));
        let url = options.url.trim_end_matches('/').to_owned();
        Ok(Connection {
            agent: config.build().into(),
            url,
            authorization: options.authorization()?,
        })
    }

    pub fn post(&self, path: &str) -> RequestBuilder<WithBody> {
        let request = self.agent.post(format!("{}{path}", self.url));
        self.authorization.iter().fold(request, |request, it| request.header("authorization", it))
    }
}

impl Options {
    fn authorization(&self) -> Result<Option<String>> {
        let Some(user) = &self.user else {
            return Ok(env::var(API_KEY).ok().map(|key| format!("ApiKey {}", key.trim())));
        };
        let password =
            env::var(PASSWORD).map_err(|_| format!("--user needs {PASSWORD} to be set"))?;
        Ok(Some(format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))))
    }

    fn authorities(&self) -> Result<RootCerts> {
        let Some(path) = &self.cacert else { return Ok(RootCerts::PlatformVerifier) };
        let text = process::read_text(path)
            .map_err(|error| format!("cannot read [{}]: {error}", path.display()))?;
        let items = parse_pem(text.trim_start_matches('\u{feff}').as_bytes()).flatten();
        let found = Vec::from_iter(items.filter_map(|item| match item {
            PemItem::Certificate(certificate) => Some(certificate),
            _ => None,
        }));
        if found.is_empty() {
            return Err(format!("[{}] holds no certificate in PEM format", path.display()).into());
        }
        Ok(RootCerts::new_with_certs(&found))
    }
}
