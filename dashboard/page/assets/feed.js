// Follows seawall.stream, and keeps what it has said.

/** @import { Bulkhead, Collapser, Command, Detail, Hello, Point, Target, Tick } from "./records.js" */
import { TIME } from "./records.js";

const RETRY_MS = 1000;
/** A connection can die with no error, so one that is silent from one of these checks to the next is made again. */
const SILENCE_MS = 4000;

const collator = new Intl.Collator(undefined, { numeric: true });

/** Everything that one connection has reported. At each tick, its records are in order of name. */
export class Report {
  /** @type {Tick} */ tick = { time: 0 };
  /** @type {Map<string, Command>} */ command = new Map();
  /** @type {Map<string, Detail>} */ detail = new Map();
  /** @type {Map<string, Bulkhead>} */ bulkhead = new Map();
  /** @type {Map<string, Collapser>} */ collapser = new Map();
  /** @type {Map<string, Target>} */ target = new Map();
  /** @type {Map<string, Point[]>} */ history = new Map();
  /** The times of the first and last points that any command has had. */
  oldest = Infinity;
  newest = 0;
  /** The maps that have gained names since the last tick. @type {Set<Map<string, unknown>>} */
  #unsorted = new Set();

  /** @param {Hello} hello */
  constructor(hello) {
    this.hello = hello;
  }

  /** @param {string} name */
  pointsOf(name) {
    return this.history.get(name) ?? [];
  }

  /** @param {RecordType} type @param {any} record */
  put(type, record) {
    if (!this[type].has(record.name)) this.#unsorted.add(this[type]);
    this[type].set(record.name, record);
  }

  /** @param {Tick} tick */
  complete(tick) {
    this.tick = tick;
    for (const records of this.#unsorted) {
      const entries = [...records].sort(([a], [b]) => collator.compare(a, b));
      records.clear();
      for (const [name, record] of entries) records.set(name, record);
    }
    this.#unsorted.clear();
  }

  /** @param {{ name: string, points: Point[] }} news */
  append({ name, points }) {
    const kept = Math.ceil(this.hello.history_length / this.hello.history_step);
    this.history.set(name, this.pointsOf(name).concat(points).slice(-kept));
    this.oldest = Math.min(this.oldest, points[0][TIME]);
    this.newest = Math.max(this.newest, points[points.length - 1][TIME]);
  }

  /** @param {{ type: RecordType, name: string }} removed */
  remove({ type, name }) {
    if (recordTypes.includes(type)) this[type].delete(name);
    if (type === "command") {
      this.detail.delete(name);
      this.history.delete(name);
    }
  }
}

const recordTypes = /** @type {const} */ (["command", "detail", "bulkhead", "collapser", "target"]);
/** @typedef {(typeof recordTypes)[number]} RecordType */

/**
 * Follows the feed for ever. It reconnects by itself, since an EventSource gives up for good when a
 * proxy answers 502 for a server that is restarting.
 * @param {string} url
 * @param {(report: Report) => void} onTick
 * @param {() => void} onLoss
 */
export function follow(url, onTick, onLoss) {
  const source = new EventSource(url);
  /** @type {Report} */
  let report;
  let heard = false;
  const watchdog = setInterval(() => {
    if (!heard) reconnect();
    heard = false;
  }, SILENCE_MS);

  function reconnect() {
    clearInterval(watchdog);
    source.close();
    onLoss();
    setTimeout(follow, RETRY_MS, url, onTick, onLoss);
  }

  /** @param {string} type @param {(data: any) => void} handle */
  function on(type, handle) {
    source.addEventListener(type, (event) => {
      heard = true;
      handle(JSON.parse(event.data));
    });
  }

  source.addEventListener("error", reconnect);
  on("hello", (hello) => (report = new Report(hello)));
  for (const type of recordTypes) on(type, (record) => report.put(type, record));
  on("history", (news) => report.append(news));
  on("removed", (removed) => report.remove(removed));
  on("tick", (tick) => {
    report.complete(tick);
    onTick(report);
  });
}
