// The table of queries: those that were served, by shape, and then those that are only planned.

import { byId, element, sourceBadge, table, update } from "./dom.js";
import * as format from "./format.js";

/** @import { Planned, Served } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{text: string, planned?: Planned, served?: Served}} Row */

const MAX_ROWS = 200;
const HEADINGS = ["Query", "Plan", "Source", "Runs", "Here", "Prometheus", "Speed-up", "Bound", "Observed error"];

/** @type {(planned: Planned[], served: Served[]) => Row[]} */
function rowsOf(planned, served) {
  const byShape = new Map(planned.map((query) => [query.shape, query]));
  const asked = new Set(served.map((query) => query.shape));
  return [
    ...served.map((query) => ({ text: query.example, planned: byShape.get(query.shape), served: query })),
    ...planned.filter((query) => !asked.has(query.shape ?? "")).map((query) => ({ text: query.expr, planned: query })),
  ];
}

/** @type {(row: Row, onPick: (query: string) => void) => HTMLElement} */
function queryCell({ text, planned, served }, onPick) {
  const button = element("button.expr", text);
  button.addEventListener("click", () => onPick(text));
  const isForwarded = served?.last_source === "upstream" || served?.last_source === "none";
  const why = planned?.why_forwarded ?? planned?.why_declined ?? (isForwarded ? served.fallback?.message : null);
  return why ? element("div", button, element("small", why)) : button;
}

/** @type {(planned: Planned | undefined) => HTMLElement} */
function planCell(planned) {
  if (!planned) return element("span.muted", format.NONE);
  const cell = element("span.muted", planned.origin === "learned" ? "learned" : "configured");
  cell.title = planned.origin;
  return cell;
}

/** @type {(served: Served | undefined) => Child[]} */
function figuresOf(served) {
  if (!served) return HEADINGS.slice(2).map(() => format.NONE);
  const { local, mixed } = served.sources;
  const error = format.error(served.observed_error);
  return [
    sourceBadge(served.last_source === "none" ? "declined" : served.last_source),
    format.count(Object.values(served.sources).reduce((sum, { count }) => sum + count, 0)),
    format.duration(local.mean_seconds ?? mixed.mean_seconds),
    format.duration(served.prometheus.mean_seconds),
    element("strong", format.speedup(served.speedup)),
    format.bound(served.stated),
    served.violations > 0 ? element("span.badge.bad", `${error}, ${served.violations} out of bounds`) : error,
  ];
}

/** @type {(planned: Planned[], served: Served[], filter: string, onPick: (query: string) => void) => void} */
export function showQueries(planned, served, filter, onPick) {
  const rows = rowsOf(planned, served).filter(({ text }) => text.toLowerCase().includes(filter.toLowerCase()));
  const cells = rows
    .slice(0, MAX_ROWS)
    .map((row) => [queryCell(row, onPick), planCell(row.planned), ...figuresOf(row.served)]);
  const content = element("div");
  if (rows.length > 0) content.append(table(HEADINGS, cells));
  else
    content.append(element("p.empty", filter ? "No query matches." : "No queries yet. Point Grafana at this address."));
  if (rows.length > MAX_ROWS) content.append(element("p.empty", `${rows.length - MAX_ROWS} more; use the filter.`));
  update(byId("queries"), content);
  byId("export").hidden = !planned.some((query) => query.origin === "learned");
}
