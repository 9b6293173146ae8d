//! How a node finds its cluster, or founds it.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::units::parse_integer;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DiscoverySettings {
    /// Such a node admits no other.
    pub single_node: bool,
    pub seed_hosts: Option<Vec<SeedHost>>,
    /// The names of the nodes that found the cluster. Without effect once there is one.
    pub founders: Option<BTreeSet<String>>,
}

impl DiscoverySettings {
    /// Whether a new node founds a cluster of one, without looking for others.
    pub fn starts_alone(&self) -> bool {
        self.single_node || (self.seed_hosts.is_none() && self.founders.is_none())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SeedHost {
    /// A name or an IP address.
    pub host: String,
    /// Without one, it is this node's own transport port.
    pub port: Option<u16>,
}

impl SeedHost {
    pub async fn resolve(&self, default_port: u16, patience: Duration) -> Result<Vec<SocketAddr>> {
        let (host, port) = (self.host.as_str(), self.port.unwrap_or(default_port));
        let problem = match clock::timeout(patience, tokio::net::lookup_host((host, port))).await {
            Ok(Ok(addresses)) => return Ok(addresses.collect()),
            Ok(Err(error)) => format!("cannot resolve [{host}]: {error}"),
            Err(_) => format!("cannot resolve [{host}] in time"),
        };
        Err(ErrorKind::NodeUnreachable.because(problem))
    }
}

impl fmt::Display for SeedHost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SeedHost { host, port } = self;
        match port {
            None => formatter.write_str(host),
            Some(port) if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            Some(port) => write!(formatter, "{host}:{port}"),
        }
    }
}

pub(super) fn parse_seed_hosts(items: &[&str]) -> Result<Vec<SeedHost>> {
    items.iter().map(|item| parse_seed_host(item)).collect()
}

fn parse_seed_host(text: &str) -> Result<SeedHost> {
    if let Ok(address) = text.parse::<SocketAddr>() {
        return Ok(SeedHost { host: address.ip().to_string(), port: Some(address.port()) });
    }
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(SeedHost { host: address.to_string(), port: None });
    }
    let (host, port) = text.split_once(':').map_or((text, None), |(host, port)| (host, Some(port)));
    let is_name =
        host.chars().all(|symbol| symbol.is_ascii_alphanumeric() || "-._".contains(symbol));
    match port.map(|port| parse_integer(port, 1..=u16::MAX)).transpose() {
        Ok(port) if is_name && !host.is_empty() => Ok(SeedHost { host: host.to_owned(), port }),
        _ => Err(Error::illegal_argument(format!("[{text}] is neither host nor host:port"))),
    }
}

pub(super) fn parse_founders(items: &[&str]) -> Result<BTreeSet<String>> {
    let names: BTreeSet<String> = items.iter().map(|name| (*name).to_owned()).collect();
    if names.len() < items.len() {
        return Err(Error::illegal_argument("it names a node twice"));
    }
    Ok(names)
}

pub(super) fn parse_is_single_node(text: &str) -> Result<bool> {
    match text {
        "single-node" => Ok(true),
        "multi-node" => Ok(false),
        _ => Err(Error::illegal_argument("only [single-node] and [multi-node] are allowed")),
    }
}
