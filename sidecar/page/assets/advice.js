// What to do about a query that was not answered locally, or was slow all the same.

import { secondsOf } from "./api.js";
import { element } from "./dom.js";
import * as format from "./format.js";

/** @import { Reason, Served } from "./api.js" */

/** A local answer that takes longer than this is worth a word. */
const SLOW_SECONDS = 0.25;

/** The first pattern that matches "code: message" wins. @type {[RegExp, string][]} */
const NEXT_STEPS = [
  [/trust\.mode is shadow/, "Remove trust.mode: shadow once the audits have convinced you."],
  [/asks for an upstream answer/, "Remove sketchcar_answer=upstream from the data source, unless it is meant."],
  [/no audit of this shape/, "Wait; it is answered here once an audit has agreed with Prometheus."],
  [/backfill has yet/, "Wait for backfill, which fetches first what is asked for."],
  [/past storage\.sample_retention/, "Raise storage.sample_retention, or shorten the panel's range."],
  [/past storage\.retention/, "Raise storage.retention, or shorten the panel's range."],
  [/(do not|does not) fit in|^too_large|^timeout/, "Raise the limit that is named, or narrow the query."],
  [/have arrived yet|on their way|ends too long before|past the newest/, "Check that remote write is keeping up."],
  [/series are many/, "Nothing; that is quicker than fetching so many newest samples."],
  [/is in doubt/, "Check that only one Prometheus writes here, and drops no samples. It ends when counts agree."],
  [/is not kept/, "Change the rule or the limit that is named, so that the metric is kept."],
  [/remote_read store/, "Nothing can be done here; only Prometheus reads that store."],
  [/^corrupt/, "Nothing; it is rebuilt by itself. Please report it, with the log."],
  [/^inexact/, "Loosen the query's accuracy target, or raise storage.sample_retention."],
  [/^unavailable/, "Check what is named as out of reach. If it is memory, raise storage.memory_limit."],
  [/^(bad_data|execution)/, "Correct the query."],
  [/^unsupported/, "Only Prometheus can answer this. To speed it up, avoid what is named."],
];

/** @type {(cause: string, step: string) => HTMLElement} */
const advice = (cause, step) => element("small.why", `Why: ${format.sentence(cause)} `, element("b", `To do: ${step}`));

/** Nearly every answer that ends now has this reason. @type {(reason: Reason) => boolean} */
const isUsual = ({ message }) => message.endsWith("the newest samples");

/** @type {(reason: Reason) => HTMLElement} */
export function explanation(reason) {
  if (isUsual(reason)) return element("small", "Prometheus adds the newest samples. That is normal.");
  const step = NEXT_STEPS.find(([pattern]) => pattern.test(`${reason.code}: ${reason.message}`))?.[1];
  return advice(reason.message, step ?? "Look for its metrics under “What is held”.");
}

/** @type {(served: Served, isPlanned: boolean, isHub: boolean) => HTMLElement | string} */
export function diagnose(served, isPlanned, isHub) {
  const { last_status: status, last_reason: reason } = served;
  if (status >= 500) {
    const step = `Check that ${isHub ? "the edges are" : "Prometheus is"} up and not overloaded.`;
    return advice(`it failed with status ${status}, and was not answered here: ${reason?.message}`, step);
  }
  if ((reason && !isUsual(reason)) || secondsOf(served) <= SLOW_SECONDS) return reason ? explanation(reason) : "";
  if (isPlanned) return advice("it is planned, yet slow", "Click it, and read how it is answered.");
  return advice(
    `it is not precomputed, so it ${isHub ? "waits for the sites" : "reads every sample"}`,
    "Wait until it is learned, or list it under queries in the settings.",
  );
}
