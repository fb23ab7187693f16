// Asks for page.json once a second. A stream would hold one of the six connections that a browser allows
// for each server, so a seventh tab would hang.

/** @import { PageData } from "./records.js" */

const INTERVAL_MS = 1000;
/** A connection can die with no error, so a request that takes this long has failed. */
const TIMEOUT_MS = 8000;
/** How soon one request may follow another, when the user scrolls to commands that have not been sent. */
const HURRY_MS = 100;

/** @typedef {{ cluster: string, open: string, show: string, incident: string, incidents: string }} Query */

export class Poller {
  #timer = 0;
  #asked = -Infinity;
  #busy = false;
  #hurried = false;
  #query;
  #onData;
  #onFailure;

  /**
   * @param {() => Query} query
   * @param {(data: PageData, query: Query) => void} onData
   * @param {(status: number, query: Query) => void} onFailure The status is 0 if there was no answer.
   */
  constructor(query, onData, onFailure) {
    this.#query = query;
    this.#onData = onData;
    this.#onFailure = onFailure;
  }

  /** Asks again soon. */
  hurry() {
    this.#hurried = true;
    if (!this.#busy) this.#schedule();
  }

  #schedule() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ask(), this.#asked + (this.#hurried ? HURRY_MS : INTERVAL_MS) - performance.now());
  }

  async #ask() {
    this.#asked = performance.now();
    this.#busy = true;
    this.#hurried = false;
    const query = this.#query();
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
    const response = await fetch(`page.json?${search}`, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
    const data = response?.ok ? await response.json().catch(() => undefined) : undefined;
    this.#busy = false;
    this.#schedule();
    if (data?.overview) this.#onData(data, query);
    else this.#onFailure(response?.status ?? 0, query);
  }
}
