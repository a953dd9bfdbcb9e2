export const NONE = "–";

const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en");

/** @type {(value: number) => string} */
export const count = (value) => WHOLE.format(value);

/** @type {(value: number) => string} */
export const percent = (share) => `${SHORT.format(share * 100)}%`;

/** @type {(value: number, noun: string) => string} */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** It keeps the case of the first word, which may be a metric's name. @type {(text: string) => string} */
export const sentence = (text) => (/[.?]$/.test(text) ? text : `${text}.`);

/** @type {(ratio: number | null | undefined) => string} */
export const speedup = (ratio) => (ratio ? `${SHORT.format(ratio)}×` : NONE);

/**
 * @param {number | undefined} value
 * @param {number} digits
 * @returns {string}
 */
export function number(value, digits = 6) {
  if (value === undefined) return NONE;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(Math.min(digits - 1, 3));
  return value.toLocaleString("en", {
    notation: size >= 1e6 ? "compact" : "standard",
    maximumSignificantDigits: digits,
  });
}

/**
 * @param {number} size
 * @returns {string}
 */
export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${SHORT.format(size / 1024 ** power)} ${units[power]}`;
}

/**
 * @param {number | null | undefined} seconds
 * @returns {string}
 */
export function duration(seconds) {
  if (seconds === null || seconds === undefined) return NONE;
  /** @type {[number, string][]} */
  const units = [
    [86400, seconds < 1.005 * 86400 ? "day" : "days"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [length, unit] = units.find(([least]) => Math.abs(seconds) >= least) ?? [0.001, "ms"];
  return `${SHORT.format(seconds / length)} ${unit}`;
}

/**
 * @param {number} time In Unix seconds.
 * @param {number} span The seconds that the axis covers, which decide whether the date is shown.
 * @returns {string}
 */
export function clock(time, span) {
  /** @type {Intl.DateTimeFormatOptions} */
  const date = span > 12 * 3600 ? { month: "short", day: "numeric" } : {};
  return new Date(time * 1000).toLocaleString([], { ...date, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/**
 * @param {import("./api.js").Guarantee | null | undefined} stated
 * @returns {string}
 */
export function bound(stated) {
  if (!stated) return NONE;
  const parts = [];
  if (stated.relative > 0) parts.push(`±${percent(stated.relative)}`);
  if (stated.rank > 0) parts.push(`rank ±${percent(stated.rank)}`);
  if (stated.delta > 0) parts.push(`${percent(1 - stated.delta)} sure`);
  return parts.join(", ") || "exact";
}

/**
 * What lies within the promise's 1e-9 counts as equal.
 * @param {number | null | undefined} share
 * @returns {string}
 */
export function error(share) {
  if (share === null || share === undefined) return NONE;
  if (share <= 1e-9) return "none";
  return share > 10 ? "over 1,000%" : percent(share);
}
