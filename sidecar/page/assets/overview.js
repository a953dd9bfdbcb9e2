// The figures: whether Sketchcar helps, and what that takes.

import { answeredHere, secondsHere } from "./api.js";
import { byId, element, update } from "./dom.js";
import * as format from "./format.js";

/** @import { Backfill, Memory, Status, Totals } from "./api.js" */

/** @type {(title: string, figure: string, unit: string, ...rest: HTMLElement[]) => HTMLElement} */
function card(title, figure, unit, ...rest) {
  const value = element("div", element("span.figure", figure), element("span.muted", unit));
  return element("div.card", element("small", title), value, ...rest);
}

/** @type {(parts: [tone: string, share: number][]) => HTMLElement} */
function bar(parts) {
  const pieces = parts.map(([tone, share]) => {
    const piece = element(`span.${tone}`);
    piece.style.width = `${share * 100}%`;
    return piece;
  });
  return element("div.bar", ...pieces);
}

/** @type {(status: Status, totals: Totals) => string} */
function whyUntimed({ trust }, totals) {
  if (trust.mode === "shadow") return "In shadow mode, Prometheus gives every answer.";
  if (answeredHere(totals.sources) === 0) return "Sketchcar has answered no query yet.";
  if (trust.audit_share === 0) return "Audits are off, so Prometheus is not timed. Set trust.audit_share.";
  return "Prometheus is timed on recent queries while this page is open.";
}

/** @type {(status: Status, totals: Totals) => HTMLElement[]} */
function savingCards(status, totals) {
  const { speedup, saved_seconds: saved, timed_answers: timed } = totals;
  if (speedup === null) return [card("Speed-up", "Not measured yet", "", element("small", whyUntimed(status, totals)))];
  const basis = `${format.count(timed)} of ${format.counted(answeredHere(totals.sources), "answer")}`;
  return [
    card(
      "Speed-up over Prometheus",
      format.speedup(speedup),
      speedup >= 1 ? "" : "so it is slower",
      element("small", `For the ${basis} whose query was timed on both`),
    ),
    card(
      saved >= 0 ? "Time saved" : "Time lost",
      format.duration(Math.abs(saved)),
      "of waiting",
      element("small", "On those answers, since Sketchcar started"),
    ),
  ];
}

/** @type {(totals: Totals) => HTMLElement} */
function answersCard(totals) {
  const { local, mixed, upstream, none } = totals.sources;
  /** @type {[tone: string, word: string, count: number][]} */
  const parts = [
    ["samples", "local", local.count],
    ["panes", "mixed", mixed.count],
    ["missing", "forwarded", upstream.count],
    ["bad", "failed", none.count],
  ];
  const all = parts.reduce((sum, [, , count]) => sum + count, 0);
  const keys = parts.map(([tone, word, count]) => element(`span.key.${tone}`, `${format.count(count)} ${word}`));
  return card(
    "Answered by Sketchcar",
    all > 0 ? format.percent(answeredHere(totals.sources) / all) : format.NONE,
    `of ${format.count(all)} ${all === 1 ? "query" : "queries"}`,
    bar(parts.map(([tone, , count]) => [tone, count / Math.max(1, all)])),
    element("div.keys", ...keys),
  );
}

/** @type {(totals: Totals) => HTMLElement} */
function auditsCard({ audits, violations }) {
  const all = Math.max(1, audits);
  return card(
    "Audits passed",
    audits > 0 ? format.count(audits - violations) : format.NONE,
    audits > 0 ? `of ${format.count(audits)}` : "",
    bar([
      ["samples", (audits - violations) / all],
      ["bad", violations / all],
    ]),
    element("small", "Checked against Prometheus"),
  );
}

/** With no Prometheus to compare with, this is all that can be said of speed. @type {(totals: Totals) => HTMLElement} */
function timeCard(totals) {
  return card(
    "An answer takes",
    answeredHere(totals.sources) > 0 ? format.duration(secondsHere(totals.sources)) : format.NONE,
    "on average",
    element("small", "With no upstream, there is no speed-up to measure"),
  );
}

/** @type {(edges: import("./api.js").Edge[]) => HTMLElement} */
function edgesCard(edges) {
  const listed = edges.filter((edge) => !edge.removed);
  const alive = listed.filter((edge) => edge.alive).length;
  return card(
    "Edges alive",
    format.count(alive),
    `of ${listed.length}`,
    bar([["samples", alive / (listed.length || 1)]]),
  );
}

/** @type {(memory: Memory) => HTMLElement} */
function memoryCard(memory) {
  const forms = /** @type {const} */ (["samples", "tables", "index"]);
  const words = { samples: "new samples", tables: "precomputed", index: "index" };
  const keys = forms.map((form) => element(`span.key.${form}`, `${words[form]} ${format.bytes(memory[form])}`));
  return card(
    "Memory",
    format.bytes(memory.total),
    `of ${format.bytes(memory.limit)}`,
    bar(forms.map((form) => [form, memory[form] / memory.limit])),
    element("div.keys", ...keys),
  );
}

/** @type {(bytes: number, limit: number) => HTMLElement} */
function diskCard(bytes, limit) {
  return card("Disk", format.bytes(bytes), `of ${format.bytes(limit)}`, bar([["samples", Math.min(1, bytes / limit)]]));
}

/** @type {(backfill: Backfill) => HTMLElement} */
function backfillCard({ running, fraction_done: done, seconds_left: left, samples }) {
  return card(
    "Backfill of Prometheus's history",
    running ? format.percent(done) : "Idle",
    running && left !== null ? `${format.duration(left)} left` : "",
    bar([["samples", running ? done : 1]]),
    element("small", `${format.count(samples)} samples fetched`),
  );
}

/** @type {(status: Status, totals: Totals) => void} */
export function showOverview(status, totals) {
  const about = [
    `version ${status.version}`,
    status.upstream && `beside ${status.upstream.url}`,
    status.transmit && `an edge of ${status.transmit.url}`,
    status.edges && "a hub",
  ];
  byId("about").textContent = about.filter(Boolean).join(" · ");

  const gains = status.upstream
    ? [...savingCards(status, totals), answersCard(totals), auditsCard(totals)]
    : [timeCard(totals), answersCard(totals)];
  if (status.edges) gains.push(edgesCard(status.edges));
  update(byId("overview"), element("div.cards", ...gains));

  const costs = [memoryCard(status.memory_bytes)];
  const { disk_bytes: disk, disk_limit_bytes: diskLimit } = status.storage;
  if (diskLimit) costs.push(diskCard(disk, diskLimit));
  if (status.backfill) costs.push(backfillCard(status.backfill));
  update(byId("costs"), element("div.cards", ...costs));
}
