"""rsyslog ships a log file, in bulks and line by line."""

import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from support import call, running, wait_until

LINES = [f'order {number} of "Ægir" failed\\retried' for number in range(300)]

CONFIGURATION = """
global(workDirectory="{home}")
module(load="imfile")
module(load="omelasticsearch")
input(type="imfile" file="{home}/shop.log" tag="shop" ruleset="ship")
template(name="entry" type="list" option.jsonf="on") {{
    property(outname="@timestamp" name="timereported" dateFormat="rfc3339" format="jsonf")
    property(outname="message" name="msg" format="jsonf")
}}
ruleset(name="ship") {{
    action(type="omelasticsearch" server="127.0.0.1" serverport="{port}" template="entry"
           searchIndex="in-bulk" bulkmode="on")
    action(type="omelasticsearch" server="127.0.0.1" serverport="{port}" template="entry"
           searchIndex="by-line")
}}
"""


def ship_logs(url: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "shop.log").write_text("".join(f"{line}\n" for line in LINES), encoding="utf-8")
        (home / "rsyslog.conf").write_text(CONFIGURATION.format(home=home, port=urlsplit(url).port))
        command = ["/usr/sbin/rsyslogd", "-n", "-f", f"{home}/rsyslog.conf", "-i", f"{home}/pid"]
        with running(command, home / "output.log"):
            wait_until(lambda: call(f"{url}/_count")["count"] >= 2 * len(LINES), "the log's lines")
    for index in ("in-bulk", "by-line"):
        hits = call(f"{url}/{index}/_search?q=message:failed&size=1000")["hits"]["hits"]
        assert sorted(hit["_source"]["message"] for hit in hits) == sorted(LINES), index
