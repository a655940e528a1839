// What the user is looking at. It lives in the URL's fragment, so a link or a reload keeps it.

/** @import { Span } from "./types.js" */

/** Browsers refuse to change the URL much more often than this. */
const SAVE_MS = 150;

export class State {
  #values = new URLSearchParams(location.hash.slice(1));
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {string} name */
  get(name) {
    return this.#values.get(name);
  }

  /** @param {string} name */
  numbers(name) {
    return (this.get(name) ?? "").split("_").filter(Boolean).map(Number).filter(Number.isFinite);
  }

  /** @param {string} name @returns {Span | null} */
  span(name) {
    const [from, to] = this.numbers(name);
    return from < to ? [from, to] : null;
  }

  /** @param {string} name @param {string | number[] | null} value */
  set(name, value) {
    const text = Array.isArray(value) ? value.map(Math.round).join("_") : value;
    if (text) this.#values.set(name, text);
    else this.#values.delete(name);
    this.#timer ??= setTimeout(() => this.save(), SAVE_MS);
  }

  save() {
    this.#stop();
    history.replaceState(null, "", `#${this.#values}`);
  }

  /** Makes the state so far one to which the back button returns. */
  remember() {
    this.save();
    history.pushState(null, "", location.hash);
  }

  /** Takes over the URL, after the user has changed that. */
  reload() {
    this.#stop();
    this.#values = new URLSearchParams(location.hash.slice(1));
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
