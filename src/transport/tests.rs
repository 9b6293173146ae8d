//! Transports that talk to each other over loopback sockets.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::frame::{Frame, Kind, MAX_PAYLOAD_BYTES, Payload};
use super::*;
use crate::platform;
use crate::platform::clock::timeout;

const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Serialize, Deserialize)]
enum Order {
    Echo(Bytes),
    Zeros(usize),
    Fail,
    Panic,
    Hang,
}

impl Request for Order {
    const NAME: &'static str = "test/order";
    type Response = Bytes;
}

#[derive(Serialize, Deserialize)]
struct Unserved;

impl Request for Unserved {
    const NAME: &'static str = "test/unserved";
    type Response = ();
}

/// Each hanging handler hands over a channel, which closes when the handler is cancelled.
type Hanging = mpsc::Receiver<()>;

async fn obey(hanging: mpsc::Sender<Hanging>, order: Order) -> Result<Bytes> {
    match order {
        Order::Echo(bytes) => Ok(bytes),
        Order::Zeros(length) => Ok(vec![0; length].into()),
        Order::Fail => Err(failure()),
        Order::Panic => panic!("on purpose"),
        Order::Hang => {
            let (_running, watcher) = mpsc::channel(1);
            hanging.send(watcher).await.unwrap();
            std::future::pending().await
        }
    }
}

fn failure() -> Error {
    Error::index_not_found("logs").caused_by(ErrorKind::Io.because("é").in_shard("logs", 3))
}

struct TestNode {
    transport: Arc<Transport>,
    identity: Identity,
    hanging: mpsc::Receiver<Hanging>,
}

impl TestNode {
    async fn start(name: &str) -> TestNode {
        TestNode::start_as(NodeId::generate(), name, "ours").await
    }

    async fn start_as(node: NodeId, name: &str, cluster_name: &str) -> TestNode {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let identity =
            Identity { node, name: name.into(), cluster_name: cluster_name.into(), address };
        let transport = Arc::new(Transport::new(identity.clone(), Tls::default()));
        let (started, hanging) = mpsc::channel(1);
        transport.register(&started, obey);
        transport.serve(listener);
        TestNode { transport, identity, hanging }
    }

    async fn pair() -> (TestNode, TestNode) {
        let (caller, server) = (TestNode::start("a").await, TestNode::start("b").await);
        caller.transport.add_peer(&server.identity.node, server.identity.address);
        (caller, server)
    }

    fn order(&self, to: &TestNode, order: Order) -> impl Future<Output = Result<Bytes>> + use<> {
        let (transport, to) = (self.transport.clone(), to.identity.node.clone());
        async move { transport.send(&to, order).await }
    }

    async fn assert_reaches(&self, other: &TestNode) {
        assert_eq!(self.order(other, Order::Echo("hi".into())).await.unwrap(), "hi");
    }

