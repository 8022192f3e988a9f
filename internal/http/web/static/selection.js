// @ts-check
// The selected steps. They stand in the address too, so that a link shows them to someone else.

/** @typedef {{first: number, last: number}} Stretch */

/** @type {Stretch | undefined} */
export let selected = parse(...(new URLSearchParams(location.search).get("steps") ?? "").split(".."));

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export const onSelect = (listener) => listeners.push(listener);

/** Reads the two ends of a stretch, of which the second may be missing. @returns {Stretch | undefined} */
export function parse(from = "", to = "") {
  const ends = [from, to.trim() || from].map((end) => (/^\s*\d{1,15}\s*$/.test(end) ? Number(end) : 0));
  return ends[0] > 0 && ends[0] <= ends[1] ? { first: ends[0], last: ends[1] } : undefined;
}

/** @param {Stretch} [stretch] */
export function select(stretch) {
  if (stretch?.first === selected?.first && stretch?.last === selected?.last) return;
  selected = stretch;
  listeners.forEach((listener) => listener());
  remember("steps", stretch && `${stretch.first}..${stretch.last}`);
}

/** Sets a parameter of the page's address. @param {string} name @param {string} [value] */
export function remember(name, value) {
  const parameters = new URLSearchParams(location.search);
  if (value) parameters.set(name, value);
  else parameters.delete(name);
  history.replaceState(null, "", `?${parameters}`);
}
