// The dialog that shows the detail of a command or an incident, and the cursor on its charts.

/** @import { Controls } from "./controls.js" */
import { detail } from "./detail.js";
import { find, patch } from "./dom.js";
import { incidentDetail } from "./incidents.js";
import { emptyReport } from "./report.js";
import { currentView, detailKey } from "./view.js";

export class Sheet {
  #dialog = find("#detail", HTMLDialogElement);
  #controls;
  #view = currentView();
  #report = emptyReport();
  #live = false;
  /** Whether it is meant to be open. The close event comes late, and an update before it must not open it again. */
  #shown = false;
  /** How far along the charts the cursor is, from 0 to 1. @type {number | undefined} */
  #cursor;

  /** @param {Controls} controls @param {() => void} onClose Called when the user closes it. */
  constructor(controls, onClose) {
    this.#controls = controls;
    const dialog = this.#dialog;
    dialog.addEventListener("close", () => this.#shown && !dialog.open && onClose());
    // A drag that crosses the sheet's edge, as in selecting text, also ends in a click on the backdrop.
    let onBackdrop = false;
    dialog.addEventListener("pointerdown", ({ target }) => (onBackdrop = target === dialog));
    dialog.addEventListener("pointerup", ({ target }) => (onBackdrop &&= target === dialog));
    dialog.addEventListener("click", ({ target }) => {
      if ((target === dialog && onBackdrop) || (target instanceof Element && target.closest("[data-close]"))) onClose();
    });
    for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) dialog.addEventListener(type, (event) => this.#point(event));
    dialog.addEventListener("keydown", (event) => this.#step(event));
  }

  /** @param {import("./view.js").View} view @param {import("./report.js").Report} report @param {boolean} live */
  draw(view, report, live) {
    const fresh = detailKey(view) !== detailKey(this.#view);
    [this.#view, this.#report, this.#live] = [view, report, live];
    if (fresh) {
      this.#cursor = undefined;
      this.#controls.resetForm();
    }
    const was = this.#shown;
    this.#shown = !!detailKey(view) && !!report.time;
    if (!this.#shown) return this.#dialog.close();
    this.#patch();
    if (!was || fresh) this.#dialog.showModal();
    if (fresh) this.#dialog.scrollTop = 0;
    if (fresh && was) find("#detail [data-close]", HTMLElement).focus(); // the link that had the focus has gone
  }

  #patch() {
    const { command, incident } = this.#view;
    patch(this.#dialog, incident ? incidentDetail(incident, this.#report, this.#live) : detail(command, this.#report, this.#live, this.#cursor, this.#controls));
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const box = event.target instanceof Element ? event.target.closest(".plot")?.getBoundingClientRect() : undefined;
    if (!box && this.#cursor === undefined) return;
    this.#cursor = box && Math.max((event.clientX - box.left) / box.width, 0);
    this.#patch();
  }

  /** The arrow keys, Home and End move the cursor. @param {KeyboardEvent} event */
  #step(event) {
    if (!(event.target instanceof Element) || event.target.role !== "slider" || event.altKey || event.metaKey) return;
    const [at, last] = [Number(event.target.ariaValueNow), Number(event.target.ariaValueMax)];
    const to = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: Math.min(at + 1, last), Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.#cursor = (to + 0.5) / (last + 1);
    this.#patch();
  }
}
