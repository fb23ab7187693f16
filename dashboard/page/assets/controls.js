// Sets, lists and lifts overrides, if the server has its controls on.

/** @import { Action } from "./overrides.js" */
/** @import { Override, Whole } from "./records.js" */
import { Api } from "./api.js";
import { find, patch } from "./dom.js";
import { overrideForm, overrideList } from "./overrides.js";

/** @param {string} command */
const pathOf = (command) => `overrides/${encodeURIComponent(command)}`;

export class Controls {
  #api = new Api();
  #dialog = find("#overrides", HTMLDialogElement);
  #enabled = false;
  /** Whether overrides set here are the fleet's. */
  #fleet = false;
  /** @type {Action | undefined} */ #action;
  /** Those that match no command, which only the API lists. @type {Override[]} */ #unmatched = [];
  #busy = false;
  #error = "";
  #redraw;
  #onChange;

  /** @param {() => void} redraw @param {() => void} onChange Called when the server has made a change. */
  constructor(redraw, onChange) {
    this.#redraw = redraw;
    this.#onChange = onChange;
    addEventListener("click", ({ target }) => target instanceof Element && this.#click(target));
    this.#dialog.addEventListener("close", () => (this.#error = ""));
    find("#detail", HTMLDialogElement).addEventListener("submit", (event) => {
      event.preventDefault();
      if (event.target instanceof HTMLFormElement) this.#submit(event.target);
    });
  }

  /** Finds out whether the controls are on. */
  async discover() {
    const info = await fetch("controls.json").then((response) => response.json()).catch(() => ({}));
    [this.#enabled, this.#fleet, this.#api.needsToken] = [!!info.enabled, !!info.fleet, !!info.token];
    this.#redraw();
  }

  /** An instance cannot lift the fleet's override, nor a fleet one host's own. @param {Override} o */
  canLift(o) {
    return this.#enabled && !!o.fleet === this.#fleet && !o.host;
  }

  /** @param {Whole} whole */
  form(whole) {
    const present = whole.command.overrides?.find((o) => this.canLift(o));
    return this.#enabled && overrideForm(whole, { action: this.#action, busy: this.#busy, error: this.#error, fleet: this.#fleet, present });
  }

  resetForm() {
    [this.#action, this.#error] = [undefined, ""];
  }

  /** @param {import("./report.js").Report} report */
  draw({ time, overview }) {
    find("#list-overrides", HTMLButtonElement).hidden = !this.#enabled;
    if (!this.#dialog.open) return;
    const unmatched = this.#unmatched.filter((o) => !o.expires || o.expires > time);
    patch(this.#dialog, overrideList([...(overview.overrides ?? []), ...unmatched], time, (o) => this.canLift(o), this.#error));
  }

  /** @param {Element} target */
  #click(target) {
    const action = /** @type {Action | null | undefined} */ (target.closest("[data-action]")?.getAttribute("data-action"));
    const lift = target.closest("[data-lift]")?.getAttribute("data-lift");
    if (action) {
      [this.#action, this.#error] = [action === this.#action ? undefined : action, ""];
      this.#redraw();
    } else if (lift) {
      this.#lift(lift);
    } else if (target.closest("[data-overrides]")) {
      this.#list();
    } else if (target === this.#dialog || target.closest("#overrides :is(a, [data-close])")) {
      this.#dialog.close();
    }
  }

  /** @param {HTMLFormElement} form */
  async #submit(form) {
    const values = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
    const change = this.#action === "setting" ? { [values.key]: values.value.trim() } : { mode: this.#action };
    const query = new URLSearchParams(Object.entries({ for: values.for.replaceAll(" ", ""), note: values.note.trim() }).filter(([, value]) => value));
    const command = form.dataset.command ?? "";
    /** The page lags a fleet's store by seconds, so the settings to keep are read afresh. @type {Override[] | undefined} */
    const all = await this.#call("GET", "overrides");
    const kept = all?.find((o) => o.command === command && this.canLift(o))?.settings;
    if (all && (await this.#call("PUT", `${pathOf(command)}?${query}`, { ...kept, ...change }))) this.resetForm();
    this.#redraw();
  }

  /** @param {string} command */
  async #lift(command) {
    if (await this.#call("DELETE", pathOf(command))) this.#unmatched = this.#unmatched.filter((o) => o.command !== command);
    if (this.#error && !document.querySelector("dialog[open]")) this.#dialog.showModal(); // the error needs a place to show
    this.#redraw();
  }

  async #list() {
    /** @type {Override[] | undefined} */
    const all = this.#enabled ? await this.#call("GET", "overrides") : undefined;
    this.#unmatched = all?.filter((o) => o.unmatched) ?? [];
    this.#dialog.showModal();
    this.#redraw();
  }

  /** Gives the answer, or else keeps the error to show. @param {string} method @param {string} path @param {object} [body] */
  async #call(method, path, body) {
    if (this.#busy) return undefined;
    [this.#busy, this.#error] = [true, ""];
    this.#redraw();
    const answer = await this.#api.call(method, path, body).catch((error) => void (this.#error = error.message));
    this.#busy = false;
    this.#onChange();
    return answer;
  }
}
