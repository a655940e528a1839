// Quantities as the command line prints them.

/** To three figures. @param {number} value @param {string[]} units */
function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const size = Math.abs(value);
  const decimals = (unit === 0 && Number.isInteger(value)) || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)}${units[unit]}`;
}

/** @param {number} ns */
export function duration(ns) {
  return scaled(Math.round(ns), [" ns", " µs", " ms", " s"]);
}

/** @param {number} ns */
export function change(ns) {
  return Math.round(ns) === 0 ? "0" : (ns > 0 ? "+" : "") + duration(ns);
}

/** @param {number} value @param {string} unit @returns {string} */
export function amount(value, unit) {
  if (unit === "%") return Number.isInteger(value) ? `${value}%` : percent(value);
  if (unit === "ns" || unit === "us") return duration(unit === "us" ? value * 1000 : value);
  if (unit === "GB/s") return amount(value * 1e9, "B/s");
  if (unit === "MHz" || unit === "rpm") return `${value.toFixed(0)} ${unit}`;
  if (unit === "W" || unit === "V" || unit === "°C") return `${count(value)} ${unit}`;
  const isSymbol = ["B", "B/s", "Hz"].includes(unit);
  return scaled(
    value,
    ["", "k", "M", "G", "T"].map((prefix) => (isSymbol ? ` ${prefix}${unit}` : `${prefix} ${unit}`.trimEnd())),
  );
}

/** An amount, a state or flags. @param {number} value @param {{unit?: string, kind?: string, labels?: {value: number, name: string}[]}} counter */
export function reading(value, { unit = "", kind, labels = [] }) {
  /** @param {number} own */
  const name = (own) => labels.find((label) => label.value === own)?.name;
  if (kind === "state") return name(value) ?? String(value);
  if (kind !== "flags") return amount(value, unit);
  const bits = Array.from({ length: 53 }, (_, bit) => 2 ** bit).filter((bit) => Math.floor(value / bit) % 2);
  return bits.map((bit) => name(bit) ?? `0x${bit.toString(16)}`).join("+") || "none";
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: 2 });
}

/** @param {number} value */
export function percent(value) {
  return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

/** A time on the trace's clock, with the decimals that tell `step` apart. @param {number} ns @param {number} step */
export function moment(ns, step = 1) {
  const decimals = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step) + 1e-9)));
  return `${(ns / 1e9)
    .toFixed(decimals)
    .replace(/(\.\d{3})(\d{1,3})(\d*)/, "$1\u202f$2\u202f$3")
    .trimEnd()} s`;
}
