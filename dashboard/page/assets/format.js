// Numbers and times, as people read them.

export const NONE = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const date = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** Every digit of a count. */
export const count = (n = 0) => whole.format(n);

/** Two to four digits of any amount: 0.25, 7.5, 1,204, 38.1K. */
export const amount = (n = 0) => (n < 10 ? small : n < 1e4 ? whole : compact).format(n);

/** @param {number} n @param {string} one @param {string} [many] */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** A limit, which is negative if there is none. @param {number} n */
export const limit = (n) => (n < 0 ? "∞" : amount(n));

/** Rounds down, so that a share under a threshold is never shown as having met it. @param {number} n */
export function percent(n) {
  if (Number.isNaN(n)) return NONE;
  if (n > 0 && n < 0.1) return "<0.1%";
  return `${n < 10 ? Math.floor(n * 10 + 1e-9) / 10 : Math.floor(n + 1e-9)}%`;
}

/** @param {number | undefined} seconds */
export function latency(seconds) {
  if (seconds === undefined || Number.isNaN(seconds)) return NONE;
  if (seconds === 0) return "0 ms";
  if (seconds < 0.0009995) return `${amount(seconds * 1e6)} µs`;
  return seconds < 0.9995 ? `${amount(seconds * 1e3)} ms` : `${amount(seconds)} s`;
}

/** A length of time, in its largest units. @param {number} ms */
export function span(ms) {
  const s = Math.max(Math.round(ms / 1000), 0);
  if (s < 120) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 2 * 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`.replace(" 0 min", "");
  return `${Math.floor(s / 86400)} days`;
}

/** The length of a window. @param {number} seconds */
export const period = (seconds) => (seconds < 10 ? latency(seconds) : span(1000 * seconds));

/** A time of day, with its date unless that is today. @param {number} time @param {number} now */
export function clock(time, now) {
  const day = date.format(time);
  return `${day === date.format(now) ? "" : `${day}, `}${timeOfDay.format(time)}`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The end of a chain of errors, which says what went wrong: "connection refused". @param {string} error */
export const lastClause = (error) => error.split(": ").at(-1) ?? error;

/** One of the feed's names as words: "Short-circuited", "Cache hit". @param {string} key */
export const words = (key) => capital(key.replace(/^(half|short)_/, "$1-").replaceAll("_", " "));
