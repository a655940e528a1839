// The samples that the live page has had, in columns.

import { partition } from "./lanes.js";

/** @import { Catalog, Counter, CounterSet, Readings, Sample } from "./samples.js" */
/** @import { Span } from "./types.js" */
/** @typedef {{gpu: number | null, set: string, counter: Counter, values: (number | null)[], reason: string | null}} Column */

/** Ten hours at one sample a second, or six minutes at a hundred; but no more than so many readings in all. */
const MOST_SAMPLES = 36_000;
const MOST_READINGS = 8e6;

/** @param {number | null} gpu @param {string} set @param {string} counter */
export function keyOf(gpu, set, counter) {
  return JSON.stringify([gpu, set, counter]);
}

/** Text that a spreadsheet will not take for a formula. @param {string} text */
function cell(text) {
  const safe = /^[\s=+\-@＝＋－＠]/.test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

export class History {
  /** @type {number[]} Nanoseconds since the first sample began. */
  times = [];
  /** @type {number[]} A duration of 0 marks a gap. */
  durations = [];
  /** @type {(number | null)[]} */
  utcs = [];
  /** @type {Map<string, Column>} */
  columns = new Map();
  /** @type {{sample: Sample, shift: number, came: number} | null} */
  #last = null;
  #isInterrupted = false;

  /** The connection was lost, so the next sample may be of a new server. */
  interrupt() {
    this.#isInterrupted = true;
  }

  /** Returns whether the sample is new. @param {Sample} sample @param {Catalog} catalog */
  add(sample, catalog) {
    const last = this.#last;
    const [end, start] = [this.times.at(-1) ?? 0, sample.time_ns - sample.duration_ns];
    let shift = last?.shift ?? -start;
    // A server's clock begins when it does, so one that has restarted is known by another offset from UTC.
    /** @param {Sample} one */
    const offset = (one) => (one.utc_ns ?? 0) - one.time_ns;
    const drift = last ? offset(sample) - offset(last.sample) : 0;
    if (last && this.#isInterrupted && (catalog.replay || Math.abs(drift) > 1e8)) {
      shift = Math.max(
        catalog.replay ? -Infinity : shift + drift,
        end - start + (catalog.replay ? (performance.now() - last.came) * 1e6 : 0),
      );
    }
    this.#isInterrupted = false;
    if (last && sample.time_ns + shift <= end) return false;
    this.#last = { sample, shift, came: performance.now() };

    if (last && start + shift - end > sample.duration_ns / 2) this.#row(start + shift, 0, null);
    this.#row(sample.time_ns + shift, sample.duration_ns, sample.utc_ns);
    this.#put(null, [catalog.host], sample.host);
    for (const gpu of sample.gpus) this.#put(gpu.id, catalog.gpus.find(({ id }) => id === gpu.id)?.sets ?? [], gpu);
    if (this.times.length > Math.min(MOST_SAMPLES, MOST_READINGS / this.columns.size)) {
      const all = [this.times, this.durations, this.utcs, ...[...this.columns.values()].map(({ values }) => values)];
      const oldest = Math.ceil(this.times.length / 20);
      for (const list of all) list.splice(0, oldest);
    }
    return true;
  }

  /** @param {number} time @param {number} duration @param {number | null} utc */
  #row(time, duration, utc) {
    this.times.push(time);
    this.durations.push(duration);
    this.utcs.push(utc);
    for (const column of this.columns.values()) {
      column.values.push(null);
      column.reason = "its set is not being sampled";
    }
  }

  /** @param {number | null} gpu @param {CounterSet[]} sets @param {Readings} readings */
  #put(gpu, sets, readings) {
    for (const { name: set, counters } of sets.filter(({ name }) => Object.hasOwn(readings.sets, name))) {
      for (const counter of counters) {
        const key = keyOf(gpu, set, counter.name);
        const column = this.columns.get(key) ?? { gpu, set, counter, values: this.times.map(() => null), reason: null };
        column.values[this.times.length - 1] = readings.sets[set][counter.name];
        column.reason = readings.unavailable[set][counter.name] ?? null;
        this.columns.set(key, column);
      }
    }
  }

  /** When the period of a sample began. @param {number} at */
  startOf(at) {
    return this.times[at - 1] ?? (this.times[0] ?? 0) - (this.durations[0] ?? 0);
  }

  /** The positions of the first sample whose period touches a time, and of the one after the last. @param {Span} span @returns {Span} */
  touching([from, to]) {
    const { times } = this;
    return [partition(times.length, (at) => times[at] <= from), partition(times.length, (at) => this.startOf(at) < to)];
  }

  /** The mean of a column's readings over a time. @param {(number | null)[]} values @param {Span} span */
  mean(values, span) {
    let [sum, covered] = [0, 0];
    for (let [at, end] = this.touching(span); at < end; at++) {
      const length = values[at] === null ? 0 : Math.min(this.times[at], span[1]) - Math.max(this.startOf(at), span[0]);
      [sum, covered] = [sum + (values[at] ?? 0) * length, covered + length];
    }
    return sum / covered;
  }

  /** A row for each GPU of each sample, as `gpusight log` writes them. @param {Span | null} span All, if null. */
  csv(span) {
    const columns = [...this.columns.values()].sort((a, b) => Number(a.gpu === null) - Number(b.gpu === null));
    /** @param {Column} column */
    const title = ({ gpu, set, counter }) =>
      gpu === null || set === "Basic" ? counter.name : `${set}.${counter.name}`;
    const titles = [...new Set(columns.map(title))];
    const gpus = [...new Set(columns.flatMap(({ gpu }) => gpu ?? []))].map((id) => {
      return {
        id,
        own: titles.map((name) => columns.find((column) => title(column) === name && (column.gpu ?? id) === id)),
      };
    });
    const lines = [["Timestamp", "Utc", "Gpu", ...titles].map(cell).join(",")];
    for (let [at, end] = this.touching(span ?? [-Infinity, Infinity]); at < end; at++) {
      const utc = this.utcs[at];
      const times = [Math.round(this.times[at]), utc === null ? "" : new Date(utc / 1e6).toISOString()];
      for (const { id, own } of gpus)
        lines.push([...times, id, ...own.map((column) => column?.values[at] ?? "")].join(","));
    }
    return `${lines.join("\n")}\n`;
  }
}
