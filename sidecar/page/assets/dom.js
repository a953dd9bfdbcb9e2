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

/**
 * @param {Child[]} headings
 * @param {Child[][]} rows
 * @returns {HTMLElement}
 */
export function table(headings, rows) {
  const head = element("tr", ...headings.map((heading) => element("th", heading)));
  const body = rows.map((cells) => element("tr", ...cells.map((cell) => element("td", cell))));
  return element("table", element("thead", head), element("tbody", ...body));
}

/**
 * @param {string} source Of an answer.
 * @returns {HTMLElement}
 */
export function sourceBadge(source) {
  const tone = { local: "good", mixed: "info", upstream: "warn" }[source] ?? "plain";
  return element(`span.badge.${tone}`, source);
}

/**
 * Replaces what `parent` holds, unless that would change nothing or take away the focus or a selection.
 * @param {HTMLElement} parent
 * @param {HTMLElement} content
 */
export function update(parent, content) {
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && parent.contains(selection.anchorNode);
  if (isSelected || parent.contains(document.activeElement) || content.isEqualNode(parent.firstChild)) return;
  parent.replaceChildren(content);
}
