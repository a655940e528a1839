// Where each group, track and lane lies from top to bottom, and the column of their names.

import { element } from "./dom.js";
import { amount } from "./format.js";

/** @import { Group, Track } from "./types.js" */

export const LANE_HEIGHT = 19;
const GROUP_HEIGHT = 26;
const SERIES_HEIGHT = 44;
/** A track's room around its lanes. */
export const PADDING = 5;
const FOLDED_HEIGHT = LANE_HEIGHT + PADDING;

/** A group's heading, or a track. `key` numbers both. @typedef {{key: number, top: number, height: number, open: boolean, group: Group, track?: Track}} Row */

/** @param {Track} track */
function fullHeight({ lanes, height = SERIES_HEIGHT }) {
  return lanes ? (lanes[1] - lanes[0]) * LANE_HEIGHT + PADDING : height;
}

/** @param {Group[]} groups @param {Set<number>} toggled The keys that are not as they open. */
export function layOut(groups, toggled) {
  /** @type {Row[]} */
  const rows = [];
  let [top, key] = [0, 0];
  for (const group of groups) {
    const open = group.closed === toggled.has(key);
    rows.push({ key: key++, top, height: GROUP_HEIGHT, open, group });
    top += GROUP_HEIGHT;
    for (const track of group.tracks) {
      const isOpen = !toggled.has(key);
      const height = isOpen ? fullHeight(track) : FOLDED_HEIGHT;
      if (open) rows.push({ key, top, height, open: isOpen, group, track });
      top += open ? height : 0;
      key++;
    }
  }
  return rows;
}

/** The lanes of `rows` between two heights, with their tops. A folded track shows its first. @param {Row[]} rows @param {number} from @param {number} to */
export function lanesBetween(rows, from, to) {
  const found = [];
  for (const row of rows) {
    if (!row.track?.lanes || row.top > to || row.top + row.height < from) continue;
    const [first, end] = row.track.lanes;
    const last = Math.min(row.open ? end : first + 1, first + Math.ceil((to - row.top) / LANE_HEIGHT));
    for (let id = first + Math.max(0, Math.floor((from - row.top) / LANE_HEIGHT) - 1); id < last; id++) {
      found.push({ id, top: row.top + 2 + (id - first) * LANE_HEIGHT, row });
    }
  }
  return found;
}

/** The keys of the group and the track that hold a lane. @param {Group[]} groups @param {number} lane */
export function keysOf(groups, lane) {
  let key = 0;
  for (const { tracks } of groups) {
    const at = tracks.findIndex(({ lanes }) => lanes && lanes[0] <= lane && lane < lanes[1]);
    if (at >= 0) return [key, key + 1 + at];
    key += 1 + tracks.length;
  }
  return [];
}

/** @param {Row} row @param {(key: number) => void} toggle */
export function name({ key, height, open, group, track }, toggle) {
  const hidden = track?.lanes && !open ? track.lanes[1] - track.lanes[0] - 1 : 0;
  const text = (track?.name ?? group.title) + (hidden ? ` (+${hidden} hidden)` : "");
  const button = element("button", { title: text, "data-key": String(key), click: () => toggle(key) }, text);
  if (!track || fullHeight(track) > FOLDED_HEIGHT) button.ariaExpanded = String(open);
  else button.disabled = true;
  const range =
    track?.range && !track.labels?.length && element("small", {}, `up to ${amount(track.range[1], track.unit ?? "")}`);
  return element("div", { class: track ? "track" : "group", style: `height: ${height}px` }, button, range);
}
