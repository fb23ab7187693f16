// A grid of cards that stays quick when there are thousands, and still while it is being used.

/** @import { Child } from "./dom.js" */
import { arrange } from "./arrange.js";
import { h, patch } from "./dom.js";

/**
 * @typedef {object} Item
 * @property {string} key
 * @property {string} class
 * @property {() => Child} head All that is drawn of a card that is out of sight.
 * @property {string} stamp Changes when such a head needs drawing again.
 * @property {() => Child[] | undefined} body Undefined if its record has not been sent.
 * @property {string} [id] What to ask the server for, to get that record.
 * @property {string} [heading] The one that it is under.
 *
 * @typedef {{ element: HTMLElement, item: Item, near: boolean, drawn?: string }} Cell
 */

/** The most items in a grid. Search reaches the rest. */
export const MAX_ITEMS = 2000;
/** A grid this small is drawn whole, so that printing and the browser's own search find all of it. */
const FEW_ITEMS = 48;
/** The most records that the server sends for one request. */
const MAX_WHOLE = 400;
/** A pointer or focus that has rested this long was left there, and no longer holds the order. */
const HOLD_MS = 30_000;

export class Grid {
  /** @type {Map<string, Cell>} */ #cells = new Map();
  /** @type {WeakMap<Element, Cell>} */ #cellOf = new WeakMap();
  #heldUntil = 0;
  #element;
  #onMissing;
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const cell = this.#cellOf.get(target);
      if (!cell) continue;
      cell.near = isIntersecting;
      this.#draw(cell);
    }
  }, { rootMargin: "400px" });

  /** @param {HTMLElement} element @param {() => void} onMissing Called when a card in sight lacks its record. */
  constructor(element, onMissing) {
    this.#element = element;
    this.#onMissing = onMissing;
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
    const held = performance.now() < this.#heldUntil && this.#cells.size > 0 && !items.some((item) => this.#changesHeading(item));
    const shown = held ? items : items.slice(0, MAX_ITEMS);
    if (!held) this.#arrange(shown);
    const byKey = new Map(shown.map((item) => [item.key, item]));
    for (const [key, cell] of this.#cells) {
      cell.item = byKey.get(key) ?? gone(cell.item);
      this.#draw(cell);
    }
    return held && (Math.min(items.length, MAX_ITEMS) !== this.#cells.size || [...this.#cells.keys()].some((key, i) => key !== items[i].key));
  }

  /** The ids of the items that are drawn in full. */
  wanted() {
    return [...this.#cells.values()].flatMap((cell) => (this.#isWhole(cell) && cell.item.id) || []).slice(0, MAX_WHOLE);
  }

  /** A card under the wrong heading would be false, so that ends a hold. @param {Item} item */
  #changesHeading(item) {
    const cell = this.#cells.get(item.key);
    return !!cell && cell.item.heading !== item.heading;
  }

  /** @param {Cell} cell */
  #isWhole(cell) {
    return cell.near || this.#cells.size <= FEW_ITEMS;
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
    const whole = this.#isWhole(cell);
    const body = whole && item.body();
    if (element.className !== item.class) element.className = item.class;
    if (body) patch(element, item.head(), ...body);
    else if (cell.drawn !== item.stamp) patch(element, item.head());
    cell.drawn = body ? undefined : item.stamp;
    if (whole && !body) this.#onMissing();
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

/** Keeps the place of an item that has left while the order is held, with none of its figures. @param {Item} item @returns {Item} */
const gone = ({ key, class: was, heading }) => ({
  key,
  heading,
  class: was.replace(/ (good|idle|overruled|warning|down)$/, " gone"),
  stamp: "gone",
  head: () => h("header", "", h("h3", "", key), h("span", "aside", "Gone")),
  body: () => [],
});

/** @param {Element} link */
const leftOf = (link) => link.closest(".card")?.getBoundingClientRect().left;
