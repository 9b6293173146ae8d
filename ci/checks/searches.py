"""Seeded search requests over the corpora, by family. Each family returns (path, body)."""

import random
import re
from collections.abc import Callable
from urllib.parse import quote

from corpora import Corpora
from servers import Json

Search = tuple[str, Json]
Family = Callable[["Draw"], Search]

FAMILIES: dict[str, Family] = {}
FLIGHTS, DICTIONARY = "/flights/_search", "/dictionary/_search"
NUMBERS = ["dep_delay", "arr_delay", "distance", "speed", "flight"]
KEYWORDS = ["carrier", "origin", "dest.code", "airports", "dest.name.keyword"]
ZONES = ["UTC", "America/New_York", "Asia/Shanghai", "+05:30"]


class Draw:
    """Values drawn from the documents themselves, so that most requests match something."""

    def __init__(self, rng: random.Random, corpora: Corpora) -> None:
        self.rng, self.corpora = rng, corpora
        self.between = rng.randint

    def one(self, *options: Json) -> Json:
        return self.rng.choice(options)

    def value(self, field: str) -> Json:
        while True:
            value: Json = self.rng.choice(self.corpora["flights"])
            for part in field.removesuffix(".keyword").split("."):
                value = value.get(part)
            if value is not None:
                return self.one(*value) if isinstance(value, list) else value

    def phrase(self, count: int, shortest: int = 1) -> str:
        """Neighbouring words of one dictionary entry."""
        while True:
            words = self.rng.choice(self.corpora["dictionary"])["text"].split()
            start = self.rng.randrange(max(1, len(words) - count))
            words = words[start : start + count]
            if len(words) == count and all(
                re.fullmatch(f"[a-z]{{{shortest},}}", word) for word in words
            ):
                return " ".join(words)

    def words(self, count: int, shortest: int = 1) -> str:
        return " ".join(self.phrase(1, shortest) for _ in range(count))

    def range(self) -> Json:
        field = self.one(*NUMBERS, "time", "tailnum")
        low, high = sorted([self.value(field), self.value(field)])
        return {"range": {field: {self.one("gt", "gte"): low, self.one("lt", "lte"): high}}}

    def filter(self, depth: int = 2) -> Json:
        field = self.one(*KEYWORDS)
        kind = self.between(0, 6 if depth else 4)
        if kind == 0:
            return {"terms": {field: [self.value(field) for _ in range(3)]}}
        if kind == 1:
            return {"exists": {"field": self.one("tailnum", "speed", "dest", "absent")}}
        if kind == 2:
            field = self.one(field, "cancelled", "distance")
            return {"term": {field: self.value(field)}}
        if kind < 5:
            return self.range()
        clauses = self.rng.sample(["must", "filter", "should", "must_not"], self.between(1, 3))
        return {
            "bool": {
                c: [self.filter(depth - 1) for _ in range(self.between(1, 2))] for c in clauses
            }
        }

    def metric(self) -> Json:
        return {
            self.one("avg", "sum", "min", "max", "stats", "value_count"): {
                "field": self.one(*NUMBERS)
            }
        }


def family(function: Family) -> Family:
    FAMILIES[function.__name__] = function
    return function


def listed(query: Json, **more: Json) -> Search:
    return FLIGHTS, {"query": query, "sort": ["n"], "track_total_hits": True, **more}


def ranked(query: Json, **more: Json) -> Search:
    return DICTIONARY, {"query": query, "_source": False, "track_total_hits": True, **more}


def aggregated(d: Draw, aggregation: Json, **inner: Json) -> Search:
    aggregation = {**aggregation, "aggs": inner} if inner else aggregation
    return FLIGHTS, {
        "size": 0,
        "track_total_hits": True,
        "query": d.filter(1),
        "aggs": {"a": aggregation},
    }


@family
def filters(d: Draw) -> Search:
    return listed(d.filter())


@family
def date_math(d: Draw) -> Search:
    day = d.value("time")[:10]
    return listed(
        {
            "range": {
                "time": d.one(
                    {
                        "gte": f"{day}||-{d.between(1, 9)}d/d",
                        "lte": f"{day}||/{d.one('d', 'w', 'M')}",
                        "time_zone": d.one(*ZONES),
                    },
                    {"gt": f"{day}||/M", "lt": "now"},
                    {"gte": f"{day[8:]}/{day[5:7]}/2013", "format": "dd/MM/yyyy||epoch_millis"},
                    {"gte": day, "lte": day},
                )
            }
        }
    )


@family
def term_patterns(d: Draw) -> Search:
    tail = d.value("tailnum")
    return listed(
        d.one(
            {"prefix": {"tailnum": tail[:3]}},
            {"wildcard": {"tailnum": f"?{tail[1]}*{tail[-2:]}"}},
            {"wildcard": {"tailnum": {"value": f"{tail[:3].lower()}*", "case_insensitive": True}}},
            {"regexp": {"tailnum": f"{tail[:2]}[0-5]+[A-Z]{{2}}"}},
            {"ids": {"values": [str(d.between(0, 30000)) for _ in range(5)]}},
        )
    )


