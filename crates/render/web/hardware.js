// What the live page shows of a GPU's hardware: its slices and execution units, and the contexts that run on it.

import { element, fill } from "./dom.js";
import { percent } from "./format.js";
import { liveTable } from "./table.js";

/** @import { Context, Sample } from "./samples.js" */

/** A box for each subslice, with a cell for each execution unit. @param {boolean[][][]} slices */
export function topology(slices) {
  /** @param {boolean[]} units @param {number} at */
  const subslice = (units, at) => {
    const title = `Subslice ${at}: ${units.filter(Boolean).length} of ${units.length} execution units`;
    const cells = units.map((isThere) => element("i", isThere ? { class: "on" } : {}));
    return element("span", { title, role: "img", "aria-label": title }, ...cells);
  };
  return slices.map((subslices, at) =>
    element("div", { class: "slice" }, element("small", {}, `Slice ${at}`), ...subslices.map(subslice)),
  );
}

/** Returns what shows a sample's contexts in `card`, which is hidden while there are none. @param {HTMLElement} card */
export function contextTable(card) {
  /** @type {import("./table.js").Column<Context & {gpu: number}>[]} */
  const columns = [
    { title: "Context", value: (row) => row.id, format: (id) => `0x${id.toString(16)}` },
    { title: "GPU", value: (row) => row.gpu },
    { title: "Of the time", value: (row) => row.share, format: percent, style: "share" },
    { title: "Busy", value: (row) => row.busy, format: percent },
  ];
  const table = liveTable(columns, 2, 8);
  fill(card, element("h2", {}, "GPU contexts"), table.node);
  card.hidden = true;
  /** @param {Sample} sample */
  return ({ gpus }) => {
    const rows = gpus.flatMap(({ id, contexts }) => contexts.map((context) => ({ gpu: id, ...context })));
    table.show(rows);
    card.hidden = rows.length === 0;
  };
}
