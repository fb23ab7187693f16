// Searches, sorts and groups commands.

/** @import { Level } from "./condition.js" */
/** @import { Command } from "./records.js" */
import { levelOf, levels } from "./condition.js";
import * as format from "./format.js";

/** @typedef {{ command: Command, level: Level }} Judged */

/** How bad a command is. It is coarse, so that tiles do not trade places over a few calls. @param {Judged} judged */
function badness({ command: c, level }) {
  const base = 10 * (levels.length - levels.indexOf(level));
  if (c.state === "forced_open") return base - 1; // someone knows of it already
  if (level === "down") return base + Math.floor(c.hosts ? (5 * c.hosts.open) / c.hosts.reporting : 0);
  return level === "warning" ? base + Math.floor((c.error_percent ?? 0) / 20) : base;
}

/** What each order puts highest first. Ties stay in order of name. @type {Map<string, (judged: Judged) => number>} */
const orders = new Map([
  ["name", () => 0],
  ["rate", ({ command }) => command.rate ?? 0],
  ["errors", ({ command }) => command.error_percent ?? 0],
  ["latency", (/** @type {Judged} */ { command }) => command.latency?.p99 ?? 0],
]);

/** The heading that each grouping puts a command under. @type {Map<string, (c: Command) => string>} */
const groupings = new Map([
  ["group", (c) => c.group ?? "No group"],
  ["state", (c) => format.words(c.state)],
  ["bulkhead", (/** @type {Command} */ c) => c.bulkhead ?? "No shared bulkhead"],
]);

/** @param {Iterable<Command>} commands @returns {Judged[]} */
export const judge = (commands) => Array.from(commands, (command) => ({ command, level: levelOf(command) }));

/** @param {Judged[]} judged @param {string} order */
export function sorted(judged, order) {
  const key = orders.get(order) ?? badness;
  return judged.map((j) => ({ j, key: key(j) })).sort((a, b) => b.key - a.key).map(({ j }) => j);
}

/** Groups come in the order of their first members. The one group of no grouping has no heading. @param {Judged[]} judged @param {string} grouping */
export const grouped = (judged, grouping) => Map.groupBy(judged, ({ command }) => groupings.get(grouping)?.(command) ?? "");

/** Gives a test of whether each word of a search is in one of some texts. @param {string} search */
export function matcher(search) {
  const wanted = search.toLowerCase().match(/\S+/g) ?? [];
  return (/** @type {(string | undefined)[]} */ ...texts) => wanted.every((word) => texts.some((text) => text?.toLowerCase().includes(word)));
}
