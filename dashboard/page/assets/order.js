// Searches, sorts and groups commands.

/** @import { Row } from "./records.js" */
import { isRefusing } from "./condition.js";
import * as format from "./format.js";

/** What each order puts highest first. Ties stay in order of name. @type {Record<string, (row: Row) => number>} */
export const orders = {
  worst: (row) => row.rank ?? 0,
  name: () => 0,
  rate: (row) => row.rate ?? 0,
  errors: (row) => (row.lost_percent ?? 0) + (isRefusing(row.state) ? 100 : 0),
  latency: (row) => row.p99 ?? 0,
};

/** The heading that each grouping puts a command under. @type {Record<string, (row: Row) => string>} */
export const groupings = {
  none: () => "",
  group: (row) => row.group ?? "No group",
  state: (row) => format.words(row.state),
  bulkhead: (row) => row.bulkhead ?? "No shared bulkhead",
};

/** @param {Row[]} rows @param {string} order */
export function sorted(rows, order) {
  const key = orders[order];
  return rows.toSorted((a, b) => key(b) - key(a));
}

/** Groups come in the order of their first members. @param {Row[]} rows @param {string} grouping */
export const grouped = (rows, grouping) => Map.groupBy(rows, groupings[grouping]);

/** So that "half-open", "half_open" and "Half open" all find the same. @param {string} text */
const plain = (text) => text.toLowerCase().replaceAll("_", "-");

/**
 * Keeps the items for which each word of a search is in one of their texts.
 * @template T @param {T[] | undefined} items @param {string} search @param {(item: T) => (string | undefined)[]} textsOf
 */
export function matching(items = [], search, textsOf) {
  const wanted = plain(search).match(/\S+/g);
  if (!wanted) return items;
  return items.filter((item) => {
    const text = plain(textsOf(item).join("\n"));
    return wanted.every((word) => text.includes(word));
  });
}
