#!/usr/bin/env python3
"""Start Keelson or OpenSearch nodes on loopback and talk to them over HTTP.

Both take the same `-E name=value` settings, so every check treats them alike.
Run this file to keep a cluster up by hand:  servers.py opensearch --nodes 3
"""

import argparse
import gzip
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Self

Json = Any

PEER = "opensearch"
PEER_VERSION = "3.5.0"
PEER_PREFIX = Path(
    os.environ.get("OPENSEARCH_PREFIX", Path(tempfile.gettempdir()) / f"{PEER}-{PEER_VERSION}")
)
NOBODY = 65534  # OpenSearch refuses to run as root


class Client:
    """One keep-alive connection to a node."""

    def __init__(self, port: int, timeout: float = 120) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)

    def raw(
        self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None
    ) -> tuple[int, http.client.HTTPMessage, bytes]:
        """Return the status, the headers and the body's bytes."""
        if body is not None and not isinstance(body, (bytes, str)):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        headers = {
            **({"Content-Type": "application/json"} if body is not None else {}),
            **(headers or {}),
        }
        try:
            self.connection.request(method, path, body, headers)
            reply = self.connection.getresponse()
            data = reply.read()
        except (OSError, http.client.HTTPException):
            self.connection.close()
            raise
        if reply.getheader("Content-Encoding") == "gzip":
            data = gzip.decompress(data)
        return reply.status, reply.headers, data

    def call(
        self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None
    ) -> tuple[int, Json]:
        """Return the status and the body, parsed where it is JSON."""
        status, reply_headers, data = self.raw(method, path, body, headers)
        is_json = data and "json" in reply_headers.get("Content-Type", "")
        return status, json.loads(data) if is_json else data.decode()

    def ok(self, method: str, path: str, body: Json = None) -> Json:
        """Return the body of a call that has to succeed."""
        status, reply = self.call(method, path, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {status} {str(reply)[:300]}")
        return reply


class Node:
    """One server process with its own data folder."""

    def __init__(self, server: str, home: Path, settings: dict[str, Any], heap: str) -> None:
        self.home, self.port = home, int(settings["http.port"])
        self.url = f"http://127.0.0.1:{self.port}"
        self._process: subprocess.Popen[bytes] | None = None
        self.data = home / "data"
        self.data.mkdir(parents=True)
        settings = {"path.data": self.data, **settings}
        self.launch: dict[str, Any] = {}
        if server == PEER:
            server = self._prepare_peer(heap)
            settings |= {
                "path.logs": home / "logs",
                "cluster.routing.allocation.disk.threshold_enabled": "false",
            }
        self.command = [server] + [
            word for name, value in settings.items() for word in ("-E", f"{name}={value}")
        ]

    def _prepare_peer(self, heap: str) -> str:
        root = install_peer()
        config = self.home / "config"
        shutil.copytree(root / "config", config)
        options = (config / "jvm.options").read_text().splitlines()
        (config / "jvm.options").write_text(
            "\n".join(line for line in options if "gc.log" not in line)
        )
        self.launch["env"] = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(PEER_PREFIX / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
        }
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.home], check=True)
            self.launch |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        return str(root / "bin/opensearch")

    @property
    def process(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise RuntimeError("the node was never started")
        return self._process

    def start(self) -> None:
        with open(self.home / "output.log", "ab") as log:
            self._process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.launch
            )

    def kill(self, sig: signal.Signals = signal.SIGKILL) -> None:
        if self._process and self.process.poll() is None:
            self.process.send_signal(sig)
            self.process.wait()

    def client(self, timeout: float = 120) -> Client:
        return Client(self.port, timeout)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self) -> float:
        """Resident memory, without mapped files that the kernel may drop."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]) / 1024

    def last_output(self) -> str:
        return (self.home / "output.log").read_text(errors="replace")[-1500:]


class Cluster:
    """`with Cluster(server, size) as cluster:` where server is a binary's path or "opensearch"."""

    def __init__(
        self, server: str, size: int = 1, settings: dict[str, str] | None = None, heap: str = "1g"
    ) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="cluster-"))
        self.root.chmod(0o755)
        ports = free_ports(2 * size)
        names = [f"node-{i}" for i in range(size)]
        discovery = (
            {"discovery.type": "single-node"}
            if size == 1
            else {
                "discovery.seed_hosts": ",".join(f"127.0.0.1:{port}" for port in ports[size:]),
                "cluster.initial_master_nodes": ",".join(names),
            }
        )
        common = {
            "cluster.name": self.root.name,
            "network.host": "127.0.0.1",
            **discovery,
            **(settings or {}),
        }
        self.nodes = [
            Node(
                server,
                self.root / name,
                {
                    "node.name": name,
                    "http.port": ports[i],
                    "transport.port": ports[size + i],
                    **common,
                },
                heap,
            )
            for i, name in enumerate(names)
        ]

    def __enter__(self) -> Self:
        try:
            for node in self.nodes:
                node.start()
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def client(self, timeout: float = 120) -> Client:
        return self.nodes[0].client(timeout)

    def wait(self, status: str = "yellow", seconds: float = 240, settled: bool = False) -> None:
        """Wait until every node sees all others and this health; if settled, no shard moving."""
        deadline = time.monotonic() + seconds
        path = (
            f"/_cluster/health?wait_for_status={status}&wait_for_nodes={len(self.nodes)}&timeout=1s"
        )
        if settled:
            path += "&wait_for_no_relocating_shards=true&wait_for_no_initializing_shards=true"
        for node in self.nodes:
            while True:
                if node.process.poll() is not None:
                    raise RuntimeError(
                        f"a node exited with {node.process.returncode}:\n{node.last_output()}"
                    )
                if time.monotonic() > deadline:
                    raise RuntimeError(
                        f"the cluster was not {status} in {seconds} s:\n{node.last_output()}"
                    )
                try:
                    if node.client(5).raw("GET", path)[0] == 200:
                        break
                except (OSError, http.client.HTTPException):
                    pass
                time.sleep(0.005)


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [s.getsockname()[1] for s in sockets]
    for s in sockets:
        s.close()
    return ports


def install_peer() -> Path:
    """Install OpenSearch from conda-forge once, and return its home."""
    root = PEER_PREFIX / "libexec/opensearch"
    if not root.exists():
        installer = shutil.which("micromamba") or "conda"
        source = ["--override-channels", "--channel", "conda-forge", f"{PEER}={PEER_VERSION}"]
        command = [installer, "create", "--quiet", "--yes", "--prefix", str(PEER_PREFIX), *source]
        subprocess.run(command, check=True, stdout=sys.stderr)
    (root / "plugins").mkdir(exist_ok=True)
    return root


def add_server_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("server", help=f'the path of a keelson binary, or "{PEER}"')


# A terminated check still leaves its `with Cluster` block, so no node outlives it.
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--nodes", type=int, default=1)
    arguments = parser.parse_args()
    with Cluster(arguments.server, arguments.nodes) as running:
        print(f"pid {os.getpid()}:", *(node.url for node in running.nodes), flush=True)
        signal.pause()
