// Judges how a command is doing, and says since when and why.

/** @import { Report } from "./feed.js" */
/** @import { Command, OddHost, State } from "./records.js" */
import * as format from "./format.js";
import { TIME, countOf, errorOutcomes, errorPercentOf, sum } from "./records.js";

/** The levels, worst first. */
export const levels = /** @type {const} */ (["down", "warning", "overruled", "good", "idle"]);
/** @typedef {(typeof levels)[number]} Level */

/** The share of errors or slow calls that is worth a warning, unless half the threshold is less. */
const WARNING_PERCENT = 10;

/** @type {Record<State, Level>} */
export const stateLevels = {
  closed: "good", open: "down", half_open: "down", forced_open: "down", forced_closed: "overruled", disabled: "overruled",
};

/** @param {Command} c @returns {Level} */
export function levelOf(c) {
  const level = stateLevels[c.state];
  if (level === "down") return level;
  if (hasErrors(c) || isSlow(c) || c.ramp_share || c.rolling?.shed || c.hosts?.odd?.length) return "warning";
  return level === "good" && !c.rate && !c.in_flight ? "idle" : level;
}

/** @param {Level} level */
export const isTrouble = (level) => level === "down" || level === "warning";

/** @param {Command} c */
const warningPercent = (c) => (c.error_threshold > 0 ? Math.min(WARNING_PERCENT, c.error_threshold / 2) : WARNING_PERCENT);

/** @param {Command} c */
const hasErrors = (c) => (c.error_percent ?? 0) >= warningPercent(c);

/** @param {Command} c */
const isSlow = (c) => 100 * (c.slow ?? 0) >= WARNING_PERCENT * (c.calls || 1);

/**
 * @typedef {object} Story
 * @property {string} what Follows the command's name: "is open".
 * @property {string} why
 * @property {number} [since] When it began, if that is known.
 * @property {boolean} [orEarlier] It had begun by then, which is as far back as the history goes.
 * @property {string} [next] What happens next.
 */

/** What is wrong with a command, if anything is. @param {Command} c @param {Report} report @returns {Story | undefined} */
export function storyOf(c, report) {
  const where = c.hosts && c.hosts.open < c.hosts.reporting ? ` on ${c.hosts.open} of ${c.hosts.reporting} hosts` : "";
  if (c.state === "forced_open") return { what: `is forced open${where}`, why: "a setting or an operator forced it", since: c.since };
  if (stateLevels[c.state] === "down") {
    const since = c.trip?.time ?? c.since;
    const reason = (c.trip ?? c).reason?.text;
    const why = reason ? reason + mostly(c, report, since) : "it was open when first seen";
    return { what: `is ${c.state === "open" ? "open" : "half-open"}${where}`, why, since, next: nextStep(c, report.tick.time) };
  }
  if (hasErrors(c)) {
    const why = `${format.count(c.errors)} of ${format.plural(c.calls ?? 0, "call")} failed${mostly(c, report)}`;
    return { what: `has ${format.percent(c.error_percent ?? 0)} errors`, why, ...errorsBegan(c, report) };
  }
  if (c.ramp_share) return { what: "is recovering", why: `admitting ${format.percent(100 * c.ramp_share)} of calls`, since: c.since };
  if (c.rolling?.shed) {
    return { what: "is shedding load", why: `${format.plural(c.rolling.shed, "call")} shed${c.limit ? ` to keep to ${c.limit} in flight` : ""}` };
  }
  if (isSlow(c)) return { what: "is slow", why: `${format.count(c.slow)} of ${format.plural(c.calls ?? 0, "call")} were slow` };
  if (c.hosts?.odd?.length) return { what: "has an odd host out", why: `one host ${oddity(c.hosts.odd[0])}` };
  return undefined;
}

/** What sets a host apart, to follow its name. @param {OddHost} odd */
export function oddity(odd) {
  if (odd.why === "state") return `is ${format.words(odd.state).toLowerCase()}`;
  return odd.why === "errors" ? `has ${format.percent(odd.error_percent)} errors` : `has a p99 of ${format.latency(odd.p99)}`;
}

/** What the trouble means for callers. @param {Command} c */
export function impactOf(c) {
  if (c.rolling?.error_returned) return "callers are getting errors";
  return c.rolling?.fallback_success ? "fallbacks are answering" : undefined;
}

/** @param {Command} c @param {number} now */
function nextStep(c, now) {
  if (c.state === "half_open") return "probing now";
  if (!c.next_probe) return undefined;
  return c.next_probe > now ? `next probe in ${format.span(Math.max(c.next_probe - now, 1000))}` : "the next call probes";
}

/**
 * Says if most errors were not plain failures. An open circuit's window empties, so this also looks at
 * the history from before it tripped.
 * @param {Command} c @param {Report} report
 */
function mostly(c, report, tripped = Infinity) {
  const points = report.pointsOf(c.name).filter((point) => point[TIME] > tripped - 1000 * c.window);
  const [failures, timeouts, rejections] = errorOutcomes.map(
    (outcome) => (c.rolling?.[outcome] ?? 0) + sum(points, (point) => countOf(point, outcome)),
  );
  if (timeouts > failures + rejections) return ", mostly timeouts";
  return rejections > failures + timeouts ? ", mostly at a full bulkhead" : "";
}

/** When the latest run of errors began. @param {Command} c @param {Report} report */
function errorsBegan(c, report) {
  const points = report.pointsOf(c.name);
  const bad = points.map((point) => errorPercentOf(point) >= warningPercent(c));
  const last = bad.lastIndexOf(true);
  const wellBefore = bad.lastIndexOf(false, last);
  if (last < 0) return {};
  const { history_step: step, history_length: length } = report.hello;
  const since = points[wellBefore + 1][TIME] - 1000 * step;
  return { since, orEarlier: wellBefore < 0 && report.tick.time - since >= 1000 * (length - 2 * step) };
}
