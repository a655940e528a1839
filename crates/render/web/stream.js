// The server's samples, over a connection that is made again whenever it breaks.

import { count } from "./format.js";

/** @import { Catalog, Sample } from "./samples.js" */
/**
 * @typedef {object} Listener
 * @property {(catalog: Catalog) => void} catalog
 * @property {(sample: Sample) => void} sample
 * @property {(text: string) => void} notice
 * @property {(text: string, isLive: boolean) => void} status
 * @property {() => void} refused The server does not have the set.
 */

const RETRY_MS = 700;
/** The server says something every two seconds. */
const SILENCE_MS = 10_000;

export class Stream {
  #closer = new AbortController();

  /** @param {Listener} listener */
  constructor(listener) {
    this.listener = listener;
  }

  /** Replaces any stream that is open. @param {number} period In seconds. @param {string | null} set */
  async open(period, set) {
    this.#closer.abort();
    const { signal } = (this.#closer = new AbortController());
    const query = new URLSearchParams({ period: String(period), history: "true", ...(set && { set }) });
    const token = new URLSearchParams(location.search).get("token");
    if (token) query.set("token", token);
    const status = await this.#read(`api/v1/stream?${query}`, signal).catch(() => "Connection lost; trying again");
    if (signal.aborted) return;
    this.listener.status(status ?? "Connection lost; trying again", false);
    if (status === "Ended") return;
    setTimeout(() => signal.aborted || this.open(period, set), RETRY_MS);
  }

  /** Returns why it has ended, if the server said. EventSource would hide the status, and not notice silence. @param {string} url @param {AbortSignal} signal */
  async #read(url, signal) {
    const silence = new AbortController();
    let timer = setTimeout(() => silence.abort(), SILENCE_MS);
    const response = await fetch(url, { signal: AbortSignal.any([signal, silence.signal]) });
    if (response.status === 404) this.listener.refused();
    if (!response.ok || !response.body) return response.text();
    this.listener.status("Live", true);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    // oxlint-disable-next-line no-await-in-loop
    for (let text = "", part; !(part = await reader.read()).done;) {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
      const events = (text + part.value).split("\n\n");
      text = events.pop() ?? "";
      for (const event of events) {
        const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(event) ?? [];
        if (name === "end") return "Ended";
        if (name) this.#take(name, JSON.parse(data));
      }
    }
    return null;
  }

  /** @param {string} name @param {any} data */
  #take(name, data) {
    if (name === "catalog") this.listener.catalog(data);
    else if (name === "sample") this.listener.sample(data);
    else if (name === "notice") this.listener.notice(data.text);
    else if (name === "lost")
      this.listener.notice(`${count(data.samples)} samples were lost, since this page did not read them in time`);
  }
}
