// The table of queries: those that were served, failures and the slowest first, and then those only planned.

import { diagnose, explanation } from "./advice.js";
import { ROOT, secondsOf } from "./api.js";
import { byId, element, link, sourceBadge, table, update } from "./dom.js";
import * as format from "./format.js";

/** @import { Planned, Served, Status } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{text: string, planned?: Planned, served?: Served}} Row */
/** @typedef {(query: string, range: number) => void} OnPick */

const MAX_ROWS = 200;

/** @type {(served: Served) => number} */
const hasFailed = (served) => Number(served.last_status >= 500);
/** As Grafana's editor and its requests may lay a query out differently. @type {(text: string) => string} */
const squeezed = (text) => text.toLowerCase().replace(/\s+/g, "");

/** @type {(planned: Planned[], served: Served[]) => Row[]} */
function rowsOf(planned, served) {
  const byShape = new Map(planned.map((query) => [query.shape, query]));
  const asked = new Set(served.map((query) => query.shape));
  const sorted = [...served].sort((a, b) => hasFailed(b) - hasFailed(a) || secondsOf(b) - secondsOf(a));
  return [
    ...sorted.map((query) => ({ text: query.example, planned: byShape.get(query.shape), served: query })),
    ...planned.filter((query) => !asked.has(query.shape ?? "")).map((query) => ({ text: query.expr, planned: query })),
  ];
}

/** @type {(row: Row, isHub: boolean, onPick: OnPick) => HTMLElement} */
function queryCell({ text, planned, served }, isHub, onPick) {
  const range = served?.last_range_seconds ?? 0;
  const button = element("button.expr", text);
  button.dataset.key = `${Math.ceil(Math.log2(1 + range / 60))} ${text}`;
  button.addEventListener("click", () => onPick(text, range));
  const cell = element("div", button);
  const why = planned?.why_forwarded ?? planned?.why_declined;
  if (served) cell.append(diagnose(served, Boolean(planned), isHub));
  else if (why) cell.append(explanation({ code: "unsupported", message: why }));
  return cell;
}

/** @type {(planned: Planned | undefined) => HTMLElement} */
function planCell(planned) {
  if (!planned) return element("span.muted", format.NONE);
  const cell = element("span.muted", planned.origin === "learned" ? "learned" : "configured");
  cell.title = planned.origin;
  return cell;
}

/** @type {(served: Served) => Child} */
function errorCell({ observed_error: observed, violations }) {
  const error = format.error(observed);
  return violations > 0 ? element("span.badge.bad", `${error}, ${violations} out of bounds`) : error;
}

/** Those that are marked need a Prometheus. @type {[string, (served: Served) => Child, boolean?][]} */
const COLUMNS = [
  ["Source", (served) => sourceBadge(served.last_source)],
  ["Takes", (served) => format.duration(secondsOf(served))],
  [
    "Prometheus",
    (served) =>
      served.prometheus.count > 0
        ? format.duration(served.prometheus.mean_seconds)
        : element("span.muted", "not timed"),
    true,
  ],
  ["Speed-up", (served) => element("strong", format.speedup(served.speedup)), true],
  ["Range", (served) => (served.last_range_seconds > 0 ? format.duration(served.last_range_seconds) : "instant")],
  ["Runs", (served) => format.count(Object.values(served.sources).reduce((sum, { count }) => sum + count, 0))],
  ["Bound", (served) => format.bound(served.stated)],
  ["Error seen", errorCell, true],
];

/** @type {(status: Status, served: Served[], filter: string, onPick: OnPick) => void} */
export function showQueries(status, served, filter, onPick) {
  const rows = rowsOf(status.queries, served).filter(({ text }) => squeezed(text).includes(squeezed(filter)));
  const columns = COLUMNS.filter(([, , needsUpstream]) => status.upstream || !needsUpstream);
  const cells = rows
    .slice(0, MAX_ROWS)
    .map((row) => [
      queryCell(row, Boolean(status.edges), onPick),
      ...columns.map(([, cellOf]) => (row.served ? cellOf(row.served) : format.NONE)),
      planCell(row.planned),
    ]);
  const content = element("div");
  if (served.length === 0) content.append(element("p.empty", "No queries yet. Point Grafana at ", link(ROOT)));
  if (rows.length > 0) content.append(table(["Query", ...columns.map(([heading]) => heading), "Plan"], cells));
  else if (filter) content.append(element("p.empty", "No query matches. Grafana fills in variables, so try a part."));
  if (rows.length > MAX_ROWS) content.append(element("p.empty", `${rows.length - MAX_ROWS} more; use the filter.`));
  update(byId("queries"), content);
  byId("export").hidden = !status.queries.some((query) => query.origin === "learned");
}
