// What is held: a sentence, a timeline for each metric, and the queries that are precomputed.

import { byId, element, table, update } from "./dom.js";
import * as format from "./format.js";

/** @import { Metric, Status, Stretch, Table } from "./api.js" */

const KINDS = /** @type {const} */ (["samples", "panes", "missing"]);
const WORDS = { samples: "Samples", panes: "Summaries", missing: "Still to fetch" };
const AXIS_LABELS = 3;
const MAX_ROWS = 50;

/** @type {(stretches: Stretch[], within: Stretch) => Stretch[]} */
const clipped = (stretches, [start, end]) =>
  stretches.flatMap(([first, last]) =>
    first > end || last < start ? [] : [[Math.max(first, start), Math.min(last, end)]],
  );

/**
 * Knowing that a metric has no sample at some time also counts as holding that time, which would mislead here.
 * @type {(metric: Metric, kind: (typeof KINDS)[number]) => Stretch[]}
 */
function stretchesOf(metric, kind) {
  if (kind !== "samples") return metric.series > 0 || kind === "missing" ? metric[kind] : [];
  return metric.span ? clipped(metric.samples, metric.span) : [];
}

/** @type {(metrics: Metric[], kinds: readonly (typeof KINDS)[number][]) => number} */
const oldestOf = (metrics, kinds) =>
  metrics
    .flatMap((metric) => kinds.flatMap((kind) => stretchesOf(metric, kind)))
    .reduce((oldest, [first]) => Math.min(oldest, first), Infinity);

/** @type {(metric: Metric, span: Stretch) => HTMLElement} */
function track(metric, [start, end]) {
  const pieces = KINDS.flatMap((kind) =>
    clipped(stretchesOf(metric, kind), [start, end]).map(([first, last]) => {
      const piece = element(`span.${kind}`);
      piece.style.left = `${(100 * (first - start)) / (end - start)}%`;
      piece.style.width = `${(100 * (last - first)) / (end - start)}%`;
      piece.title = `${WORDS[kind]}: ${format.clock(first, end - start)} to ${format.clock(last, end - start)}`;
      return piece;
    }),
  );
  return element("div.track", ...pieces);
}

/** @type {(span: Stretch) => HTMLElement} */
function axis([start, end]) {
  const times = Array.from({ length: AXIS_LABELS }, (_, i) => start + ((end - start) * i) / (AXIS_LABELS - 1));
  return element("div.axis", ...times.map((time) => element("span", format.clock(time, end - start))));
}

/** @type {(metric: Metric) => string} */
function remarkOn({ why_forwarded: why, span, missing }) {
  if (why) return `Forwarded: ${why}`;
  return span || missing.length > 0 ? "" : "No samples were found. Is the name spelt right?";
}

/**
 * Those with a remark come first, and then the largest.
 * @type {(a: Metric, b: Metric) => number}
 */
const byInterest = (a, b) => Number(!remarkOn(a)) - Number(!remarkOn(b)) || b.series - a.series;

/** @type {(status: Status, end: number) => string} */
function summaryOf({ metrics, series }, end) {
  const oldest = oldestOf(metrics, ["samples", "panes"]);
  if (oldest === Infinity) return "No samples are held yet.";
  const held = format.counted(metrics.filter((metric) => metric.span).length, "metric");
  const forwarded = metrics.filter((metric) => metric.why_forwarded).length;
  const rest = forwarded > 0 ? ` Queries of ${format.counted(forwarded, "metric")} are forwarded.` : "";
  return `${held} with ${format.count(series)} series, going back ${format.duration(end - oldest)}.${rest}`;
}

/** @type {(tables: Table[]) => void} */
function showTables(tables) {
  const rows = tables.map(({ expr, step_seconds: step, history_seconds: history, family }) => [
    element("code", expr),
    format.duration(step),
    format.duration(history),
    family === "exact" ? "exact values" : `${family} sketches`,
  ]);
  byId("tables-box").hidden = rows.length === 0;
  update(byId("tables"), table(["Expression", "Every", "Going back", "Kept as"], rows));
}

/** @type {(status: Status, filter: string) => void} */
export function showHeld(status, filter) {
  const end = Math.max(status.time, status.watermark ?? 0);
  const matching = status.metrics.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  const shown = matching.sort(byInterest).slice(0, MAX_ROWS);
  /** @type {Stretch} */
  const span = [Math.min(end - 3600, oldestOf(shown, KINDS)), end];
  const rows = shown.map((metric) => [
    element("div", element("code", metric.name), element("small", remarkOn(metric))),
    format.count(metric.series),
    format.bytes(metric.bytes),
    track(metric, span),
  ]);
  const content = element("div");
  if (rows.length > 0) content.append(table(["Metric", "Series", "Size", axis(span)], rows));
  else if (filter) content.append(element("p.empty", "No metric matches."));
  const hidden = matching.length - shown.length;
  if (hidden > 0) content.append(element("p.empty", `${format.count(hidden)} more; use the filter.`));
  byId("held-box").hidden = Boolean(status.edges);
  update(byId("held-summary"), element("span", summaryOf(status, end)));
  update(byId("metrics"), content);
  showTables(status.planned_tables);
}
