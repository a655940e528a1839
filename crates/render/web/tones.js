// The canvas's colours. Spans are light enough for dark text in both themes.

const HUES = [
  "#7fb2f0",
  "#74c7b8",
  "#d9b8e8",
  "#a5ce7a",
  "#ee9bb0",
  "#a9a4f0",
  "#e3cb66",
  "#7cc9e3",
  "#c3d67a",
  "#8fd19e",
];

/** @type {Record<string, string>} */
const TONES = {
  ...Object.fromEntries(HUES.map((colour, at) => [`hue-${at}`, colour])),
  communication: "#c69aeb",
  copy: "#5aa9e6",
  pageable: "#f3915a",
  call: "#7dbfa2",
  wait: "#c9c2a6",
  system: "#b3bcc9",
  even: "#b9c6de",
  odd: "#9eafcf",
  overhead: "#f08a80",
};

export const ON_SPAN = "#141a24";

/** @param {string | undefined} name */
export function tone(name = "system") {
  return TONES[name];
}

/** The page's own colours, as they are now. */
export function theme() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const colour = (name) => style.getPropertyValue(`--${name}`);
  return {
    ink: colour("ink"),
    muted: colour("muted"),
    grid: colour("grid"),
    rule: colour("rule"),
    raised: colour("raised"),
    accent: colour("accent"),
    soft: colour("accent-soft"),
    good: colour("good"),
    font: `11px ${style.fontFamily}`,
  };
}
