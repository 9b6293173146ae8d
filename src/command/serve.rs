//! Reads the settings, and runs one node until it is told to stop.

use std::path::PathBuf;

use keelson::process::{self, StopSignals};
use keelson::{Node, Settings};

use super::{Result, logging};

pub const SETTINGS_HELP: &str = "\
Settings:
  path.data                         The data folder [default: data]
  path.repo                         Folders that may hold snapshot repositories
  network.host                      The IP address to listen on [default: 127.0.0.1]
  network.publish_host              The IP address that other nodes use [default: network.host]
  http.port                         The REST API's port; 0 takes a free one [default: 9200]
  transport.port                    The port for other nodes; 0 takes a free one [default: 9300]
  node.name                         [default: the start of the node's id]
  node.roles                        Any of master, voting_only and data [default: master,data]
  node.attr.<name>                  A label for this node
  cluster.name                      [default: keelson]
  cluster.initial_master_nodes      The names of the nodes that found a new cluster
  discovery.seed_hosts              Other nodes' transport addresses, as host or host:port
  discovery.type                    single-node or multi-node
  action.destructive_requires_name  Refuse to delete indices by wildcard [default: true]
  xpack.security.enabled            Whether requests need credentials
  bootstrap.password                The first password of the user elastic
  xpack.security.*                  TLS: `keelson certs` prints these
  http.allowed_hosts                More names for the Host header, such as a proxy's
  s3.client.<name>.*                access_key, secret_key, endpoint and region, for snapshots";

#[derive(clap::Args)]
pub struct Arguments {
    /// A setting, which overrides the file's; may be repeated
    #[arg(short = 'E', value_name = "NAME=VALUE")]
    settings: Vec<String>,

    /// A YAML file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    log: logging::Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let yaml = match &arguments.config {
        Some(path) => process::read_text(path).map_err(|error| {
            format!("cannot read the settings file [{}]: {error}", path.display())
        })?,
        None => String::new(),
    };
    let settings = Settings::from_yaml_and_pairs(&yaml, &arguments.settings)?;
    arguments.log.start();
    process::run(serve(settings))?
}

async fn serve(settings: Settings) -> Result<()> {
    let mut signals = StopSignals::catch()?;
    let node = Node::start(settings).await?;
    signals.next().await;
    tokio::select! {
        () = node.stop() => Ok(()),
        () = signals.next() => Err("stopped at once on a second signal; the next start recovers".into()),
    }
}
