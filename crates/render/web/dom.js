// Builds elements. Text only ever becomes text nodes, so no name from a trace can become markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | ((event: Event) => unknown)>} attributes A function listens to the event of its name.
 * @param {...Child} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  fill(made, ...children);
  return made;
}

/** @param {Element} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** One of our sentences, with what it has between backticks as code. @param {string} text */
export function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

/** @param {[Child, ...Child[]][]} rows A name, and what it is. @param {string} style */
export function facts(rows, style = "facts") {
  const pairs = rows.map(([name, ...value]) => [element("dt", {}, name), element("dd", {}, ...value)]);
  return element(
    "dl",
    { class: style },
    ...(style === "facts" ? pairs.flat() : pairs.map((pair) => element("div", {}, ...pair))),
  );
}

/** @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return element("div", { class: "card" }, element("h2", {}, title), ...children);
}

/** @param {import("./types.js").Picture} picture */
export function image({ title, png }) {
  return element("img", { alt: `The ${title} plot`, src: `data:image/png;base64,${png}` });
}

/** @param {string[]} texts */
export function warnings(texts) {
  return texts.map((text) => element("p", { class: "warning" }, ...prose(text[0].toUpperCase() + text.slice(1))));
}

/** Tells the user that something failed. @param {unknown} error */
export function complain(error) {
  const problem = byId("problem");
  problem.textContent = error instanceof Error ? error.message : String(error);
  problem.hidden = false;
}