@family
def sorting_and_paging(d: Draw) -> Search:
    keys = [
        {
            d.one(*NUMBERS, "tailnum", "airports", "time", "cancelled"): {
                "order": d.one("asc", "desc"),
                "missing": d.one("_first", "_last"),
            }
        }
        for _ in range(d.between(1, 2))
    ]
    return listed(
        d.filter(1), sort=[*keys, "n"], size=d.between(1, 30), **{"from": d.one(0, 7, 900)}
    )


@family
def search_after(d: Draw) -> Search:
    return listed(
        d.filter(1),
        sort=[{"distance": "desc"}, "n"],
        search_after=[d.value("distance"), d.between(0, 9999)],
    )


@family
def fetched_fields(d: Draw) -> Search:
    return listed(
        d.filter(1),
        size=3,
        **d.one(
            {"_source": ["dest.*", "carrier"]},
            {"_source": {"includes": ["d*"], "excludes": ["*.name"]}},
            {
                "_source": False,
                "docvalue_fields": ["airports", "speed", {"field": "time", "format": "yyyy-MM-dd"}],
            },
            {"_source": False, "fields": ["dest.code", "*_delay", "time"]},
            {"version": True, "seq_no_primary_term": True},
        ),
    )


@family
def totals(d: Draw) -> Search:
    return listed(
        d.filter(1), size=1, track_total_hits=d.one(True, False, 50), post_filter=d.filter(0)
    )


@family
def collapse(d: Draw) -> Search:
    inner = {"inner_hits": {"name": "worst", "size": 2, "sort": [{"dep_delay": "desc"}, "n"]}}
    return listed(
        d.filter(1), size=4, collapse={"field": d.one("carrier", "dest.code"), **d.one({}, inner)}
    )


@family
def routed(d: Draw) -> Search:
    return (
        f"{FLIGHTS}?{d.one(f'routing={d.words(1)}', f'preference=_shards:{d.between(0, 2)}')}",
        listed(d.filter(0))[1],
    )


@family
def uri_search(d: Draw) -> Search:
    carrier, origin = d.value("carrier"), d.value("origin")
    q = d.one(
        f"carrier:{carrier}",
        f"+carrier:{carrier} -origin:{origin}",
        f"-origin:{origin}",
        origin,
        f"distance:[500 TO 900}} AND dep_delay:>={d.between(0, 60)}",
        "dest.name:(intl OR regional) AND NOT _exists_:speed",
    )
    return f"{FLIGHTS}?q={quote(q)}&sort=n&size=5&track_total_hits=true", None


@family
def match(d: Draw) -> Search:
    options = d.one(
        {}, {"operator": "and"}, {"minimum_should_match": d.one(2, "60%", "-1")}, {"boost": 2.5}
    )
    return ranked(
        {"match": {"text": {"query": d.words(d.between(1, 4)), **options}}},
        **{"from": d.one(0, 0, 10)},
    )


@family
def match_top_only(d: Draw) -> Search:
    return ranked({"match": {"text": d.words(d.between(1, 6))}}, track_total_hits=False)


@family
def phrase(d: Draw) -> Search:
    return ranked({"match_phrase": {"text": d.phrase(d.between(2, 4))}})


@family
def loose_phrase(d: Draw) -> Search:
    first, _, last = d.phrase(3, 3).split()
    query = d.one(
        {"match_phrase": {"text": {"query": f"{first} {last}", "slop": d.between(1, 3)}}},
        {"match_phrase_prefix": {"text": d.phrase(2, 6)[:-1]}},
    )
    return ranked(query, sort=["n"])


@family
def multi_match(d: Draw) -> Search:
    return ranked(
        {
            "multi_match": {
                "query": d.words(2, 4),
                "fields": ["word^3", "text"],
                **d.one({}, {"type": "most_fields"}, {"tie_breaker": 0.3}, {"type": "phrase"}),
            }
        }
    )


@family
def compound(d: Draw) -> Search:
    a, b, c = ({"match": {"text": d.words(1)}} for _ in range(3))
    return ranked(
        d.one(
            {
                "bool": {
                    "must": a,
                    "should": b,
                    "must_not": c,
                    "filter": {"range": {"length": {"gt": d.between(50, 400)}}},
                }
            },
            {"dis_max": {"queries": [a, b, c], "tie_breaker": 0.2}},
            {"boosting": {"positive": a, "negative": b, "negative_boost": 0.3}},
            {
                "bool": {
                    "should": [
                        {"constant_score": {"filter": a, "boost": 4}},
                        b,
                        {"term": {"sources": "PJC"}},
                    ]
                }
            },
            {
                "function_score": {
                    "query": a,
                    "field_value_factor": {"field": "length", "modifier": "log1p"},
                }
            },
        )
    )


