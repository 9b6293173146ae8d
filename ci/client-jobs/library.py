"""A library's catalogue through a Python client: library.py MODULE URL.

It loads books through a pipeline, searches and changes them, and moves them to a new index.
"""

import importlib
import sys
from typing import Any

BOOKS = 2500
GENRES = ["sea", "crime", "poetry", "travel", "history"]


def connect(module: Any, url: str) -> Any:
    if module.__name__ == "opensearchpy":
        return module.OpenSearch(url, http_compress=True, sniff_on_start=True)
    return module.Elasticsearch(url, http_compress=True, sniff_on_start=True)


def load(client: Any, helpers: Any) -> None:
    processors = [
        {"dissect": {"field": "shelf", "pattern": "%{room}-%{row}"}},
        {"convert": {"field": "row", "type": "integer"}},
    ]
    client.ingest.put_pipeline(id="shelve", body={"processors": processors})
    fields = {"title": {"type": "text", "analyzer": "english"}, "genre": {"type": "keyword"}}
    template = {"settings": {"number_of_shards": 2}, "mappings": {"properties": fields}}
    client.indices.put_index_template(
        name="books", body={"index_patterns": ["books-*"], "template": template}
    )
    client.indices.create(index="books-1", body={"aliases": {"books": {}}})
    books = (
        {
            "_index": "books",
            "_id": number,
            "title": f"Voyages of the Ægir, part {number}",
            "genre": GENRES[number % len(GENRES)],
            "shelf": f"east-{number % 10}",
            "loans": 0,
        }
        for number in range(BOOKS)
    )
    assert helpers.bulk(client, books, chunk_size=700, pipeline="shelve") == (BOOKS, [])
    loans = (
        {"_op_type": "update", "_index": "books", "_id": n, "script": "ctx._source.loans++"}
        for n in range(100)
    )
    assert all(ok for ok, _ in helpers.parallel_bulk(client, loans, chunk_size=30))
    refused = [{"_index": "books", "_id": "bad", "loans": "many"}]
    assert helpers.bulk(client, refused, raise_on_error=False)[1][0]["index"]["status"] == 400
    client.indices.refresh(index="books")


def search(client: Any, module: Any) -> None:
    body = {
        "query": {"bool": {"must": {"match": {"title": "voyage"}}, "filter": {"term": {"row": 5}}}},
        "aggs": {"genres": {"terms": {"field": "genre"}}},
        "highlight": {"fields": {"title": {}}},
    }
    found = client.search(index="books", body=body)
    assert found["aggregations"]["genres"]["buckets"] == [{"key": "sea", "doc_count": BOOKS // 10}]
    assert found["hits"]["hits"][0]["highlight"]["title"][0].startswith(
        "<em>Voyages</em> of the Ægir"
    )
    assert client.get(index="books", id="7")["_source"]["loans"] == 1
    assert not client.exists(index="books", id="bad")
    try:
        client.search(index="magazines")
    except module.NotFoundError as error:
        assert "index_not_found_exception" in str(error)
    else:
        raise AssertionError("a missing index was searched")


def move(client: Any, helpers: Any) -> None:
    gone = client.delete_by_query(
        index="books", body={"query": {"term": {"genre": "crime"}}}, refresh=True
    )
    assert gone["deleted"] == BOOKS // len(GENRES)
    helpers.reindex(client, "books-1", "books-2", chunk_size=400)
    client.indices.refresh(index="books-2")
    swap = [
        {"remove": {"index": "books-1", "alias": "books"}},
        {"add": {"index": "books-2", "alias": "books"}},
    ]
    client.indices.update_aliases(body={"actions": swap})
    old, new = (
        {hit["_id"]: hit["_source"] for hit in helpers.scan(client, index=it, size=300)}
        for it in ("books-1", "books")
    )
    assert old == new and len(new) == BOOKS - gone["deleted"]
    client.indices.delete(index="books-1")
    assert [(row["index"], row["docs.count"]) for row in client.cat.indices(format="json")] == [
        ("books-2", str(len(new)))
    ]


def main(name: str, url: str) -> None:
    module, helpers = importlib.import_module(name), importlib.import_module(f"{name}.helpers")
    client = connect(module, url)
    assert client.ping()
    load(client, helpers)
    search(client, module)
    move(client, helpers)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
