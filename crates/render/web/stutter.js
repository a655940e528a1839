// What a capture of the kernel driver says: the culprits, each marker, and the calls.

import { card, element, facts, prose, warnings } from "./dom.js";
import { count, duration } from "./format.js";
import { table } from "./table.js";

/** @import { DriverTotal, Span, Stutter } from "./types.js" */
/** @typedef {(window: Span) => void} Show */

/** @param {string[]} lines */
const list = (lines) => element("ul", {}, ...lines.map((line) => element("li", {}, ...prose(line))));

/** @param {{title: string}} item */
const link = ({ title }) => element("button", { class: "title", title: "Show it on the timeline" }, ...prose(title));

/** Someone who has just selected some of its text wants to copy that. @param {{window: Span}} item @param {Show} show */
const opener = (item, show) => () => getSelection()?.isCollapsed !== false && show(item.window);

/** @param {Stutter["culprits"][number]} found @param {Show} show */
function culprit(found, show) {
  const hitches = found.hitches > 0 && `${count(found.hitches)} marked ${found.hitches === 1 ? "hitch" : "hitches"}`;
  return element(
    "li",
    { class: "finding", click: opener(found, show) },
    element("div", { class: "cost" }, found.cost > 0 && element("b", {}, duration(found.cost)), hitches),
    element(
      "div",
      {},
      link(found),
      element("span", { class: "tag" }, found.kind),
      list(found.evidence),
      element("p", { class: "advice" }, ...prose(found.advice)),
    ),
  );
}

/** @type {import("./table.js").Column<DriverTotal>[]} */
const COLUMNS = [
  {
    title: "Name",
    value: ({ name, isOwn, isWait }) =>
      name + (isOwn ? " (gpusight's own)" : "") + (isWait ? " (waits by design)" : ""),
    style: "words wide",
  },
  { title: "Module", value: (row) => row.module, style: "words" },
  { title: "Total", value: (row) => row.total, format: duration },
  { title: "Count", value: (row) => row.count },
  { title: "Mean", value: (row) => row.total / Math.max(row.count, 1), format: duration },
  { title: "Max", value: (row) => row.max, format: duration },
  { title: "Failed", value: (row) => row.failed || null },
];

/** @param {Stutter} data @param {string[]} doubts @param {string[]} about @param {Show} show */
export function stutter(data, doubts, about, show) {
  const { culprits, hitches, pollers, calls, rpcs, layers } = data;
  const figures = facts(
    [
      ["Capture", duration(data.duration)],
      ["Events", count(data.events)],
      ["Lost", data.lost === null ? "unknown" : count(data.lost)],
      ["Markers", count(data.markers)],
    ],
    "figures",
  );
  const markers = hitches.map((hitch) =>
    element(
      "li",
      { class: "finding hitch", click: opener(hitch, show) },
      element("div", {}, link(hitch), list(hitch.evidence)),
    ),
  );
  return element(
    "div",
    { class: "sheet" },
    element("div", { class: "card" }, element("h2", { class: "verdict" }, ...prose(data.headline)), figures),
    ...warnings(doubts),
    culprits.length > 0 &&
      card("Stalls", element("ol", { class: "findings" }, ...culprits.map((found) => culprit(found, show)))),
    pollers.length > 0 && card("Who polls the driver", list(pollers)),
    calls.length > 0 && card("Calls, by total time", table(COLUMNS, calls, 2, 12)),
    rpcs.length > 0 && card("RPCs to the GPU's firmware", table(COLUMNS, rpcs, 2, 6)),
    hitches.length > 0 && card("The second before each marker", element("ol", { class: "findings" }, ...markers)),
    card("Layers", facts(layers.map(({ name, active, detail }) => [name, active ? detail : `unavailable: ${detail}`]))),
    element("p", { class: "muted" }, about.join(" · ")),
  );
}
