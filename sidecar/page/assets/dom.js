// Every node is made here, and a string only ever becomes text.

/** @typedef {Node | string} Child */

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @param {string} name A tag and its classes, as in "span.badge.good".
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 * @returns {SVGElement}
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @type {(url: string) => HTMLElement} */
export const link = (url) => Object.assign(element("a", url), { href: url });

/**
 * Each cell names its column, for narrow screens, which have no row of headings.
 * @param {Child[]} headings
 * @param {Child[][]} rows
 * @returns {HTMLElement}
 */
export function table(headings, rows) {
  /** @type {(content: Child, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const made = element("td", content);
    const heading = headings[column];
    if (column > 0 && typeof heading === "string") made.dataset.label = heading;
    return made;
  };
  const head = element("tr", ...headings.map((heading) => element("th", heading)));
  const body = rows.map((cells) => element("tr", ...cells.map(cell)));
  return element("table", element("thead", head), element("tbody", ...body));
}

/**
 * @param {string} source Of an answer.
 * @returns {HTMLElement}
 */
export function sourceBadge(source) {
  const [tone, word, meaning] = {
    local: ["good", "local", "Sketchcar answered alone"],
    mixed: ["info", "mixed", "Sketchcar answered, with a part from Prometheus"],
    upstream: ["warn", "forwarded", "Prometheus answered"],
  }[source] ?? ["bad", "failed", "There was no answer"];
  return Object.assign(element(`span.badge.${tone}`, word), { title: meaning });
}

/**
 * Replaces what `parent` holds, unless that would change nothing or take away a selection. The focus passes to
 * the element with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {HTMLElement} content
 */
export function update(parent, content) {
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && parent.contains(selection.anchorNode);
  if (isSelected || content.isEqualNode(parent.firstChild)) return;
  const key = parent.querySelector(":focus")?.getAttribute("data-key");
  parent.replaceChildren(content);
  for (const heir of key ? content.querySelectorAll("button") : []) {
    if (heir.dataset.key === key) heir.focus({ preventScroll: true });
  }
}
