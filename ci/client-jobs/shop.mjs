// A shop's orders through the JavaScript client: node shop.mjs URL

import assert from "node:assert/strict";
import { Client, errors } from "@elastic/elasticsearch";

const ORDERS = 1500;

const client = new Client({ node: process.argv[2], compression: true, sniffOnStart: true });
const sniffError = await new Promise((resolve) => client.diagnostic.once("sniff", resolve));
assert.equal(sniffError, null);
assert.ok(await client.ping());

await client.indices.putIndexTemplate({
  name: "orders",
  index_patterns: ["orders"],
  data_stream: {},
  template: { mappings: { properties: { country: { type: "keyword" }, total: { type: "long" } } } },
});
const orders = Array.from({ length: ORDERS }, (_, number) => ({
  "@timestamp": new Date(Date.UTC(2024, 0, 1 + (number % 3))).toISOString(),
  number,
  country: number % 2 ? "ÍS" : "NZ",
  total: 10,
}));
for (const datasource of [orders.slice(0, 900), orders.slice(900)]) {
  const loaded = await client.helpers.bulk({
    datasource,
    flushBytes: 20_000,
    onDocument: () => ({ create: { _index: "orders" } }),
    refreshOnCompletion: "orders",
  });
  assert.equal(loaded.successful, datasource.length);
  assert.ok((await client.indices.rollover({ alias: "orders" })).rolled_over);
}

const { task } = await client.updateByQuery({
  index: "orders",
  query: { term: { country: "ÍS" } },
  script: { source: "ctx._source.total *= params.factor", params: { factor: 2 } },
  refresh: true,
  wait_for_completion: false,
});
const finished = await client.tasks.get({ task_id: task, wait_for_completion: true });
assert.equal(finished.response.updated, ORDERS / 2);

const { aggregations } = await client.search({
  index: "orders",
  size: 0,
  aggs: {
    days: {
      date_histogram: { field: "@timestamp", calendar_interval: "day" },
      aggs: { takings: { sum: { field: "total" } } },
    },
  },
});
assert.deepEqual(
  aggregations.days.buckets.map((day) => day.takings.value),
  [7500, 7500, 7500],
);

const numbers = new Set();
for await (const order of client.helpers.scrollDocuments({ index: "orders", size: 400 })) {
  numbers.add(order.number);
}
assert.equal(numbers.size, ORDERS);

await assert.rejects(
  client.get({ index: "returns", id: "1" }),
  (error) => error instanceof errors.ResponseError && error.statusCode === 404,
);
await client.close();
