"""Starts Keelson and OpenSearch on loopback, each in a folder of its own."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# OpenSearch refuses to run as root.
NOBODY = 65534
PATIENCE_SECONDS = 180


def call(url: str, method: str = "GET", body: object = None) -> Any:
    """The JSON of a response that must be a success. A `str` body is sent as it is."""
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    data = None if text is None else text.encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(0.2)
    raise TimeoutError(f"waited in vain for {what}")


@contextlib.contextmanager
def running(command: list[str], log: Path, **options: Any) -> Iterator[None]:
    """Shows the log if the block fails."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield
    except BaseException:
        print(log.read_text()[-4000:])
        raise
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def keelson(binary: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as home, _serving(binary, Path(home), {}) as url:
        yield url


@contextlib.contextmanager
def opensearch(prefix: Path) -> Iterator[str]:
    root = prefix / "libexec/opensearch"
    (root / "plugins").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copytree(root / "config", home / "config")
        # That line has the JVM write a log into the installation.
        flags = home / "config/jvm.options"
        flags.write_text(
            "\n".join(it for it in flags.read_text().splitlines() if "gc.log" not in it)
        )
        options: dict[str, Any] = {
            "env": {
                "PATH": os.environ["PATH"],
                "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
                "OPENSEARCH_PATH_CONF": str(home / "config"),
            }
        }
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        settings = {
            "path.logs": str(home / "logs"),
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        with _serving(root / "bin/opensearch", home, settings, **options) as url:
            yield url


@contextlib.contextmanager
def _serving(program: Path, home: Path, settings: dict[str, str], **options: Any) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings |= {"path.data": str(home / "data"), "http.port": str(port), "transport.port": "0"}
    flags = [word for name, value in settings.items() for word in ("-E", f"{name}={value}")]
    url = f"http://127.0.0.1:{port}"
    with running([str(program), *flags], home / "output.log", **options):
        wait_until(lambda: call(f"{url}/_cluster/health?wait_for_status=yellow"), program.name)
        yield url
