"""Runs each client's job against a fresh node: run.py BINARY TOOLS."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import migration
import shipping
from servers import Cluster


def run_program(command: list[Path | str], url: str) -> None:
    subprocess.run([*command, url], check=True)


def main(binary: Path, tools: Path) -> None:
    library = Path(__file__).with_name("library.py")
    jobs: dict[str, Callable[[str], None]] = {
        name: partial(run_program, [tools / name / "bin/python", "-B", library, module])
        for name, module in [
            ("elasticsearch-8", "elasticsearch"),
            ("elasticsearch-9", "elasticsearch"),
            ("opensearch-py", "opensearchpy"),
        ]
    }
    jobs["@elastic/elasticsearch"] = partial(run_program, ["node", tools / "shop.mjs"])
    jobs["rsyslog"] = shipping.ship_logs
    jobs["elasticdump"] = partial(migration.copy_there_and_back, tools)
    for name, job in jobs.items():
        with Cluster(str(binary)) as cluster:
            job(cluster.nodes[0].url)
        print(f"{name}: ok", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
