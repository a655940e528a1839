// A table that sorts by any column.

import { element, fill } from "./dom.js";
import { count } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null | undefined} value What it sorts by.
 * @property {(value: number, row: Row) => string} [format] How a number shows.
 * @property {(row: Row) => Node} [node] What shows in place of the value.
 * @property {string} [style] `words`, `wide` or `share`.
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {number} sortedBy The column by which they come sorted, the largest first; or -1.
 * @param {number} most The rows that show until the user asks for all.
 */
export function table(columns, rows, sortedBy, most = 25) {
  return sortable(columns, rows, sortedBy, most).node;
}

/** A table whose rows are replaced again and again, and keep their order. @template Row @param {Column<Row>[]} columns @param {number} sortedBy @param {number} most */
export function liveTable(columns, sortedBy, most) {
  return sortable(columns, [], sortedBy, most);
}

/** @template Row @param {Column<Row>[]} columns @param {Row[]} rows @param {number} sortedBy @param {number} most */
function sortable(columns, rows, sortedBy, most) {
  const body = element("tbody");
  const more = element("button", { click: () => show((most = Infinity)) });
  let descending = true;

  /** @param {Column<Row>} column @param {Row} row */
  const cell = ({ value, format = count, node, style = "" }, row) => {
    const own = value(row);
    const made = element("td", { class: style }, node?.(row) ?? (typeof own === "number" ? format(own, row) : own));
    if (style === "share") made.style.setProperty("--fill", `${own}%`);
    return made;
  };
  /** @param {number} limit */
  const show = (limit) => {
    fill(body, ...rows.slice(0, limit).map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))));
    more.textContent = `Show all ${count(rows.length)}`;
    more.hidden = rows.length <= limit;
    headers.forEach((header, at) => {
      header.ariaSort = at === sortedBy ? (descending ? "descending" : "ascending") : null;
    });
  };
  /** @param {number} at */
  const sort = (at) => {
    descending = at === sortedBy ? !descending : !columns[at].style?.includes("words");
    sortedBy = at;
    replace(rows);
  };
  /** @param {Row[]} unsorted */
  const replace = (unsorted) => {
    const { value } = columns[sortedBy];
    rows = unsorted.toSorted((one, other) => {
      const [a, b] = [value(one) ?? -Infinity, value(other) ?? -Infinity];
      return (a < b ? -1 : Number(a > b)) * (descending ? -1 : 1);
    });
    show(most);
  };
  const headers = columns.map(({ title, style = "" }, at) =>
    element("th", { class: style, scope: "col" }, element("button", { click: () => sort(at) }, title)),
  );
  show(most);
  const node = element(
    "div",
    {},
    element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body),
    more,
  );
  return { node, show: replace };
}
