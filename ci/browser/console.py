"""Uses the console as an operator would: console.py BINARY [SCREENSHOT]."""

import json
import random
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from playwright.sync_api import Page, expect, sync_playwright

from servers import Cluster

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
# An index's name may hold neither angle brackets nor double quotes.
INDEX = "&lt;b&gt;'onclick='alert(1)&amp;"


def send(page: Page, method: str, path: str, body: str, status: int) -> None:
    page.get_by_label("Method").select_option(method)
    page.get_by_label("Path").fill(path)
    page.get_by_label("Body").fill(body)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#outcome")).to_contain_text(f"Status {status}")


@contextmanager
def traffic(cluster: Cluster) -> Iterator[None]:
    done = threading.Event()

    def work() -> None:
        client = cluster.client()
        while not done.wait(0.05):
            client.ok("POST", "/logs/_bulk", '{"index":{}}\n{"n":1}\n' * random.randint(1, 99))
            client.ok("GET", "/books/_search")

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def shows_a_busy_cluster(page: Page, cluster: Cluster, screenshot: str | None) -> None:
    client = cluster.client()
    client.ok("PUT", "/logs", {"settings": {"number_of_shards": 6}})
    client.ok("PUT", "/books", {"settings": {"number_of_replicas": 3}})
    send(page, "PUT", "/books/_doc/1?refresh", '{"title": "The Sea-Wolf", "year": 1904}', 201)
    query = json.dumps({"query": {"match": {"title": "sea"}}}, indent=2)
    send(page, "POST", "/books/_search?filter_path=hits.hits._source", query, 200)
    with traffic(cluster):
        expect(page.locator("#status")).to_have_text("yellow")
        expect(page.locator("#map .copy.started")).to_have_count(15)
        expect(page.locator("#unassigned")).to_contain_text("has a copy of the shard already")
        for rate in ("#writes", "#searches"):
            expect(page.locator(rate)).to_have_text(re.compile("[1-9]"))
        if screenshot:
            time.sleep(60)
            page.screenshot(path=screenshot, full_page=True)
    client.ok("PUT", "/books/_settings", {"number_of_replicas": 1})
    expect(page.locator("#status")).to_have_text("green")


def keeps_markup_as_text(page: Page) -> None:
    index = quote(INDEX, safe="")
    settings = {"routing.allocation.require._name": MARKUP}
    send(page, "PUT", f"/{index}?wait_for_active_shards=0", json.dumps({"settings": settings}), 200)
    expect(page.locator("#map")).to_contain_text(INDEX)
    expect(page.locator("#unassigned")).to_contain_text(MARKUP)
    send(page, "PUT", "/books/_doc/2", json.dumps({MARKUP[-11:]: MARKUP, "id": 2**63 - 1}), 201)
    send(page, "GET", "/books/_source/2", "", 200)
    expect(page.locator("#result")).to_contain_text(json.dumps(MARKUP))
    expect(page.locator("#result")).to_contain_text(str(2**63 - 1))
    send(page, "PUT", "/" + quote(MARKUP, safe=""), "", 400)
    expect(page.locator("#result")).to_contain_text("<b>bold")
    assert page.locator("img, b").count() == 0 and page.title() == "Keelson"
    send(page, "DELETE", f"/{index}", "", 200)


def follows_a_recovery_and_failures(page: Page, cluster: Cluster) -> None:
    client = cluster.client()
    client.ok("POST", "/logs/_flush")
    client.ok(
        "PUT", "/_cluster/settings", {"transient": {"indices.recovery.max_bytes_per_sec": "1b"}}
    )
    client.ok("PUT", "/logs/_settings", {"number_of_replicas": 2})
    expect(page.locator("#recoveries")).to_contain_text("logs")
    expect(page.locator("#map .copy.initializing").first).to_be_visible()

    cluster.nodes[2].kill()
    expect(page.locator("#unassigned")).to_contain_text("NODE_LEFT")
    cluster.nodes[1].kill()
    expect(page.locator("#unassigned")).to_contain_text("no master")
    expect(page.locator("#status")).to_have_text("red")
    cluster.nodes[0].kill()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def main(binary: str, screenshot: str | None = None) -> None:
    expect.set_options(timeout=30_000)
    with Cluster(binary, 3, {"cluster.name": "demo"}) as cluster, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 700})
        origin = cluster.nodes[0].url
        problems: list[object] = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda it: it.url.startswith(origin) or problems.append(it))
        page.on("console", lambda it: "Security Policy" in it.text and problems.append(it))
        page.goto(f"{origin}/_ui")
        expect(page.locator("#status")).to_have_text("green")
        expect(page.locator("#map")).to_contain_text("(master)")
        shows_a_busy_cluster(page, cluster, screenshot)
        keeps_markup_as_text(page)
        follows_a_recovery_and_failures(page, cluster)
        assert not problems, problems
    print("console: ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
