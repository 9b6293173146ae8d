//! The settings of a node, fixed for as long as it runs.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use super::discovery::{self, DiscoverySettings};
use super::given::{Given, parse_text};
use super::units::{parse_bool, parse_bytes, parse_integer};
use super::yaml::{self, Lists};
use super::{Roles, S3Client, SecuritySettings};
use crate::error::{Error, Result};

/// How a node is set up. The default serves HTTP on 127.0.0.1:9200 and keeps its data in `./data`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeSettings {
    pub(crate) data_path: PathBuf,
    /// The folders that may hold repositories.
    pub(crate) repository_paths: Vec<PathBuf>,
    pub(crate) s3_clients: BTreeMap<String, S3Client>,
    pub(crate) security: SecuritySettings,
    pub(crate) host: IpAddr,
    /// Where other nodes reach this one, if not at `host`.
    pub(crate) publish_host: Option<IpAddr>,
    pub(crate) http_port: u16,
    pub(crate) transport_port: u16,
    /// Without one, the node is named after its id.
    pub(crate) node_name: Option<String>,
    pub(crate) roles: Roles,
    pub(crate) attributes: BTreeMap<String, String>,
    pub(crate) cluster_name: String,
    pub(crate) discovery: DiscoverySettings,
    /// Whether indices must be named one by one to be deleted.
    pub(crate) destructive_requires_name: bool,
    pub(crate) request_cache_bytes: usize,
    /// How many jobs may wait for a search pool.
    pub(crate) search_queue_size: usize,
}

impl Default for NodeSettings {
    fn default() -> NodeSettings {
        NodeSettings {
            data_path: PathBuf::from("data"),
            repository_paths: Vec::new(),
            s3_clients: BTreeMap::new(),
            security: SecuritySettings::default(),
            host: Ipv4Addr::LOCALHOST.into(),
            publish_host: None,
            http_port: 9200,
            transport_port: 9300,
            node_name: None,
            roles: Roles::default(),
            attributes: BTreeMap::new(),
            cluster_name: "keelson".to_owned(),
            discovery: DiscoverySettings::default(),
            destructive_requires_name: true,
            request_cache_bytes: 32 << 20,
            search_queue_size: 1000,
        }
    }
}

impl NodeSettings {
    /// Settings from `name=value` pairs.
    pub fn from_pairs(pairs: impl IntoIterator<Item: AsRef<str>>) -> Result<NodeSettings> {
        NodeSettings::from_yaml_and_pairs("", pairs)
    }

