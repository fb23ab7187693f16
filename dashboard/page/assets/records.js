// The types of what page.json holds. Most are the feed's records, which docs/feeds.md describes. A field
// that is zero is left out.

/**
 * @typedef {"closed" | "open" | "half_open" | "forced_open" | "forced_closed" | "disabled"} State
 * @typedef {"idle" | "good" | "overruled" | "warning" | "down"} Level
 * @typedef {Partial<Record<string, number>>} Counts
 * @typedef {{ cause: string, text: string }} Reason
 * @typedef {{ text: string, count: number, first: number, last: number }} Cause
 * @typedef {{ time: number, from: State, to: State, reason?: Reason, causes?: Cause[], cut_off?: string[], host?: string }} Transition
 * @typedef {Record<"mean" | "min" | "p25" | "p50" | "p75" | "p90" | "p95" | "p99" | "p995" | "max", number>
 *   & { approximate?: boolean }} Distribution
 * @typedef {{ level: Level, problem?: string, what?: string, why?: string, cause?: string, since?: number }} Condition
 * @typedef {{ command: string, settings: Record<string, string>, note?: string, set: number, expires?: number,
 *   fleet?: boolean, host?: string, unmatched?: boolean }} Override
 *
 * @typedef {{ name: string, group?: string, replica_of?: string, condition: Condition,
 *   offered?: number, lost?: number, lost_percent?: number, causes?: Cause[], overrides?: Override[],
 *   state: State, since?: number, reason?: Reason, trip?: Transition, next_probe?: number, ramp_share?: number,
 *   probes?: Counts, window: number, calls?: number, errors?: number, error_percent?: number,
 *   error_threshold: number, min_calls?: number, rate?: number, rolling?: Counts, total?: Counts, estimated?: boolean,
 *   latency?: Distribution, latency_window?: number, in_flight?: number, max_in_flight?: number, queued?: number,
 *   max_concurrent: number, limit?: number, rate_limit?: number, bulkhead?: string, hosts?: Hosts,
 *   recent_offered?: number, recent_lost?: number, cut_off?: string[],
 *   no_circuit?: boolean, fleet_rate?: number, rate_share?: number, drill?: boolean,
 *   shed?: Counts, total_shed?: Counts, stuck?: number, streams?: number,
 *   max_streams?: number, timeout_advice?: { problem: string, text: string } }} Command
 * @typedef {{ reporting: number, open: number, states: Partial<Record<State, number>>, odd?: Host[], worst?: Host }} Hosts
 * @typedef {{ host: string, why?: "state" | "errors" | "latency", state: State, condition?: Condition,
 *   rate?: number, lost_percent?: number, error_percent: number, p50: number, p99: number, approximate?: boolean,
 *   rate_share?: number }} Host
 * @typedef {{ name: string, settings: Record<string, string | number>, transitions?: Transition[] }} Detail
 * @typedef {{ id: string, command: string, replica_of?: string, start: number, end: number, minor?: boolean, drill?: boolean,
 *   cause: string, causes?: Cause[], lost: number, offered: number, fallbacks?: number, operations?: string[], replicas?: string[],
 *   hosts?: string[], host_count?: number, trips?: number, actions?: { time: number, text: string, host?: string }[] }} Incident
 *
 * @typedef {{ name: string, max_concurrent: number, queue: number, in_flight?: number, max_in_flight?: number,
 *   queued?: number, window: number, executed?: number, rejected?: number }} Bulkhead
 * @typedef {{ name: string, command?: string, calls?: number, batches?: number, cache_hits?: number,
 *   sizes?: Distribution, batch_size: number, batch_delay: number }} Collapser
 * @typedef {{ name: string, cluster: string, kind?: string, since: number, error?: string, reload_error?: string,
 *   state: "connecting" | "up" | "down" | "silent" | "duplicate", skipped?: Counts, via?: string, failing?: string[],
 *   address?: string }} Target
 *
 * @typedef {{ name: string, id: string, level: Level, state: State, rank?: number, rate?: number, lost?: number, lost_percent?: number,
 *   p99?: number, group?: string, bulkhead?: string, replica_of?: string, cause?: string, trouble?: string, hosts?: string[] }} Row
 *   A command in brief.
 * @typedef {{ time: number, dropped?: number, reloads?: { error?: string }, targets_error?: string,
 *   fleet?: boolean, hosts?: number, clusters?: { name: string, hosts: number }[],
 *   controls?: { token: boolean, fleet: boolean }, history: { step: number, length: number, began: number, newest: number },
 *   rate: number, offered: number, lost: number, worst?: string[], rows: Row[],
 *   overrides?: Override[], bulkheads?: Bulkhead[], collapsers?: Collapser[], targets?: Target[] }} Overview
 * @typedef {{ command: Command, detail?: Detail, points: Point[] }} Whole All that is known of a command.
 * @typedef {{ count: number, latest?: Incident[], chosen?: Incident, related?: Incident[] }} Incidents
 * @typedef {{ overview: Overview, records: (Whole | null)[], hosts: Host[] | null, incidents: Incidents }} PageData
 *
 * @typedef {number[]} Point A step of history: its time, a count for each outcome, three latencies, and the
 *   calls offered and lost.
 */

/** The outcomes, in the order of their counts in a point. */
export const outcomes = ["success", "failure", "timeout", "rejected", "short_circuited", "bad_request", "canceled"];

/** Where the rest of a point's values are. */
export const TIME = 0, MEAN = 8, P50 = 9, P99 = 10, OFFERED = 11;
const LOST = 12;

/** @param {Point} point @param {string} outcome */
export const countOf = (point, outcome) => point[1 + outcomes.indexOf(outcome)];

/** @template T @param {Iterable<T>} items @param {(item: T) => number | undefined} value */
export function sum(items, value) {
  let total = 0;
  for (const item of items) total += value(item) ?? 0;
  return total;
}

/** The share of a point's calls that got no answer, or NaN if it has none. @param {Point} point */
export const lostPercentOf = (point) => (100 * point[LOST]) / point[OFFERED];
