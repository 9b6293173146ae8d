//! The start of a connection, where two nodes find out whether they belong together.
//!
//! ```text
//! magic (8 bytes) | protocol version (u32) | a frame with a Hello
//! ```
//!
//! The caller sends this first. The other node answers in kind even if it is going to refuse, so
//! both come to the same verdict and both can log the reason.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::frame::{self, Frame, Kind};
use super::{Endpoint, Identity, Lane, NodeId, codec};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{self, Socket, clock};
use crate::tls::{self, Channel};

const MAGIC: &[u8; 8] = b"KEELSON\n";
/// What a node with TLS says in its place, to one without.
const TLS_REQUIRED: &[u8; 8] = b"USE TLS\n";
/// Rises with any change to frames or messages that an older release would misread.
pub(super) const VERSION: u32 = 1;
const MAX_HELLO_BYTES: usize = 4 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);

const HTTP_STARTS: [&[u8]; 8] =
    [b"GET ", b"PUT ", b"POST ", b"HEAD ", b"DELETE ", b"OPTIONS ", b"PATCH ", b"HTTP/"];
const HTTP_REFUSAL: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\
    content-type: text/plain\r\ncontent-length: 49\r\n\r\n\
    This port is for nodes. Clients use [http.port].\n";

#[derive(Serialize, Deserialize)]
struct Hello {
    identity: Identity,
    cluster_uuid: Option<Arc<str>>,
    /// The node that the caller is looking for, unless any will do.
    meant: Option<NodeId>,
    lane: Lane,
}

/// Connects to `address`, and returns who is there.
pub(super) async fn open(
    endpoint: &Endpoint,
    address: SocketAddr,
    meant: Option<&NodeId>,
    lane: Lane,
) -> Result<(Channel, Identity)> {
    let ours = Hello { meant: meant.cloned(), lane, ..Hello::of(endpoint) };
    let handshake = async {
        let socket = platform::connect(address).await?;
        let mut stream = endpoint.tls.connect(socket, address.ip()).await?;
        ours.write(&mut stream).await?;
        read_magic(&mut stream).await?;
        let theirs = Hello::read(&mut stream).await?;
        check(&ours, &theirs)?;
        Ok((stream, theirs.identity))
    };
    let (stream, identity) = in_time(handshake).await.inspect_err(|error| {
        // A node that is merely down is for failure detection to report.
        if error.kind() != ErrorKind::Io {
            endpoint.complaints.warn("cannot connect to a node", address, error);
        }
    })?;
    if lane != Lane::Visit {
        endpoint.peers.confirm(&identity.node, address);
    }
    Ok((stream, identity))
}

/// Returns who has connected, and for which lane.
pub(super) async fn answer(
    endpoint: &Endpoint,
    socket: Socket,
) -> Result<(Channel, Identity, Lane)> {
    let handshake = async {
        let mut stream = endpoint.tls.accept(socket, TLS_REQUIRED).await?;
        if let Err(error) = read_magic(&mut stream).await {
            if error == speaks_http() {
                refuse_http(&mut stream).await?;
            }
            return Err(error);
        }
        let theirs = Hello::read(&mut stream).await;
        let ours = Hello::of(endpoint);
        ours.write(&mut stream).await?;
        let theirs = theirs?;
        check(&theirs, &ours)?;
        Ok((stream, theirs))
    };
    let (stream, Hello { identity, lane, .. }) = in_time(handshake).await?;
    if lane != Lane::Visit {
        endpoint.peers.confirm(&identity.node, identity.address);
    }
    Ok((stream, identity, lane))
}

impl Hello {
    fn of(endpoint: &Endpoint) -> Hello {
        Hello {
            identity: endpoint.identity.clone(),
            cluster_uuid: endpoint.cluster_uuid.borrow().clone(),
            meant: None,
            lane: Lane::Control,
        }
    }

