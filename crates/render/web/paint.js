// Draws the tracks. A pixel that stands for short spans has the colour of the longest, and is as strong as it was busy.

import { partition, touching } from "./lanes.js";
import { LANE_HEIGHT, lanesBetween } from "./layout.js";
import { ticks } from "./ruler.js";
import { ON_SPAN, tone } from "./tones.js";

/** @import { Row } from "./layout.js" */
/** @import { Surface } from "./ruler.js" */
/** @import { Lane, Loaded, Place, Series, Span } from "./types.js" */
/** @typedef {{rows: Row[], scroll: number, loaded: Loaded, matching: Set<number> | null, selection: Span | null, chosen: Place | null, call: Place | null}} Scene */

const BAR = LANE_HEIGHT - 1;
/** Narrower spans are summed up by pixel. */
const LEAST_WIDTH = 2;
/** Anything at all shows this strongly, and what a search does not match at most so. */
const FAINTEST = 0.4;
const DIMMED = 0.15;

/** @param {Surface} on @param {string} text @param {number} left @param {number} room @param {number} y */
function label({ pen }, text, left, room, y) {
  const width = pen.measureText(text).width;
  const fitting = width <= room ? text : `${text.slice(0, Math.max(0, Math.floor((text.length * room) / width) - 2))}…`;
  pen.fillStyle = ON_SPAN;
  if (fitting.length > 2) pen.fillText(fitting, left, y, room);
}

/** @param {Surface} on @param {Scene} scene @param {Lane} lane @param {number} top @param {boolean} instants */
function paintLane(on, { loaded, matching }, lane, top, instants) {
  const { pen, width } = on;
  const pixelNs = (on.view[1] - on.view[0]) / width;
  const [busy, longest, kinds] = [new Float32Array(width), new Float64Array(width).fill(-1), new Int32Array(width)];
  /** @param {number} kind @param {number} strength */
  const ink = (kind, strength) => {
    pen.fillStyle = tone(loaded.labels.get(kind)?.[1]);
    pen.globalAlpha = matching ? (matching.has(kind) ? 1 : DIMMED) : strength;
  };
  for (let [at, end] = touching(lane, on.view); at < end; at++) {
    const [kind, length, isOne] = [lane.kind[at], lane.length[at], lane.count[at] === 1];
    const left = Math.max(on.x(lane.start[at]), 0);
    const right = Math.min(on.x(lane.start[at] + length), width);
    if (isOne && length >= LEAST_WIDTH * pixelNs) {
      ink(kind, 1);
      pen.fillRect(left, top, right - left - (right - left > 4 ? 0.6 : 0), BAR);
      if (right - left > 26)
        label(on, loaded.labels.get(kind)?.[0] ?? "", left + 4, right - left - 8, top + BAR / 2 + 0.5);
      continue;
    }
    const density = isOne || length === 0 ? 1 : lane.busy[at] / length;
    const weight = (isOne ? length : lane.longest[at]) + (matching?.has(kind) ? 1e15 : 0);
    for (let x = Math.min(Math.floor(left), width - 1); x <= right && x < width; x++) {
      busy[x] += density * (Math.min(right, x + 1) - Math.max(left, x));
      if (weight > longest[x]) [longest[x], kinds[x]] = [weight, kind];
    }
  }
  for (let x = 0; x < width; x++) {
    if (longest[x] < 0) continue;
    // One pixel alone is overlooked unless it is strong.
    const isLone = !longest
      .subarray(Math.max(x - 8, 0), x + 9)
      .some((weight, at) => weight >= 0 && Math.abs(at - Math.min(x, 8)) > 1);
    ink(kinds[x], instants || isLone ? 1 : FAINTEST + (1 - FAINTEST) * Math.min(busy[x], 1));
    pen.fillRect(instants ? x - 1 : x, top, instants ? 3 : 1, BAR);
  }
  pen.globalAlpha = 1;
}

