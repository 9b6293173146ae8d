//! A node, put together from its parts.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::net::TcpListener;

use crate::action::Context;
use crate::cluster::{Cluster, ClusterSetup, NodeInfo};
use crate::data_folder::DataFolder;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Background, Disk, DiskLock, Fact, Folder, OsDisk, Pools, observe, random};
use crate::repository::Repositories;
use crate::rest::{self, HttpServer};
use crate::settings::{Fullness, NodeSettings};
use crate::tls::Tls;
use crate::transport::{Identity, Transport};

/// How long a stop waits for the requests in progress.
const STOP_PATIENCE: Duration = Duration::from_secs(10);
/// Before the node leaves. A request for a shard that has no other copy can finish only then.
const EARLY_PATIENCE: Duration = Duration::from_millis(500);
const DEFAULT_NAME_LENGTH: usize = 7;

/// A running node. Dropping it is like a crash, which loses nothing that was acknowledged.
pub struct Node {
    http: HttpServer,
    cluster: Arc<Cluster>,
    transport: Arc<Transport>,
    background: Background,
    _lock: DiskLock,
}

impl Node {
    /// Returns once the node listens. Requests wait while it joins its cluster and opens its shards.
    pub async fn start(settings: NodeSettings) -> Result<Node, Error> {
        Node::start_on(settings, Arc::new(OsDisk)).await
    }

    /// A future is compiled in the crate that polls it. Without the box, that would be half the node
    /// in each build of the caller.
    #[doc(hidden)]
    pub fn start_on(
        settings: NodeSettings,
        disk: Arc<dyn Disk>,
    ) -> BoxFuture<'static, Result<Node, Error>> {
        Box::pin(Node::assemble(settings, disk))
    }

    async fn assemble(settings: NodeSettings, disk: Arc<dyn Disk>) -> Result<Node> {
        let pools = Pools::new(settings.search_queue_size);
        let (root, files) = (Folder::new(disk.clone(), &settings.data_path), Folder::new(disk, ""));
        let (http_tls, transport_tls) = load_tls(&settings, &files, &pools).await?;
        let data = pools.disk.run(move || DataFolder::open(&root)).await?;
        observe(|| Fact::Started { node_id: data.node.to_string() });
        let (http, http_address) = listen(&settings, "http.port", settings.http_port).await?;
        let (peers, transport_address) =
            listen(&settings, "transport.port", settings.transport_port).await?;

        let default_name = || data.node.as_str().chars().take(DEFAULT_NAME_LENGTH).collect();
        let name = settings.node_name.clone().unwrap_or_else(default_name);
        let transport = Arc::new(Transport::new(
            Identity {
                node: data.node.clone(),
                name: name.clone(),
                cluster_name: settings.cluster_name.clone(),
                address: transport_address,
            },
            transport_tls,
        ));
        let setup = ClusterSetup {
            local: NodeInfo {
                name: name.clone(),
                incarnation: random::uuid(),
                transport_address,
                http_address,
                roles: settings.roles,
                attributes: settings.attributes.clone(),
                fullness: Fullness::Roomy,
            },
            discovery: settings.discovery.clone(),
            transport: transport.clone(),
            pools: pools.clone(),
            repositories: Repositories::new(&settings, files, pools.snapshot.clone()),
            state_folder: data.cluster,
            indices_folder: data.indices,
        };
        let cluster = Cluster::start(setup).await?;
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            name,
            id = %data.node,
            data = &*settings.data_path.to_string_lossy(),
            http = %http_address,
            transport = %transport_address,
            "started"
        );

        let background = Background::default();
        let settings = Arc::new(settings);
        let context =
            Context::new(cluster.clone(), transport.clone(), pools, settings, background.clone());
        transport.serve(peers);
        Ok(Node {
            http: rest::serve(http, http_tls, context),
            cluster,
            transport,
            background,
            _lock: data.lock,
        })
    }

    /// Hands over to the other nodes, lets the requests in progress finish, flushes and closes the
    /// shards, and frees the data folder.
    pub async fn stop(self) {
        tracing::info!("stopping");
        self.http.drain(EARLY_PATIENCE).await;
        self.cluster.leave().await;
        tokio::select! {
            biased;
            () = self.http.drain(STOP_PATIENCE) => {}
            () = self.cluster.wait_until_abandoned() => {}
        }
        self.http.stop().await;
        self.background.stop().await;
        self.cluster.stop().await;
        self.transport.stop().await;
        tracing::info!("stopped");
    }
}

impl Drop for Node {
    /// Tasks and handlers hold the parts that own them, so nothing would be freed without this.
    fn drop(&mut self) {
        self.background.cancel();
        self.cluster.cancel();
        self.transport.close();
    }
}

/// For clients, and between nodes.
async fn load_tls(settings: &NodeSettings, files: &Folder, pools: &Pools) -> Result<(Tls, Tls)> {
    let (security, files) = (settings.security.clone(), files.clone());
    if security.authenticates() && !security.http_tls.is_on() && !settings.host.is_loopback() {
        tracing::warn!("without [xpack.security.http.ssl], passwords cross the network as text");
    }
    let load = move || {
        Ok((Tls::load(&files, &security.http_tls)?, Tls::load(&files, &security.transport_tls)?))
    };
    pools.disk.run(load).await
}

/// Also returns the address that others should use.
async fn listen(
    settings: &NodeSettings,
    setting: &str,
    port: u16,
) -> Result<(TcpListener, SocketAddr)> {
    let address = SocketAddr::new(settings.host, port);
    let listener = TcpListener::bind(address).await.map_err(|error| {
        ErrorKind::Io.because(format!(
            "cannot listen on {address}, as set by [network.host] and [{setting}]: {error}"
        ))
    })?;
    let published = SocketAddr::new(settings.published_host(), listener.local_addr()?.port());
    Ok((listener, published))
}