    async fn write(&self, stream: &mut Channel) -> Result<()> {
        let mut bytes = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
        let frame = Frame { kind: Kind::Hello, call: 0, payload: codec::encode_plain(self) };
        frame.write(&mut bytes).await?;
        stream.write_all(&bytes).await?;
        Ok(stream.flush().await?)
    }

    /// Reads what follows the magic.
    async fn read(stream: &mut Channel) -> Result<Hello> {
        let mut version = [0; 4];
        frame::read_exact(stream, &mut version).await?;
        let version = u32::from_le_bytes(version);
        if version != VERSION {
            return Err(refusal(format!(
                "it speaks version {version} of the transport protocol, and this node version {VERSION}"
            )));
        }
        let frame = Frame::read(stream, MAX_HELLO_BYTES, &AtomicBool::default()).await?;
        if frame.kind != Kind::Hello {
            return Err(frame.out_of_place());
        }
        codec::decode(&frame.payload.bytes)
    }
}

fn check(caller: &Hello, called: &Hello) -> Result<()> {
    if caller.lane == Lane::Visit {
        return Ok(());
    }
    let (one, other) = (&caller.identity, &called.identity);
    if one.cluster_name != other.cluster_name {
        return Err(refusal(format!(
            "node [{}] has the [cluster.name] [{}], but node [{}] has [{}]",
            one.name, one.cluster_name, other.name, other.cluster_name
        )));
    }
    check_cluster_uuids(
        (&one.name, caller.cluster_uuid.as_deref()),
        (&other.name, called.cluster_uuid.as_deref()),
    )?;
    if one.node == other.node && one != other {
        return Err(refusal(format!(
            "nodes [{}] and [{}] both have the id [{}]: one's data folder is a copy of the other's",
            one.name, other.name, one.node
        )));
    }
    match &caller.meant {
        Some(meant) if *meant != other.node => Err(refusal(format!(
            "node [{}] is looking for the node with the id [{meant}], but node [{}] has the id [{}]",
            one.name, other.name, other.node
        ))),
        _ => Ok(()),
    }
}

/// Takes two nodes' names and cluster UUIDs. A node that has none yet may talk to any cluster.
pub(super) fn check_cluster_uuids(
    one: (&str, Option<&str>),
    other: (&str, Option<&str>),
) -> Result<()> {
    match (one, other) {
        ((name, Some(uuid)), (other_name, Some(other_uuid))) if uuid != other_uuid => {
            Err(refusal(format!(
                "node [{name}] belongs to the cluster with the UUID [{uuid}], but node \
                 [{other_name}] to [{other_uuid}]: they were formed apart and cannot be merged"
            )))
        }
        _ => Ok(()),
    }
}

async fn read_magic(stream: &mut Channel) -> Result<()> {
    let mut magic = [0; MAGIC.len()];
    frame::read_exact(stream, &mut magic).await?;
    if HTTP_STARTS.iter().any(|start| magic.starts_with(start)) {
        return Err(speaks_http());
    }
    if magic == *TLS_REQUIRED || magic[0] == tls::HANDSHAKE_RECORD {
        return Err(refusal("it uses TLS between nodes, and this node does not"));
    }
    if magic != *MAGIC {
        return Err(refusal("it is not a Keelson node"));
    }
    Ok(())
}

async fn refuse_http(stream: &mut Channel) -> Result<()> {
    // Closing with bytes unread resets the connection, and the client might not see the answer.
    stream.read_buf(&mut Vec::with_capacity(MAX_HELLO_BYTES)).await?;
    stream.write_all(HTTP_REFUSAL).await?;
    Ok(stream.flush().await?)
}

async fn in_time<T>(handshake: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = clock::timeout(TIMEOUT, handshake).await;
    outcome.map_err(|_| refusal(format!("it did not finish the handshake within {TIMEOUT:?}")))?
}

fn speaks_http() -> Error {
    refusal("it speaks HTTP: [http.port] is for clients, and [transport.port] for nodes")
}

fn refusal(reason: impl Into<String>) -> Error {
    ErrorKind::NodeUnreachable.because(reason)
}