/** A value holds until the next sample, and a null breaks the line. @param {Surface} on @param {Series} series @param {Row} row @param {number} top */
function paintSeries(on, { time, low, high, last }, { track, height }, top) {
  const { pen, theme } = on;
  const [least, most] = [
    Math.min(track?.range?.[0] ?? 0, 0),
    Math.max(track?.range?.[1] ?? 0, track?.unit === "%" ? 100 : 0) || 1,
  ];
  /** Flags are no amount: any is at the top, but for the first, which is only idleness. @param {number} value */
  const share = (value) => (track?.kind === "flags" ? Math.min(value, 2) ** 2 / 4 : (value - least) / (most - least));
  /** @param {number} value */
  const y = (value) => top + height - 3 - (height - 7) * share(value);
  const first = Math.max(partition(time.length, (at) => time[at] <= on.view[0]) - 1, 0);
  const end = Math.min(partition(time.length, (at) => time[at] <= on.view[1]) + 1, time.length);
  /** @param {number} at */
  const x = (at) => Math.min(Math.max(on.x(time[at]), -2), on.width + 2);
  /** @type {number | null} Where the line under way began. */
  let start = null;
  /** @param {number} column */
  const finish = (column) => {
    if (start === null) return;
    // A reading with none beside it is as wide as a dot.
    if (column - start < 1) pen.lineTo(start + 2, y(last[at] ?? high[at] ?? least));
    pen.stroke();
    pen.lineTo(column, y(least));
    pen.lineTo(start, y(least));
    pen.fill();
    start = null;
  };
  [pen.strokeStyle, pen.fillStyle] = [theme.accent, theme.soft];
  let at = first;
  for (; at < end; at++) {
    const column = x(at);
    if (start !== null) pen.lineTo(column, y(last[at - 1] ?? least));
    let [bottom, peak] = [low[at] ?? Infinity, high[at] ?? -Infinity];
    for (; at + 1 < end && x(at + 1) < Math.floor(column) + 1; at++) {
      [bottom, peak] = [Math.min(bottom, low[at + 1] ?? Infinity), Math.max(peak, high[at + 1] ?? -Infinity)];
    }
    if (start === null && peak >= bottom) {
      pen.beginPath();
      start = column;
    }
    if (peak >= bottom) for (const value of [peak, bottom, last[at] ?? bottom]) pen.lineTo(column, y(value));
    if (last[at] === null || at === end - 1) finish(column);
  }
}

/** Outlines the chosen span, and ties it to the call that launched it. @param {Surface} on @param {Scene} scene */
function paintChoice(on, { rows, scroll, chosen, call }) {
  const { pen, theme } = on;
  const lanes = lanesBetween(rows, scroll - 2000, scroll + on.height + 2000);
  /** @param {Place | null} place */
  const outline = (place) => {
    const lane = place && lanes.find(({ id }) => id === place.lane);
    if (!lane) return null;
    const [left, width] = on.across([place.start, place.end]);
    pen.strokeRect(left, lane.top - scroll, width, BAR);
    return { x: Math.min(Math.max(on.x(place.start), -5000), 5000 + on.width), y: lane.top - scroll + BAR / 2 };
  };
  [pen.strokeStyle, pen.lineWidth] = [theme.ink, 2];
  const [to, from] = [outline(chosen), outline(call)];
  if (to && from) {
    pen.lineWidth = 1;
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.bezierCurveTo(from.x, to.y, to.x - 30, to.y, to.x, to.y);
    pen.stroke();
  }
}

/** @param {Surface} on @param {Scene} scene */
export function paint(on, scene) {
  const { pen, width, height, theme } = on;
  const { scroll, loaded, selection } = scene;
  const rows = scene.rows.filter((row) => row.top + row.height >= scroll && row.top <= scroll + height);
  pen.fillStyle = theme.grid;
  for (const time of ticks(on).times) pen.fillRect(Math.round(on.x(time)), 0, 1, height);
  for (const row of rows) {
    pen.fillStyle = row.track ? theme.grid : theme.raised;
    if (row.track) pen.fillRect(0, row.top + row.height - 1 - scroll, width, 1);
    else pen.fillRect(0, row.top - scroll, width, row.height - 1);
    const series = loaded.series.get(row.track?.series ?? -1);
    if (series) paintSeries(on, series, row, row.top - scroll);
  }
  if (selection) {
    const [left, length] = on.across(selection);
    pen.fillStyle = theme.soft;
    pen.fillRect(left, 0, length, height);
    pen.fillStyle = theme.accent;
    for (const edge of [left, left + length]) pen.fillRect(edge - 0.5, 0, 1, height);
  }
  for (const { id, top, row } of lanesBetween(rows, scroll, scroll + height)) {
    const lane = loaded.lanes.get(id);
    if (lane) paintLane(on, scene, lane, top - scroll, row.track?.instants ?? false);
  }
  paintChoice(on, scene);
}
