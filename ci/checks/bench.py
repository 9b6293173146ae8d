#!/usr/bin/env python3
"""Measure a server and OpenSearch one after the other on the same work, and print the ratios.

Both sync the translog on every request and have the request cache off. OpenSearch gets a 4 GiB
heap and a warm-up. A ratio above 1 means that the server is ahead. A search whose answer
differs from OpenSearch's makes its row WRONG, whatever its speed.
"""

import argparse
import json
import random
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import corpora
from compare import difference
from searches import Draw, Family, Search
from servers import PEER, Cluster, Json, add_server_argument

REQUESTS_PER_SEARCH = 100

Connection = TypeVar("Connection")


def text(query: Json, **more: Json) -> Search:
    return "dictionary", {"query": query, **more}


def flights(query: Json, **more: Json) -> Search:
    return "flights", {"query": query, **more}


def analytics(d: Draw, aggregation: Json, **inner: Json) -> Search:
    query = {"range": {"distance": {"gte": d.between(0, 1000)}}}
    return flights(query, size=0, aggs={"a": {**aggregation, "aggs": inner}})


SEARCHES: dict[str, Family] = {
    "term": lambda d: text({"match": {"text": d.words(1)}}),
    "any of 3 words": lambda d: text({"match": {"text": d.words(3)}}),
    "all of 2 words": lambda d: text({"match": {"text": {"query": d.words(2), "operator": "and"}}}),
    "phrase": lambda d: text({"match_phrase": {"text": d.phrase(2)}}),
    "exact count": lambda d: text({"match": {"text": d.words(3)}}, size=0, track_total_hits=True),
    "filter, newest first": lambda d: flights(
        {
            "bool": {
                "filter": [
                    {"term": {"carrier": d.value("carrier")}},
                    {"range": {"dep_delay": {"gt": d.between(0, 90)}}},
                ]
            }
        },
        sort=[{"time": "desc"}, "n"],
    ),
    "time range, sorted": lambda d: flights(
        {"range": {"time": {"lte": d.value("time")}}}, sort=[{"time": "desc"}, "n"]
    ),
    "page 500": lambda d: flights(
        {"term": {"origin": d.value("origin")}},
        sort=["distance", "n"],
        **{"from": d.between(4000, 6000)},
    ),
}
AGGREGATIONS: dict[str, Family] = {
    "terms + avg": lambda d: analytics(
        d, {"terms": {"field": "dest.code", "shard_size": 200}}, m={"avg": {"field": "arr_delay"}}
    ),
    "date histogram": lambda d: analytics(
        d, {"date_histogram": {"field": "time", "calendar_interval": "week"}}
    ),
    "two-level buckets": lambda d: analytics(
        d,
        {"date_histogram": {"field": "time", "calendar_interval": "month"}},
        t={"terms": {"field": "origin"}},
    ),
}


