// Where the time went, the findings, and the table of work.

import { card, element, facts, prose, warnings } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { table } from "./table.js";

/** @import { Finding, Overview, Span, Steps, WorkRow } from "./types.js" */
/** @typedef {{finding: (found: Finding) => void, time: (window: Span, device?: number) => void, name: (name: string) => void}} Links */

const PARTS = [
  ["Compute", "compute"],
  ["Exposed communication", "communication"],
  ["Exposed copies", "copy"],
  ["Idle", "idle"],
];

/** @param {number[]} parts */
function stack(parts) {
  return parts.map((ns, at) =>
    element("span", { style: `flex: ${ns} 0 0; width: 100%; background: var(--${PARTS[at][1]})` }),
  );
}

/** @param {Overview["gpus"][number]} gpu */
function breakdown({ title, span, parts }) {
  /** @type {Parameters<typeof facts>[0]} */
  const figures = parts.map((ns, at) => [
    element("span", {}, element("i", { class: "swatch", style: `background: var(--${PARTS[at][1]})` }), PARTS[at][0]),
    percent(span ? (100 * ns) / span : 0),
    element("small", {}, duration(ns)),
  ]);
  return element(
    "div",
    { class: "gpu" },
    element(
      "p",
      {},
      title,
      element("span", { class: "muted" }, ` · ${duration(span)} from its first work to its last`),
    ),
    element("div", { class: "split" }, ...stack(parts)),
    facts(
      figures.filter((_, at) => parts[at] > 0),
      "figures",
    ),
  );
}

/** @param {Steps | null} steps @param {Links} links */
function stepsCard(steps, links) {
  if (!steps)
    return card(
      "Steps",
      element("p", { class: "muted" }, "No range, graph or sequence of kernels repeats for most of the run."),
    );
  const top = Math.min(Math.max(...steps.bars.map(({ window }) => window[1] - window[0])), 3 * steps.p95);
  const bars = steps.bars.map(({ number, window, parts, warmUp }) => {
    const length = window[1] - window[0];
    const attributes = {
      class: warmUp ? "warm-up" : "",
      style: `height: ${Math.min(100, (100 * length) / top)}%`,
      title: `${warmUp ? "Warm-up step" : "Step"} ${count(number)}: ${duration(length)}`,
      tabindex: length === steps.worst ? "0" : "-1",
      click: () => links.time(window, steps.device),
    };
    return element("button", attributes, ...stack(parts));
  });
  return card(
    "Steps",
    facts(
      [
        ["Median", duration(steps.median)],
        ["p95", duration(steps.p95)],
        ["Worst", duration(steps.worst)],
      ],
      "figures",
    ),
    element("div", { class: "steps" }, ...bars),
    element("p", { class: "aside" }, ...prose(steps.text)),
  );
}

/** What shows a finding, and what to do. @param {Finding} found */
export function explanation(found) {
  const fresh = (/** @type {Finding} */ inner) => inner.evidence.filter((line) => !found.evidence.includes(line));
  const lines = [...found.evidence, ...found.includes.map((inner) => [inner.title, ...fresh(inner)].join(". "))];
  const causes = found.includes.filter((inner) => inner.kind === "pageable-copies");
  return [
    element("ul", {}, ...lines.map((line) => element("li", {}, ...prose(line)))),
    element("p", { class: "advice" }, ...prose([...causes, found].map(({ advice }) => advice).join(" "))),
  ];
}

/** @param {Finding} found @param {boolean} namesGpus @param {Links} links */
function finding(found, namesGpus, links) {
  const cost =
    found.cost === null
      ? ["no GPU time"]
      : [
          element("b", {}, duration(found.cost)),
          `${percent(found.share)} of the span`,
          element("div", { class: "meter", style: `--fill: ${found.share}%` }),
        ];
  const tags = [found.kind, ...(namesGpus && found.devices.length ? [`GPU ${found.devices.join(", ")}`] : [])];
  // Someone who has just selected some of its text wants to copy that.
  const click = () => getSelection()?.isCollapsed !== false && links.finding(found);
  const title = element("button", { class: "title", title: "Show it on the timeline" }, ...prose(found.title));
  return element(
    "li",
    { class: "finding", click },
    element("div", { class: "cost" }, ...cost),
    element("div", {}, title, ...tags.map((tag) => element("span", { class: "tag" }, tag)), ...explanation(found)),
  );
}

/** @param {Overview["work"]} work @param {boolean} namesGpus @param {Links} links */
function workCard({ rows, more }, namesGpus, links) {
  /** @param {WorkRow} row */
  const link = ({ label, name }) => element("button", { title: name, click: () => links.name(`"${label}"`) }, label);
  /** @type {import("./table.js").Column<WorkRow>[]} */
  const columns = [
    { title: "Name", value: (row) => row.label, node: link, style: "words wide" },
    { title: "Share", value: (row) => row.share, format: percent, style: "share" },
    { title: "Total", value: (row) => row.total, format: duration },
    { title: "Count", value: (row) => row.count },
    { title: "Median", value: (row) => row.median, format: duration },
    { title: "p95", value: (row) => row.p95, format: duration },
    { title: "Max", value: (row) => row.max, format: duration },
  ];
  if (namesGpus) columns.push({ title: "GPU", value: (row) => row.device });
  const rest =
    more > 0 &&
    element(
      "p",
      { class: "aside" },
      ...prose(`${count(more)} smaller ones are left out; \`gpusight stats\` lists all.`),
    );
  return card("Kernels, graphs and copies", table(columns, rows, 2), rest);
}

/** @param {Overview} data @param {Links} links */
export function overview(data, links) {
  const { gpus, startup, findings } = data;
  const namesGpus = gpus.length > 1;
  const start =
    startup &&
    `Start-up: ${duration(startup.length)} before the first GPU work${startup.text ? `: ${startup.text}` : ""}`;
  const time = card(
    "Where the time went",
    ...gpus.map(breakdown),
    start && element("p", { class: "aside" }, ...prose(start)),
  );
  const none = gpus.length
    ? "Nothing that gpusight looks for costs enough to matter."
    : "There is no GPU work to analyse.";
  const list = findings.length
    ? element("ol", { class: "findings" }, ...findings.map((found) => finding(found, namesGpus, links)))
    : element("p", { class: "muted" }, none);
  return element(
    "div",
    { class: "sheet" },
    ...warnings(data.warnings),
    gpus.length > 0 && element("div", { class: "pair" }, time, stepsCard(data.steps, links)),
    card("Findings, the costliest first", list),
    gpus.length > 0 && workCard(data.work, namesGpus, links),
    element("p", { class: "muted" }, data.about.join(" · ")),
  );
}
