#!/usr/bin/env python3
"""Kill and freeze real server processes under writes, then check that nothing acknowledged is lost.

The simulator covers far more schedules. This covers what it replaces: the real sockets, files,
threads and signals. A killed process keeps its page cache, so a missing fsync does not show here.
"""

import argparse
import http.client
import itertools
import json
import random
import signal
import sys
import threading
import time
from collections.abc import Iterator

from servers import Client, Cluster, Json, Node, add_server_argument

SHARDS = 3
UNKNOWN = "unknown"


class Writer(threading.Thread):
    """Writes and deletes its own keys through one node, noting what each key may now hold."""

    def __init__(self, name: str, node: Node, seed: int, stop: threading.Event) -> None:
        super().__init__(name=name, daemon=True)
        self.client, self.rng, self.stop = (
            node.client(timeout=5),
            random.Random(f"{seed} {name}"),
            stop,
        )
        # For each key, the values that it may hold. None is absent.
        self.allowed: dict[str, set[int | None]] = {}
        # The times of requests that succeeded whole.
        self.acknowledged: list[float] = []
        # A write without an answer may still land later, so its key is left alone.
        self.retired: set[str] = set()

    def run(self) -> None:
        values = itertools.count(1)
        while not self.stop.is_set():
            batch: dict[str, int | None] = {}
            for _ in range(20):
                number = next(values)
                key = f"{self.name}-{self.rng.choice([number, self.rng.randint(1, number)])}"
                if key not in self.retired:
                    batch[key] = None if self.rng.random() < 0.15 else number
            outcomes = self.send(batch)
            for (key, value), outcome in zip(batch.items(), outcomes, strict=True):
                if outcome == UNKNOWN:
                    self.allowed[key] = self.allowed.get(key, {None}) | {value}
                    self.retired.add(key)
                else:
                    self.allowed[key] = {value}
            if UNKNOWN not in outcomes:
                self.acknowledged.append(time.monotonic())
            time.sleep(0.02)

    def send(self, batch: dict[str, int | None]) -> list[str]:
        lines: list[Json] = []
        for key, value in batch.items():
            lines += (
                [{"delete": {"_id": key}}]
                if value is None
                else [{"index": {"_id": key}}, {"value": value}]
            )
        body = "".join(json.dumps(line) + "\n" for line in lines)
        try:
            status, reply = self.client.call(
                "POST", "/ledger/_bulk", body, {"Content-Type": "application/x-ndjson"}
            )
        except (OSError, http.client.HTTPException):
            status = 0
        if status != 200:
            return [UNKNOWN] * len(batch)
        return [
            UNKNOWN if "error" in result else "done"
            for item in reply["items"]
            for result in item.values()
        ]


def inject(fault: str, cluster: Cluster, victim: Node, seconds: float) -> None:
    victims = cluster.nodes if fault == "kill all" else [victim]
    if fault == "freeze":
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        victim.process.send_signal(signal.SIGCONT)
        return
    for node in victims:
        node.kill(signal.SIGTERM if fault == "stop" else signal.SIGKILL)
    time.sleep(0 if fault == "kill all" else seconds)
    for node in victims:
        node.start()


def copies(client: Client) -> Iterator[tuple[str, dict[str, tuple[int, int, int]]]]:
    """Yield (shard, contents) for each copy of each shard, read from that copy alone."""
    for row in client.ok("GET", "/_cat/shards/ledger?format=json"):
        copy = f"_shards:{row['shard']}%7C_only_nodes:{row['node']}"
        path = f"/ledger/_search?scroll=1m&preference={copy}"
        page, contents = (
            client.ok("POST", path, {"size": 5000, "sort": ["_doc"], "seq_no_primary_term": True}),
            {},
        )
        while page["hits"]["hits"]:
            for hit in page["hits"]["hits"]:
                if hit["_id"] in contents:
                    raise RuntimeError(
                        f"shard {row['shard']} on {row['node']} holds {hit['_id']} twice"
                    )
                contents[hit["_id"]] = (
                    hit["_source"]["value"],
                    hit["_seq_no"],
                    hit["_primary_term"],
                )
            page = client.ok(
                "POST", "/_search/scroll", {"scroll": "1m", "scroll_id": page["_scroll_id"]}
            )
        yield row["shard"], contents


def longest_gap(times: list[float], start: float, end: float) -> float:
    edges = [start, *(t for t in times if start < t < end), end]
    return max(later - earlier for earlier, later in itertools.pairwise(edges))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--nodes", type=int, choices=[1, 3, 5], default=3)
    parser.add_argument("--faults", type=int, default=8)
    parser.add_argument("--fault-seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng, stop = random.Random(arguments.seed), threading.Event()
    stalls: dict[str, float] = {}
    replicas = min(1, arguments.nodes - 1)

    with Cluster(arguments.server, arguments.nodes) as cluster:
        cluster.client().ok(
            "PUT",
            "/ledger",
            {"settings": {"number_of_shards": SHARDS, "number_of_replicas": replicas}},
        )
        cluster.wait("green")
        writers = [
            Writer(f"w{i}", node, arguments.seed, stop) for i, node in enumerate(cluster.nodes)
        ]
        for writer in writers:
            writer.start()
        kinds = ["kill", "freeze", "stop", "kill all"] if replicas else ["kill all"]
        for fault in itertools.islice(itertools.cycle(kinds), arguments.faults):
            time.sleep(rng.uniform(1, 3))
            victim, start = rng.randrange(arguments.nodes), time.monotonic()
            inject(fault, cluster, cluster.nodes[victim], arguments.fault_seconds)
            end, note = time.monotonic(), ""
            if fault != "kill all":
                stall = max(
                    longest_gap(w.acknowledged, start, end)
                    for w in writers
                    if w is not writers[victim]
                )
                stalls[fault] = max(stall, stalls.get(fault, 0))
                note = f" node-{victim}: writes through the others stalled {stall:.2f} s"
            cluster.wait("green")
            print(f"{fault}{note}; green {time.monotonic() - end:.1f} s after it ended", flush=True)
        time.sleep(2)
        stop.set()
        for writer in writers:
            writer.join()
        time.sleep(3)
        cluster.wait("green", settled=True)
        cluster.client().ok("POST", "/ledger/_refresh")
        found = list(copies(cluster.client()))

    reference = dict(found)
    diverged = sum(contents != reference[shard] for shard, contents in found)
    stored = {key: entry[0] for contents in reference.values() for key, entry in contents.items()}
    allowed = {key: values for writer in writers for key, values in writer.allowed.items()}
    wrong = [key for key in {*allowed, *stored} if stored.get(key) not in allowed.get(key, set())]
    certain = sum(len(values) == 1 for values in allowed.values())
    for key in wrong[:5]:
        print(f"{key} holds {stored.get(key)}, allowed: {allowed.get(key)}")
    print(
        f"{certain} keys certain, {len(wrong)} lost or wrong,",
        f"{diverged} of {len(found)} copies diverged; longest stall:",
        ", ".join(f"{fault} {seconds:.2f} s" for fault, seconds in stalls.items())
        or "not measured",
    )
    return 1 if wrong or diverged or certain < 1000 or len(found) != SHARDS * (1 + replicas) else 0


if __name__ == "__main__":
    sys.exit(main())
