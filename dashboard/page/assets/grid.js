// A grid of cards that stays quick when there are thousands, and still while it is being used.

/** @import { Child } from "./dom.js" */
import { arrange } from "./arrange.js";
import { patch } from "./dom.js";

/**
 * @typedef {object} Item
 * @property {string} key
 * @property {string} class
 * @property {() => Child} head All that is drawn of a card that is out of sight.
 * @property {string} stamp Changes when such a head needs drawing again.
 * @property {() => Child[]} body
 *
 * @typedef {{ element: HTMLElement, item: Item, near: boolean, drawn?: string }} Cell
 */

/** The most items in a grid. Search reaches the rest. */
export const MAX_ITEMS = 2000;
/** A grid this small is drawn whole, so that printing and the browser's own search find all of it. */
const FEW_ITEMS = 48;
/** A pointer or focus that has rested this long was left there, and no longer holds the order. */
const HOLD_MS = 30_000;

export class Grid {
  /** @type {Map<string, Cell>} */ #cells = new Map();
  /** @type {WeakMap<Element, Cell>} */ #cellOf = new WeakMap();
  #heldUntil = 0;
  #element;
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const cell = this.#cellOf.get(target);
      if (!cell) continue;
      cell.near = isIntersecting;
      this.#draw(cell);
    }
  }, { rootMargin: "400px" });

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    for (const type of ["pointermove", "keyup"]) element.addEventListener(type, () => (this.#heldUntil = performance.now() + HOLD_MS));
    for (const type of ["pointerleave", "focusout"]) element.addEventListener(type, () => this.release());
    element.addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  /** Lets the next update change the order. */
  release() {
    this.#heldUntil = 0;
  }

  /** Shows the items, and reports whether their order is being held back. @param {Item[]} items */
  show(items) {
    const held = performance.now() < this.#heldUntil && this.#cells.size > 0;
    const shown = items.slice(0, MAX_ITEMS);
    if (!held) this.#arrange(shown);
    for (const item of held ? items : shown) {
      const cell = this.#cells.get(item.key);
      if (!cell) continue;
      cell.item = item;
      this.#draw(cell);
    }
    return held && [...this.#cells.keys()].some((key, i) => key !== items[i]?.key);
  }

  /** @param {Item[]} items */
  #arrange(items) {
    const before = this.#cells;
    this.#cells = new Map(items.map((item) => [item.key, before.get(item.key) ?? this.#create(item)]));
    for (const [key, { element }] of before) {
      if (this.#cells.has(key)) continue;
      this.#observer.unobserve(element);
      element.remove();
    }
    arrange(this.#element, Array.from(this.#cells.values(), (cell) => cell.element));
  }

  /** @param {Item} item @returns {Cell} */
  #create(item) {
    const cell = { element: document.createElement("div"), item, near: false };
    this.#cellOf.set(cell.element, cell);
    this.#observer.observe(cell.element);
    return cell;
  }

  /** @param {Cell} cell */
  #draw(cell) {
    const { element, item } = cell;
    const whole = cell.near || this.#cells.size <= FEW_ITEMS;
    if (element.className !== item.class) element.className = item.class;
    if (whole) patch(element, item.head(), ...item.body());
    else if (cell.drawn !== item.stamp) patch(element, item.head());
    cell.drawn = whole ? undefined : item.stamp;
  }

  /** Arrow keys, Home and End go from card to card. @param {KeyboardEvent} event */
  #moveFocus(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const links = [...this.#element.querySelectorAll("a")];
    const at = links.findIndex((link) => link === event.target);
    const inColumn = (/** @type {Element} */ link) => leftOf(link) === leftOf(links[at]);
    /** @type {Partial<Record<string, () => HTMLElement | undefined>>} */
    const moves = {
      ArrowLeft: () => links[at - 1],
      ArrowRight: () => links[at + 1],
      ArrowUp: () => links.slice(0, at).findLast(inColumn),
      ArrowDown: () => links.slice(at + 1).find(inColumn),
      Home: () => links[0],
      End: () => links.at(-1),
    };
    const next = at < 0 ? undefined : moves[event.key]?.();
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.closest(".card")?.scrollIntoView({ block: "nearest" });
  }
}

/** @param {Element} link */
const leftOf = (link) => link.closest(".card")?.getBoundingClientRect().left;
