// Turns the cluster's counters into rates, and draws their last minute.

import { get, part, show } from "./page.js";

const POINTS = 60;
const HEIGHT = 20;

/**
 * @typedef {{indexing?: {index_total: number}, search?: {query_total: number}}} Sums
 * @typedef {{_shards: {successful: number}, _all: {primaries: Sums, total: Sums}}} Stats
 * @typedef {{seconds: number, copies: number, writes: number, searches: number}} Reading
 */

/** @type {Record<"writes" | "searches", number[]>} */
const history = { writes: [], searches: [] };
/** @type {Reading | undefined} */
let last;

export async function showRates() {
  /** @type {Stats} */
  const stats = await get("/_stats/indexing,search?level=cluster&expand_wildcards=open,hidden");
  const now = {
    seconds: performance.now() / 1000,
    copies: stats._shards.successful,
    writes: stats._all.primaries.indexing?.index_total ?? 0,
    searches: stats._all.total.search?.query_total ?? 0,
  };
  // A copy takes its counters along when it comes or goes.
  if (last?.copies === now.copies) {
    for (const name of /** @type {const} */ (["writes", "searches"])) {
      draw(name, Math.max(0, now[name] - last[name]) / (now.seconds - last.seconds));
    }
  }
  last = now;
}

/**
 * @param {keyof typeof history} name
 * @param {number} rate
 */
function draw(name, rate) {
  const rates = [...history[name], rate].slice(-POINTS);
  const [top, left] = [Math.max(1, ...rates), POINTS + 1 - rates.length];
  const points = rates.map((value, x) => `${left + x},${HEIGHT * (1 - value / top)}`);
  history[name] = rates;
  show(name, rate.toLocaleString("en", { maximumFractionDigits: rate < 10 ? 1 : 0 }));
  part(`${name}-line`).setAttribute("points", points.join(" "));
}
