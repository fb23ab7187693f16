// Puts a command's condition into sentences. The server decides what the condition is.

/** @import { Command, Host, Level, State, Target } from "./records.js" */
/** @import { Report } from "./report.js" */
import * as format from "./format.js";

/** @type {Record<State, Level>} */
export const stateLevels = {
  closed: "good", open: "down", half_open: "warning", forced_open: "down", forced_closed: "overruled", disabled: "overruled",
};

/** @param {Level} level */
export const isTrouble = (level) => level === "down" || level === "warning";

/** @param {State} state */
export const isRefusing = (state) => state === "open" || state === "half_open" || state === "forced_open";

/** Whether its circuit refuses some calls, while others are answered. @param {Command} c */
export const isPartlyOpen = (c) => !!c.cut_off && isRefusing(c.state) && (c.recent_offered ?? 0) > (c.recent_lost ?? 0);

/** A command's trouble as one paragraph: since when, why, what callers get, and what happens next. @param {Command} c @param {Report} report */
export function tell(c, report) {
  const now = report.time;
  const { since, why, cause } = c.condition;
  const when = since ? `since ${format.clock(since, now)} (${format.span(now - since)}): ` : "";
  const phrases = [when + why + (cause ? ` (${cause})` : ""), c.replica_of ? impactOnService(c, report) : impactOf(c), nextStep(c, now)];
  return phrases.flatMap((phrase) => (phrase ? `${format.capital(phrase)}.` : [])).join(" ");
}

/** @param {Command} c */
function impactOf(c) {
  const { fallback_success: fallbacks = 0, stale = 0 } = c.rolling ?? {};
  if (c.condition.problem === "stuck") return undefined;
  if (!c.offered) return c.in_flight || c.streams ? undefined : "it has had no calls lately";
  if (c.condition.problem === "recovering" && !c.ramp_share) return undefined; // the window's losses are over
  if (!c.lost) return undefined;
  // A call that ends as the window moves on can leave its fallback behind.
  if (fallbacks < c.lost - 1 || !fallbacks) return fallbacks ? "fallbacks answer some callers, and the rest get errors" : "callers are getting errors";
  return stale ? "fallbacks are answering, with the last good answers" : "fallbacks are answering";
}

/** A replica's errors reach callers only if its service loses the calls. @param {Command} c @param {Report} report */
function impactOnService(c, report) {
  const service = report.rows.find((row) => row.name === c.replica_of);
  if (!service?.rate) return undefined;
  return service.lost ? `its service has lost ${format.percent(service.lost_percent ?? 0)} of calls` : "its service is losing no calls";
}

/** The host that a merged command's condition tells of. @param {Command} c */
export function culpritOf({ hosts, trip }) {
  const oddest = hosts?.worst ?? hosts?.odd?.[0];
  return oddest && (trip?.host ?? oddest.host);
}

/** What the circuit of a command in trouble will do. @param {Command} c @param {number} now */
export function nextStep(c, now) {
  if (c.state === "half_open") return "probing now";
  if (c.next_probe) return c.next_probe > now ? `next probe in ${format.span(Math.max(c.next_probe - now, 1000))}` : "the next call probes";
  if (c.state !== "closed" || !c.errors || c.error_threshold <= 0 || c.condition.problem !== "losing") return undefined;
  const hosts = c.hosts?.reporting ?? 1;
  if ((c.error_percent ?? 0) >= c.error_threshold && (c.calls ?? 0) < hosts * (c.min_calls ?? 0)) {
    return `needs ${format.plural(c.min_calls ?? 0, "call")}${hosts > 1 ? " on a host" : ""} to open`;
  }
  return `opens at ${c.error_threshold}% errors`;
}

/** What is notable about a host, to follow its name. @param {Host} host */
export function oddity(host) {
  if (host.condition?.what) return host.condition.what;
  if (host.why === "state") return `is ${format.words(host.state).toLowerCase()}`;
  if (host.why === "errors") return `has ${format.percent(host.error_percent)} errors`;
  return host.why === "latency" ? `has a p99 of ${format.latency(host.p99)}` : "";
}

/** Whether a fleet no longer hears from a target. @param {Target} t */
export const isLost = (t) => t.state === "down" || t.state === "silent";

/** @param {Target} t @returns {Level} */
export function targetLevel(t) {
  if (isLost(t)) return "down";
  if (t.state === "duplicate" || t.reload_error) return "warning";
  return t.state === "up" ? "good" : "idle";
}
