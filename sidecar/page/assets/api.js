// URLs are relative, so the page works under any path prefix.

/**
 * @typedef {[number, number]} Stretch
 * @typedef {{relative: number, rank: number, delta: number}} Guarantee
 * @typedef {{count: number, mean_seconds: number | null}} Timing
 * @typedef {{code: string, message: string}} Reason
 * @typedef {{expr: string, step_seconds: number, history_seconds: number, family: string}} Table
 *
 * @typedef {object} Metric
 * @property {string} name
 * @property {number} series
 * @property {number} bytes
 * @property {number | null} scrape_interval_seconds
 * @property {Stretch | null} span From its first sample to its last.
 * @property {Stretch[]} samples
 * @property {Stretch[]} panes
 * @property {Stretch[]} missing
 * @property {string | null} why_forwarded
 *
 * @typedef {object} Edge
 * @property {string} id
 * @property {string | null} site
 * @property {boolean} removed
 * @property {boolean} alive
 * @property {number | null} lag_seconds
 * @property {number} bytes
 * @property {number} answer_bytes
 * @property {number} resyncs
 * @property {number} memory_bytes
 *
 * @typedef {{expr: string, origin: string, shape?: string | null, why_forwarded?: string | null,
 *            why_declined?: string | null}} Planned
 * @typedef {Record<"index" | "samples" | "tables" | "total" | "limit", number>} Memory
 * @typedef {{running: boolean, fraction_done: number, seconds_left: number | null, samples: number,
 *            last_error: string | null}} Backfill
 * @typedef {{url: string, error: string | null}} Peer
 *
 * @typedef {object} Status A hub's has `edges`.
 * @property {string} version
 * @property {number} time
 * @property {boolean} settled
 * @property {boolean} planning
 * @property {{mode: string, audit_share: number}} trust
 * @property {Planned[]} queries
 * @property {Table[]} planned_tables
 * @property {{last_error: string | null, disk_bytes: number, disk_limit_bytes: number}} storage
 * @property {number | null} watermark
 * @property {number | null} stream_time
 * @property {number} series
 * @property {Memory} memory_bytes
 * @property {Backfill | null} backfill
 * @property {Metric[]} metrics
 * @property {{selector: string, reason: string}[]} ignored_senders
 * @property {Peer | null} [upstream]
 * @property {Peer | null} [transmit]
 * @property {Peer | null} [broker]
 * @property {Edge[]} [edges]
 * @property {string} [withheld] Why this caller is shown little but `upstream`.
 *
 * @typedef {object} Served The runs of one query, over about the same range.
 * @property {string} shape
 * @property {string} example
 * @property {number} last_range_seconds
 * @property {number} last_status
 * @property {string} last_source
 * @property {Reason | null} last_reason
 * @property {Record<string, Timing>} sources
 * @property {Timing} prometheus
 * @property {number | null} speedup
 * @property {Guarantee | null} stated
 * @property {number | null} observed_error
 * @property {number} audits
 * @property {number} violations
 *
 * @typedef {object} Totals
 * @property {Record<string, Timing>} sources
 * @property {number} timed_answers
 * @property {number | null} speedup
 * @property {number} saved_seconds
 * @property {number} audits
 * @property {number} violations
 *
 * @typedef {{start: number, end: number, step: number}} Grid
 *
 * @typedef {object} Answer
 * @property {Map<string, Map<number, number>>} series Values by time, by the series' name and labels.
 * @property {string} source
 * @property {Guarantee | null} stated
 * @property {Reason | null} reason
 * @property {string[]} notes
 * @property {number} seconds
 */

/** Prometheus's API lies under this. It lacks any user and password in the page's address, which fetch() refuses. */
export const ROOT = new URL("..", location.origin + location.pathname).href;

/** @type {(response: Response) => Promise<string>} */
async function complaintOf(response) {
  const type = response.headers.get("Content-Type") ?? "";
  const text = type.includes("json")
    ? (await response.json()).error
    : type.includes("plain") && (await response.text());
  return text || `The server answered with status ${response.status}.`;
}

