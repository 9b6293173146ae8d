#!/usr/bin/env python3
"""Measure how Keelson's costs grow: with ten times the work, with 1,000 indices, and over time.

`bench.py --copies 10` is the measure for ten times the documents.
"""

import argparse
import json
import random
import signal
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpora
from bench import AGGREGATIONS, SEARCHES, Wire, in_parallel, ingest
from searches import Draw
from servers import Cluster, Node, add_server_argument

VALUES = 2_000_000
INDICES = 1000
IDLE_SECONDS = 10


def show(name: str, *figures: float) -> None:
    print(f"{name:52}" + "".join(f"{figure:10.2f}" for figure in figures), flush=True)


def load_fields(server: str, fields: int) -> float:
    """Microseconds a value, for as many values however many fields a document has."""
    rng = random.Random(1)
    kinds = ["long", "keyword", "text"]
    mapping = {f"f{n}": {"type": kinds[n % 3]} for n in range(fields)}
    docs = [
        {"n": n, **{name: rng.randrange(1000) for name in mapping}} for n in range(VALUES // fields)
    ]
    bodies = list(corpora.bulk_bodies(docs, 100_000 // fields))
    with Cluster(server) as cluster:
        client = cluster.client()
        client.ok("PUT", "/wide", {"mappings": {"properties": mapping}})
        start = time.perf_counter()
        in_parallel(cluster.client, lambda c, body: corpora.send_bulk(c, "wide", body), bodies, 2)
        client.ok("POST", "/wide/_refresh")
        return 1e6 * (time.perf_counter() - start) / VALUES


def search_requests(data: corpora.Corpora, count: int) -> list[bytes]:
    """Every kind of search on the flights, in turn."""
    draw = Draw(random.Random(1), data)
    drawn = (make(draw) for _ in range(count) for make in (SEARCHES | AGGREGATIONS).values())
    path = "/flights/_search?request_cache=false"
    return [Wire.prepare("POST", path, body) for index, body in drawn if index == "flights"]


def tenfold(server: str, data: corpora.Corpora, _: float) -> None:
    show("90 and 900 fields, us/value", *(load_fields(server, count) for count in (90, 900)))
    flights = data["flights"]
    with Cluster(server) as cluster:

        def load(size: int) -> float:
            cluster.client().ok("DELETE", "/flights?ignore_unavailable=true")
            bodies = list(corpora.bulk_bodies(flights, size))
            return 1e6 * ingest(cluster, "flights", bodies, 2) / len(flights)

        def send(work: list[bytes], connections: int) -> float:
            port = cluster.nodes[0].port
            return 1e6 * in_parallel(lambda: Wire(port), Wire.send, work, connections) / len(work)

        show("bulks of 5,000 and 50,000, us/doc", load(5000), load(50_000))
        searches = search_requests(data, 400)
        show("searches on 8 and 80 connections, us/op", send(searches, 8), send(searches, 80))
        puts = [Wire.prepare("PUT", f"/flights/_doc/{n}", flights[n]) for n in range(16_000)]
        show("overwrites on 16 and 160 connections, us/op", send(puts, 16), send(puts, 160))


def show_idle(name: str, node: Node) -> None:
    time.sleep(IDLE_SECONDS)
    before = node.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    share = 100 * (node.cpu_seconds() - before) / IDLE_SECONDS
    files = len(list(Path(f"/proc/{node.process.pid}/fd").iterdir()))
    show(f"{name}: % of a core, MiB, open files", share, node.memory_mib(), files)


def indices(server: str, data: corpora.Corpora, _: float) -> None:
    with Cluster(server) as cluster:
        node, client, times = cluster.nodes[0], cluster.client(), []
        show_idle("empty", node)
        body = {
            "settings": {"number_of_replicas": 0},
            "mappings": {"properties": corpora.MAPPINGS["flights"]},
        }
        for number in range(INDICES):
            start = time.perf_counter()
            client.ok("PUT", f"/index-{number}", body)
            times.append(1000 * (time.perf_counter() - start))
            client.ok("PUT", f"/index-{number}/_doc/1", data["flights"][number])
        first, last = statistics.mean(times[:100]), statistics.mean(times[-100:])
        show("creating each of the first and last 100, ms", first, last)
        show_idle(f"{INDICES} indices", node)

        start = time.perf_counter()
        node.kill(signal.SIGTERM)
        stopped = time.perf_counter()
        node.start()
        cluster.wait("green")
        show("stop, and start to green, s", stopped - start, time.perf_counter() - stopped)
        if cluster.client().ok("GET", "/_count")["count"] != INDICES:
            raise RuntimeError("the restart has lost documents")


def soak(server: str, data: corpora.Corpora, minutes: float) -> None:
    """One client writes and updates random flights as fast as it can, while another searches."""
    flights, searches = data["flights"], search_requests(data, 100)
    sources = [json.dumps(doc) for doc in flights]
    with Cluster(server) as cluster, ThreadPoolExecutor(1) as pool:
        ingest(cluster, "flights", list(corpora.bulk_bodies(flights)), 2)
        node, end, written = cluster.nodes[0], time.monotonic() + 60 * minutes, [0]

        def write() -> None:
            rng, client = random.Random(1), cluster.client()
            while time.monotonic() < end:
                lines = [
                    f'{{"index":{{"_id":"{n}"}}}}\n{sources[n]}\n'
                    if n % 4
                    else f'{{"update":{{"_id":"{n}"}}}}\n{{"doc":{{"flight":{written[0]}}}}}\n'
                    for n in rng.sample(range(len(flights)), 1000)
                ]
                corpora.send_bulk(client, "flights", "".join(lines).encode())
                written[0] += len(lines)

        writer, wire = pool.submit(write), Wire(node.port)
        columns = ["writes/s", "MiB", "segments", "translog", "disk", "search ms", "p99 ms"]
        print(" " * 52 + "".join(f"{column:>10}" for column in columns))
        for tenth in range(1, 11):
            times, before = [], written[0]
            while time.monotonic() < end - 6 * minutes * (10 - tenth):
                start = time.perf_counter()
                wire.send(random.choice(searches))
                times.append(1000 * (time.perf_counter() - start))
            stats = cluster.client().ok("GET", "/flights/_stats")["_all"]["total"]
            show(
                f"minute {minutes * tenth / 10:g}",
                (written[0] - before) / (6 * minutes),
                node.memory_mib(),
                stats["segments"]["count"],
                stats["translog"]["uncommitted_size_in_bytes"] / 2**20,
                stats["store"]["size_in_bytes"] / 2**20,
                statistics.mean(times),
                sorted(times)[len(times) * 99 // 100],
            )
        writer.result()


PARTS: dict[str, Callable[[str, corpora.Corpora, float], None]] = {
    "tenfold": tenfold,
    "indices": indices,
    "soak": soak,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--minutes", type=float, default=10, help="of the soak")
    arguments = parser.parse_args()
    data = {name: corpora.documents(name) for name in corpora.MAPPINGS}
    for part in arguments.only or PARTS:
        PARTS[part](arguments.server, data, arguments.minutes)
    return 0


if __name__ == "__main__":
    sys.exit(main())