    /// Settings from the text of a YAML file, and from `name=value` pairs that override it.
    pub fn from_yaml_and_pairs(
        yaml: &str,
        pairs: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<NodeSettings> {
        let read = || {
            let mut lists = yaml::read(yaml)?;
            lists.extend(read_pairs(pairs)?);
            let mut settings = NodeSettings::default();
            lists.iter().try_for_each(|(name, values)| settings.assign(name, values))?;
            settings.check_discovery()?;
            settings.security.check(settings.host)?;
            Ok(settings)
        };
        read().map_err(on_one_line)
    }

    fn check_discovery(&self) -> Result<()> {
        let discovery = &self.discovery;
        let problem = if discovery.single_node && discovery.founders.is_some() {
            "[cluster.initial_master_nodes] is not allowed with [discovery.type: single-node]"
        } else if discovery.starts_alone() && !self.roles.may_stay_master() {
            "with these [node.roles] a node cannot be master, so it needs [discovery.seed_hosts]"
        } else if !discovery.starts_alone() && self.published_host().is_unspecified() {
            "other nodes need an address for this one: set [network.publish_host] to one of its own"
        } else {
            return Ok(());
        };
        Err(Error::illegal_argument(problem))
    }

    pub(crate) fn published_host(&self) -> IpAddr {
        self.publish_host.unwrap_or(self.host)
    }

    fn assign(&mut self, name: &str, values: &[String]) -> Result<()> {
        let given = Given { name, values };
        match name {
            "path.data" => self.data_path = given.parse(parse_text)?.into(),
            "path.repo" => self.repository_paths = given.texts()?,
            "network.host" => self.host = given.parse(parse_host)?,
            "network.publish_host" => self.publish_host = Some(given.parse(parse_host)?),
            "http.port" => self.http_port = given.parse(parse_port)?,
            "transport.port" => self.transport_port = given.parse(parse_port)?,
            "node.name" => self.node_name = Some(given.parse(parse_text)?),
            "node.roles" => self.roles = given.parse_list(Roles::parse)?,
            "cluster.name" => self.cluster_name = given.parse(parse_cluster_name)?,
            "discovery.type" => {
                self.discovery.single_node = given.parse(discovery::parse_is_single_node)?;
            }
            "discovery.seed_hosts" => {
                self.discovery.seed_hosts = Some(given.parse_list(discovery::parse_seed_hosts)?);
            }
            "cluster.initial_master_nodes" | "cluster.initial_cluster_manager_nodes" => {
                self.discovery.founders = Some(given.parse_list(discovery::parse_founders)?);
            }
            "action.destructive_requires_name" => {
                self.destructive_requires_name = given.parse(parse_bool)?;
            }
            "indices.requests.cache.size" => {
                self.request_cache_bytes = given.parse(parse_bytes)? as usize;
            }
            "thread_pool.search.queue_size" => {
                self.search_queue_size = given.parse(|text| parse_integer(text, 0..=1_000_000))?;
            }
            _ if let Some(key) = name.strip_prefix("node.attr.").filter(|key| !key.is_empty()) => {
                self.attributes.insert(key.to_owned(), given.parse(parse_text)?);
            }
            _ if let Some((client, key)) =
                name.strip_prefix("s3.client.").and_then(|rest| rest.split_once('.')) =>
            {
                self.s3_clients.entry(client.to_owned()).or_default().assign(key, &given)?;
            }
            _ => self.security.assign(&given)?,
        }
        Ok(())
    }
}

fn read_pairs(pairs: impl IntoIterator<Item: AsRef<str>>) -> Result<Lists> {
    let mut lists = Lists::new();
    for pair in pairs {
        let pair = pair.as_ref();
        let Some((name, text)) = pair.split_once('=') else {
            // The rest may be a password.
            let name = pair.split([':', ' ']).next().unwrap_or(pair);
            return Err(Error::illegal_argument(format!("setting [{name}] is not name=value")));
        };
        if lists.insert(name.trim().to_owned(), vec![text.trim().to_owned()]).is_some() {
            return Err(Error::illegal_argument(format!("setting [{name}] is given twice")));
        }
    }
    Ok(lists)
}

/// A message quotes what the user wrote, which may hold line breaks.
fn on_one_line(error: Error) -> Error {
    error.kind().because(error.reason().replace(char::is_control, " "))
}

fn parse_cluster_name(text: &str) -> Result<String> {
    if text.contains(':') {
        return Err(Error::illegal_argument("it must not contain ':'"));
    }
    parse_text(text)
}

fn parse_host(text: &str) -> Result<IpAddr> {
    if matches!(text, "localhost" | "_local_") {
        return Ok(Ipv4Addr::LOCALHOST.into());
    }
    let address = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    address
        .parse()
        .map_err(|_| Error::illegal_argument("it must be an IP address, [localhost] or [_local_]"))
}

fn parse_port(text: &str) -> Result<u16> {
    parse_integer(text, 0..=u16::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(yaml: &str, pairs: &[&str]) -> Result<NodeSettings> {
        NodeSettings::from_yaml_and_pairs(yaml, pairs)
    }

    #[test]
    fn pairs_override_a_file_as_windows_saves_it() {
        let yaml = "\u{feff}# mine\r\nhttp.port: 1\r\n\r\nnode:\r\n  name: a # first\r\n  \
                    attr.os: 1.10\r\npath: {data: [/d], repo: [/a, /b]}";
        let pairs =
            ["http.port=2", "node.name=a", "node.attr.os=1.10", "path.data=/d", "path.repo=/a,/b"];
        let settings = read(yaml, &["http.port=2"]).unwrap();
        assert_eq!(settings, NodeSettings::from_pairs(pairs).unwrap());
        assert_eq!((settings.http_port, settings.attributes["os"].as_str()), (2, "1.10"));
    }

    #[test]
    fn a_file_without_settings_gives_the_defaults() {
        for yaml in ["", "\u{feff}", "\r\n", "# nothing\n", "---\n"] {
            assert_eq!(read(yaml, &[]), Ok(NodeSettings::default()), "{yaml:?}");
        }
    }

    #[test]
    fn a_list_may_be_yaml_or_text_with_commas() {
        let yaml = "discovery.seed_hosts: [a.example, '10.0.0.1:9301', '[::1]:9302']\n\
                    cluster.initial_master_nodes: [a, b]\nnode.roles: []";
        let pairs = [
            "discovery.seed_hosts=a.example, 10.0.0.1:9301,[::1]:9302",
            "cluster.initial_cluster_manager_nodes=[b, a]",
            "node.roles=",
        ];
        let settings = read(yaml, &[]).unwrap();
        assert_eq!(settings, read("", &pairs).unwrap());
        assert!(settings.roles.names().is_empty());
        let seeds = settings.discovery.seed_hosts.unwrap();
        let seeds: Vec<_> = seeds.iter().map(|seed| (seed.host.as_str(), seed.port)).collect();
        assert_eq!(seeds, [("a.example", None), ("10.0.0.1", Some(9301)), ("::1", Some(9302))]);
    }

    #[test]
    fn a_mistake_is_named_on_one_line() {
        let cases: [(&str, &[&str], &str); 16] = [
            ("", &["discovery.seed_hosts=http://a:9300"], "neither host nor host:port"),
            ("", &["node.roles=voting_only"], "needs the role [master]"),
            ("", &["node.roles=data"], "needs [discovery.seed_hosts]"),
            ("network.host: 0.0.0.0", &["discovery.seed_hosts=a"], "[network.publish_host]"),
            ("", &["http.prot=1"], "unknown setting [http.prot]"),
            ("", &["http.port"], "[http.port] is not name=value"),
            ("", &["http.port=1", "http.port=2"], "[http.port] is given twice"),
            ("", &["http.port=65536"], "[65536] for setting [http.port]"),
            ("", &["network.host=a\nb"], "[network.host]"),
            ("", &["discovery.type=zen"], "[discovery.type]"),
            ("path.data: ${HOME}/data", &[], "placeholders"),
            ("path.data: [a, b]", &[], "[path.data] takes exactly one value"),
            ("path.data:", &[], "[path.data] has no value"),
            ("node.name: a\nnode: {name: b}", &[], "[node.name] is given twice"),
            ("node.name: a\nnode.name: b", &[], "node.name"),
            ("node.name=a", &[], "`name: value`"),
        ];
        for (yaml, pairs, fragment) in cases {
            let message = read(yaml, pairs).unwrap_err().to_string();
            assert!(message.contains(fragment) && !message.contains('\n'), "{message}");
        }
    }
}