/**
 * Throws the server's own words for a failure, or plain ones if there are none.
 * @param {string} path
 * @param {Record<string, string>} [form]
 * @returns {Promise<Response>}
 */
async function call(path, form) {
  const post = { method: "POST", body: new URLSearchParams(form), headers: { "X-Sketchcar-Trial": "true" } };
  const response = await fetch(
    new URL(path, `${ROOT}sketchcar/`),
    form ? post : { cache: "no-store", signal: AbortSignal.timeout(30_000) },
  ).catch(() => undefined);
  if (response?.ok) return response;
  throw new Error(response ? await complaintOf(response) : "Sketchcar does not answer. Is it running?");
}

/** @type {(sources: Record<string, Timing>) => number} */
export const answeredHere = ({ local, mixed }) => local.count + mixed.count;

/** The mean time of those answers; NaN for none. @type {(sources: Record<string, Timing>) => number} */
export const secondsHere = (sources) =>
  [sources.local, sources.mixed].reduce((sum, { count, mean_seconds: mean }) => sum + count * (mean ?? 0), 0) /
  answeredHere(sources);

/** What a query takes as long as it is answered as it last was. @type {(served: Served) => number} */
export const secondsOf = ({ sources, last_source: source }) =>
  source === "local" || source === "mixed" ? secondsHere(sources) : (sources[source].mean_seconds ?? 0);

/** @type {(error: unknown) => string} */
export const messageOf = (error) =>
  error instanceof Error && error.name === "Error" ? error.message : "Sketchcar's reply could not be read.";

/** @type {() => Promise<Status>} */
export const fetchStatus = async () => (await call("v1/status")).json();

/** @type {() => Promise<{totals: Totals, texts: Served[]}>} */
export const fetchLedger = async () => (await call("v1/queries")).json();

/** @type {(query: string, step: number) => Promise<string>} */
export const fetchPlan = async (query, step) => (await call("v1/explain", { query, step: String(step) })).text();

/**
 * @param {Record<string, string>} metric
 * @returns {string}
 */
function nameOf({ __name__: name = "", ...labels }) {
  const pairs = Object.keys(labels)
    .sort()
    .map((label) => `${label}=${JSON.stringify(labels[label])}`);
  return `${name}{${pairs.join(", ")}}`;
}

/**
 * @param {string | null} header
 * @returns {Guarantee | null}
 */
function guaranteeOf(header) {
  if (!header) return null;
  const { relative, rank, delta } = Object.fromEntries(header.split("; ").map((part) => part.split("=")));
  return { relative: Number(relative), rank: Number(rank), delta: Number(delta) };
}

/**
 * @param {string} query
 * @param {Grid} grid
 * @param {"upstream" | "lower" | "upper"} [kind]
 * @returns {Promise<Answer>}
 */
export async function fetchAnswer(query, { start, end, step }, kind) {
  const form = { query, start: String(start), end: String(end), step: String(step) };
  const began = performance.now();
  const response = await call("../api/v1/query_range", kind ? { ...form, sketchcar_answer: kind } : form);
  const seconds = (performance.now() - began) / 1000;
  /** @type {{data: {result: {metric: Record<string, string>, values?: [number, string][]}[]}, warnings?: string[]}} */
  const { data, warnings = [] } = await response.json();
  const series = new Map();
  for (const { metric, values = [] } of data.result) {
    series.set(nameOf(metric), new Map(values.map(([time, text]) => [time, Number(text.replace("Inf", "Infinity"))])));
  }
  const [, code, message] = response.headers.get("X-Sketchcar-Reason")?.match(/^(\w+): (.*)/) ?? [];
  return {
    series,
    source: response.headers.get("X-Sketchcar-Source") ?? "unknown",
    stated: guaranteeOf(response.headers.get("X-Sketchcar-Guarantee")),
    reason: code ? { code, message } : null,
    notes: warnings,
    seconds,
  };
}
