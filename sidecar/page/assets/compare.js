// The query box: one query as Sketchcar answers it and as Prometheus does, with its plan.

import { explanation } from "./advice.js";
import { fetchAnswer, fetchPlan, messageOf } from "./api.js";
import { drawChart } from "./chart.js";
import { byId, element, sourceBadge, table } from "./dom.js";
import * as format from "./format.js";

/** @import { Answer, Grid, Status } from "./api.js" */
/** @import { Line, Points } from "./chart.js" */
/** @typedef {{ours: Answer, theirs?: Answer, lower?: Answer, upper?: Answer, notes: string[]}} Answers */

const COLOURS = ["#14a394", "#5b8def", "#e8912d", "#9b72e8", "#e0567a", "#6fae2f", "#22a9d1", "#b08358"];
const STEPS = [15, 60, 120, 600, 3600];
const MAX_POINTS = 250;

let latestRun = 0;

/** @type {(range: number) => number} */
const stepFor = (range) =>
  STEPS.find((step) => range / step <= MAX_POINTS) ?? 3600 * Math.ceil(range / MAX_POINTS / 3600);

/**
 * Where the samples end, unless they have stopped: after that the two answers may rightly differ.
 * @type {(range: number, status: Status | undefined) => number}
 */
export function latestEnd(range, status) {
  const now = status?.time ?? Date.now() / 1000;
  const watermark = status?.watermark ?? now;
  return Math.floor(((now - watermark < range / 2 ? watermark : now) - 10) / stepFor(range)) * stepFor(range);
}

/** @type {(query: string, grid: Grid, hasUpstream: boolean) => Promise<Answers>} */
async function fetchAnswers(query, grid, hasUpstream) {
  const ours = await fetchAnswer(query, grid);
  /** @type {Answers} */
  const answers = { ours, notes: [...ours.notes] };
  /** @type {(kind: "upstream" | "lower" | "upper") => Promise<Answer | undefined>} */
  const also = (kind) =>
    fetchAnswer(query, grid, kind).catch((error) => void answers.notes.push(`No ${kind} answer: ${messageOf(error)}`));
  if (hasUpstream && ours.source !== "upstream") answers.theirs = await also("upstream");
  // Were the option lost on the way, the answer would be compared with itself and seem perfect.
  if (answers.theirs?.source !== "upstream") delete answers.theirs;
  if (ours.stated && ours.stated.relative + ours.stated.rank > 0) {
    [answers.lower, answers.upper] = await Promise.all([also("lower"), also("upper")]);
  }
  return answers;
}

/**
 * The largest relative difference; infinite if a point is missing from either.
 * @type {(ours: Points | undefined, theirs: Points | undefined) => number}
 */
function worstError(ours, theirs) {
  if (!ours || !theirs || ours.size !== theirs.size) return Infinity;
  let worst = 0;
  for (const [time, truth] of theirs) {
    const value = ours.get(time);
    if (value === undefined) return Infinity;
    if (Object.is(value, truth) || Math.abs(value - truth) <= 1e-12) continue;
    const error = Math.abs((value - truth) / truth);
    worst = Math.max(worst, Number.isNaN(error) ? Infinity : error);
  }
  return worst;
}

/** @type {(share: number) => string} */
const errorText = (share) => (share === Infinity ? "points differ" : format.error(share));

/** @type {(answers: Answers, names: string[]) => HTMLElement} */
function verdictOf({ ours, theirs, lower }, names) {
  /** @type {(label: string, value: string) => HTMLElement} */
  const fact = (label, value) => element("span", element("span.muted", `${label} `), element("strong", value));
  const verdict = element("div.verdict", sourceBadge(ours.source), fact("Took", format.duration(ours.seconds)));
  if (theirs) verdict.append(fact("Prometheus took", format.duration(theirs.seconds)));
  if (ours.stated) verdict.append(fact("Bound", format.bound(ours.stated)));
  if (theirs) {
    const errors = names.map((name) => worstError(ours.series.get(name), theirs.series.get(name)));
    verdict.append(fact("Observed error", errorText(errors.reduce((a, b) => Math.max(a, b), 0))));
    verdict.append(element("span.muted", `Line: Sketchcar. ${lower ? "Band: its bound. " : ""}Dots: Prometheus.`));
  }
  return verdict;
}

/** @type {(lines: Line[], time: number, isCompared: boolean) => HTMLElement} */
function legendAt(lines, time, isCompared) {
  const rows = lines.map(({ name, colour, ours, theirs, lower, upper }) => {
    const swatch = element("span.swatch");
    swatch.style.setProperty("--tone", colour);
    return [
      element("div", swatch, element("code", name)),
      format.number(ours?.get(time)),
      lower && upper ? `${format.number(lower.get(time))} to ${format.number(upper.get(time))}` : format.NONE,
      format.number(theirs?.get(time)),
      isCompared ? errorText(worstError(ours, theirs)) : format.NONE,
    ];
  });
  return table(
    [`At ${new Date(time * 1000).toLocaleString()}`, "Sketchcar", "Band", "Prometheus", "Worst error"],
    rows,
  );
}

/** @type {(answers: Answers, grid: Grid, width: number) => Element[]} */
function present(answers, { start, end, step }, width) {
  const { ours, theirs, lower, upper } = answers;
  const names = [...new Set([...ours.series.keys(), ...(theirs?.series.keys() ?? [])])];
  const heading = [verdictOf(answers, names), ...answers.notes.map((note) => element("p.notice.warn", note))];
  if (ours.reason) heading.push(explanation(ours.reason));
  if (names.length === 0) return [...heading, element("p.empty", "No series in this range.")];

  const lines = names.slice(0, COLOURS.length).map((name, i) => ({
    name,
    colour: COLOURS[i],
    ours: ours.series.get(name),
    theirs: theirs?.series.get(name),
    lower: lower?.series.get(name),
    upper: upper?.series.get(name),
  }));
  const times = Array.from({ length: (end - start) / step + 1 }, (_, i) => start + i * step);
  const legend = element("div.scroll");
  const chart = drawChart(lines, times, width, (time) => legend.replaceChildren(legendAt(lines, time, !!theirs)));
  const rest = names.length > lines.length ? `${lines.length} of ${format.count(names.length)} series are drawn.` : "";
  return [...heading, chart, legend, element("small", rest)];
}

/**
 * @param {string} query
 * @param {number} range In seconds.
 * @param {number} end In whole Unix seconds.
 * @param {Status | undefined} status
 */
export async function compare(query, range, end, status) {
  const run = ++latestRun;
  const output = byId("comparison");
  const step = stepFor(range);
  const grid = { start: end - Math.ceil(range / step) * step, end, step };
  output.replaceChildren(element("p.empty", "Running…"));
  byId("plan-box").hidden = true;
  try {
    const answers = await fetchAnswers(query, grid, Boolean(status?.upstream));
    if (run !== latestRun) return;
    output.replaceChildren(...present(answers, grid, output.clientWidth));
  } catch (error) {
    if (run !== latestRun) return;
    output.replaceChildren(element("p.notice.bad", messageOf(error)));
  }
  const plan = await fetchPlan(query, step).catch((error) => `No plan: ${messageOf(error)}`);
  if (run !== latestRun) return;
  byId("plan").textContent = plan;
  byId("plan-box").hidden = false;
}
