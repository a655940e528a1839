// A trace that a server holds.

import { decodeLanes, decodeSeries } from "./lanes.js";

/** @import { Kind, Source, Span } from "./types.js" */

/** @param {number} trace @returns {Promise<Source>} */
export async function served(trace) {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  /** @param {string} route @param {Record<string, string | number | boolean | number[]>} parameters */
  const ask = async (route, parameters = {}) => {
    const pairs = Object.entries({ token, trace, ...parameters }).map(([name, value]) => [name, String(value)]);
    const response = await fetch(`ui/${route}?${new URLSearchParams(pairs)}`).catch(() => {
      throw new Error("gpusight no longer answers. Start it again, and open the new address that it prints.");
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  /** @param {Span} window */
  const edges = ([from, to]) => ({ from: Math.floor(from), to: Math.ceil(to) });
  /** @type {Map<number, Promise<Kind>>} */
  const kinds = new Map();
  return {
    ...(await ask("opening")),
    note: null,
    detail: null,
    async window(lanes, series, window, pixels) {
      const answer = await ask("window", { lanes, series, ...edges(window), pixels });
      return { lanes: decodeLanes(answer.lanes), series: decodeSeries(answer.series), labels: new Map(answer.labels) };
    },
    kind(kind) {
      const known = kinds.get(kind) ?? ask("kind", { kind });
      kinds.set(kind, known);
      return known;
    },
    // No address may be long, and the start of a name is enough to find it.
    search: (text, { start, lane }, backwards) =>
      ask("search", { text: [...text].slice(0, 600).join(""), from: Math.floor(start), lane, backwards }),
    sums: (window) => ask("sums", edges(window)),
  };
}
