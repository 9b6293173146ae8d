"""elasticdump copies an index from OpenSearch to Keelson and back, as docs/migration.md says."""

import json
import subprocess
from pathlib import Path
from typing import Any

from servers import PEER, Cluster
from support import call

DOCUMENTS = 1200
INDEX: dict[str, Any] = {
    "settings": {
        "number_of_shards": 2,
        "number_of_replicas": 0,
        "refresh_interval": "5s",
        "analysis": {
            "analyzer": {
                "folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding"]}
            }
        },
    },
    "mappings": {
        "properties": {
            "name": {"type": "text", "analyzer": "folded", "fields": {"raw": {"type": "keyword"}}},
            "launched": {"type": "date"},
            "hull": {"type": "long"},
            "port": {"type": "geo_point"},
            "crew": {"type": "nested", "properties": {"age": {"type": "integer"}}},
        }
    },
    "aliases": {"old-ships": {"filter": {"range": {"launched": {"lt": "1900-01-01"}}}}},
}


def copy_there_and_back(tools: Path, keelson: str) -> None:
    def dump(source: str, target: str, kinds: list[str]) -> None:
        for kind in kinds:
            flags = [
                f"--input={source}",
                f"--output={target}",
                f"--type={kind}",
                "--limit=500",
                "--support-big-int",
            ]
            subprocess.run([tools / "node_modules/.bin/elasticdump", "--quiet", *flags], check=True)

    with Cluster(PEER) as cluster:
        peer = cluster.nodes[0].url
        fill(f"{peer}/ships")
        dump(f"{peer}/ships", f"{keelson}/ships", ["settings", "mapping", "data", "alias"])
        assert contents(f"{keelson}/ships") == contents(f"{peer}/ships")
        assert (
            call(f"{keelson}/old-ships/_count")["count"]
            == call(f"{peer}/old-ships/_count")["count"]
            > 0
        )
        dump(f"{keelson}/ships", f"{peer}/returned", ["settings", "mapping", "data"])
        assert contents(f"{peer}/returned") == contents(f"{peer}/ships")


def fill(index: str) -> None:
    call(index, "PUT", INDEX)
    lines: list[object] = []
    for number in range(DOCUMENTS):
        routing = {"routing": "harbour"} if number % 7 == 0 else {}
        ship = {
            "name": f"Sjöfågel {number}",
            "launched": f"{1850 + number % 100}-05-01",
            "hull": 2**53 + number,
            "port": {"lat": 57.7, "lon": number % 90},
            "crew": [{"age": 20 + number % 40}, {"age": 61}],
        }
        lines += [{"index": {"_id": str(number), **routing}}, ship]
    assert not call(
        f"{index}/_bulk?refresh", "POST", "".join(f"{json.dumps(line)}\n" for line in lines)
    )["errors"]


def contents(index: str) -> dict[str, Any]:
    call(f"{index}/_refresh", "POST")
    (described,) = call(index).values()
    hits = call(f"{index}/_search?q=name:sjofagel&size=10000")["hits"]["hits"]
    assert len(hits) == DOCUMENTS
    return {
        "settings": {name: described["settings"]["index"][name] for name in INDEX["settings"]},
        "mappings": described["mappings"],
        "documents": {hit["_id"]: (hit.get("_routing"), hit["_source"]) for hit in hits},
    }
