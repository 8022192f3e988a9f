// @ts-check
// Words for numbers and times. Times are in UTC, as the commands print them.

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

const ROUND_LENGTHS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365, 3650].map((n) => n * DAY),
];

/** Returns the shortest round length of time that is no shorter. @param {number} ms */
export const roundLength = (ms) => ROUND_LENGTHS.find((length) => length >= ms) ?? Math.ceil(ms);

/** Returns a round number that is no smaller. @param {number} n */
export function roundCount(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, n)));
  return Math.ceil(Math.max(1, n) / unit) * unit;
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const roughly = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: n < 10 ? 2 : 3 });

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms */
export function length(ms) {
  for (const [name, unit] of Object.entries({ d: DAY, h: HOUR, min: MINUTE, s: SECOND })) {
    if (ms >= unit) return `${+(ms / unit).toFixed(ms < 10 * unit ? 1 : 0)} ${name}`;
  }
  return ms >= 1 ? `${Math.round(ms)} ms` : "0 s";
}

/** @param {number | string} time */
export const date = (time) => new Date(time).toISOString().slice(0, 10);

/** Writes the time of day, finely enough to tell times apart that differ by the resolution.
 * @param {number | string} time */
export const clock = (time, resolution = SECOND) =>
  new Date(time).toISOString().slice(11, resolution < SECOND ? 23 : resolution < MINUTE ? 19 : 16);

/** @param {number | string} time */
export const instant = (time, resolution = 1) => `${date(time)} ${clock(time, resolution)}`;

/** @param {number} since @param {number} until @param {number} resolution */
export const period = (since, until, resolution) =>
  `${instant(since, resolution)} to ${(date(since) === date(until) ? clock : instant)(until, resolution)} UTC`;

/** @param {{first: number, last: number}} steps */
export const stretch = ({ first, last }) => (first === last ? `step ${first}` : `steps ${first} to ${last}`);
