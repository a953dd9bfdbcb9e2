// Keeps the page current, and keeps the query box in the address so that a comparison can be linked to.

import { fetchServed, fetchStatus } from "./api.js";
import { compare } from "./compare.js";
import { showCoverage } from "./coverage.js";
import { byId } from "./dom.js";
import { showEdges } from "./edges.js";
import { showOutage, showOverview } from "./overview.js";
import { showQueries } from "./queries.js";

const REFRESH_MS = 3000;

const form = /** @type {HTMLFormElement} */ (byId("form"));
const query = /** @type {HTMLTextAreaElement} */ (byId("query"));
const range = /** @type {HTMLSelectElement} */ (byId("range"));
const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const metricFilter = /** @type {HTMLInputElement} */ (byId("metric-filter"));

/** @type {import("./api.js").Status | undefined} */
let status;
/** @type {import("./api.js").Served[]} */
let served = [];

/** @param {string} text */
function pick(text) {
  query.value = text;
  query.focus({ preventScroll: true });
  byId("compare").scrollIntoView({ behavior: "smooth" });
  form.requestSubmit();
}

function listQueries() {
  showQueries(status?.queries ?? [], served, filter.value, pick);
}

function listMetrics() {
  showCoverage(status?.metrics ?? [], status?.watermark, metricFilter.value);
}

async function refresh() {
  try {
    status = await fetchStatus();
    served = await fetchServed();
    showOverview(status, served);
    listQueries();
    listMetrics();
    showEdges(status.edges ?? []);
  } catch (error) {
    showOutage(error);
  }
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  query.value = asked.get("query") ?? "";
  const option = [...range.options].find(({ value }) => value === asked.get("range"));
  if (option) option.selected = true;
  if (query.value) compare(query.value, Number(range.value), status);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  history.replaceState(null, "", `#${new URLSearchParams({ query: query.value, range: range.value })}`);
  followAddress();
});
query.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
range.addEventListener("change", () => query.value && form.requestSubmit());
filter.addEventListener("input", listQueries);
metricFilter.addEventListener("input", listMetrics);
addEventListener("hashchange", followAddress);

await refresh();
followAddress();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
