// The map of copies on nodes, and why the others have none.

import { element, entered, get, note, show, table } from "./page.js";

const MAX_INDICES = 50;
/** Each takes a request. */
const MAX_EXPLANATIONS = 20;

/**
 * @typedef {object} Copy
 * @property {string} index
 * @property {number} shard
 * @property {boolean} primary
 * @property {string} state
 * @property {string | null} node
 * @property {string | null} relocating_node
 * @property {{reason: string, details?: string}} [unassigned_info]
 *
 * @typedef {object} State
 * @property {string | null} master_node
 * @property {Record<string, {name: string}>} nodes
 * @property {{indices: Record<string, {shards: Record<string, Copy[]>}>}} routing_table
 */

export async function showShards() {
  /** @type {State} */
  const state = await get(
    "/_cluster/state/master_node,nodes,routing_table?local=true&master_timeout=2s",
  );
  const matching = Object.entries(state.routing_table.indices)
    .filter(([name]) => name.includes(entered("filter")))
    .map(([name, { shards }]) => ({ name, copies: Object.values(shards).flat() }))
    .sort((one, other) => trouble(other.copies) - trouble(one.copies));
  const indices = matching.slice(0, MAX_INDICES);

  const nodes = Object.entries(state.nodes).sort(([, one], [, other]) =>
    one.name.localeCompare(other.name),
  );
  const headings = nodes.map(([id, { name }]) =>
    id === state.master_node ? `${name} (master)` : name,
  );
  const places = [...nodes.map(([id]) => id), null];
  const rows = indices.map(({ name, copies }) => [
    name,
    ...places.map((node) => copiesOn(node, copies)),
  ]);
  const count = `${indices.length} of ${matching.length} indices, the least healthy first. Filter for the others.`;
  const footnote = matching.length === 0 ? "There is no index to show." : count;
  const isWhole = indices.length > 0 && indices.length === matching.length;
  show("map", table(["Index", ...headings, "Unassigned"], rows), isWhole ? "" : note(footnote));

  const unassigned = indices.flatMap(({ copies }) => copies.filter((copy) => copy.node === null));
  await showUnassigned(unassigned, Boolean(state.master_node));
}

/** @param {Copy[]} copies */
function trouble(copies) {
  const waiting = copies.filter((copy) => copy.state !== "STARTED");
  return Number(waiting.length > 0) + Number(waiting.some((copy) => copy.primary));
}

/**
 * @param {string | null} node
 * @param {Copy[]} copies
 */
function copiesOn(node, copies) {
  const arriving = copies.filter((copy) => node !== null && copy.relocating_node === node);
  const here = copies.filter((copy) => copy.node === node);
  const boxes = [
    ...here.map((copy) => box(copy, copy.state)),
    ...arriving.map((copy) => box(copy, "INITIALIZING")),
  ];
  return element("div", boxes);
}

/**
 * @param {Copy} copy
 * @param {string} state
 */
function box(copy, state) {
  const kind = `${state.toLowerCase()} ${copy.primary ? "primary" : "replica"}`;
  const title = `${kind} of shard ${copy.shard}. ${cause(copy)}`;
  return element("span", [`${copy.shard}`], { className: `copy ${kind}`, title });
}

/** @param {Copy} copy */
function cause({ unassigned_info: info }) {
  return [info?.reason, info?.details].filter(Boolean).join(": ");
}

/**
 * @param {Copy[]} copies
 * @param {boolean} hasMaster
 */
async function showUnassigned(copies, hasMaster) {
  if (!hasMaster) {
    return show("unassigned", note("This node has no master. The map is the last that it knew."));
  }
  const rows = copies
    .slice(0, MAX_EXPLANATIONS)
    .map(async (copy) => [
      element("div", [box(copy, copy.state), copy.index]),
      cause(copy),
      await explain(copy),
    ]);
  const more = copies.length - rows.length;
  const list = table(["Unassigned", "Since", "Why"], await Promise.all(rows));
  show(
    "unassigned",
    rows.length ? list : "",
    more ? note(`And ${more} more. Filter for them.`) : "",
  );
}

/** @param {Copy} copy */
async function explain({ index, shard, primary }) {
  const query = new URLSearchParams({ index, shard: `${shard}`, primary: `${primary}` });
  /** @type {{allocate_explanation?: string}} */
  const answer = await get(`/_cluster/allocation/explain?${query}&master_timeout=2s`);
  return answer.allocate_explanation ?? "It has just been assigned.";
}