@family
def query_syntax(d: Draw) -> Search:
    a, b, c = d.words(3, 3).split()
    return ranked(
        d.one(
            {
                "query_string": {
                    "default_field": "text",
                    "query": d.one(
                        f"{a} AND ({b} OR {c})",
                        f"+{a} {b}^2 -{c}",
                        f'"{d.phrase(2)}" OR word:{b}',
                        f"{a} AND {b[:3]}*",
                    ),
                }
            },
            {
                "simple_query_string": {
                    "fields": ["text"],
                    "query": d.one(f"{a} + ({b} | {c})", f'"{d.phrase(2)}" {a}'),
                }
            },
        )
    )


@family
def fuzzy(d: Draw) -> Search:
    word = d.words(1, 7)
    typo = d.one(word[:3] + word[4:], word[:2] + word[3] + word[2] + word[4:])
    return ranked({"match": {"text": {"query": typo, "fuzziness": 1}}}, sort=["n"])


@family
def global_statistics(d: Draw) -> Search:
    return f"{DICTIONARY}?search_type=dfs_query_then_fetch", ranked(
        {"match": {"text": d.words(2, 4)}}
    )[1]


@family
def rescore(d: Draw) -> Search:
    # The window holds every match: which of equal scores a full window drops is not specified.
    word = d.words(1, 8)
    second = {
        "rescore_query": {"match": {"text": d.words(2)}},
        "query_weight": 0.7,
        "rescore_query_weight": 1.5,
    }
    return ranked({"match": {"text": word}}, rescore={"window_size": 5000, "query": second})


@family
def highlight(d: Draw) -> Search:
    return ranked(
        {"match": {"text": d.words(2, 5)}},
        sort=["n"],
        size=3,
        highlight={
            "pre_tags": ["<b>"],
            "post_tags": ["</b>"],
            "fields": {"text": {"number_of_fragments": 0}},
        },
    )


@family
def metrics(d: Draw) -> Search:
    return aggregated(
        d,
        d.one(
            d.metric(),
            {"avg": {"field": "arr_delay", "missing": 0}},
            {"max": {"field": "time"}},
            {"extended_stats": {"field": "speed"}},
            {"cardinality": {"field": "carrier"}},
        ),
    )


@family
def terms_buckets(d: Draw) -> Search:
    order = d.one({"_count": "desc"}, {"_key": "asc"}, [{"top": "desc"}, {"_key": "asc"}])
    terms = {
        "field": d.one(*KEYWORDS, "distance", "cancelled"),
        "size": d.between(1, 12),
        "shard_size": 5000,
        "order": order,
    }
    return aggregated(d, {"terms": terms}, top={"max": {"field": "flight"}}, m=d.metric())


@family
def histograms(d: Draw) -> Search:
    interval = d.one(
        {"calendar_interval": d.one("week", "month", "quarter", "1d")}, {"fixed_interval": "30d"}
    )
    return aggregated(
        d,
        d.one(
            {"date_histogram": {"field": "time", "time_zone": d.one(*ZONES), **interval}},
            {
                "histogram": {
                    "field": d.one("distance", "arr_delay", "speed"),
                    "interval": d.one(50, 250),
                    "min_doc_count": d.one(0, 1),
                }
            },
        ),
        m=d.metric(),
    )


@family
def other_buckets(d: Draw) -> Search:
    return aggregated(
        d,
        d.one(
            {
                "range": {
                    "field": "distance",
                    "ranges": [
                        {"to": 500},
                        {"from": 400, "to": 1500},
                        {"key": "far", "from": 1500},
                    ],
                }
            },
            {
                "date_range": {
                    "field": "time",
                    "format": "yyyy-MM",
                    "ranges": [{"to": "2013-06"}, {"from": "2013-06"}],
                }
            },
            {"filter": d.filter(0)},
            {"filters": {"filters": {"x": d.filter(0), "y": d.filter(0)}, "other_bucket": True}},
            {"missing": {"field": "tailnum"}},
            {"global": {}},
            {
                "composite": {
                    "size": 7,
                    "sources": [
                        {"c": {"terms": {"field": "carrier"}}},
                        {"t": {"date_histogram": {"field": "time", "calendar_interval": "month"}}},
                    ],
                }
            },
        ),
        m=d.metric(),
        first={"top_hits": {"size": 1, "sort": ["n"], "_source": ["n"]}},
    )


@family
def pipelines(d: Draw) -> Search:
    return aggregated(
        d,
        {"date_histogram": {"field": "time", "calendar_interval": "month"}},
        miles={"sum": {"field": "distance"}},
        p=d.one(
            {"cumulative_sum": {"buckets_path": "miles"}},
            {"derivative": {"buckets_path": "_count"}},
            {"bucket_script": {"buckets_path": {"m": "miles"}, "script": "params.m * 1.609"}},
        ),
    )
