// One answer from the server, arranged for the views.

/** @import { Overview, PageData, Row, Target, Whole } from "./records.js" */

const collator = new Intl.Collator(undefined, { numeric: true });

export class Report {
  /** @type {Overview} */ overview;
  /** Every command but the replicas, in order of name as people count: "2" before "10". @type {Row[]} */ rows = [];
  /** The replicas of each service, in the same order. @type {Map<string, Row[]>} */ replicas = new Map();
  /** The commands that were asked for in full. @type {Map<string, Whole>} */ whole = new Map();
  /** That order, as indexes into the server's rows. @type {number[]} */ #order;
  /** @type {Map<string, Target[]> | undefined} */ #byHost;

  /** @param {PageData} data @param {{ open: string, incident: string }} asked What the hosts and the chosen incident belong to. @param {Report} [previous] */
  constructor({ overview, records, hosts, incidents }, asked, previous) {
    this.overview = overview;
    this.time = overview.time;
    this.asked = asked;
    this.incidents = incidents;
    this.hosts = hosts ?? [];
    for (const record of records) if (record) this.whole.set(record.command.name, record);

    // Sorting is slow, and the names seldom change.
    const { rows } = overview;
    this.#order = previous && sameNames(previous, rows) ? previous.#order : [...rows.keys()].sort((a, b) => collator.compare(rows[a].name, rows[b].name));
    for (const i of this.#order) {
      const row = rows[i];
      if (!row.replica_of) this.rows.push(row);
      else if (!this.replicas.get(row.replica_of)?.push(row)) this.replicas.set(row.replica_of, [row]);
    }
  }

  /** A target's name without its path, unless that is what tells it from another. @param {string} target */
  briefly(target) {
    const [host] = target.split("/");
    this.#byHost ??= Map.groupBy(this.overview.targets ?? [], (t) => t.name.split("/")[0]);
    return this.#byHost.get(host)?.some((t) => t.name !== target) ? target : host;
  }

  /** Whether tiles have hosts to tell apart. */
  get manyHosts() {
    return (this.overview.hosts ?? 0) > 1;
  }
}

/** @param {Report} report @param {Row[]} rows */
const sameNames = ({ overview }, rows) => overview.rows.length === rows.length && overview.rows.every((row, i) => row.name === rows[i].name);

/** What is shown before the first answer. */
export const emptyReport = () => new Report({
  overview: { time: 0, history: { step: 1, length: 1, began: 0, newest: 0 }, rate: 0, offered: 0, lost: 0, rows: [] },
  records: [],
  hosts: null,
  incidents: { count: 0 },
}, { open: "", incident: "" });
