// Keeps the page current, and keeps the query box in the address so that a comparison can be linked to.

import { fetchLedger, fetchStatus, messageOf } from "./api.js";
import { compare, latestEnd } from "./compare.js";
import { byId } from "./dom.js";
import { showEdges } from "./edges.js";
import * as format from "./format.js";
import { showHeld } from "./held.js";
import { showOverview } from "./overview.js";
import { showOutage, showProblems, showWithheld } from "./problems.js";
import { showQueries } from "./queries.js";

const REFRESH_MS = 2000;
const SHORTEST_RANGE = 60;

const form = /** @type {HTMLFormElement} */ (byId("form"));
const query = /** @type {HTMLTextAreaElement} */ (byId("query"));
const range = /** @type {HTMLSelectElement} */ (byId("range"));
const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const metricFilter = /** @type {HTMLInputElement} */ (byId("metric-filter"));

/** @type {import("./api.js").Status | undefined} */
let status;
/** @type {import("./api.js").Served[]} */
let served = [];

/** Ignores what is no range. @param {number} seconds */
function selectRange(seconds) {
  if (!Number.isFinite(seconds) || seconds < SHORTEST_RANGE) return;
  const value = String(Math.round(seconds));
  if (![...range.options].some((option) => option.value === value))
    range.add(new Option(format.duration(seconds), value));
  range.value = value;
}

/** @type {(text: string, seconds: number) => void} */
function pick(text, seconds) {
  query.value = text;
  selectRange(seconds);
  query.focus({ preventScroll: true });
  byId("compare").scrollIntoView({ behavior: "smooth" });
  form.requestSubmit();
}

function showLists() {
  if (!status) return;
  showQueries(status, served, filter.value, pick);
  showHeld(status, metricFilter.value);
  showEdges(status.edges ?? []);
}

async function refresh() {
  try {
    const news = await fetchStatus();
    if (news.withheld) return showWithheld(news);
    const ledger = await fetchLedger();
    [status, served] = [news, ledger.texts];
    byId("compare-title").textContent = status.upstream ? "Compare with Prometheus" : "Try a query";
    showProblems(status);
    showOverview(status, ledger.totals);
  } catch (error) {
    showOutage(format.sentence(messageOf(error)), status?.time);
  }
  showLists();
}

/** @param {number} end */
function run(end = latestEnd(Number(range.value), status)) {
  history.replaceState(
    null,
    "",
    `#${new URLSearchParams({ query: query.value, range: range.value, end: String(end) })}`,
  );
  compare(query.value, Number(range.value), end, status);
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  query.value = asked.get("query") ?? "";
  selectRange(Number(asked.get("range")));
  if (query.value) run(Math.floor(Number(asked.get("end"))) || undefined);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
query.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
range.addEventListener("change", () => query.value && form.requestSubmit());
filter.addEventListener("input", showLists);
metricFilter.addEventListener("input", showLists);
addEventListener("hashchange", followAddress);

await refresh();
followAddress();
if (query.value) byId("compare").scrollIntoView();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
