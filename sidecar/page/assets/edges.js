// A hub's edges.

import { byId, element, table, update } from "./dom.js";
import * as format from "./format.js";

/** @type {(edge: import("./api.js").Edge) => HTMLElement} */
function stateOf(edge) {
  if (edge.removed) return element("span.badge", "removed");
  return edge.alive ? element("span.badge.good", "alive") : element("span.badge.bad", "silent");
}

/** @type {(edges: import("./api.js").Edge[]) => void} */
export function showEdges(edges) {
  const rows = edges.map((edge) => [
    element("code", edge.id),
    element("code", edge.site ?? ""),
    stateOf(edge),
    format.duration(edge.lag_seconds),
    format.bytes(edge.bytes),
    format.bytes(edge.answer_bytes),
    format.count(edge.resyncs),
    format.bytes(edge.memory_bytes),
  ]);
  byId("edges-box").hidden = edges.length === 0;
  update(byId("edges"), table(["Edge", "Site", "State", "Lag", "Pushed", "Answered", "Resyncs", "Memory"], rows));
}
