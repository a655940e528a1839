// The search box: it dims what does not match, and steps through what does.

import { complain, element } from "./dom.js";
import { count } from "./format.js";

/** @import { Timeline } from "./timeline.js" */

const TYPING_MS = 150;

export class Search {
  input = element("input", {
    type: "search",
    placeholder: "Search names ( / )",
    "aria-label": "Search names",
    spellcheck: "false",
  });
  output = element("output");
  /** Only the latest question's answer counts. */
  #asked = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.input.addEventListener("input", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.run(0), TYPING_MS);
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.run(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") timeline.canvas.focus();
    });
  }

  /** @param {number} direction 1 goes to the next match, -1 to the one before, and 0 nowhere. */
  async run(direction) {
    const { timeline, output } = this;
    const [text, asked] = [this.input.value, ++this.#asked];
    clearTimeout(this.#timer);
    timeline.state.set("search", text);
    const from = timeline.chosen ?? { start: timeline.view[direction < 0 ? 1 : 0] - 1, lane: 0 };
    const matches = text ? await timeline.source.search(text, from, direction < 0).catch(complain) : null;
    if (asked !== this.#asked) return;
    timeline.matching = matches?.kinds ? new Set(matches.kinds) : null;
    timeline.redraw();
    if (!matches) return output.replaceChildren();
    const found = direction === 0 ? null : matches.found;
    const total = `${count(matches.count)} ${matches.count === 1 ? "match" : "matches"}`;
    output.textContent = [found && `${count(found.position + 1)} of`, total, matches.note].filter(Boolean).join(" ");
    if (found) await timeline.goTo(found);
  }
}
