// The live page's history as the viewer's tracks, which follow the newest sample until they are paused.

import { element, fill } from "./dom.js";
import { duration, reading } from "./format.js";
import { listen } from "./gestures.js";
import { layOut, name } from "./layout.js";
import { paint } from "./paint.js";
import { paintRuler, surface } from "./ruler.js";
import { theme } from "./tones.js";

/** @import { History } from "./history.js" */
/** @import { Row } from "./layout.js" */
/** @import { Counter } from "./samples.js" */
/** @import { Group, Series, Span } from "./types.js" */
/** @typedef {{title: string, device: number | null, shown: {key: string, counter: Counter}[]}} Choice */

const USUAL_VIEW_NS = 60e9;
const LEAST_VIEW_NS = 50e6;
const HEIGHTS = { amount: 66, state: 44 };

export class Graphs {
  canvas = element("canvas", { tabindex: "0", role: "application", "aria-label": "Graphs. Press ? for the keys." });
  #ruler = element("canvas");
  #length = element("span");
  #names = element("div", { class: "names" });
  scroller = element("div", { class: "tracks", scroll: () => this.redraw() }, this.#names, this.canvas);
  parts = [element("div", { class: "ruler" }, this.#length, this.#ruler), this.scroller];

  /** @type {Span} */
  view = [0, USUAL_VIEW_NS];
  /** @type {Span | null} */
  selection = null;
  /** @type {number | null} */
  pointer = null;
  isPaused = false;
  /** @type {number | null} The time under the pointer. */
  #hovered = null;
  /** @type {Choice["shown"]} By the number of their series. */
  #shown = [];
  /** @type {Group[]} */
  #groups = [];
  /** @type {Row[]} */
  #rows = [];
  /** @type {Set<number>} */
  #toggled = new Set();
  #frame = 0;

  /** @param {History} history @param {() => void} changed Is told of a pause. */
  constructor(history, changed) {
    this.history = history;
    this.changed = changed;
    listen(this, this.canvas, false);
    listen(this, this.#ruler, true);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  /** @param {Choice[]} choices */
  show(choices) {
    this.#shown = choices.flatMap(({ shown }) => shown);
    this.#groups = choices.map(({ title, device, shown }) => {
      const tracks = shown.map((one) => {
        const height = one.counter.kind === "level" || one.counter.kind === "total" ? HEIGHTS.amount : HEIGHTS.state;
        return {
          name: one.counter.name,
          series: this.#shown.indexOf(one),
          unit: one.counter.unit,
          kind: one.counter.kind,
          height,
        };
      });
      return { title, device, closed: false, tracks };
    });
    this.#toggled.clear();
    this.#layOut();
  }

  #layOut() {
    /** @param {number} key */
    const toggle = (key) => {
      if (!this.#toggled.delete(key)) this.#toggled.add(key);
      this.#layOut();
    };
    this.#rows = layOut(this.#groups, this.#toggled);
    fill(this.#names, ...this.#rows.map((row) => name(row, toggle)));
    for (const [at, { track }] of this.#rows.entries()) {
      if (track) this.#names.children[at].append(element("b"), element("small"));
    }
    this.showReadings();
    this.redraw();
  }

  /** @param {boolean} isPaused */
  pause(isPaused) {
    this.isPaused = isPaused;
    if (!isPaused) this.selection = null;
    this.#follow();
    this.changed();
    this.redraw();
  }

  #follow() {
    const [length, { times }] = [this.view[1] - this.view[0], this.history];
    const end = Math.max(times.at(-1) ?? 0, length);
    if (!this.isPaused) this.view = [end - length, end];
  }

  /** While it follows, the newest sample stays where it is. @param {number} factor @param {number} around */
  zoom(factor, around = this.pointer ?? 0.5) {
    const [[from, to], { times }] = [this.view, this.history];
    const most = Math.max(1.2 * ((times.at(-1) ?? 0) - (times[0] ?? 0)), USUAL_VIEW_NS);
    const length = Math.min(Math.max((to - from) * factor, LEAST_VIEW_NS), most);
    const start = from + around * (to - from - length);
    this.view = [start, start + length];
    this.redraw();
  }

  /** @param {number} share Of the width. */
  pan(share) {
    const [[from, to], { times }] = [this.view, this.history];
    const middle = Math.min(Math.max((from + to) / 2 + share * (to - from), times[0] ?? 0), times.at(-1) ?? 0);
    this.view = [middle - (to - from) / 2, middle + (to - from) / 2];
    this.pause(true);
  }

  showAll() {
    const { times } = this.history;
    const first = this.history.startOf(0);
    this.view = [first, Math.max(times.at(-1) ?? 0, first + LEAST_VIEW_NS)];
    this.redraw();
  }

  /** @param {Span | null} span */
  mark(span) {
    this.selection = span;
    this.pause(this.isPaused || span !== null);
  }

  /** @param {Span | null} span */
  select(span) {
    this.mark(span);
  }

  click() {
    this.select(null);
  }

  /** @param {MouseEvent} _event @param {number} time */
  hover(_event, time) {
    this.#hovered = time;
    this.showReadings();
  }

  hideTip() {
    this.#hovered = null;
    this.showReadings();
  }

  /** Beside each graph: the mean of the selection, the reading under the pointer, or the last that shows. */
  showReadings() {
    this.#follow();
    const { history, selection } = this;
    const at = history.touching([0, this.#hovered ?? this.view[1]])[1] - 1;
    for (const [position, { track }] of this.#rows.entries()) {
      if (track?.series === undefined) continue;
      const { key, counter } = this.#shown[track.series];
      const column = history.columns.get(key);
      const [big, small] = [...this.#names.children[position].children].slice(-2);
      const value = column?.values[at] ?? null;
      const why = value === null && at === history.times.length - 1 ? column?.reason : null;
      const top = this.#top(track.series);
      big.textContent = value === null ? (why ? "unavailable" : "no reading") : reading(value, counter);
      small.textContent =
        why ??
        (counter.labels.length ? "" : `${counter.kind === "total" ? "per period, " : ""}of ${reading(top, counter)}`);
      small.setAttribute("title", small.textContent);
      if (!selection || !column || counter.labels.length) continue;
      const [first, end] = history.touching(selection);
      const chosen = column.values.slice(first, end).flatMap((one) => one ?? []);
      big.textContent = chosen.length
        ? `mean ${reading(history.mean(column.values, selection), counter)}`
        : "no reading";
      const range = () =>
        [Math.min, Math.max].map((pick) =>
          reading(
            chosen.reduce((a, b) => pick(a, b)),
            counter,
          ),
        );
      small.textContent = chosen.length ? range().join(" to ") : "";
    }
  }

  /** The value at the top of a graph: the most that the counter can be, or the most that shows. @param {number} series */
  #top(series) {
    const { key, counter } = this.#shown[series];
    const [first, end] = this.history.touching(this.view);
    const values = this.history.columns.get(key)?.values ?? [];
    let top = counter.kind === "total" ? 0 : (counter.max ?? (counter.unit === "°C" ? 100 : 0));
    for (let at = first; at < end; at++) top = Math.max(top, values[at] ?? 0);
    return top;
  }

  redraw() {
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.canvas.clientWidth === 0) return;
      this.#follow();
      const { view, selection, history } = this;
      /** @type {Map<number, Series>} */
      const series = new Map();
      // A track's value holds from its time on, and a sample is of the period that ends with it.
      const [first, end] = history.touching(view);
      const time = [history.startOf(first), ...history.times.slice(first, end)];
      for (const { track } of this.#rows) {
        const values =
          track?.series === undefined ? undefined : history.columns.get(this.#shown[track.series].key)?.values;
        if (track?.series === undefined || !values) continue;
        track.range = [0, this.#top(track.series)];
        const levels = [...values.slice(first, end), null];
        series.set(track.series, { time, low: levels, high: levels, last: levels });
      }
      const [colours, loaded] = [theme(), { series, lanes: new Map(), labels: new Map() }];
      const scene = { rows: this.#rows, scroll: this.scroller.scrollTop, loaded, selection };
      paint(surface(this.canvas, view, colours), { ...scene, matching: null, chosen: null, call: null });
      paintRuler(surface(this.#ruler, view, colours), selection, []);
      this.#length.textContent = `${duration(view[1] - view[0])} shown${this.isPaused ? ", paused" : ""}`;
      for (const { track } of this.#rows) delete track?.range;
    });
  }
}
