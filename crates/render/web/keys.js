// The keyboard, and the list of keys.

import { element, facts } from "./dom.js";
import { nearest, partition } from "./lanes.js";
import { lanesBetween } from "./layout.js";

/** @import { Timeline } from "./timeline.js" */

const ZOOM = 1.3;
const PAN = 0.1;

/** Chooses the span before or after the chosen one. @param {Timeline} timeline @param {number} direction */
function stepAlong(timeline, direction) {
  const { chosen } = timeline;
  const lane = chosen && timeline.loaded.lanes.get(chosen.lane);
  if (!lane) return stepAcross(timeline, 1);
  const at =
    partition(lane.start.length, (other) => lane.start[other] < chosen.start + Math.max(direction, 0)) +
    Math.min(direction, 0);
  if (at >= 0 && at < lane.start.length)
    timeline.goTo({ lane: lane.id, start: lane.start[at], end: lane.start[at] + lane.length[at] }, false);
}

/** Chooses the nearest span of the next lane that shows any. @param {Timeline} timeline @param {number} direction */
function stepAcross(timeline, direction) {
  const { chosen, view, scroller } = timeline;
  const lanes = lanesBetween(timeline.rows, scroller.scrollTop - 100, scroller.scrollTop + scroller.clientHeight + 100);
  if (direction < 0) lanes.reverse();
  const time = chosen ? Math.max(chosen.start, view[0]) : (view[0] + view[1]) / 2;
  for (const { id } of lanes.slice(lanes.findIndex((lane) => lane.id === chosen?.lane) + 1)) {
    const lane = timeline.loaded.lanes.get(id);
    const at = lane ? nearest(lane, time, (view[1] - view[0]) / 2) : -1;
    if (lane && at >= 0)
      return void timeline.goTo({ lane: id, start: lane.start[at], end: lane.start[at] + lane.length[at] }, false);
  }
  scroller.scrollBy(0, direction * 100);
}

/** @type {Record<string, (timeline: Timeline) => unknown>} */
export const TIMELINE_KEYS = {
  w: (timeline) => timeline.zoom(1 / ZOOM),
  s: (timeline) => timeline.zoom(ZOOM),
  a: (timeline) => timeline.pan(-PAN),
  d: (timeline) => timeline.pan(PAN),
  0: (timeline) => timeline.frame(timeline.source.outline.home, 0.01),
  f: (timeline) => timeline.frameChoice(),
  r: (timeline) => timeline.select(timeline.chosen ? [timeline.chosen.start, timeline.chosen.end] : timeline.view),
  n: (timeline) => timeline.search.run(1),
  p: (timeline) => timeline.search.run(-1),
  arrowleft: (timeline) => stepAlong(timeline, -1),
  arrowright: (timeline) => stepAlong(timeline, 1),
  arrowup: (timeline) => stepAcross(timeline, -1),
  arrowdown: (timeline) => stepAcross(timeline, 1),
  escape: (timeline) => timeline.select(null),
};

export const TIMELINE_HELP = [
  ["W S", "Zoom in and out; or turn the wheel"],
  ["A D", "Move left and right; or drag"],
  ["0", "Show all GPU work"],
  ["← → ↑ ↓", "Choose a span; or click it"],
  ["F", "Zoom to the chosen span or the selection"],
  ["R", "Select the chosen span's time, or all that shows; or drag with Shift, or on the ruler"],
  ["/", "Search by name"],
  ["N P", "Go to the next and the previous match; or Enter and Shift+Enter"],
  ["Esc", "Choose nothing"],
  ["1 2 3 4", "Switch between the views"],
  ["T", "Light or dark"],
  ["?", "This list"],
];

/** @param {string[][]} help Keys, and what they do. */
export function helpDialog(help) {
  /** @param {string} keys */
  const caps = (keys) => element("span", {}, ...keys.split(" ").flatMap((key) => [element("kbd", {}, key), " "]));
  const close = element("form", { method: "dialog" }, element("button", {}, "Close"));
  return element(
    "dialog",
    { "aria-label": "Keys" },
    element("h2", {}, "Keys"),
    facts(help.map(([keys, what]) => [caps(keys), what])),
    close,
  );
}
