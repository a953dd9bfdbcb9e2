// A timeline for each metric of what is held and what backfill has yet to fetch.

import { byId, element, table, update } from "./dom.js";
import * as format from "./format.js";

/** @import { Metric, Stretch } from "./api.js" */

const KINDS = /** @type {const} */ (["samples", "panes", "missing"]);
const AXIS_LABELS = 4;
const MAX_ROWS = 50;
/** With no upstream, what precedes the first sample is covered since the start of time. */
const LONGEST_SPAN = 400 * 86400;

/** @type {(metrics: Metric[], watermark: number | null | undefined) => Stretch} */
function spanOf(metrics, watermark) {
  const times = metrics.flatMap((metric) => KINDS.flatMap((kind) => metric[kind].flat()));
  const anchor = watermark ?? Date.now() / 1000;
  const near = times.filter((time) => Math.abs(time - anchor) < LONGEST_SPAN);
  return [near.reduce((a, b) => Math.min(a, b), anchor - 3600), near.reduce((a, b) => Math.max(a, b), anchor)];
}

/** @type {(metric: Metric, span: Stretch) => HTMLElement} */
function track(metric, [start, end]) {
  /** @type {(time: number) => number} */
  const clamped = (time) => Math.min(end, Math.max(start, time));
  const pieces = KINDS.flatMap((kind) =>
    metric[kind].map((stretch) => {
      const [first, last] = stretch.map(clamped);
      const piece = element(`span.${kind}`);
      piece.style.left = `${(100 * (first - start)) / (end - start)}%`;
      piece.style.width = `${(100 * (last - first)) / (end - start)}%`;
      piece.title = `${kind}: ${format.clock(first, end - start)} to ${format.clock(last, end - start)}`;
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

/**
 * Those that are forwarded come first, and then the largest.
 * @type {(a: Metric, b: Metric) => number}
 */
const byInterest = (a, b) => Number(!a.why_forwarded) - Number(!b.why_forwarded) || b.series - a.series;

/** @type {(metrics: Metric[], watermark: number | null | undefined, filter: string) => void} */
export function showCoverage(metrics, watermark, filter) {
  const matching = metrics.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase())).sort(byInterest);
  const shown = matching.slice(0, MAX_ROWS);
  const span = spanOf(shown, watermark);
  const rows = shown.map((metric) => [
    element("div", element("code", metric.name), element("small", metric.why_forwarded ?? "")),
    format.count(metric.series),
    format.bytes(metric.bytes),
    track(metric, span),
  ]);
  byId("coverage-box").hidden = metrics.length === 0;
  const content = element("div");
  if (rows.length > 0) content.append(table(["Metric", "Series", "Size", axis(span)], rows));
  else content.append(element("p.empty", "No metric matches."));
  const hidden = matching.length - shown.length;
  if (hidden > 0) content.append(element("p.empty", `${format.count(hidden)} more; use the filter.`));
  update(byId("coverage"), content);
}
