// One run against another.

import { card, element, facts, image, prose, warnings } from "./dom.js";
import { change, count, duration } from "./format.js";
import { table } from "./table.js";

/** @import { Comparison, Part, Picture } from "./types.js" */

/** @param {Part} part */
const difference = ({ time }) => time[1] - time[0];

/** @type {import("./table.js").Column<Part>[]} */
const COLUMNS = [
  {
    title: "What",
    value: (part) => part.label,
    node: ({ label, name }) => element("span", { title: name ?? label }, label),
    style: "words wide",
  },
  { title: "Change", value: difference, format: change },
  { title: "From time", value: (part) => part.fromTime, format: change },
  {
    title: "From calls",
    value: (part) => (part.fromTime === undefined ? null : difference(part) - part.fromTime),
    format: change,
  },
  { title: "Before", value: (part) => part.time[0], format: duration },
  { title: "After", value: (part) => part.time[1], format: duration },
  {
    title: "Time per call",
    value: (part) => part.perCall && (part.perCall[1] ?? 0),
    format: (_, { perCall = [] }) => perCall.map((ns) => (ns === null ? "–" : duration(ns))).join(" → "),
  },
  { title: "Calls", value: (part) => part.calls?.[1], format: (_, { calls = [] }) => calls.map(count).join(" → ") },
];

/** @param {Comparison} data @param {Picture[]} pictures */
export function comparison(data, pictures) {
  const rows = data.rows.toSorted((a, b) => Math.abs(difference(b)) - Math.abs(difference(a)));
  const headline = element("h2", { class: `verdict ${data.verdict}` }, data.headline);
  return element(
    "div",
    { class: "sheet" },
    element("div", { class: "card" }, headline, facts(data.facts.map(([name, text]) => [name, ...prose(text)]))),
    ...warnings(data.warnings),
    rows.length > 0 && card(data.title, table(COLUMNS, rows, -1, 12)),
    ...pictures.map(image),
  );
}
