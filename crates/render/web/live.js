// The page of `gpusight serve`: graphs, processes, and the choice of what to sample.

import { card, element, facts, fill } from "./dom.js";
import { duration } from "./format.js";
import { Graphs } from "./graphs.js";
import { contextTable, topology } from "./hardware.js";
import { History } from "./history.js";
import { Picker } from "./picker.js";
import { processTable } from "./processes.js";
import { Stream } from "./stream.js";

/** @import { State } from "./state.js" */
/** @import { Catalog, Sample } from "./samples.js" */

const PERIODS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10];
/** The texts and the table are renewed no more often, so that they can be read. */
const TEXT_MS = 400;
const NOTICE_MS = 15_000;

export const LIVE_HELP = [
  ["Space", "Pause, or go on"],
  ["W S", "Zoom in and out; or turn the wheel"],
  ["A D", "Move back and forth in the history; or drag"],
  ["0", "Show all of the history"],
  ["Esc", "Select nothing. Dragging with Shift, or on the ruler, selects a time and shows its means"],
  ["T", "Light or dark"],
  ["?", "This list"],
];

export class Live {
  history = new History();
  heading = element("span");
  #status = element("output", { class: "status" });
  #notice = element("p", { class: "warning", role: "status", hidden: "" });
  #pause = element("button", { click: () => this.graphs.pause(!this.graphs.isPaused) });
  #processes = element("div");
  #machine = element("div");
  #showProcesses = processTable(this.#processes);
  #contexts = element("div", { class: "card" });
  #showContexts = contextTable(this.#contexts);
  /** @type {Catalog | null} */
  #catalog = null;
  /** @type {Sample | null} */
  #sample = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #textTimer;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #noticeTimer;

  /** @param {State} state @param {number} usualPeriod The server's, in seconds. */
  constructor(state, usualPeriod) {
    const period = () => state.numbers("period").find((ms) => ms >= 1) ?? usualPeriod * 1000;
    const connect = () => this.stream.open(period() / 1000, this.picker.requested());
    this.graphs = new Graphs(this.history, () => this.#showTexts());
    this.picker = new Picker(state, (isNewSet) => {
      this.graphs.show(this.picker.groups());
      if (isNewSet) connect();
    });
    this.stream = new Stream({
      catalog: (catalog) => this.#describe(catalog),
      sample: (sample) => this.#add(sample),
      notice: (text) => this.#tell(text),
      status: (text, isLive) => {
        this.#status.textContent = text;
        this.#status.classList.toggle("on", isLive);
        if (!isLive) this.history.interrupt();
      },
      refused: () => this.picker.choose("Basic"),
    });

    const choices = [...new Set([...PERIODS.map((seconds) => seconds * 1000), period()])].sort((a, b) => a - b);
    const options = choices.map((ms) =>
      element("option", { value: String(ms) }, ms ? duration(ms * 1e6).replace(/\.0+ /, " ") : "sample"),
    );
    const every = element("select", { "aria-label": "Sampling period" }, ...options);
    every.value = String(period());
    every.addEventListener("change", () => {
      state.set("period", every.value);
      connect();
    });
    /** @param {string} text @param {string} title @param {() => void} click */
    const button = (text, title, click) => element("button", { title, "aria-label": title, click }, text);
    const tools = [
      this.#pause,
      element("label", {}, "Every ", every),
      this.#status,
      element("span", { class: "hint" }, "Wheel to zoom · drag to go back · Shift+drag for means"),
      button("−", "Zoom out (S)", () => this.graphs.zoom(2)),
      button("+", "Zoom in (W)", () => this.graphs.zoom(0.5)),
      button("All", "Show all of the history (0)", () => this.graphs.showAll()),
      element("button", { click: () => this.#download() }, "Download CSV"),
    ];
    const graphs = element(
      "div",
      { class: "timeline" },
      element("div", { class: "tools" }, ...tools),
      this.#notice,
      ...this.graphs.parts,
    );
    const side = element(
      "aside",
      {},
      card("Processes", this.#processes),
      this.#contexts,
      card("Counters", ...this.picker.parts),
      card("Machine", this.#machine),
    );
    this.section = element("section", { class: "live", "aria-label": "Live counters" }, graphs, side);
    this.#showTexts();
    connect();
  }

  /** Returns whether the key is one of the page's. @param {KeyboardEvent} event */
  press({ key, target }) {
    const { graphs } = this;
    /** @type {Record<string, () => unknown>} */
    const keys = {
      " ": () => graphs.pause(!graphs.isPaused),
      w: () => graphs.zoom(1 / 1.3),
      s: () => graphs.zoom(1.3),
      a: () => graphs.pan(-0.1),
      d: () => graphs.pan(0.1),
      0: () => graphs.showAll(),
      escape: () => graphs.select(null),
    };
    const own = key.toLowerCase();
    if (!Object.hasOwn(keys, own) || (key === " " && target instanceof HTMLButtonElement)) return false;
    keys[own]();
    return true;
  }

  /** @param {Catalog} catalog */
  #describe(catalog) {
    if (JSON.stringify(catalog) === JSON.stringify(this.#catalog)) return;
    this.#catalog = catalog;
    const tags = [catalog.simulated && "Simulated", catalog.replay && `Replay of ${catalog.replay}`];
    fill(this.heading, location.host, ...tags.map((tag) => tag && element("span", { class: "tag loud" }, tag)));
    const gpus = catalog.gpus.flatMap((gpu) => {
      const known = Object.entries({
        Driver: gpu.driver,
        Address: gpu.address,
        "Part of GPU": gpu.parent?.toString(),
        ...gpu.facts,
      });
      return [
        element("h3", {}, `GPU ${gpu.id}: ${gpu.name}`),
        facts(known.filter(([, value]) => value)),
        ...topology(gpu.topology),
        gpu.missing_sets && element("p", { class: "aside" }, gpu.missing_sets),
      ];
    });
    const host = Object.entries(catalog.facts);
    fill(this.#machine, ...gpus, host.length > 0 && element("h3", {}, "Host"), facts(host));
    this.picker.describe(catalog);
  }

  /** @param {Sample} sample */
  #add(sample) {
    if (!this.#catalog || !this.history.add(sample, this.#catalog)) return;
    if (!this.graphs.isPaused) this.#sample = sample;
    for (const notice of sample.notices) this.#tell(notice);
    for (const { id, note } of sample.gpus) if (note) this.#tell(`GPU ${id}: ${note}`);
    this.graphs.redraw();
    if (this.#textTimer) return;
    this.#showTexts();
    this.#textTimer = setTimeout(() => {
      this.#textTimer = undefined;
      if (this.#sample !== sample) this.#showTexts();
    }, TEXT_MS);
  }

  #showTexts() {
    this.#pause.textContent = this.graphs.isPaused ? "Go on" : "Pause";
    this.#pause.ariaPressed = String(this.graphs.isPaused);
    this.graphs.showReadings();
    if (!this.#sample) return;
    this.#showProcesses(this.#sample);
    this.#showContexts(this.#sample);
  }

  /** @param {string} text */
  #tell(text) {
    this.#notice.textContent = text[0].toUpperCase() + text.slice(1);
    this.#notice.hidden = false;
    clearTimeout(this.#noticeTimer);
    this.#noticeTimer = setTimeout(() => (this.#notice.hidden = true), NOTICE_MS);
  }

  #download() {
    const href = URL.createObjectURL(new Blob([this.history.csv(this.graphs.selection)], { type: "text/csv" }));
    element("a", { href, download: this.#catalog?.simulated ? "gpusight-simulated.csv" : "gpusight.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
