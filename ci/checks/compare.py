#!/usr/bin/env python3
"""Send the same seeded requests to a server and to OpenSearch, and show where answers differ."""

import argparse
import http.client
import json
import math
import random
import sys
from collections.abc import Iterable

import corpora
import searches
import writes
from servers import PEER, Client, Cluster, Json, add_server_argument

# Timings, fields that say how a result was reached, and those where Elasticsearch 8 differs.
IGNORED = {"took", "skipped", "terminated_early", "_type", "_ignored", "type", "forced_refresh"}


def difference(got: Json, want: Json, at: str = "") -> str | None:
    """Describe the first difference between two JSON values, or return None."""
    if isinstance(want, dict) and isinstance(got, dict):
        if "error" in want and "error" in got:
            got, want = error_kind(got), error_kind(want)
        ignored = IGNORED - {"type"} if ".mappings" in at else IGNORED
        for key in [*want, *(key for key in got if key not in want)]:
            if key in ignored:
                continue
            if key not in got or key not in want:
                return f"{at}.{key}: {'missing' if key in want else 'unexpected'}"
            ranked = (
                key == "hits"
                and isinstance(want[key], list)
                and want[key]
                and "sort" not in want[key][0]
            )
            found = (ranking_difference if ranked else difference)(
                got[key], want[key], f"{at}.{key}"
            )
            if found:
                return found
        return None
    if isinstance(want, list) and isinstance(got, list):
        if len(got) != len(want):
            return f"{at}: {len(got)} items, want {len(want)}"
        return next(
            filter(
                None,
                (
                    difference(g, w, f"{at}[{i}]")
                    for i, (g, w) in enumerate(zip(got, want, strict=True))
                ),
            ),
            None,
        )
    if type(want) is float and type(got) in (int, float):
        same = math.isclose(
            got, want, rel_tol=1e-4 if at.endswith("_score") else 1e-7, abs_tol=1e-9
        )
    else:
        same = got == want and type(got) is type(want)
    return None if same else f"{at}: got {str(got)[:120]!r}, want {str(want)[:120]!r}"


def error_kind(reply: Json) -> Json:
    """An error's wording is free. Its status is not, nor its type, except among kinds of 400."""
    kind = reply["error"].get("type") if isinstance(reply["error"], dict) else None
    return {**reply, "error": "refused" if reply.get("status") == 400 else kind}


def ranking_difference(got: Json, want: Json, at: str) -> str | None:
    """Hits with equal scores may come in any order, so a page's edges may hold different ones."""
    scores = [hit["_score"] for hit in want]
    found = difference(
        [{"_score": hit.get("_score")} for hit in got], [{"_score": s} for s in scores], at
    )
    if found:
        return found
    by_id = {hit.get("_id"): hit for hit in got}
    if len(by_id) != len(got):
        return f"{at}: a document is listed twice"
    for hit in want:
        if hit["_id"] in by_id:
            found = found or difference(by_id[hit["_id"]], hit, f"{at}[{hit['_id']}]")
        elif not any(
            math.isclose(hit["_score"], edge, rel_tol=2e-4) for edge in (scores[0], scores[-1])
        ):
            return f"{at}: document {hit['_id']} is missing"
    return found


def answer(client: Client, method: str, path: str, body: Json) -> Json:
    headers = {"Content-Type": "application/x-ndjson"} if "_bulk" in path else None
    try:
        status, reply = client.call(method, path, body, headers)
    except (OSError, ValueError, http.client.HTTPException) as error:
        status, reply = 0, repr(error)
    return {"status": status, "body": reply}


def first_mismatch(requests: Iterable[writes.Request], ours: Client, peer: Client) -> str | None:
    for method, path, body in requests:
        got, want = answer(ours, method, path, body), answer(peer, method, path, body)
        # OpenSearch has been seen to fail a valid search under load.
        if want["status"] >= 500 and "_search" in path:
            want = answer(peer, method, path, body)
        found = difference(got, want)
        if found:
            sent = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
            return f"{method} {path} {sent[:700]}\n      {found}" + (
                f" {got['body']}"[:300] if got["status"] >= 400 else ""
            )
    return None


def requests_of(family: str, draw: searches.Draw) -> Iterable[writes.Request]:
    if family in searches.FAMILIES:
        return [("POST", *searches.FAMILIES[family](draw))]
    return writes.FAMILIES[family](draw)


def load(client: Client, data: corpora.Corpora) -> None:
    """Three shards of several segments each."""
    for name, docs in data.items():
        corpora.create_index(client, name, shards=3)
        for body in corpora.bulk_bodies(docs):
            corpora.send_bulk(client, name, body)
            client.ok("POST", f"/{name}/_refresh")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--nodes", type=int, default=1, help="the size of the cluster under test")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=30, help="for each family")
    parser.add_argument(
        "--only", nargs="+", choices=[*searches.FAMILIES, *writes.FAMILIES], metavar="FAMILY"
    )
    arguments = parser.parse_args()

    names = arguments.only or [*searches.FAMILIES, *writes.FAMILIES]
    data = {}
    if set(names) & set(searches.FAMILIES):
        data = {
            "flights": corpora.documents("flights", every=11),
            "dictionary": corpora.documents("dictionary", every=7),
        }
    passed = failed = 0
    with Cluster(arguments.server, arguments.nodes) as ours, Cluster(PEER) as peer:
        clients = ours.client(30), peer.client()
        for client in clients:
            load(client, data)
        for name in names:
            draws = (
                searches.Draw(random.Random(f"{arguments.seed} {name} {case}"), data)
                for case in range(arguments.cases)
            )
            mismatches = list(
                filter(None, (first_mismatch(requests_of(name, d), *clients) for d in draws))
            )
            passed, failed = passed + arguments.cases - len(mismatches), failed + len(mismatches)
            print(f"{name:20} {arguments.cases - len(mismatches):3}/{arguments.cases}", flush=True)
            for mismatch in mismatches[:2]:
                print("   ", mismatch)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
