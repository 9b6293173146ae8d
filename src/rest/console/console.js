// Keeps the page up to date while it is looked at.

import { get, note, part, show, table } from "./page.js";
import { showRates } from "./rates.js";
import { offerRequests } from "./request.js";
import { showShards } from "./shards.js";

const PAUSE_MS = 1000;

/**
 * @typedef {object} Health
 * @property {string} cluster_name
 * @property {string} status
 * @property {number} number_of_nodes
 * @property {number} active_shards
 * @property {number} unassigned_shards
 */

async function showHealth() {
  /** @type {Health} */
  const health = await get("/_cluster/health?local=true&timeout=2s");
  const nodes = health.number_of_nodes === 1 ? "1 node" : `${health.number_of_nodes} nodes`;
  show("cluster", health.cluster_name);
  show("status", health.status);
  show(
    "summary",
    `${nodes}; copies: ${health.active_shards} active, ${health.unassigned_shards} unassigned`,
  );
  part("status").className = `figure ${health.status}`;
}

async function showRecoveries() {
  const columns = {
    index: "Index",
    shard: "Shard",
    source_node: "From",
    target_node: "To",
    stage: "Stage",
    bytes: "Size",
    bytes_percent: "Copied",
    translog_ops_recovered: "Operations",
    time: "Time",
  };
  const names = Object.keys(columns);
  /** @type {Record<string, string>[]} */
  const running = await get(`/_cat/recovery?active_only&format=json&h=${names}`);
  const rows = running.map((recovery) => names.map((name) => recovery[name]));
  show("recoveries", rows.length ? table(Object.values(columns), rows) : note("None is running."));
}

async function update() {
  const outcomes = await Promise.allSettled([
    showHealth(),
    showShards(),
    showRates(),
    showRecoveries(),
  ]);
  const failure = outcomes.find((outcome) => outcome.status === "rejected");
  show("trouble", failure ? `This page may be out of date: ${failure.reason.message}` : "");
  document.body.classList.toggle("stale", failure !== undefined);
}

offerRequests();
for (;;) {
  if (!document.hidden) {
    await update();
  }
  await new Promise((wake) => setTimeout(wake, PAUSE_MS));
}
