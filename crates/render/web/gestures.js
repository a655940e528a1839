// The mouse, a touchpad or a finger on the timeline.

/** @import { Span } from "./types.js" */
/**
 * Tracks over time: the viewer's, or the live page's.
 * @typedef {object} Timeline
 * @property {Span} view
 * @property {Span | null} selection
 * @property {number | null} pointer
 * @property {HTMLElement} scroller
 * @property {(share: number) => void} pan
 * @property {(factor: number, around: number) => void} zoom
 * @property {(span: Span) => void} mark
 * @property {(span: Span | null) => void} select
 * @property {(event: MouseEvent, time: number) => unknown} click
 * @property {(event: MouseEvent, time: number) => unknown} hover
 * @property {() => void} hideTip
 */

/** A press that moves less is a click. */
const CLICK_PIXELS = 4;
const ZOOM_PER_PIXEL = 0.002;
const LINE_PIXELS = 30;

/** @param {Timeline} timeline @param {HTMLCanvasElement} canvas @param {boolean} selects Whether every drag selects. */
export function listen(timeline, canvas, selects) {
  /** @param {MouseEvent} event */
  const share = (event) => (event.clientX - canvas.getBoundingClientRect().left) / canvas.clientWidth;
  /** @param {MouseEvent} event */
  const time = (event) => timeline.view[0] + share(event) * (timeline.view[1] - timeline.view[0]);
  /** @type {{first: PointerEvent, last: PointerEvent, time: number, moved: boolean} | null} */
  let press = null;

  const wheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? LINE_PIXELS : 1));
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) timeline.pan((across || down) / canvas.clientWidth);
    else timeline.zoom(Math.exp(down * ZOOM_PER_PIXEL), share(event));
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    press = { first: event, last: event, time: time(event), moved: false };
  });
  canvas.addEventListener("pointermove", (event) => {
    timeline.pointer = share(event);
    if (!press) return selects ? undefined : timeline.hover(event, time(event));
    press.moved ||= Math.hypot(event.clientX - press.first.clientX, event.clientY - press.first.clientY) > CLICK_PIXELS;
    if (!press.moved) return;
    if (selects || press.first.shiftKey) {
      timeline.mark([Math.min(press.time, time(event)), Math.max(press.time, time(event))]);
    } else {
      timeline.pan(share(press.last) - share(event));
      timeline.scroller.scrollBy(0, press.last.clientY - event.clientY);
    }
    press.last = event;
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press?.moved && (selects || press.first.shiftKey)) timeline.select(timeline.selection);
    else if (press && !press.moved && selects) timeline.select(null);
    else if (press && !press.moved) timeline.click(event, time(event));
    press = null;
  });
  canvas.addEventListener("pointercancel", () => (press = null));
  canvas.addEventListener("pointerleave", () => {
    timeline.pointer = null;
    timeline.hideTip();
  });
}
