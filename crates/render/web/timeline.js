// The timeline: what it shows, what is chosen in it, and keeping its data and its picture up with both.

import { callOf, findingDetails, selectionDetails, spanDetails, tip } from "./details.js";
import { complain, element, fill, prose } from "./dom.js";
import { duration, reading } from "./format.js";
import { listen } from "./gestures.js";
import { nearest, partition } from "./lanes.js";
import { LANE_HEIGHT, keysOf, lanesBetween, layOut, name } from "./layout.js";
import { paint } from "./paint.js";
import { paintRuler, surface } from "./ruler.js";
import { Search } from "./search.js";
import { theme } from "./tones.js";

/** @import { Child } from "./dom.js" */
/** @import { Row } from "./layout.js" */
/** @import { State } from "./state.js" */
/** @import { Finding, Lane, Loaded, Place, Source, Span } from "./types.js" */

const LEAST_VIEW_NS = 50;
/** So much of the view's length is loaded on each side of it, and so many pixels above and below. */
const AHEAD = 0.25;
const AHEAD_PIXELS = 200;
/** The pointer finds a span this many pixels away. */
const REACH = 4;

export class Timeline {
  canvas = element("canvas", { tabindex: "0", role: "application", "aria-label": "Timeline. Press ? for the keys." });
  #ruler = element("canvas");
  #length = element("span");
  #names = element("div", { class: "names" });
  scroller = element("div", { class: "tracks", scroll: () => this.#changed() }, this.#names, this.canvas);
  #panel = element("div", { class: "details", "aria-live": "polite", hidden: "" });
  #tip = element("div", { class: "tip", hidden: "" });
  search = new Search(this);

  /** @type {Span} */ view = [0, 1];
  /** @type {Row[]} */ rows = [];
  /** @type {Loaded} */ loaded = { lanes: new Map(), series: new Map(), labels: new Map() };
  /** @type {Set<number> | null} The kinds that the search matches. */ matching = null;
  /** @type {Span | null} */ selection = null;
  /** @type {Place | null} */ chosen = null;
  /** @type {Place | null} The call that launched the chosen span. */ call = null;
  /** @type {number | null} Where the pointer is, as a share of the width. */ pointer = null;
  /** @type {Set<number>} */ #toggled = new Set();
  /** @type {Promise<void> | null} */ #loading = null;
  #isStale = false;
  #frame = 0;
  /** Counts the questions for the panel and for the tip: only the latest one's answer may show. */
  #asked = { panel: 0, tip: 0 };

  /** @param {Source} source @param {State} state */
  constructor(source, state) {
    this.source = source;
    this.state = state;
    /** @param {string} text @param {string} title @param {() => void} click */
    const button = (text, title, click) => element("button", { title, "aria-label": title, click }, text);
    const tools = [
      this.search.input,
      this.search.output,
      element("span", { class: "hint" }, "Wheel or W, S to zoom · drag to move · Shift+drag to select"),
      button("−", "Zoom out (S)", () => this.zoom(2, 0.5)),
      button("+", "Zoom in (W)", () => this.zoom(0.5, 0.5)),
      button("All", "Show all GPU work (0)", () => this.frame(source.outline.home, 0.01)),
    ];
    this.parts = [
      element("div", { class: "tools" }, ...tools),
      source.note && element("p", { class: "banner" }, ...prose(source.note)),
      element("div", { class: "ruler" }, this.#length, this.#ruler),
      this.scroller,
      this.#panel,
      this.#tip,
    ];
    listen(this, this.canvas, false);
    listen(this, this.#ruler, true);
    new ResizeObserver(() => this.#changed()).observe(this.canvas);
  }

  /** Shows what the URL says. */
  restore() {
    const { state } = this;
    const [view, [lane, start, end], [scroll]] = [state.span("view"), state.numbers("span"), state.numbers("scroll")];
    this.#toggled = new Set(state.numbers("toggled"));
    this.#layOut();
    this.frame(view ?? this.source.outline.home, view ? 0 : 0.01);
    this.scroller.scrollTop = scroll ?? 0;
    this.select(state.span("selection"));
    this.search.input.value = state.get("search") ?? "";
    this.search.run(0);
    if (end !== undefined) this.#load().then(() => this.#chooseAt({ lane, start, end }));
  }

  /** Shows a time, with `margin` of its length on each side. @param {Span} span @param {number} margin */
  frame([from, to], margin) {
    const [first, last] = this.source.outline.extent;
    const length = Math.min(
      Math.max((to - from) * (1 + 2 * margin), LEAST_VIEW_NS),
      Math.max(1.2 * (last - first), LEAST_VIEW_NS),
    );
    const middle = Math.min(Math.max((from + to) / 2, first), last);
    this.view = [middle - length / 2, middle + length / 2];
    this.state.set("view", this.view);
    this.#changed();
  }

  /** @param {number} factor @param {number} around A share of the width, which stays where it is. */
  zoom(factor, around = this.pointer ?? this.#shareOfChoice()) {
    const [from, to] = this.view;
    const length = Math.max((to - from) * factor, LEAST_VIEW_NS);
    const start = from + around * (to - from - length);
    this.frame([start, start + length], 0);
  }

  /** @param {number} share Of the width. */
  pan(share) {
    const shift = share * (this.view[1] - this.view[0]);
    this.frame([this.view[0] + shift, this.view[1] + shift], 0);
  }

  frameChoice() {
    const span = this.chosen ? /** @type {Span} */ ([this.chosen.start, this.chosen.end]) : this.selection;
    if (span) this.frame(span, 0.15);
  }

  /** Shades a time. @param {Span | null} span */
  mark(span) {
    this.selection =
      span && Math.round(span[0]) < Math.round(span[1]) ? [Math.round(span[0]), Math.round(span[1])] : null;
    [this.chosen, this.call] = [null, null];
    this.state.set("selection", this.selection);
    this.state.set("span", null);
    this.redraw();
  }

  /** Shades a time, and shows its statistics. @param {Span | null} span */
  select(span) {
    this.mark(span);
    const { selection } = this;
    this.#explain(selection && this.source.sums(selection).then((sums) => selectionDetails(selection, sums)));
  }

  /** Zooms to a time of a GPU. @param {Span} span @param {number | undefined} device @param {Finding} [found] */
  show(span, device, found) {
    this.frame(span, 0.15);
    this.select(span);
    if (found) this.#explain(Promise.resolve(findingDetails(found)));
    const row = this.rows.find(({ group }) => group.device === device);
    if (row && !row.open) this.#toggle(row.key);
    this.scroller.scrollTop = row?.top ?? 0;
  }

  /** Brings a span into sight and chooses it. @param {Place} place @param {boolean} zooms Whether to make it wide enough to see. */
  async goTo(place, zooms = true) {
    const [from, to] = this.view;
    const length = place.end - place.start;
    if (zooms && length < (to - from) / 100)
      this.frame([place.start - 5000, place.end + 5000], Math.min(4, length / 2000));
    else if (place.end < from || place.start > to) this.pan((place.start - from) / (to - from) - 0.5);
    this.#reveal(place.lane);
    this.chosen = place;
    await this.#load();
    if (this.chosen === place) this.#chooseAt(place);
  }

  /** @param {MouseEvent} event @param {number} time */
  click(event, time) {
    const { lane, at } = this.#under(event, time);
    if (!lane || at < 0) return this.select(null);
    const isSeveral = lane.count[at] > 1 && !this.source.detail;
    if (isSeveral) this.frame([lane.start[at], lane.start[at] + lane.length[at]], 2);
    else this.#choose(lane, at);
  }

  /** @param {MouseEvent} event @param {number} time */
  async hover(event, time) {
    const { lane, at, row } = this.#under(event, time);
    const asked = ++this.#asked.tip;
    const series = this.loaded.series.get(row?.track?.series ?? -1);
    const point = series ? partition(series.time.length, (other) => series.time[other] <= time) - 1 : -1;
    /** @type {Child[]} */
    let content = [];
    if (lane && at >= 0) {
      const kind = await this.source.kind(lane.kind[at]).catch(complain);
      content = kind ? tip(lane, at, kind) : [];
    } else if (series && point >= 0) {
      const values = new Set(
        [series.low[point], series.high[point]].map((value) =>
          value === null ? "No reading of" : reading(value, row?.track ?? {}),
        ),
      );
      content = [element("b", {}, [...values].join(" to ")), ` ${row?.track?.name}`];
    }
    if (asked !== this.#asked.tip) return;
    fill(this.#tip, ...content);
    this.#tip.hidden = content.length === 0;
    this.#tip.style.left = "0";
    const { offsetWidth: width, offsetHeight: height } = this.#tip;
    this.#tip.style.left = `${Math.min(event.clientX + 14, innerWidth - width - 8)}px`;
    this.#tip.style.top = `${event.clientY + (event.clientY + height + 24 > innerHeight ? -height - 12 : 16)}px`;
  }

  hideTip() {
    this.#asked.tip++;
    this.#tip.hidden = true;
  }

  redraw() {
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.canvas.clientWidth === 0) return;
      const { rows, loaded, matching, selection, chosen, call, view, source } = this;
      const colours = theme();
      paint(surface(this.canvas, view, colours), {
        rows,
        scroll: this.scroller.scrollTop,
        loaded,
        matching,
        selection,
        chosen,
        call,
      });
      paintRuler(surface(this.#ruler, view, colours), selection, source.detail ?? []);
      const origin = source.outline.originSeconds ? `, after ${source.outline.originSeconds} s` : "";
      this.#length.textContent = `${duration(view[1] - view[0])} shown${origin}`;
    });
  }

  #shareOfChoice() {
    const share = this.chosen
      ? ((this.chosen.start + this.chosen.end) / 2 - this.view[0]) / (this.view[1] - this.view[0])
      : -1;
    return share >= 0 && share <= 1 ? share : 0.5;
  }

  #changed() {
    if (this.canvas.clientWidth === 0) return;
    this.state.set("scroll", this.scroller.scrollTop ? [this.scroller.scrollTop] : null);
    this.hideTip();
    this.redraw();
    this.#load();
  }

  /** One question at a time, and then at once the newest. Meanwhile the old data is drawn at the new scale. */
  #load() {
    this.#isStale = true;
    const load = async () => {
      while (this.#isStale) {
        this.#isStale = false;
        const { scrollTop, clientHeight } = this.scroller;
        const [top, bottom] = [scrollTop - AHEAD_PIXELS, scrollTop + clientHeight + AHEAD_PIXELS];
        const series = this.rows.flatMap((row) =>
          row.top + row.height >= top && row.top <= bottom ? (row.track?.series ?? []) : [],
        );
        const lanes = lanesBetween(this.rows, top, bottom).map(({ id }) => id);
        const [from, to] = this.view;
        const pixels = Math.max(Math.round(this.canvas.clientWidth * (1 + 2 * AHEAD)), 1);
        // oxlint-disable-next-line no-await-in-loop
        this.loaded = await this.source.window(
          lanes,
          series,
          [from - AHEAD * (to - from), to + AHEAD * (to - from)],
          pixels,
        );
        this.redraw();
      }
    };
    return (this.#loading ??= load()
      .catch(complain)
      .finally(() => (this.#loading = null)));
  }

  #layOut() {
    this.rows = layOut(this.source.outline.groups, this.#toggled);
    fill(this.#names, ...this.rows.map((row) => name(row, (key) => this.#toggle(key, true))));
  }

  /** @param {number} key @param {boolean} keepsFocus */
  #toggle(key, keepsFocus = false) {
    if (!this.#toggled.delete(key)) this.#toggled.add(key);
    this.state.set("toggled", [...this.#toggled]);
    this.#layOut();
    if (keepsFocus) /** @type {HTMLElement} */ (this.#names.querySelector(`[data-key="${key}"]`)).focus();
    this.#changed();
  }

  /** Opens a lane's group and track, and scrolls to it. @param {number} lane */
  #reveal(lane) {
    const rowOf = (/** @type {number} */ key) => this.rows.find((row) => row.key === key);
    const keys = keysOf(this.source.outline.groups, lane);
    for (const key of keys) if (!rowOf(key)?.open) this.#toggle(key);
    const row = rowOf(keys[1]);
    const top = (row?.top ?? 0) + (lane - (row?.track?.lanes?.[0] ?? lane)) * LANE_HEIGHT;
    this.#panel.hidden = false;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top + 2 * LANE_HEIGHT > scrollTop + clientHeight)
      this.scroller.scrollTop = top - clientHeight / 2;
  }

  /** @param {MouseEvent} event @param {number} time */
  #under(event, time) {
    const y = event.clientY - this.canvas.getBoundingClientRect().top + this.scroller.scrollTop;
    const lane = this.loaded.lanes.get(
      lanesBetween(this.rows, y, y).find(({ top }) => top <= y && y < top + LANE_HEIGHT)?.id ?? -1,
    );
    const at = lane ? nearest(lane, time, (REACH * (this.view[1] - this.view[0])) / this.canvas.clientWidth) : -1;
    return { lane, at, row: this.rows.find(({ top, height }) => top <= y && y < top + height) };
  }

  /** @param {Place} place */
  #chooseAt(place) {
    const lane = this.loaded.lanes.get(place.lane);
    const at = lane ? nearest(lane, place.start, 0) : -1;
    if (lane && at >= 0) this.#choose(lane, at);
  }

  /** @param {Lane} lane @param {number} at */
  #choose(lane, at) {
    const { loaded } = this;
    const chosen = { lane: lane.id, start: lane.start[at], end: lane.start[at] + lane.length[at] };
    this.mark(null);
    [this.chosen, this.call] = [chosen, callOf(lane, at)];
    this.state.set("span", [chosen.lane, chosen.start, chosen.end]);
    /** @param {Place} call */
    const show = (call) => {
      this.frame([call.start, Math.max(call.end, chosen.end)], 0.15);
      this.#reveal(call.lane);
    };
    this.#explain(this.source.kind(lane.kind[at]).then((kind) => spanDetails(loaded, lane, at, kind, show)));
  }

  /** @param {Promise<Child[]> | null} content */
  async #explain(content) {
    const asked = ++this.#asked.panel;
    const children = await content?.catch(complain);
    if (asked !== this.#asked.panel) return;
    const close = element("button", { class: "quiet", click: () => this.select(null) }, "Close");
    fill(this.#panel, ...(children ? [close, ...children] : []));
    this.#panel.hidden = !children;
  }
}
