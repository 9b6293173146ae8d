"""Seeded sequences of requests that change state, by family. Each yields (method, path, body)."""

import json
from collections.abc import Callable, Iterator

from searches import Draw
from servers import Json

Request = tuple[str, str, Json]
Family = Callable[[Draw], Iterator[Request]]

FAMILIES: dict[str, Family] = {}


def family(function: Family) -> Family:
    FAMILIES[function.__name__] = function
    return function


def fresh_index(name: str, **body: Json) -> Iterator[Request]:
    yield "DELETE", f"/{name}?ignore_unavailable=true", None
    yield "PUT", f"/{name}", {"settings": {"number_of_shards": 3, "number_of_replicas": 0}, **body}


def everything(name: str) -> Iterator[Request]:
    yield "POST", f"/{name}/_refresh", None
    yield "GET", f"/{name}/_count", None
    yield "GET", f"/{name}/_mapping", None


@family
def documents(d: Draw) -> Iterator[Request]:
    """Versions, sequence numbers and conflicts over a few ids, with refreshes in between."""
    yield from fresh_index("docs")
    for _ in range(60):
        key, doc = (
            d.one("1", "2", "a%2Fb", "%E4%B8%AD"),
            {d.one("a", "b"): d.between(0, 2), "o": {d.one("x", "y"): 1}},
        )
        guard = d.one("", "", f"if_seq_no={d.between(0, 9)}&if_primary_term=1")
        external = f"version={d.between(1, 30)}&version_type={d.one('external', 'external_gte')}"
        yield d.one(
            ("PUT", f"/docs/_doc/{key}?{d.one(guard, external)}", doc),
            ("PUT", f"/docs/_create/{key}", doc),
            ("DELETE", f"/docs/_doc/{key}?{d.one(guard, external)}", None),
            ("POST", f"/docs/_update/{key}?{guard}", {"doc": doc}),
            (
                "POST",
                f"/docs/_update/{key}?_source=true",
                {"doc": doc, **d.one({"doc_as_upsert": True}, {"upsert": {"a": 9}})},
            ),
            ("GET", f"/docs/{d.one('_doc', '_source')}/{key}", None),
            ("POST", "/docs/_mget", {"ids": ["1", "2", "a/b", "none"]}),
            ("POST", "/docs/_refresh", None),
        )
    yield from everything("docs")


@family
def bulk(d: Draw) -> Iterator[Request]:
    """One failing item leaves the others alone, and items on one id apply in order."""
    yield from fresh_index("docs", mappings={"properties": {"a": {"type": "integer"}}})
    for _ in range(5):
        lines: list[Json] = []
        for _ in range(25):
            action, doc = (
                d.one("index", "create", "update", "delete"),
                {"a": d.one(1, 2, "3", "not a number")},
            )
            lines.append(
                {
                    action: {
                        "_id": str(d.between(1, 6)),
                        **d.one({}, {}, {"routing": d.one("r1", "r2")}),
                    }
                }
            )
            lines += {"delete": [], "update": [{"doc": doc}]}.get(action, [doc])
        end = d.one("\n", "\r\n")
        yield "POST", "/docs/_bulk", "".join(json.dumps(line) + end for line in lines)
    yield from everything("docs")


@family
def dynamic_mapping(d: Draw) -> Iterator[Request]:
    values: list[Json] = [
        1,
        1.5,
        "7",
        "some text",
        True,
        None,
        [],
        [1, 2],
        ["a", None],
        {"x": 1},
        [{"x": 1}, {"y": "z"}],
        "",
        "2015-01-02",
        "2015-01-02T03:04:05.678+02:00",
        "2015/01/02",
        2**40,
        "true",
    ]
    yield from fresh_index("docs")
    for key in range(12):
        yield "PUT", f"/docs/_doc/{key}", {d.one("a", "b", "c", "a.x", "é 名"): d.one(*values)}
    yield from everything("docs")


TYPED_VALUES: dict[str, list[Json]] = {
    "integer": [7, "7", 7.9, "7.9", "", None, [1, [2, 3]], 2**31, "seven", True, "1e3", "-0"],
    "long": [2**63 - 1, "9007199254740993", -(2**63), 2**63, 1e3],
    "double": [0.1, "0.1", 1e300, -0.0, "NaN", 3],
    "float": [0.1, 16777217, "1.5", 1e39],
    "boolean": [True, "true", "false", "", "yes", 1, None],
    "keyword": ["A b", 12, 1.50, True, "", ["b", "a", "b"], {"x": 1}, "名前"],
    "date": [
        "2020-02-29",
        "2021-02-29",
        "2020",
        "2020-01",
        "2020-01-02T03:04",
        "2020-01-02T03:04:05.123456789Z",
        "2020-01-02T03:04:05+0530",
        "2020-01-02 03:04:05",
        1577934245000,
        "1577934245000",
        "1901-01-01",
        "1500-06-01",
        "9999-12-31T23:59:59Z",
    ],
    "ip": ["10.0.0.1", "::1", "2001:DB8::ff", "::ffff:1.2.3.4", "1.2.3"],
}


@family
def field_values(d: Draw) -> Iterator[Request]:
    """Values as people send them: what is taken, what is refused, and what the index then holds."""
    kind = d.one(*TYPED_VALUES)
    yield from fresh_index(
        "docs", mappings={"properties": {"f": {"type": kind}, "n": {"type": "long"}}}
    )
    for n, value in enumerate(TYPED_VALUES[kind]):
        yield "PUT", f"/docs/_doc/{n}", {"n": n, "f": value}
    yield from everything("docs")
    yield (
        "POST",
        "/docs/_search",
        {"size": 20, "sort": ["n"], "docvalue_fields": ["f"], "query": {"exists": {"field": "f"}}},
    )


TEXTS = [
    "The 2 QUICK Brown-Foxes jumped over the lazy dog's bone.",
    "2017-01-01 3.14 1,000 v1.2.3 a_b",
    "jack@example.com visits www.example.com/a?b=c",
    "分布式搜索引擎 with English 和 数字123",
    "Ça déjà été naïve Straße",
    "Liked likes liking; generously running ponies",
    "emoji 😀 then text",
    "東京タワー ひらがな 한국어 텍스트",
]


@family
def analysis(d: Draw) -> Iterator[Request]:
    chain = d.one(
        {
            "analyzer": d.one(
                "standard", "simple", "whitespace", "keyword", "stop", "english", "cjk"
            )
        },
        {
            "tokenizer": "standard",
            "filter": ["lowercase", d.one("asciifolding", "porter_stem", "stop")],
        },
        {
            "tokenizer": {
                "type": "edge_ngram",
                "min_gram": 2,
                "max_gram": 4,
                "token_chars": ["letter"],
            }
        },
    )
    for text in TEXTS:
        yield "POST", "/_analyze", {**chain, "text": text}
