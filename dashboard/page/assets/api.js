// Calls the controls' HTTP API, and asks the user for the token when the server wants one.

import { find, patch } from "./dom.js";

/** Longer than the server tries to reach a fleet's store, so that its own account of a failure arrives. */
const TIMEOUT_MS = 30_000;

export class Api {
  /** It is kept only here, and sent only in a header. A reload forgets it. */
  #token = "";
  #dialog = find("#token", HTMLDialogElement);
  needsToken = false;

  constructor() {
    find("#token form", HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      this.#dialog.close("submit");
    });
    find("#token [data-close]", HTMLButtonElement).addEventListener("click", () => this.#dialog.close());
  }

  /**
   * Gives the answer, or undefined if the user would not give the token. It throws an error that is fit to show.
   * @param {string} method @param {string} path @param {object} [body]
   */
  async call(method, path, body) {
    for (let refused = false; ; refused = true) {
      if (this.needsToken && !this.#token && !(await this.#askForToken(refused))) return undefined;
      const response = await fetch(path, {
        method,
        headers: this.needsToken ? { Authorization: `Bearer ${this.#token}` } : {},
        body: body && JSON.stringify(body), // JSON is YAML
        signal: AbortSignal.timeout(TIMEOUT_MS),
      }).catch(() => {
        throw new Error("The server did not answer. Check the page to see whether the change was made.");
      });
      const answer = await response.json().catch(() => undefined);
      if (response.status === 204 || (response.ok && answer)) return answer ?? {};
      if (response.status !== 401 || !this.needsToken) throw new Error(answer?.error ?? `The server answered with status ${response.status}.`);
      this.#token = "";
    }
  }

  /** @param {boolean} refused Whether the last token was wrong. */
  async #askForToken(refused) {
    const input = find("#token input", HTMLInputElement);
    patch(find("#token .problem", HTMLElement), refused && "That token was refused.");
    this.#dialog.returnValue = "";
    this.#dialog.showModal();
    await new Promise((closed) => this.#dialog.addEventListener("close", closed, { once: true }));
    this.#token = this.#dialog.returnValue ? input.value.trim() : "";
    input.value = "";
    return this.#token !== "";
  }
}
