// A trace that is in the page itself.

import { count } from "./format.js";
import { decodeLanes, decodeSeries, touching } from "./lanes.js";

/** @import { Embedded, Kind, Label, Lane, LaneData, Matches, Outline, SeriesData, Source, Span, Sum } from "./types.js" */
/** @typedef {{outline: Outline, lanes: LaneData[], series: SeriesData[], kinds: [number, Label, Kind][]}} Events */

/** @param {string | null} packed @returns {Promise<Events>} */
async function unpack(packed) {
  if (packed === null)
    return {
      outline: { originSeconds: 0, extent: [0, 1], home: [0, 1], groups: [] },
      lanes: [],
      series: [],
      kinds: [],
    };
  const text = atob(packed);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * @param {Map<number, Lane>} lanes @param {Set<number>} kinds
 * @param {{start: number, lane: number}} from @param {boolean} backwards @returns {Matches}
 */
function search(lanes, kinds, from, backwards) {
  const all = [];
  for (const { id, kind, start, length } of lanes.values()) {
    for (let at = 0; at < kind.length; at++) {
      if (kinds.has(kind[at])) all.push({ lane: id, start: start[at], end: start[at] + length[at] });
    }
  }
  /** @type {(a: typeof from, b: typeof from) => number} */
  const order = (a, b) => a.start - b.start || a.lane - b.lane;
  all.sort(order);
  const next = backwards
    ? all.findLastIndex((one) => order(one, from) < 0)
    : all.findIndex((one) => order(one, from) > 0);
  const position = next >= 0 ? next : backwards ? all.length - 1 : 0;
  return { count: all.length, kinds: [...kinds], found: all.length ? { ...all[position], position } : null };
}

/** @param {Embedded} trace @returns {Promise<Source>} */
export async function embedded({ overview, total, detail, events: packed }) {
  const events = await unpack(packed);
  const { outline } = events;
  const lanes = decodeLanes(events.lanes);
  const loaded = {
    lanes,
    series: decodeSeries(events.series),
    labels: new Map(events.kinds.map(([id, label]) => [id, label])),
  };
  const kinds = new Map(events.kinds.map(([id, , kind]) => [id, kind]));
  /** @param {number} id */
  const kind = (id) => /** @type {Kind} */ (kinds.get(id));

  /** @param {number} id */
  const label = (id) => loaded.labels.get(id)?.[0] ?? "";

  /** @param {Span} window */
  const sums = ([from, to]) => {
    /** @type {Sum[]} */
    const rows = [];
    for (const { title: group, tracks } of outline.groups) {
      /** @type {Map<string, Sum>} */
      const byName = new Map();
      for (const lane of lanes.values()) {
        if (!tracks.some(({ summed, lanes: own }) => summed && own && own[0] <= lane.id && lane.id < own[1])) continue;
        for (let [at, end] = touching(lane, [from, to]); at < end; at++) {
          if (lane.count[at] > 1)
            return {
              rows: [],
              note: "This report has only an overview of some of that time. Select within a stretch that it holds in full.",
            };
          const { name: own, family } = kind(lane.kind[at]);
          const name = family ?? own;
          const sum = byName.get(name) ?? {
            group,
            name: family ?? label(lane.kind[at]),
            count: 0,
            inside: 0,
            longest: 0,
          };
          sum.count += 1;
          sum.inside += Math.min(to, lane.start[at] + lane.length[at]) - Math.max(from, lane.start[at]);
          sum.longest = Math.max(sum.longest, lane.length[at]);
          byName.set(name, sum);
        }
      }
      for (const sum of [...byName.values()].sort((a, b) => b.inside - a.inside)) rows.push(sum);
    }
    return { rows, note: null };
  };

  const rest = "`gpusight view` shows them all, and so does a report of a shorter time (`--from`, `--to`).";
  const held =
    packed === null
      ? "has too many tracks for a timeline"
      : "holds an overview, and every event only around the findings, where the ruler has a green line";
  return {
    overview,
    outline,
    detail,
    note: detail && `The trace has ${count(total)} events. This report ${held}. ${rest}`,
    window: async () => loaded,
    kind: async (id) => kind(id),
    async search(text, from, backwards) {
      const [lower, exact] = [text.trim().toLowerCase(), /^"(.*)"$/s.exec(text.trim())?.[1]];
      /** @param {string | null} name */
      const isMatch = (name) => (exact === undefined ? name?.toLowerCase().includes(lower) : name === exact);
      const matching = [...kinds].filter(([id, { name, family }]) => [name, label(id), family].some(isMatch));
      const matches = search(lanes, new Set(matching.map(([id]) => id)), from, backwards);
      return detail ? { ...matches, note: "in this report; the trace may have more" } : matches;
    },
    sums: async (window) => sums(window),
  };
}