class Wire:
    """Prepared requests over a bare socket, so that the client adds next to nothing to a timing."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    @staticmethod
    def prepare(method: str, path: str, body: Json = None) -> bytes:
        data = json.dumps(body).encode() if body else b""
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        return f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data

    def send(self, request: bytes) -> bytes:
        self.socket.sendall(request)
        status, length = self.reader.readline(), None
        while (line := self.reader.readline()).strip():
            if line.lower().startswith(b"content-length:"):
                length = int(line[15:])
        body = self.reader.read(length) if length is not None else b"".join(self._chunks())
        if not status.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"{status!r} {body[:200]!r}")
        return body

    def _chunks(self) -> Iterator[bytes]:
        while size := int(self.reader.readline(), 16):
            yield self.reader.read(size + 2)[:-2]
        self.reader.readline()


def in_parallel(
    connect: Callable[[], Connection],
    send: Callable[[Connection, bytes], object],
    work: list[bytes],
    connections: int,
) -> float:
    """Share the work among connections, and return the seconds that it took."""

    def drain(part: list[bytes]) -> None:
        connection = connect()
        for item in part:
            send(connection, item)

    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(drain, (work[i::connections] for i in range(connections))))
    return time.perf_counter() - start


def latencies(wire: Wire, requests: list[bytes], warm_seconds: float) -> tuple[float, float]:
    """The mean and the 99th percentile in ms, of the median round of five after a warm-up."""
    deadline = time.monotonic() + warm_seconds
    while time.monotonic() < deadline:
        for request in requests:
            wire.send(request)
    rounds = []
    for _ in range(5):
        times = []
        for request in requests:
            start = time.perf_counter()
            wire.send(request)
            times.append(1000 * (time.perf_counter() - start))
        rounds.append((statistics.mean(times), sorted(times)[len(times) * 99 // 100 - 1]))
    means, tails = zip(*rounds, strict=True)
    return statistics.median(means), statistics.median(tails)


def ingest(cluster: Cluster, name: str, bodies: list[bytes], shards: int) -> float:
    """Seconds until every document is durable and searchable."""
    client = cluster.client()
    corpora.create_index(client, name, shards, replicas=min(1, len(cluster.nodes) - 1))
    seconds = in_parallel(
        cluster.client, lambda c, body: corpora.send_bulk(c, name, body), bodies, 2
    )
    start = time.perf_counter()
    client.ok("POST", f"/{name}/_refresh")
    return seconds + time.perf_counter() - start


def measure(
    server: str,
    arguments: argparse.Namespace,
    data: corpora.Corpora,
    requests: dict[str, list[bytes]],
) -> tuple[dict[str, float], dict[str, list[Json]]]:
    """Return the figures, each a cost (less is better), and the answers to the searches."""
    costs, answers = {}, {}
    warm = arguments.warm_up if server == PEER else 0.3
    start = time.perf_counter()
    with Cluster(server, arguments.nodes, heap="4g" if arguments.nodes == 1 else "2g") as cluster:
        costs["start to ready, s"] = time.perf_counter() - start
        client, port = cluster.client(), cluster.nodes[0].port
        for name, docs in data.items():
            bodies = list(corpora.bulk_bodies(docs))
            for _ in range(2):  # the first pass is a warm-up
                client.ok("DELETE", f"/{name}?ignore_unavailable=true")
                seconds = ingest(cluster, name, bodies, arguments.shards)
            costs[f"bulk {name}, us/doc"] = 1e6 * seconds / len(docs)
            if client.ok("GET", f"/{name}/_count")["count"] != len(docs):
                raise RuntimeError(f"{server} does not hold every document of {name}")
        client.ok("POST", "/_flush")
        time.sleep(5)  # merges settle
        files = (file for node in cluster.nodes for file in node.data.rglob("*") if file.is_file())
        costs["disk, MiB"] = sum(file.stat().st_size for file in files) / 2**20

        wire = Wire(port)
        for name, prepared in requests.items():
            answers[name] = [
                comparable(json.loads(wire.send(request))) for request in prepared[:20]
            ]
            costs[f"search {name}, ms"], costs[f"p99 {name}, ms"] = latencies(wire, prepared, warm)
        mixed = [request for group in zip(*requests.values(), strict=True) for request in group] * 3
        costs["mixed searches x8, us/op"] = (
            1e6 * in_parallel(lambda: Wire(port), Wire.send, mixed, 8) / len(mixed)
        )
        ids = random.Random(arguments.seed).sample(range(len(data["flights"])), 2000)
        costs["get by id, ms"], _ = latencies(
            wire, [Wire.prepare("GET", f"/flights/_doc/{n}") for n in ids], warm
        )
        puts = [Wire.prepare("PUT", f"/flights/_doc/{n}", data["flights"][n]) for n in ids] * 5
        for _ in range(2):
            costs["durable overwrite x16, us/op"] = (
                1e6 * in_parallel(lambda: Wire(port), Wire.send, puts, 16) / len(puts)
            )
        visible = [
            Wire.prepare("PUT", f"/flights/_doc/{n}?refresh=true", data["flights"][n])
            for n in ids[:50]
        ]
        costs["write + refresh, ms"], _ = latencies(wire, visible, warm)
        costs["memory at the end, MiB"] = sum(node.memory_mib() for node in cluster.nodes)
    return costs, answers


def comparable(reply: Json) -> Json:
    """The number of matches, the page's scores or sort values, and the buckets."""
    hits = reply["hits"]
    page = [hit.get("sort") or {"_score": hit["_score"]} for hit in hits["hits"]]
    return {
        "total": hits["total"]["value"],
        "page": page,
        "aggregations": reply.get("aggregations"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--nodes", type=int, default=1, help="above 1, each shard has a replica")
    parser.add_argument("--shards", type=int, default=2)
    parser.add_argument(
        "--copies", type=int, default=1, help="load each corpus this many times over"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--warm-up", type=float, default=6, help="OpenSearch's seconds before each timing"
    )
    parser.add_argument("--no-aggregations", action="store_true", help="leave those searches out")
    parser.add_argument("--alone", action="store_true", help="leave OpenSearch out, for profiling")
    arguments = parser.parse_args()

    data = {name: corpora.documents(name, copies=arguments.copies) for name in corpora.MAPPINGS}
    draw = Draw(random.Random(arguments.seed), data)
    requests = {
        name: [
            Wire.prepare("POST", f"/{index}/_search?request_cache=false", body)
            for index, body in (make(draw) for _ in range(REQUESTS_PER_SEARCH))
        ]
        for name, make in (
            SEARCHES if arguments.no_aggregations else SEARCHES | AGGREGATIONS
        ).items()
    }
    ours, our_answers = measure(arguments.server, arguments, data, requests)
    if arguments.alone:
        print("\n".join(f"{name:36}{cost:10.3f}" for name, cost in ours.items()))
        return 0
    peer, peer_answers = measure(PEER, arguments, data, requests)

    wrong = {
        f"search {name}, ms": found
        for name in requests
        if (found := difference(our_answers[name], peer_answers[name]))
    }
    ratios = {name: peer[name] / ours[name] for name in ours}
    print(f"{'':36}{'server':>10}{'OpenSearch':>12}{'ratio':>8}")
    for name in ours:
        note = f"  WRONG {wrong[name]}" if name in wrong else ""
        print(f"{name:36}{ours[name]:10.3f}{peer[name]:12.3f}{ratios[name]:8.2f}{note}")
    bulk, search = (
        [ratio for name, ratio in ratios.items() if name.startswith(kind)]
        for kind in ("bulk", "search")
    )
    print(
        f"bulk {statistics.geometric_mean(bulk):.2f}x, search {statistics.geometric_mean(search):.2f}x, "
        f"slowest search {min(search):.2f}x, {len(wrong)} wrong"
    )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
