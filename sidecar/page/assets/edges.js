// A hub's edges.

import { byId, element, table, update } from "./dom.js";
import * as format from "./format.js";

/** @type {(edges: import("./api.js").Edge[]) => void} */
export function showEdges(edges) {
  const rows = edges.map((edge) => [
    element("code", edge.id),
    edge.alive ? element("span.badge.good", "alive") : element("span.badge.bad", "silent"),
    format.duration(edge.lag_seconds),
    format.bytes(edge.bytes),
    format.count(edge.resyncs),
    format.bytes(edge.memory_bytes),
  ]);
  byId("edges-box").hidden = edges.length === 0;
  update(byId("edges"), table(["Edge", "State", "Lag", "Received", "Resyncs", "Memory"], rows));
}
