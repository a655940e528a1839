// Lanes and series as they arrive, made ready to search by time.

/** @import { Lane, LaneData, Series, SeriesData, Span } from "./types.js" */

/** @param {LaneData[]} lanes @returns {Map<number, Lane>} */
export function decodeLanes(lanes) {
  return new Map(
    lanes.map((lane) => {
      let end = 0;
      const start = Float64Array.from(lane.gap, (gap, at) => (end += gap + lane.length[at]) - lane.length[at]);
      return [lane.id, { ...lane, start }];
    }),
  );
}

/** @param {SeriesData[]} all @returns {Map<number, Series>} */
export function decodeSeries(all) {
  return new Map(
    all.map((series) => {
      let time = 0;
      return [series.id, { ...series, time: Float64Array.from(series.gap, (gap) => (time += gap)) }];
    }),
  );
}

/** How many of `length` positions come before the first that `isBefore` refuses. @param {number} length @param {(at: number) => boolean} isBefore */
export function partition(length, isBefore) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The first item that touches a time, and the one after the last. @param {Lane} lane @param {Span} window @returns {Span} */
export function touching({ start, length }, [from, to]) {
  return [
    partition(start.length, (at) => start[at] + length[at] < from),
    partition(start.length, (at) => start[at] <= to),
  ];
}

/** The item nearest to `time`, if one is within `reach`; else -1. @param {Lane} lane @param {number} time @param {number} reach */
export function nearest(lane, time, reach) {
  const after = partition(lane.start.length, (at) => lane.start[at] <= time);
  const behind = after > 0 ? Math.max(0, time - lane.start[after - 1] - lane.length[after - 1]) : Infinity;
  const ahead = after < lane.start.length ? lane.start[after] - time : Infinity;
  if (Math.min(behind, ahead) > reach) return -1;
  return behind <= ahead ? after - 1 : after;
}
