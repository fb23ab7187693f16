// Sets, lists and lifts overrides, if the server has its controls on.

/** @import { Action } from "./overrides.js" */
/** @import { Override, Whole } from "./records.js" */
import { Api } from "./api.js";
import { find, patch } from "./dom.js";
import { idOf, overrideForm, overrideList, overrideNotice } from "./overrides.js";

/** How long a lifted override may stay on the page. */
const OBEY_MS = 4000;

/** @param {Element | null} element */
const focus = (element) => element instanceof HTMLElement && element.focus({ preventScroll: true });

/** @param {string} command */
const pathOf = (command) => `overrides/${encodeURIComponent(command)}`;

export class Controls {
  #api = new Api();
  #dialog = find("#overrides", HTMLDialogElement);
  #enabled = false;
  /** Whether overrides set here are the fleet's. */
  #fleet = false;
  /** @type {Action | undefined} */ #action;
  /** What the API last listed, which has those that no command in view shows. @type {Override[] | undefined} */ #stored;
  /** Those that are being lifted, by id. A fleet's instances take a moment to obey. @type {Set<string>} */ #lifting = new Set();
  /** The id of the override whose button has the focus. @type {string | null} */ #focused = null;
  /** This process's own overrides, and when it began. */
  #last = { began: 0, own: /** @type {Override[]} */ ([]) };
  /** Those that a restart ended. @type {Override[]} */ lost = [];
  #busy = false;
  #error = "";
  #redraw;
  #onChange;

  /** @param {() => void} redraw @param {() => void} onChange Called when the server has made a change. */
  constructor(redraw, onChange) {
    this.#redraw = redraw;
    this.#onChange = onChange;
    addEventListener("click", ({ target, detail }) => target instanceof Element && this.#click(target, detail > 1));
    addEventListener("focusin", ({ target }) => (this.#focused = target instanceof Element ? target.getAttribute("data-override") : null));
    this.#dialog.addEventListener("close", () => (this.#error = ""));
    find("#detail", HTMLDialogElement).addEventListener("submit", (event) => {
      event.preventDefault();
      if (event.target instanceof HTMLFormElement) this.#submit(event.target);
    });
  }

  /** Takes what the server says of its controls, which a restart may change. @param {import("./records.js").Overview} overview */
  configure({ controls }) {
    [this.#enabled, this.#fleet, this.#api.needsToken] = [!!controls, !!controls?.fleet, !!controls?.token];
  }

  /** An instance cannot lift the fleet's override, nor a fleet one host's own. @param {Override} o */
  canLift(o) {
    return this.#enabled && !!o.fleet === this.#fleet && !o.host;
  }

  /** One override, with its button. @param {Override} o @param {number} now @param {boolean} named Whether to say which command it is for. */
  notice(o, now, named) {
    return overrideNotice(o, now, this.canLift(o) && (this.#lifting.has(idOf(o)) ? "Lifting…" : "Lift"), named);
  }

  /** @param {Whole} whole */
  form(whole) {
    return this.#enabled && overrideForm(whole, { action: this.#action, busy: this.#busy, error: this.#error, fleet: this.#fleet });
  }

  resetForm() {
    [this.#action, this.#error] = [undefined, ""];
  }

  /** Runs after the rest of the page is drawn. @param {import("./report.js").Report} report */
  draw({ time, overview }) {
    find("#list-overrides", HTMLButtonElement).hidden = !this.#enabled;
    const shown = overview.overrides ?? [];
    if (time && !overview.fleet) this.#noticeRestart(overview.history.began, shown, time);
    if (this.#dialog.open) {
      const ids = new Set(shown.map(idOf));
      const unseen = this.#stored?.filter((o) => (o.unmatched || this.#fleet) && !ids.has(idOf(o)) && (!o.expires || o.expires > time));
      const all = [...shown, ...(unseen ?? []).map((o) => ({ ...o, unseen: true }))];
      patch(this.#dialog, overrideList(all.map((o) => this.notice(o, time, true)), !!this.#stored, this.#error));
    }
    this.#keepFocus();
  }

  /** @param {number} began @param {Override[]} shown @param {number} now */
  #noticeRestart(began, shown, now) {
    const ended = began === this.#last.began ? [] : this.#last.own.filter((o) => !o.expires || o.expires > now);
    this.#last = { began, own: shown.filter((o) => !o.fleet) };
    if (ended.length > 0) this.lost = ended;
  }

  /** Rows are patched in place, so when one goes the focus would be on the next one's button, or on nothing. */
  #keepFocus() {
    const active = document.activeElement;
    if (!this.#focused || active?.getAttribute("data-override") === this.#focused) return;
    const scope = active?.closest("dialog") ?? document.querySelector("dialog[open]") ?? document;
    const same = [...scope.querySelectorAll("[data-override]")].find((button) => button.getAttribute("data-override") === this.#focused);
    this.#focused = null;
    focus(same ?? scope.querySelector(scope === document ? "#list-overrides" : "[data-close]"));
  }

  /** @param {Element} target @param {boolean} repeated Whether it is the second click of a double one. */
  #click(target, repeated) {
    const action = /** @type {Action | null | undefined} */ (target.closest("[data-action]")?.getAttribute("data-action"));
    const lift = target.closest("[data-override]")?.getAttribute("data-override");
    if (action) {
      [this.#action, this.#error] = [action === this.#action ? undefined : action, ""];
      this.#redraw();
    } else if (lift) {
      if (!repeated && !this.#busy) this.#lift(lift); // by then another override may be under the pointer
    } else if (target.closest("[data-dismiss-lost]")) {
      this.lost = [];
      focus(document.querySelector("#list-overrides"));
      this.#redraw();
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
    const query = new URLSearchParams(Object.entries({ for: values.for.trim(), note: values.note.trim() }).filter(([, value]) => value));
    const button = document.querySelector(`#detail [data-action="${this.#action}"]`);
    if (await this.#call("PUT", `${pathOf(form.dataset.command ?? "")}?${query}`, change)) {
      this.resetForm();
      this.#lifting.clear(); // the same settings may be back
      focus(button); // the form is about to go
    }
    this.#redraw();
  }

  /** Lifts only the settings that the row showed. @param {string} id */
  async #lift(id) {
    /** @type {[string, Record<string, string>]} */
    const [command, settings] = JSON.parse(id);
    const query = new URLSearchParams(Object.keys(settings).map((key) => ["setting", key]));
    this.#lifting.add(id);
    const lifted = await this.#call("DELETE", `${pathOf(command)}?${query}`);
    if (lifted) this.#stored = this.#stored?.filter((o) => idOf(o) !== id);
    if (lifted) setTimeout(() => this.#lifting.delete(id), OBEY_MS);
    else this.#lifting.delete(id);
    if (this.#error && !document.querySelector("#overrides[open], #detail[open] .controls")) this.#dialog.showModal(); // the error needs a place to show
    this.#redraw();
  }

  async #list() {
    this.#stored = this.#enabled ? await this.#call("GET", "overrides") : undefined;
    this.#dialog.showModal();
    this.#redraw();
    focus(this.#dialog.querySelector("[data-close]"));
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
