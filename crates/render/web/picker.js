// The choice of a set and of the counters to draw, each with its meaning.

import { element, fill } from "./dom.js";
import { keyOf } from "./history.js";

/** @import { Choice } from "./graphs.js" */
/** @import { Catalog, CounterSet } from "./samples.js" */
/** @import { State } from "./state.js" */

const USUAL = ["GpuBusy", "MemoryUsed", "Power", "Temperature", "CoreClock", "ThrottleReasons", "CpuBusy"];
/** Of any other set, so many are drawn until the user chooses. */
const FIRST = 4;

export class Picker {
  /** @type {HTMLSelectElement} */
  #select = element("select", { "aria-label": "Set", change: () => this.choose(this.#select.value) });
  #search = element("input", {
    type: "search",
    placeholder: "Find a counter in any set",
    "aria-label": "Find a counter",
    input: () => this.#list(),
  });
  #about = element("p", { class: "muted" });
  #counters = element("div", { class: "counters" });
  parts = [element("div", { class: "choice" }, this.#select, this.#search), this.#about, this.#counters];
  /** @type {Catalog | null} */
  #catalog = null;
  /** @type {Map<string, CounterSet>} Each set with the counters that it has on any GPU. */
  #sets = new Map();

  /** @param {State} state @param {(isNewSet: boolean) => void} changed */
  constructor(state, changed) {
    this.state = state;
    this.changed = changed;
  }

  /** The set to ask the server for. */
  requested() {
    const set = this.state.get("set");
    return set === this.#catalog?.host.name ? null : set;
  }

  /** @param {Catalog} catalog */
  describe(catalog) {
    this.#catalog = catalog;
    this.#sets.clear();
    for (const set of catalog.gpus.flatMap(({ sets }) => sets)) {
      const known = this.#sets.get(set.name)?.counters ?? [];
      const more = set.counters.filter(({ name }) => !known.some((counter) => counter.name === name));
      this.#sets.set(set.name, { ...set, counters: [...known, ...more] });
    }
    fill(this.#select, ...[...this.#sets.keys()].map((name) => element("option", { value: name }, name)));
    this.#list();
    this.changed(false);
  }

  /** @param {string} name */
  choose(name) {
    this.state.set("set", name);
    this.#list();
    this.changed(true);
  }

  #chosenSet() {
    return this.#sets.get(this.state.get("set") ?? this.#catalog?.recorded_set ?? "Basic");
  }

  /** The names of a set's counters that are drawn. @param {CounterSet} set */
  #drawn({ name, counters }) {
    const names = counters.map((counter) => counter.name);
    const levels = counters.filter(({ unit }) => unit === "%").map((counter) => counter.name);
    const usual = name === "Basic" || name === "Host" ? USUAL : (levels.length ? levels : names).slice(0, FIRST);
    return new Set(this.state.get(`show.${name}`)?.split(",") ?? usual);
  }

  /** @param {CounterSet} set @param {string} name */
  #toggle(set, name) {
    const [drawn, isElsewhere] = [this.#drawn(set), !this.#isShown(set)];
    if (isElsewhere || !drawn.delete(name)) drawn.add(name);
    this.state.set(`show.${set.name}`, [...drawn].join(",") || ",");
    if (isElsewhere) this.choose(set.name);
    else this.changed(false);
  }

  /** @param {CounterSet} set */
  #isShown({ name }) {
    return [this.#chosenSet()?.name, "Basic", this.#catalog?.host.name].includes(name);
  }

  #list() {
    const [chosen, text] = [this.#chosenSet(), this.#search.value.trim().toLowerCase()];
    if (!this.#catalog || !chosen) return;
    this.#select.value = chosen.name;
    this.#about.textContent = text ? "" : chosen.meaning;
    const sets = [
      ...(text ? this.#sets.values() : [chosen]),
      ...(text || chosen.name === "Basic" ? [this.#catalog.host] : []),
    ];
    const rows = sets.flatMap((set) => {
      const drawn = this.#isShown(set) ? this.#drawn(set) : new Set();
      const matching = set.counters.filter(({ name, meaning }) => `${name} ${meaning}`.toLowerCase().includes(text));
      return matching.map(({ name, unit, kind, meaning }) => {
        const box = element("input", { type: "checkbox", change: () => this.#toggle(set, name) });
        box.checked = drawn.has(name);
        const tags = [kind === "total" ? `${unit} per period`.trim() : unit, set !== chosen && set.name];
        const title = element("b", {}, name, ...tags.map((tag) => tag && element("span", { class: "tag" }, tag)));
        return element("label", {}, box, element("span", {}, title, element("small", {}, meaning)));
      });
    });
    fill(
      this.#counters,
      ...(rows.length ? rows.slice(0, 500) : [element("p", { class: "muted" }, "No counter matches.")]),
    );
  }

  /** What to draw: of each GPU the chosen set and Basic, and then the host. @returns {Choice[]} */
  groups() {
    if (!this.#catalog) return [];
    /** @param {number | null} gpu @param {CounterSet} set */
    const shown = (gpu, set) => {
      const drawn = this.#drawn(this.#sets.get(set.name) ?? set);
      const counters = set.counters.filter(({ name }) => drawn.has(name));
      return counters.map((counter) => ({
        key: keyOf(gpu, set.name, counter.name),
        counter,
      }));
    };
    const gpus = this.#catalog.gpus.flatMap(({ id, name, sets }) => {
      /** @param {CounterSet} set */
      const title = (set) => (set.name === "Basic" ? `GPU ${id}: ${name}` : `GPU ${id}: ${set.name}`);
      const own = sets.filter((set) => this.#isShown(set)).reverse();
      return own.map((set) => ({ title: title(set), device: id, shown: shown(id, set) }));
    });
    return [...gpus, { title: "Host", device: null, shown: shown(null, this.#catalog.host) }].filter(
      (group) => group.shown.length,
    );
  }
}