    async fn refusal_by(&self, other: &TestNode) -> String {
        self.transport.probe(other.identity.address).await.unwrap_err().to_string()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn replies_find_their_callers_whatever_their_size() {
    let (caller, server) = TestNode::pair().await;
    let message = |number: usize| Bytes::from(vec![number as u8; number.pow(4) % 700_001]);
    let calls = (0..200).map(|number| caller.order(&server, Order::Echo(message(number))));
    for (number, reply) in join_all(calls).await.into_iter().enumerate() {
        assert!(reply.unwrap() == message(number));
    }
    let bulk = Bytes::from(vec![7; 101 << 20]);
    assert!(caller.order(&server, Order::Echo(bulk.clone())).await.unwrap() == bulk);
}

#[tokio::test]
async fn a_failure_of_one_request_leaves_the_others_alone() {
    let (caller, mut server) = TestNode::pair().await;
    let bystander = tokio::spawn(caller.order(&server, Order::Hang));
    let running = server.hanging.recv().await.unwrap();

    assert_eq!(caller.order(&server, Order::Fail).await, Err(failure()));
    let too_large = Order::Echo(vec![0; MAX_PAYLOAD_BYTES].into());
    for (order, kind) in [
        (Order::Panic, ErrorKind::Internal),
        (too_large, ErrorKind::BodyTooLarge),
        (Order::Zeros(MAX_PAYLOAD_BYTES), ErrorKind::BodyTooLarge),
    ] {
        assert_eq!(caller.order(&server, order).await.unwrap_err().kind(), kind);
    }
    let unserved = caller.transport.send(&server.identity.node, Unserved).await;
    assert_eq!(unserved.unwrap_err().kind(), ErrorKind::NodeClosed);
    assert!(!bystander.is_finished() && !running.is_closed());
}

#[tokio::test]
async fn a_dropped_call_cancels_its_handler_and_leaves_nothing() {
    let (caller, mut server) = TestNode::pair().await;
    assert!(caller.order(&server, Order::Panic).now_or_never().is_none(), "dropped while queued");
    let call = tokio::spawn(caller.order(&server, Order::Hang));
    let mut running = server.hanging.recv().await.unwrap();
    call.abort();
    assert_eq!(timeout(PATIENCE, running.recv()).await, Ok(None));
    assert!(caller.transport.connection(&server.identity.node, Lane::Requests).unwrap().is_idle());
    caller.assert_reaches(&server).await;
}

#[tokio::test]
async fn a_disconnect_ends_calls_on_both_sides_and_the_next_call_connects_again() {
    let (caller, mut server) = TestNode::pair().await;
    let call = tokio::spawn(caller.order(&server, Order::Hang));
    let mut running = server.hanging.recv().await.unwrap();
    caller.transport.disconnect(&server.identity.node);
    assert_eq!(call.await.unwrap().unwrap_err().kind(), ErrorKind::NodeUnreachable);
    assert_eq!(timeout(PATIENCE, running.recv()).await, Ok(None));
    caller.assert_reaches(&server).await;
}

#[tokio::test]
async fn a_peer_that_stops_is_noticed_at_once_and_found_at_its_new_address() {
    let (caller, mut server) = TestNode::pair().await;
    let node = server.identity.node.clone();
    let call = tokio::spawn(caller.order(&server, Order::Hang));
    server.hanging.recv().await.unwrap();
    let mut lost = Box::pin(caller.transport.connection_lost(&node));
    assert!(timeout(Duration::from_millis(50), &mut lost).await.is_err());

    let restarted = TestNode::start_as(node.clone(), "b", "ours").await;
    server.transport.stop().await;
    timeout(PATIENCE, lost).await.unwrap();
    assert_eq!(call.await.unwrap().unwrap_err().kind(), ErrorKind::NodeUnreachable);

    assert_eq!(restarted.transport.probe(caller.identity.address).await.unwrap(), caller.identity);
    restarted.assert_reaches(&caller).await;
    // An outdated cluster state does not undo what the handshake has shown.
    caller.transport.add_peer(&node, server.identity.address);
    caller.assert_reaches(&restarted).await;
}

#[tokio::test]
async fn strangers_are_refused_with_the_reason() {
    let (one, other) = TestNode::pair().await;
    let foreign = TestNode::start_as(NodeId::generate(), "c", "theirs").await;
    assert!(one.refusal_by(&foreign).await.contains("[cluster.name] [ours], but node [c] has"));
    let twin = TestNode::start_as(one.identity.node.clone(), "d", "ours").await;
    assert!(one.refusal_by(&twin).await.contains("is a copy of"));
    assert_eq!(one.transport.probe(one.identity.address).await.unwrap(), one.identity);

    let wiped = NodeId::generate();
    let unknown = one.transport.send(&wiped, Order::Fail).await.unwrap_err();
    assert!(unknown.reason().contains("is not known"));
    one.transport.add_peer(&wiped, other.identity.address);
    let replaced = one.transport.send(&wiped, Order::Fail).await.unwrap_err();
    assert!(replaced.to_string().contains("is looking for the node"), "{replaced}");
}

#[tokio::test]
async fn nodes_that_join_different_clusters_part() {
    let (one, mut other) = TestNode::pair().await;
    one.transport.set_cluster_uuid("first");
    let call = tokio::spawn(one.order(&other, Order::Hang));
    other.hanging.recv().await.unwrap();
    other.transport.set_cluster_uuid("second");
    assert!(timeout(PATIENCE, call).await.unwrap().unwrap().is_err());
    assert!(one.refusal_by(&other).await.contains("UUID [first], but node [b] to [second]"));
}

#[tokio::test]
async fn garbage_is_turned_away() {
    let (caller, server) = TestNode::pair().await;
    let answer_to = async |garbage: &[u8]| {
        let mut stream = platform::connect(server.identity.address).await.unwrap();
        stream.write_all(garbage).await.unwrap();
        let mut answer = Vec::new();
        // Unread garbage makes the close a reset.
        let _ = timeout(PATIENCE, stream.read_to_end(&mut answer)).await.unwrap();
        answer
    };
    let http = String::from_utf8(answer_to(b"GET / HTTP/1.1\r\nhost: b\r\n\r\n").await).unwrap();
    let (head, body) = http.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("HTTP/1.1 400") && head.ends_with(&format!(" {}", body.len())));
    assert_eq!(answer_to(&[0xff; 100]).await, b"");

    let greeting = |version: u32| [b"KEELSON\n".as_slice(), &version.to_le_bytes()].concat();
    let ours = greeting(handshake::VERSION);
    assert!(answer_to(&greeting(handshake::VERSION + 1)).await.starts_with(&ours));
    for length in [10, 5000] {
        let mut hello = ours.clone();
        let frame = Frame { kind: Kind::Hello, call: 0, payload: Payload::new(vec![0xdd; length]) };
        frame.write(&mut hello).await.unwrap();
        answer_to(&hello).await;
    }
    caller.assert_reaches(&server).await;
}

#[tokio::test]
async fn a_silent_peer_fails_its_calls_and_a_slow_one_does_not() {
    let (caller, mut slow) = TestNode::pair().await;
    let slow_call = tokio::spawn(caller.order(&slow, Order::Hang));
    slow.hanging.recv().await.unwrap();

    let frozen = TestNode::start("c").await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    caller.transport.add_peer(&frozen.identity.node, listener.local_addr().unwrap());
    let call = tokio::spawn(caller.order(&frozen, Order::Hang));
    let (stream, _) = platform::accept(&listener).await.unwrap();
    let _open = handshake::answer(&frozen.transport.0, stream).await.unwrap();

    tokio::select! {
        () = caller.transport.falls_silent(&slow.identity.node) => panic!("it is only slow"),
        () = caller.transport.falls_silent(&frozen.identity.node) => {}
    }
    let error = timeout(Duration::from_secs(60), call).await.unwrap().unwrap().unwrap_err();
    assert!(error.to_string().contains("silent"), "{error}");
    assert!(!slow_call.is_finished());
}

#[test]
fn the_encoding_keeps_what_messages_hold() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Named { name: String },
        Counted { count: u64 },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Message {
        json: Value,
        #[serde(flatten)]
        either: Either,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        absent: Option<u8>,
        wide: (u128, i128),
        by_pair: BTreeMap<(u32, NodeId), Result<Option<Duration>>>,
        addresses: (Ipv6Addr, SocketAddr),
    }

    fn there_and_back<T: Serialize + DeserializeOwned>(message: &T) -> Result<T> {
        codec::decode(&codec::encode_plain(message).bytes)
    }

    let node = NodeId::generate();
    let message = Message {
        json: json!({"b": [u64::MAX, i64::MIN, 1.0, null], "a": {"é": true}}),
        either: Either::Counted { count: 3 },
        absent: None,
        wide: (u128::MAX, i128::MIN),
        by_pair: [((1, node.clone()), Ok(None)), ((2, node), Err(failure()))].into(),
        addresses: (Ipv6Addr::LOCALHOST, "[::1]:9300".parse().unwrap()),
    };
    assert_eq!(there_and_back(&message), Ok(message));
    assert!(there_and_back(&f32::NAN).unwrap().is_nan());

    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| json!([inner]));
    assert_eq!(there_and_back(&nested(200)), Ok(nested(200)));
    assert!(codec::decode::<Value>(&[0x91; 100_000]).unwrap_err().reason().contains("depth"));
}
