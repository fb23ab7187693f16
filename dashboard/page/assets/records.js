// The types of the feed's records, which docs/feeds.md describes. A field that is zero is left out.

/**
 * @typedef {"closed" | "open" | "half_open" | "forced_open" | "forced_closed" | "disabled"} State
 * @typedef {Partial<Record<string, number>>} Counts
 * @typedef {{ cause: string, text: string }} Reason
 * @typedef {{ time: number, from: State, to: State, reason?: Reason, host?: string }} Transition
 * @typedef {Record<"mean" | "min" | "p25" | "p50" | "p75" | "p90" | "p95" | "p99" | "p995" | "max", number>
 *   & { approximate?: boolean }} Distribution
 *
 * @typedef {{ fleet?: boolean, interval: number, history_step: number, history_length: number }} Hello
 * @typedef {{ time: number, dropped?: number, reloads?: { last?: number, error?: string },
 *   hosts?: number, clusters?: { name: string, hosts: number }[] }} Tick
 *
 * @typedef {{ name: string, group?: string, defined?: number,
 *   state: State, since?: number, reason?: Reason, trip?: Transition, next_probe?: number, ramp_share?: number,
 *   probes?: Counts, window: number, calls?: number, errors?: number, slow?: number,
 *   error_percent?: number, error_threshold: number, rate?: number, rolling?: Counts, total?: Counts,
 *   latency?: Distribution, in_flight?: number, max_in_flight?: number, queued?: number,
 *   max_concurrent: number, limit?: number, bulkhead?: string, hosts?: Hosts }} Command
 * @typedef {{ reporting: number, open: number, states: Partial<Record<State, number>>, odd?: OddHost[] }} Hosts
 * @typedef {{ host: string, why: "state" | "errors" | "latency", state: State, calls: number,
 *   error_percent: number, p50: number, p99: number }} OddHost
 * @typedef {{ name: string, settings: Record<string, string | number>, transitions?: Transition[] }} Detail
 *
 * @typedef {{ name: string, max_concurrent: number, queue: number, in_flight?: number, max_in_flight?: number,
 *   queued?: number, window: number, executed?: number, rejected?: number }} Bulkhead
 * @typedef {{ name: string, command?: string, calls?: number, batches?: number, cache_hits?: number,
 *   sizes?: Distribution, batch_size: number, batch_delay: number }} Collapser
 * @typedef {{ name: string, cluster: string, kind?: string, since: number, error?: string, reload_error?: string,
 *   state: "connecting" | "up" | "down" | "silent" | "duplicate", skipped?: Counts }} Target
 *
 * @typedef {number[]} Point A step of history: its time, a count for each outcome, and three latencies.
 */

/** The outcomes, in the order of their counts in a point. */
export const outcomes = ["success", "failure", "timeout", "rejected", "short_circuited", "bad_request", "canceled"];

/** The outcomes that count against a dependency. */
export const errorOutcomes = ["failure", "timeout", "rejected"];

/** Where the rest of a point's values are. */
export const TIME = 0, MEAN = 8, P50 = 9, P99 = 10;

/** @param {Point} point @param {string} outcome */
export const countOf = (point, outcome) => point[1 + outcomes.indexOf(outcome)];

/** @template T @param {Iterable<T>} items @param {(item: T) => number | undefined} value */
export function sum(items, value) {
  let total = 0;
  for (const item of items) total += value(item) ?? 0;
  return total;
}

/** The share of a point's judged calls that were errors, or NaN if it has none. @param {Point} point */
export function errorPercentOf(point) {
  const errors = sum(errorOutcomes, (outcome) => countOf(point, outcome));
  return (100 * errors) / (errors + countOf(point, "success"));
}
