// Starts the page: its theme, its views, and the keys that they share.

import { comparison } from "./comparison.js";
import { byId, complain, element, fill, image, warnings } from "./dom.js";
import { embedded } from "./embedded.js";
import { TIMELINE_HELP, TIMELINE_KEYS, helpDialog } from "./keys.js";
import { LIVE_HELP, Live } from "./live.js";
import { overview } from "./overview.js";
import { ranks } from "./ranks.js";
import { served } from "./served.js";
import { State } from "./state.js";
import { stutter } from "./stutter.js";
import { Timeline } from "./timeline.js";

/** @import { PageData, Source } from "./types.js" */

/** @type {PageData} */
const data = JSON.parse(byId("data").textContent);
const state = new State();
const help = document.body.appendChild(helpDialog(data.mode === "live" ? LIVE_HELP : TIMELINE_HELP));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Timeline | undefined} */
let timeline;
/** @type {Live | undefined} */
let live;
let firstView = "overview";
/** @type {Map<string, {section: HTMLElement, button: HTMLElement}>} */
const views = new Map();

function applyTheme() {
  document.documentElement.dataset.theme = state.get("theme") ?? (prefersDark.matches ? "dark" : "light");
  timeline?.redraw();
  live?.graphs.redraw();
}

function switchTheme() {
  state.set("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
}

/** @param {string | null} wanted */
function showView(wanted) {
  const chosen = wanted !== null && views.has(wanted) ? wanted : firstView;
  for (const [name, { section, button }] of views) {
    section.hidden = name !== chosen;
    button.ariaCurrent = String(name === chosen);
  }
  state.set("tab", chosen);
  if (chosen !== "timeline") return;
  timeline?.restore();
  timeline?.canvas.focus({ focusVisible: false });
}

/** @param {string | undefined} name */
function goTo(name) {
  if (name === undefined || name === state.get("tab")) return;
  state.remember();
  showView(name);
}

/** @param {string} title @param {...import("./dom.js").Child} children */
function addView(title, ...children) {
  const name = title.toLowerCase();
  const section = byId("main").appendChild(element("section", { class: name, "aria-label": title }, ...children));
  views.set(name, { section, button: byId("tabs").appendChild(element("button", { click: () => goTo(name) }, title)) });
}

/** @param {Source} source */
function addTrace(source) {
  const own = (timeline = new Timeline(source, state));
  /** Goes to the timeline, without what was chosen in it before. @param {string | null} search */
  const afresh = (search) => {
    state.remember();
    for (const name of ["span", "selection"]) state.set(name, null);
    state.set("search", search);
    showView("timeline");
  };
  /** @type {import("./overview.js").Links} */
  const links = {
    finding(found) {
      afresh(null);
      own.show(found.window, found.devices[0], found);
    },
    time(window, device) {
      afresh(null);
      own.show(window, device);
    },
    name(name) {
      afresh(name);
      own.search.run(1);
    },
  };
  const { countersOnly, stutter: captured, ranks: job, warnings: doubts, about } = source.overview;
  if (job) {
    firstView = "ranks";
    addView("Ranks", ranks(job, job.hasEvents ? links.finding : null));
    if (job.hasEvents) addView("Timeline", ...own.parts);
    return;
  }
  // A file of counters has no work to give an overview of.
  if (countersOnly) firstView = captured ? "driver" : "timeline";
  else addView("Overview", overview(source.overview, links));
  const addDriver = () =>
    captured &&
    addView(
      "Driver",
      stutter(captured, doubts, about, (window) => links.time(window)),
    );
  if (countersOnly) addDriver();
  addView("Timeline", ...own.parts);
  if (!countersOnly) addDriver();
}

/** @param {{name: string}[]} traces @param {number} chosen */
function traceChooser(traces, chosen) {
  const select = element("select", { "aria-label": "Trace" }, ...traces.map(({ name }) => element("option", {}, name)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => {
    state.set("trace", String(select.selectedIndex));
    for (const name of ["view", "span", "selection", "toggled", "scroll"]) state.set(name, null);
    state.save();
    location.reload();
  });
  return select;
}

/** @param {KeyboardEvent} event */
function press(event) {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  const key = event.key.toLowerCase();
  if (key === "?") help.showModal();
  else if (key === "t") switchTheme();
  else if (live) {
    if (!live.press(event)) return;
  } else if (/^[1-4]$/.test(key)) goTo([...views.keys()][Number(key) - 1]);
  else if (key === "/" && timeline) {
    goTo("timeline");
    timeline.search.input.select();
  } else if (timeline && state.get("tab") === "timeline" && Object.hasOwn(TIMELINE_KEYS, key))
    TIMELINE_KEYS[key](timeline);
  else return;
  event.preventDefault();
}

async function start() {
  if (data.mode === "comparison") {
    fill(byId("name"), data.name);
    byId("help").hidden = true;
    byId("main").append(element("section", {}, comparison(data.comparison, data.pictures)));
    return;
  }
  if (data.mode === "live") {
    live = new Live(state, data.period);
    fill(byId("name"), live.heading);
    byId("main").append(live.section);
    return;
  }
  const traceInUrl = () => state.numbers("trace").find((number) => data.traces[number]) ?? 0;
  const chosen = traceInUrl();
  fill(byId("name"), data.traces.length > 1 ? traceChooser(data.traces, chosen) : data.traces[0].name);
  addTrace(await (data.mode === "served" ? served(chosen) : embedded(data.traces[chosen])));
  if (data.mode === "report") {
    const { pictures, picturesLeftOut } = data.traces[chosen];
    const missing = picturesLeftOut
      ? [`${picturesLeftOut} of the plots would make this file too large; \`gpusight plot\` draws them`]
      : [];
    if (pictures.length || picturesLeftOut)
      addView("Plots", element("div", { class: "sheet" }, ...warnings(missing), ...pictures.map(image)));
  }
  showView(state.get("tab"));
  addEventListener("popstate", () => {
    state.reload();
    if (traceInUrl() !== chosen) location.reload();
    applyTheme();
    showView(state.get("tab"));
  });
}

applyTheme();
prefersDark.addEventListener("change", applyTheme);
byId("theme").addEventListener("click", switchTheme);
byId("help").addEventListener("click", () => help.showModal());
addEventListener("keydown", press);
start().catch(complain);
