// Reading from the node and writing to the page. Text only ever becomes a text node.

const TIMEOUT_MS = 10_000;

/**
 * @template T
 * @param {string} path
 * @returns {Promise<T>}
 */
export async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const answer = await response.json();
  if (!response.ok) {
    throw new Error(answer.error?.reason ?? `status ${response.status}`);
  }
  return answer;
}

/** @param {string} id */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id of a form's control */
export function entered(id) {
  return /** @type {HTMLInputElement} */ (part(id)).value;
}

/**
 * @param {string} tag
 * @param {(Node | string)[]} children
 * @param {{className?: string, title?: string}} [properties]
 */
export function element(tag, children, properties) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} text */
export function note(text) {
  return element("p", [text], { className: "note" });
}

/**
 * @param {string[]} headings
 * @param {(Node | string)[][]} rows
 */
export function table(headings, rows) {
  /** @type {(tag: string, cells: (Node | string)[]) => HTMLElement} */
  const row = (tag, cells) =>
    element(
      "tr",
      cells.map((cell) => element(tag, [cell])),
    );
  return element("table", [row("th", headings), ...rows.map((cells) => row("td", cells))]);
}

/**
 * Leaves a part alone unless it has changed, so that its text can be selected.
 * @param {string} id
 * @param {(Node | string)[]} children
 */
export function show(id, ...children) {
  const content = element("div", children);
  if (content.innerHTML !== part(id).innerHTML) {
    part(id).replaceChildren(...content.childNodes);
  }
}
