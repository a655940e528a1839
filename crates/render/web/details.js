// What the panel under the timeline, and the tip beside the pointer, say.

import { element, facts, prose } from "./dom.js";
import { amount, count, duration, moment, percent } from "./format.js";
import { explanation } from "./overview.js";
import { table } from "./table.js";

/** @import { Finding, Kind, Lane, Loaded, Place, Span, Sum, Sums } from "./types.js" */

/** The call that launched an item, if it is GPU work that has one. @param {Lane} lane @param {number} at @returns {Place | null} */
export function callOf(lane, at) {
  const start = lane.start[at] - lane.callBefore[at];
  return lane.callLane[at] >= 0 ? { lane: lane.callLane[at], start, end: start + lane.callLength[at] } : null;
}

/** @param {Lane} lane @param {number} at @param {Kind} kind */
export function tip(lane, at, kind) {
  const several = `${count(lane.count[at])} in ${duration(lane.length[at])}, busy for ${duration(lane.busy[at])}. The longest, ${duration(lane.longest[at])}:`;
  return [element("b", {}, lane.count[at] > 1 ? several : duration(lane.length[at])), element("code", {}, kind.name)];
}

/** @param {Loaded} loaded @param {Lane} lane @param {number} at @param {Kind} kind @param {(call: Place) => void} show */
export function spanDetails({ labels }, lane, at, kind, show) {
  const [label, length, call] = [labels.get(lane.kind[at])?.[0] ?? "", lane.length[at], callOf(lane, at)];
  const head = [element("h2", {}, label), kind.name !== label && element("code", { tabindex: "0" }, kind.name)];
  if (lane.count[at] > 1) return [element("h2", {}, "Several spans"), ...tip(lane, at, kind)];
  /** @type {Parameters<typeof facts>[0]} */
  const rows = [["Duration", duration(length)], ["Start", moment(lane.start[at])], ...kind.facts];
  if (kind.bytes && length) rows.push(["Bandwidth", amount((kind.bytes * 1e9) / length, "B/s")]);
  if (at < lane.stream.length) {
    const button = call && element("button", { click: () => show(call) }, "Show");
    const before = call && `${labels.get(lane.callKind[at])?.[0]}, ${duration(lane.callBefore[at])} earlier`;
    rows.push(["Stream", String(lane.stream[at])], ["Launched by", before ?? "no call in the trace", button]);
  }
  return [...head, facts(rows, "figures")];
}

/** @param {Span} window @param {Sums} sums */
export function selectionDetails([from, to], { rows, note }) {
  /** @type {import("./table.js").Column<Sum>[]} */
  const columns = [
    { title: "Where", value: (row) => row.group, style: "words" },
    { title: "Name", value: (row) => row.name, style: "words wide" },
    { title: "Of the selection", value: (row) => (100 * row.inside) / (to - from), format: percent, style: "share" },
    { title: "Time in it", value: (row) => row.inside, format: duration },
    { title: "Count", value: (row) => row.count },
    { title: "Longest", value: (row) => row.longest, format: duration },
  ];
  const step = (to - from) / 1000;
  return [
    element("h2", {}, `${duration(to - from)} selected, from ${moment(from, step)} to ${moment(to, step)}`),
    note && element("p", { class: "muted" }, note),
    rows.length > 0 ? table(columns, rows, -1, 200) : !note && element("p", { class: "muted" }, "Nothing runs in it."),
  ];
}

/** @param {Finding} found */
export function findingDetails(found) {
  return [element("h2", {}, ...prose(found.title)), ...explanation(found)];
}
