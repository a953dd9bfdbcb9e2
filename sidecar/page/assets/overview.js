// The header, the problems and the row of figures.

import { byId, element } from "./dom.js";
import * as format from "./format.js";

/** @import { Backfill, Memory, Served, Status } from "./api.js" */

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

/** @type {(served: Served[]) => HTMLElement} */
function answersCard(served) {
  const [local, mixed, upstream] = ["local", "mixed", "upstream"].map((source) =>
    served.reduce((sum, query) => sum + query.sources[source].count, 0),
  );
  const all = Math.max(1, local + mixed + upstream);
  return card(
    "Answered locally",
    served.length > 0 ? format.percent(local / all) : format.NONE,
    "",
    bar([
      ["samples", local / all],
      ["panes", mixed / all],
      ["missing", upstream / all],
    ]),
    element("small", `${format.count(local)} local, ${format.count(mixed)} mixed, ${format.count(upstream)} upstream`),
  );
}

/** @type {(served: Served[]) => HTMLElement} */
function auditsCard(served) {
  const audits = served.reduce((sum, query) => sum + query.audits, 0);
  const violations = served.reduce((sum, query) => sum + query.violations, 0);
  const all = Math.max(1, audits);
  return card(
    "Audits within their bound",
    audits > 0 ? format.count(audits - violations) : format.NONE,
    audits > 0 ? `of ${format.count(audits)}` : "",
    bar([
      ["samples", (audits - violations) / all],
      ["bad", violations / all],
    ]),
    element("small", "Replayed against Prometheus"),
  );
}

/** @type {(memory: Memory) => HTMLElement} */
function memoryCard(memory) {
  const forms = /** @type {const} */ (["samples", "tables", "index"]);
  const keys = forms.map((form) => element(`span.key.${form}`, `${form} ${format.bytes(memory[form])}`));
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
  return card(
    "Disk",
    format.bytes(bytes),
    `of ${format.bytes(limit)}`,
    bar([["samples", Math.min(1, bytes / limit)]]),
    element("small", "Blocks, tables and the log"),
  );
}

/** @type {(backfill: Backfill) => HTMLElement} */
function backfillCard({ running, fraction_done: done, seconds_left: left, samples }) {
  return card(
    "Backfill",
    running ? format.percent(done) : "Idle",
    running && left !== null ? `${format.duration(left)} left` : "",
    bar([["samples", running ? done : 1]]),
    element("small", `${format.count(samples)} samples fetched`),
  );
}

/** @type {(status: Status) => HTMLElement[]} */
function problemsOf(status) {
  const errors = {
    Prometheus: status.upstream?.error,
    Backfill: status.backfill?.last_error,
    Storage: status.storage.last_error,
    "Sending to the hub": status.transmit?.error,
    Broker: status.broker?.error,
  };
  const problems = Object.entries(errors)
    .filter(([, error]) => error)
    .map(([part, error]) => element("p.notice.bad", `${part}: ${error}`));
  for (const { selector, reason } of status.ignored_senders ?? []) {
    const text = `Another sender is being ignored: its series match ${selector}, and ${reason}.`;
    problems.push(element("p.notice.warn", text));
  }
  if (status.stream_time === null && status.metrics?.length) {
    const url = new URL("../api/v1/write", location.origin + location.pathname);
    problems.push(element("p.notice.warn", `No samples have arrived yet. Prometheus needs a remote_write to ${url}`));
  }
  return problems;
}

/** @type {(status: Status) => string} */
function stateOf(status) {
  if (status.settled) return "Up to date";
  if (status.planning) return "Planning";
  return status.backfill?.running ? "Backfilling" : "Catching up";
}

/** @type {(status: Status, served: Served[]) => void} */
export function showOverview(status, served) {
  const about = [
    `version ${status.version}`,
    status.upstream && `beside ${status.upstream.url}`,
    status.transmit && `an edge of ${status.transmit.url}`,
    status.edges && "a hub",
    status.series !== undefined && `${format.count(status.series)} series`,
  ];
  byId("about").textContent = about.filter(Boolean).join(" · ");
  showState(status.settled ? "good" : "info", stateOf(status));
  byId("problems").replaceChildren(...problemsOf(status));

  const cards = status.upstream ? [answersCard(served), auditsCard(served)] : [];
  if (status.memory_bytes) cards.push(memoryCard(status.memory_bytes));
  const { disk_bytes: disk = 0, disk_limit_bytes: diskLimit } = status.storage;
  if (diskLimit) cards.push(diskCard(disk, diskLimit));
  if (status.backfill) cards.push(backfillCard(status.backfill));
  byId("overview").replaceChildren(...cards);
}

/** @type {(error: unknown) => void} */
export function showOutage(error) {
  showState("bad", "Unreachable");
  byId("problems").replaceChildren(element("p.notice.bad", `What is shown is out of date. ${error}`));
}

/** @type {(tone: string, text: string) => void} */
function showState(tone, text) {
  const state = byId("state");
  state.className = `badge ${tone}`;
  if (state.textContent !== text) state.textContent = text; // Screen readers announce every change.
}
