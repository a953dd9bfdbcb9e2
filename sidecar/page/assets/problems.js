// The header's verdict, and what is wrong.

import { ROOT } from "./api.js";
import { byId, element, update } from "./dom.js";
import * as format from "./format.js";

/** @import { Status } from "./api.js" */
/** @typedef {{tone: "bad" | "warn", title: string, text: string}} Problem */

/**
 * Three scrapes of the most frequent target, and the time that Prometheus may take to send them.
 * @type {(status: Status, streamTime: number) => number}
 */
function patience({ metrics }, streamTime) {
  const live = metrics.filter(({ span }) => span && span[1] > streamTime - 600);
  const interval = live.reduce((least, metric) => Math.min(least, metric.scrape_interval_seconds ?? least), Infinity);
  return 15 + 3 * (interval === Infinity ? 60 : interval);
}

/** @type {(status: Status) => Problem[]} */
function feedProblems(status) {
  if (status.edges) {
    const silent = status.edges.filter((edge) => !edge.alive && !edge.removed).map((edge) => edge.id);
    const advice = "Read transmit.error in an edge's status.";
    if (status.edges.length === 0) return [{ tone: "warn", title: "No edge has connected", text: advice }];
    const text = `Answers may lack the samples of ${silent.join(", ")}. ${advice}`;
    return silent.length > 0 ? [{ tone: "warn", title: "An edge is silent", text }] : [];
  }
  const effect = status.upstream ? "Prometheus has to supply recent times" : "recent times have no answer";
  if (status.stream_time === null) {
    const text = `Until it does, ${effect}. Prometheus needs a remote_write to ${ROOT}api/v1/write`;
    return [{ tone: "warn", title: "Remote write has not begun", text }];
  }
  const lag = status.time - status.stream_time;
  const advice = "Check Prometheus's remote_write and its log.";
  const text = `The newest sample that it brought is ${format.duration(lag)} old, so ${effect}. ${advice}`;
  return lag > patience(status, status.stream_time)
    ? [{ tone: "warn", title: "Remote write has stopped or is behind", text }]
    : [];
}

/** The gravest first. @type {(status: Status) => Problem[]} */
function problemsOf(status) {
  const errors = {
    "Prometheus does not answer": status.upstream?.error,
    "Storage is failing": status.storage.last_error,
    "Backfill is failing": status.upstream?.error ? null : status.backfill?.last_error,
    "Sending to the hub is failing": status.transmit?.error,
    "The broker does not answer": status.broker?.error,
  };
  /** @type {Problem[]} */
  const problems = Object.entries(errors).flatMap(([title, text]) => (text ? [{ tone: "bad", title, text }] : []));
  problems.push(...feedProblems(status));
  for (const { selector, reason } of status.ignored_senders) {
    const text = `its series match ${selector}, and ${reason}.`;
    problems.push({ tone: "warn", title: "Another sender is being ignored", text });
  }
  return problems;
}

/** @type {(tone: string, text: string, problems: Problem[]) => void} */
function show(tone, text, problems) {
  const state = byId("state");
  state.className = `badge ${tone}`;
  if (state.textContent !== text) state.textContent = text; // Screen readers announce every change.
  const notices = problems.map((one) => element(`p.notice.${one.tone}`, element("b", `${one.title}: `), one.text));
  byId("problems").hidden = problems.length === 0;
  update(byId("problems"), element("div", ...notices));
}

/** @type {(status: Status) => void} */
export function showProblems(status) {
  const problems = problemsOf(status);
  if (problems.length > 0) show(problems[0].tone, "Needs attention", problems);
  else if (status.settled) show("good", "Up to date", []);
  else show("info", status.planning ? "Planning" : status.backfill?.running ? "Backfilling" : "Catching up", []);
}

/** Only Prometheus can say who may see the rest. @type {(status: Status) => void} */
export function showWithheld({ upstream, withheld }) {
  /** @type {Problem[]} */
  const problems = [{ tone: "warn", title: "The figures are withheld", text: `${withheld}.` }];
  if (upstream?.error) problems.unshift({ tone: "bad", title: "Prometheus does not answer", text: upstream.error });
  show(problems[0].tone, "Needs attention", problems);
}

/** @type {(cause: string, shownAt: number | undefined) => void} */
export function showOutage(cause, shownAt) {
  const age = shownAt ? ` What is shown is from ${format.clock(shownAt, 0)}.` : "";
  show("bad", "Not connected", [{ tone: "bad", title: "No news", text: `${cause}${age} This page keeps trying.` }]);
}
