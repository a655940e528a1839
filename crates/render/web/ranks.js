// A job of many ranks: who is late, the map of ranks against steps, and each rank's figures.

import { card, element, facts, image, prose, warnings } from "./dom.js";
import { duration } from "./format.js";
import { explanation } from "./overview.js";
import { table } from "./table.js";

/** @import { Finding, JobOfRanks, Member } from "./types.js" */

/** @type {import("./table.js").Column<Member>[]} */
const MEMBERS = [
  { title: "Rank", value: (row) => row.rank },
  { title: "Trace", value: (row) => row.label, style: "words wide" },
  { title: "Late", value: (row) => row.late, format: duration },
  { title: "Waiting", value: (row) => row.wait, format: duration },
  { title: "Transfer", value: (row) => row.transfer, format: duration },
  { title: "Compute", value: (row) => row.compute, format: duration },
  { title: "Idle", value: (row) => row.idle, format: duration },
  { title: "Span", value: (row) => row.span, format: duration },
];

/** @type {import("./table.js").Column<JobOfRanks["collectives"][number]>[]} */
const COLLECTIVES = [
  { title: "Kernel", value: (row) => row.name, style: "words wide" },
  { title: "Count", value: (row) => row.count },
  { title: "Waiting for the last rank", value: (row) => row.wait, format: duration },
  { title: "Transfer", value: (row) => row.transfer, format: duration },
];

/** @param {JobOfRanks} job @param {((found: Finding) => void) | null} show */
export function ranks(job, show) {
  /** @param {Finding & {where: string}} found */
  const finding = (found) => {
    const opens = show && found.devices.length > 0;
    const click = () => opens && getSelection()?.isCollapsed !== false && show(found);
    const title = element(opens ? "button" : "span", { class: "title" }, ...prose(found.title));
    const tags = [found.kind, found.where].map((tag) => element("span", { class: "tag" }, tag));
    return element(
      "li",
      { class: "finding", click },
      element("div", { class: "cost" }, found.cost === null ? "no GPU time" : element("b", {}, duration(found.cost))),
      element("div", {}, title, ...tags, ...explanation(found)),
    );
  };
  const headline = element("h2", { class: "verdict" }, ...prose(job.headline));
  return element(
    "div",
    { class: "sheet" },
    element("div", { class: "card" }, headline, facts(job.facts.map(([name, text]) => [name, ...prose(text)]))),
    ...warnings(job.warnings),
    job.picture && image(job.picture),
    job.findings.length > 0 &&
      card("Findings, the costliest first", element("ol", { class: "findings" }, ...job.findings.map(finding))),
    card("Each rank", table(MEMBERS, job.members, 2, 16)),
    job.collectives.length > 0 && card("Collectives, on the mean rank", table(COLLECTIVES, job.collectives, -1, 8)),
  );
}
