// This module reads the numbers that users type, and formats those that the pages show.

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i; // such as 3, -0.5, .5 or 1e-6
const NO_VALUE = "—";

// Return the number that a text holds, or NaN. A Chinese keyboard's full-width digits and "。" are accepted.
export function parseNumber(text) {
  const ascii = text.normalize("NFKC").replace("−", "-").replace("。", ".").trim();
  return DECIMAL.test(ascii) ? Number(ascii) : NaN;
}

// Format a number to `digits` significant digits, with a true minus sign.
export function formatNumber(value, digits = 3) {
  if (value == null || Number.isNaN(value)) return NO_VALUE;
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const needsExponent = size > 0 && (size < 1e-4 || size >= 1e7);
  const text = needsExponent ? rounded.toExponential() : String(rounded);
  return text.replace("Infinity", "∞").replaceAll("-", "−");
}

// Format a share, from 0 to 1, as a percentage.
export function formatPercent(share) {
  if (share == null) return NO_VALUE;
  if (share > 0 && share < 1e-4) return "<0.01%";
  const digits = share < 0.01 ? 2 : 3;
  return `${formatNumber(100 * share, digits)}%`;
}

// Format a whole number with commas between its thousands.
export function formatCount(count) {
  return count.toLocaleString("en");
}

export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
