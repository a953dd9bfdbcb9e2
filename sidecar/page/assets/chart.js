// Draws series as SVG: the band, Prometheus's values as dots, and Sketchcar's as a line.

import { shape } from "./dom.js";
import * as format from "./format.js";

/**
 * @typedef {Map<number, number>} Points
 * @typedef {{name: string, colour: string, ours?: Points, theirs?: Points, lower?: Points, upper?: Points}} Line
 * @typedef {(value: number) => number} Scale
 */

const HEIGHT = 240;
const MARGIN = { left: 60, right: 18, top: 10, bottom: 24 };
const TIME_UNITS = [60, 300, 600, 1800, 3600, 4 * 3600, 12 * 3600, 86400, 7 * 86400];

/** @type {(from: [number, number], to: [number, number]) => Scale} */
const scale =
  ([low, high], [first, last]) =>
  (value) =>
    first + ((value - low) / (high - low)) * (last - first);

/** Round values that enclose all that is finite. @type {(lines: Line[]) => number[]} */
function valueTicks(lines) {
  const values = lines
    .flatMap(({ ours, theirs, lower, upper }) => [ours, theirs, lower, upper])
    .flatMap((points) => [...(points?.values() ?? [])].filter(Number.isFinite));
  if (values.length === 0) return [0, 1];
  const low = Math.min(...values);
  const high = Math.max(...values);
  const isFlat = high - low <= 1e-6 * Math.abs(high);
  const rough = (isFlat ? Math.abs(high) || 1 : high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const unit = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / unit) - Number(isFlat);
  const last = Math.ceil(high / unit) + Number(isFlat);
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * unit);
}

/** Round local times. @type {(start: number, end: number, most: number) => number[]} */
function timeTicks(start, end, most) {
  const unit = TIME_UNITS.find((length) => (end - start) / length <= most) ?? end - start;
  const zone = new Date(start * 1000).getTimezoneOffset() * 60;
  const first = Math.ceil((start - zone) / unit) * unit + zone;
  return Array.from({ length: Math.floor((end - first) / unit) + 1 }, (_, i) => first + i * unit);
}

/** The stretches of `times` in which each of `all` is finite. @type {(times: number[], all: Points[]) => number[][]} */
function runsOf(times, all) {
  /** @type {number[][]} */
  const runs = [[]];
  for (const time of times) {
    if (all.every((points) => Number.isFinite(points.get(time)))) runs[runs.length - 1].push(time);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

/** @type {(line: Line, times: number[], x: Scale, y: Scale) => SVGElement} */
function drawLine({ colour, ours, theirs, lower, upper }, times, x, y) {
  /** @type {(points: Points, run: number[]) => string} */
  const trace = (points, run) =>
    run.map((time) => `${x(time).toFixed(1)},${y(points.get(time) ?? 0).toFixed(1)}`).join(" ");
  // "h0" gives a lone point a dot.
  /** @type {(points: Points) => string} */
  const stroke = (points) =>
    runsOf(times, [points])
      .map((run) => `M${trace(points, run)}h0`)
      .join("");

  const group = shape("g", {});
  group.style.setProperty("--tone", colour);
  if (lower && upper) {
    const areas = runsOf(times, [lower, upper]).map((run) => `M${trace(upper, run)} ${trace(lower, run.reverse())}z`);
    group.append(shape("path", { class: "band", d: areas.join("") }));
  }
  if (theirs) group.append(shape("path", { class: "theirs", d: stroke(theirs) }));
  if (ours) group.append(shape("path", { class: "ours", d: stroke(ours) }));
  return group;
}

/**
 * @param {Line[]} lines
 * @param {number[]} times Evenly spaced; at least two.
 * @param {number} width
 * @param {(time: number) => void} onPoint Told the time under the pointer.
 * @returns {SVGElement}
 */
export function drawChart(lines, times, width, onPoint) {
  const [start, end] = [times[0], times[times.length - 1]];
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const ticks = valueTicks(lines);
  const x = scale([start, end], [left, right]);
  const y = scale([ticks[0], ticks[ticks.length - 1]], [bottom, MARGIN.top]);

  const chart = shape("svg", {
    viewBox: `0 0 ${width} ${HEIGHT}`,
    role: "img",
    "aria-label": "Both answers over time",
  });
  for (const tick of ticks) {
    chart.append(shape("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }));
    chart.append(shape("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, format.number(tick)));
  }
  for (const time of timeTicks(start, end, width / 110)) {
    chart.append(
      shape("text", { x: x(time), y: HEIGHT - 6, "text-anchor": "middle" }, format.clock(time, end - start)),
    );
  }
  const cursor = shape("line", { class: "cursor", x1: 0, x2: 0, y1: MARGIN.top, y2: bottom });
  chart.append(...lines.map((line) => drawLine(line, times, x, y)), cursor);

  /** @type {(time: number) => void} */
  const pointAt = (time) => {
    cursor.setAttribute("transform", `translate(${x(time)})`);
    onPoint(time);
  };
  chart.addEventListener("pointermove", (event) => {
    const box = chart.getBoundingClientRect();
    const index = scale([left, right], [0, times.length - 1])(((event.clientX - box.left) * width) / box.width);
    pointAt(times[Math.min(times.length - 1, Math.max(0, Math.round(index)))]);
  });
  pointAt(end);
  return chart;
}
