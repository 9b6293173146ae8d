// The box for a request of the user's own.

import { entered, part, show } from "./page.js";

const MAX_SHOWN_CHARS = 1_000_000;

/** Only the latest request may show its result. */
let running = new AbortController();

export function offerRequests() {
  const form = /** @type {HTMLFormElement} */ (part("request"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    running.abort();
    running = new AbortController();
    const { signal } = running;
    show("outcome", "Waiting…");
    show("result");
    send(signal).catch((error) => signal.aborted || show("outcome", error.message));
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
}

/** @param {AbortSignal} signal */
async function send(signal) {
  const [method, body] = [entered("method"), entered("body").trim()];
  if (body && ["GET", "HEAD"].includes(method)) {
    throw new Error(`A browser sends no body with ${method}. Choose POST, or empty the body.`);
  }
  const url = new URL(`${location.origin}/${entered("path").trim().replace(/^\/+/, "")}`);
  // The node indents, since parsing its answer here would round large numbers.
  if (!url.searchParams.has("pretty")) {
    url.search += url.search ? "&pretty" : "pretty";
  }
  const headers = { "Content-Type": "application/json" };
  const started = performance.now();
  const response = await fetch(url, { method, headers, signal, body: body ? `${body}\n` : null });
  const text = await response.text();
  const cut = text.length > MAX_SHOWN_CHARS ? ", of which only the start is shown" : "";
  show(
    "outcome",
    `Status ${response.status} after ${Math.round(performance.now() - started)} ms${cut}`,
  );
  show("result", text.slice(0, MAX_SHOWN_CHARS));
}
