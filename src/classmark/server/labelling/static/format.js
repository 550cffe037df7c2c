// Format numbers for the page.

export const formatNumber = (number) => number.toLocaleString("en");

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

/** Return `count` with `noun` pluralized: `1 row`, `2 rows`, `3 classes`. */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}
