// The time axis, and what the ruler and the tracks share in drawing.

import { duration, moment } from "./format.js";

/** @import { Span } from "./types.js" */
/** @typedef {ReturnType<typeof import("./tones.js").theme>} Theme */

/** Clears a canvas, fits it to its size on the screen, and says how times map onto it. @param {HTMLCanvasElement} canvas @param {Span} view @param {Theme} theme */
export function surface(canvas, view, theme) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = theme.font;
  pen.textBaseline = "middle";
  const scale = width / (view[1] - view[0]);
  /** @param {number} time */
  const x = (time) => (time - view[0]) * scale;
  return {
    pen,
    width,
    height,
    view,
    theme,
    x,
    /** The left edge and the width of a time, cut to just beyond the canvas. @param {Span} span @returns {Span} */
    across([from, to]) {
      const [left, right] = [x(from), x(to)].map((edge) => Math.min(Math.max(edge, -4), width + 4));
      return [left, Math.max(right - left, 1)];
    },
  };
}

/** @typedef {ReturnType<typeof surface>} Surface */

/** Round times across the view, and the step between them. @param {Surface} surface */
export function ticks({ view: [from, to], width }) {
  const rough = Math.max(((to - from) * 125) / width, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10) * power;
  const first = Math.floor(from / step);
  return { step, times: Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step) };
}

/** @param {Surface} on @param {Span | null} selection @param {Span[]} detail */
export function paintRuler(on, selection, detail) {
  const { pen, height, theme } = on;
  const { step, times } = ticks(on);
  const [left, width] = selection ? on.across(selection) : [0, 0];
  for (const time of times) {
    pen.fillStyle = theme.rule;
    pen.fillRect(Math.round(on.x(time)), 8, 1, height);
    pen.fillStyle = theme.muted;
    // Part of a number would read as another number.
    const [label, start] = [moment(time, step), Math.round(on.x(time)) + 5];
    if (start >= 0 && start + pen.measureText(label).width <= on.width) pen.fillText(label, start, 14);
  }
  pen.fillStyle = theme.good;
  for (const [start, length] of detail.map(on.across)) pen.fillRect(start, height - 3, Math.max(length, 3), 3);
  if (selection && left + width > 0 && left < on.width) {
    const label = duration(selection[1] - selection[0]);
    const room = pen.measureText(label).width + 12;
    const middle = Math.min(Math.max(left + width / 2, room / 2), on.width - room / 2);
    pen.fillStyle = theme.accent;
    pen.fillRect(left, height - 6, width, 3);
    pen.beginPath();
    pen.roundRect(middle - room / 2, 5, room, 17, 4);
    pen.fill();
    pen.fillStyle = theme.raised;
    pen.fillText(label, middle - room / 2 + 6, 14);
  }
}
