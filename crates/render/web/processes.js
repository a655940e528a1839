// The live page's table of processes.

import { element, fill } from "./dom.js";
import { amount, percent } from "./format.js";
import { liveTable } from "./table.js";

/** @import { Process, Sample } from "./samples.js" */
/** @typedef {Process & {gpu: number}} Row */

/** @param {Row} row */
function nameOf({ name, followed }) {
  const text = name ?? "?";
  return followed
    ? element("mark", { title: `${text}, of the server's command` }, text)
    : element("span", { title: text }, text);
}

/** Returns what shows a sample's processes in `parent`. @param {HTMLElement} parent */
export function processTable(parent) {
  /** @type {import("./table.js").Column<Row>[]} */
  const columns = [
    { title: "Name", value: (row) => row.name, node: nameOf, style: "words wide" },
    { title: "PID", value: (row) => row.pid, format: String },
    { title: "GPU", value: (row) => row.gpu },
    { title: "Busy", value: (row) => row.busy, format: percent },
    { title: "Engine", value: (row) => row.engine, style: "words" },
    { title: "Memory", value: (row) => row.memory_bytes, format: (bytes) => amount(bytes, "B") },
  ];
  const [table, why] = [liveTable(columns, 3, 12), element("p", { class: "muted" })];
  fill(parent, table.node, why);
  /** @param {Sample} sample */
  return ({ gpus }) => {
    const rows = gpus.flatMap(({ id, processes }) => (processes ?? []).map((process) => ({ gpu: id, ...process })));
    const reason = gpus.find((gpu) => gpu.processes_unavailable)?.processes_unavailable;
    table.show(rows);
    table.node.hidden = rows.length === 0;
    why.textContent = rows.length ? "" : reason ? `Unavailable: ${reason}.` : "No visible process uses a GPU.";
  };
}
