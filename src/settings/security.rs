//! Who may talk to a node, and how they prove it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::given::{Given, Secret, parse_text};
use super::units::parse_bool;
use crate::error::{Error, Result};

const HTTP_TLS: &str = "xpack.security.http.ssl.";
const TRANSPORT_TLS: &str = "xpack.security.transport.ssl.";

pub(crate) const MIN_PASSWORD_CHARS: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SecuritySettings {
    enabled: Option<bool>,
    /// That of the built-in user, until it is changed.
    pub bootstrap_password: Option<Secret>,
    /// Whether it counts even after that.
    pub resets_password: bool,
    /// Patterns for the `Host` header.
    pub allowed_hosts: Vec<String>,
    pub http_tls: TlsSettings,
    pub transport_tls: TlsSettings,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TlsSettings {
    enabled: Option<bool>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    pub authorities: Vec<PathBuf>,
    pub checks_address: bool,
}

impl SecuritySettings {
    pub fn authenticates(&self) -> bool {
        self.enabled == Some(true)
    }

    pub(super) fn assign(&mut self, given: &Given) -> Result<()> {
        match given.name {
            "xpack.security.enabled" => self.enabled = Some(given.parse(parse_bool)?),
            "bootstrap.password" => self.bootstrap_password = Some(given.secret()?),
            "bootstrap.reset_password" => self.resets_password = given.parse(parse_bool)?,
            "http.allowed_hosts" => self.allowed_hosts = given.texts()?,
            "xpack.security.transport.ssl.certificate_authorities" => {
                self.transport_tls.authorities = given.texts()?;
            }
            "xpack.security.transport.ssl.verification_mode" => {
                self.transport_tls.checks_address = given.parse(parse_is_full)?;
            }
            name if let Some(key) = name.strip_prefix(HTTP_TLS) => {
                self.http_tls.assign(key, given)?;
            }
            name if let Some(key) = name.strip_prefix(TRANSPORT_TLS) => {
                self.transport_tls.assign(key, given)?;
            }
            _ => return Err(given.unknown()),
        }
        Ok(())
    }

    /// `host` is where the node listens.
    pub(super) fn check(&self, host: IpAddr) -> Result<()> {
        let SecuritySettings { bootstrap_password: password, http_tls, transport_tls, .. } = self;
        http_tls.check(HTTP_TLS)?;
        transport_tls.check(TRANSPORT_TLS)?;
        let is_exposed = !host.is_loopback() && self.enabled != Some(false);
        let problem = if transport_tls.is_on() && transport_tls.authorities.is_empty() {
            format!("TLS between nodes needs [{TRANSPORT_TLS}certificate_authorities]")
        } else if password
            .as_ref()
            .is_some_and(|it| it.reveal().chars().count() < MIN_PASSWORD_CHARS)
        {
            format!("[bootstrap.password] must have at least {MIN_PASSWORD_CHARS} characters")
        } else if password.is_some() && self.enabled.is_none() {
            // If the password alone turned it on, removing a spent one would open the node.
            "[bootstrap.password] needs [xpack.security.enabled: true]".to_owned()
        } else if self.resets_password && password.is_none() {
            "[bootstrap.reset_password] needs a [bootstrap.password]".to_owned()
        } else if is_exposed && !self.authenticates() {
            format!(
                "other machines can reach [network.host: {host}], so it needs authentication and \
                 TLS between nodes: run `keelson certs NODE_NAME` and use the settings that it \
                 prints, or set [xpack.security.enabled: false] to let anyone in"
            )
        } else if is_exposed && !transport_tls.is_on() && transport_tls.enabled.is_none() {
            format!(
                "other machines can reach [network.host: {host}], and without TLS between nodes \
                 they need no password: run `keelson certs NODE_NAME` and use the settings that it \
                 prints, or set [{TRANSPORT_TLS}enabled: false] to trust the network"
            )
        } else {
            return Ok(());
        };
        Err(Error::illegal_argument(problem))
    }
}

impl TlsSettings {
    pub fn is_on(&self) -> bool {
        let is_begun = self.certificate.is_some() || self.key.is_some();
        self.enabled.unwrap_or(is_begun || !self.authorities.is_empty())
    }

    /// The files of the certificate and its key, if TLS is on.
    pub fn identity(&self) -> Option<(&Path, &Path)> {
        self.certificate.as_deref().zip(self.key.as_deref()).filter(|_| self.is_on())
    }

    fn assign(&mut self, key: &str, given: &Given) -> Result<()> {
        match key {
            "enabled" => self.enabled = Some(given.parse(parse_bool)?),
            "certificate" => self.certificate = Some(given.parse(parse_text)?.into()),
            "key" => self.key = Some(given.parse(parse_text)?.into()),
            _ if key.starts_with("keystore") || key.starts_with("truststore") => {
                let name = given.name;
                return Err(Error::unsupported(format!("[{name}]: give it PEM files")));
            }
            _ => return Err(given.unknown()),
        }
        Ok(())
    }

    fn check(&self, prefix: &str) -> Result<()> {
        if self.is_on() && self.identity().is_none() {
            let problem = format!("TLS needs both [{prefix}certificate] and [{prefix}key]");
            return Err(Error::illegal_argument(problem));
        }
        Ok(())
    }
}

fn parse_is_full(text: &str) -> Result<bool> {
    match text {
        "certificate" => Ok(false),
        "full" => Ok(true),
        _ => Err(Error::illegal_argument("only [certificate] and [full] are allowed")),
    }
}

#[cfg(test)]
mod tests {
    use crate::settings::NodeSettings;

    const EXPOSED: &str = "network.host=10.0.0.1";
    const PASSWORD: &str = "bootstrap.password=hunter-2";
    const ENABLED: &str = "xpack.security.enabled=true";
    const TLS: [&str; 3] = [
        "xpack.security.transport.ssl.certificate=a.crt",
        "xpack.security.transport.ssl.key=a.key",
        "xpack.security.transport.ssl.certificate_authorities=ca.crt",
    ];

    #[test]
    fn beyond_loopback_each_protection_is_set_up_or_turned_off_by_name() {
        let read = |pairs: &[&[&str]]| NodeSettings::from_pairs(pairs.concat());
        for lacking in [&[][..], &TLS, &[ENABLED], &[ENABLED, PASSWORD]] {
            let refusal = read(&[&[EXPOSED], lacking]).unwrap_err();
            assert!(refusal.reason().contains("keelson certs"), "{refusal}");
            read(&[lacking]).unwrap();
        }
        read(&[&[EXPOSED, ENABLED], &TLS]).unwrap();
        read(&[&[EXPOSED, ENABLED, "xpack.security.transport.ssl.enabled=false"]]).unwrap();
        read(&[&[EXPOSED, "xpack.security.enabled=false"]]).unwrap();
        assert!(read(&[&[PASSWORD]]).unwrap_err().reason().contains("xpack.security.enabled"));
        for half in [&TLS[..1], &TLS[..2], &TLS[2..]] {
            assert!(read(&[half]).unwrap_err().reason().starts_with("TLS"));
        }
    }

    #[test]
    fn no_mistake_shows_a_secret() {
        for (yaml, pair) in [
            (PASSWORD, "node.name=a"),
            ("bootstrap.password: [hunter-2, b]", "node.name=a"),
            ("bootstrap: [password: hunter-2]", "node.name=a"),
            ("bootstrap.password: !!int hunter-2", "node.name=a"),
            ("", "bootstrap.password=${hunter-2}"),
            ("", "bootstrap.password:hunter-2"),
            ("", "bootstrap.pasword=hunter-2"),
            ("", "s3.client.default.secret_key=hunter-2\u{7}"),
        ] {
            let refusal = NodeSettings::from_yaml_and_pairs(yaml, [pair]).unwrap_err();
            assert!(!refusal.to_string().contains("hunter"), "{refusal}");
        }
        let settings = NodeSettings::from_pairs([ENABLED, PASSWORD]).unwrap();
        assert!(!format!("{settings:?}").contains("hunter"));
    }
}
