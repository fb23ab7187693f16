// A grid of cards that stays quick when there are thousands, and still while it is being used. Every row
// takes its space, but only the rows in or near sight have elements.

/** @import { Child } from "./dom.js" */
import { arrange } from "./arrange.js";
import { h, patch } from "./dom.js";

/**
 * @typedef {object} Item
 * @property {string} key
 * @property {string} class "heading" takes a row of its own.
 * @property {() => Child} head
 * @property {() => Child[] | undefined} body Undefined if its record has not been sent.
 * @property {string} [id] What to ask the server for, to get that record.
 * @property {string} [heading] The one that it is under.
 *
 * @typedef {{ items: Item[], top: number, height: number }} Row
 */

/** The most items in a grid. Search reaches the rest. */
export const MAX_ITEMS = 2000;
/** A grid this small is drawn whole, so that printing and the browser's own search find all of it. */
const FEW_ITEMS = 48;
/** How far out of sight a row is still drawn. */
const MARGIN_PX = 400;
const HEADING_PX = 28;
/** A pointer or focus that has rested this long was left there, and no longer holds the order. */
const HOLD_MS = 30_000;

/** @param {Item} item */
const isHeading = (item) => item.class === "heading";

export class Grid {
  /** @type {Item[]} */ #items = [];
  /** @type {Row[]} */ #rows = [];
  /** The items that have elements, by key. @type {Map<string, { element: HTMLElement, item: Item }>} */ #drawn = new Map();
  /** The item that last had the focus. It keeps its element, so that the focus can stay or return. */
  #focused = "";
  #heldUntil = 0;
  #element;
  #onMissing;

  /** @param {HTMLElement} element @param {() => void} onMissing Called when a card in sight lacks its record. */
  constructor(element, onMissing) {
    this.#element = element;
    this.#onMissing = onMissing;
    for (const type of ["pointermove", "keyup"]) element.addEventListener(type, () => (this.#heldUntil = performance.now() + HOLD_MS));
    for (const type of ["pointerleave", "focusout"]) element.addEventListener(type, () => this.release());
    element.addEventListener("focusin", () => {
      this.#focused = [...this.#drawn.values()].find(({ element }) => element.contains(document.activeElement))?.item.key ?? "";
    });
    element.addEventListener("keydown", (event) => this.#moveFocus(event));
    addEventListener("scroll", () => this.#draw());
    addEventListener("resize", () => this.#layOut());
  }

  /** Lets the next update change the order. */
  release() {
    this.#heldUntil = 0;
  }

  /** Shows the items, and reports whether their order is being held back. @param {Item[]} items */
  show(items) {
    const wanted = items.slice(0, MAX_ITEMS);
    this.#items = (performance.now() < this.#heldUntil && inOldOrder(items, this.#items)) || wanted;
    this.#layOut();
    return this.#items.length !== wanted.length || this.#items.some((item, i) => item.key !== wanted[i].key);
  }

  /** The ids of the items that are drawn. */
  wanted() {
    return [...this.#drawn.values()].flatMap(({ item }) => item.id ?? []);
  }

  /** Puts the items in rows. The style sheet decides the size of a card. */
  #layOut() {
    const style = getComputedStyle(this.#element);
    const [width, card, gap] = ["--card-width", "--card-height", "row-gap"].map((name) => parseFloat(style.getPropertyValue(name)));
    const columns = Math.floor((this.#element.getBoundingClientRect().width + gap) / (width + gap));
    this.#rows = [];
    for (const item of this.#items) {
      const last = this.#rows.at(-1);
      if (last && last.items.length < columns && !isHeading(last.items[0]) && !isHeading(item)) last.items.push(item);
      else this.#rows.push({ items: [item], top: last ? last.top + last.height + gap : 0, height: isHeading(item) ? HEADING_PX : card });
    }
    this.#element.style.gridTemplateRows = this.#rows.map((row) => `${row.height}px`).join(" ");
    this.#draw();
  }

  #draw() {
    const from = -this.#element.getBoundingClientRect().top - MARGIN_PX;
    const to = from + innerHeight + 2 * MARGIN_PX;
    const before = this.#drawn;
    this.#drawn = new Map();
    this.#rows.forEach(({ items, top, height }, i) => {
      const needed = this.#items.length <= FEW_ITEMS || (top + height > from && top < to) || items.some((item) => item.key === this.#focused);
      for (const item of needed ? items : []) {
        const was = before.get(item.key);
        const element = was?.element ?? document.createElement("div");
        element.style.gridRow = String(i + 1);
        if (item !== was?.item) this.#patch(element, item);
        this.#drawn.set(item.key, { element, item });
      }
    });
    for (const [key, { element }] of before) if (!this.#drawn.has(key)) element.remove();
    arrange(this.#element, Array.from(this.#drawn.values(), ({ element }) => element));
  }

  /** @param {HTMLElement} element @param {Item} item */
  #patch(element, item) {
    const body = item.body();
    if (element.className !== item.class) element.className = item.class;
    patch(element, item.head(), ...(body ?? []));
    if (!body) this.#onMissing();
  }

  /** Arrow keys, Home and End go from card to card. @param {KeyboardEvent} event */
  #moveFocus(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const rows = this.#rows.map((row) => row.items.filter((item) => item.id)).filter((items) => items.length > 0);
    const cards = rows.flat();
    const at = cards.findIndex((item) => item.key === this.#focused);
    if (at < 0) return;
    const row = rows.findIndex((items) => items.includes(cards[at]));
    const inRow = (/** @type {Item[] | undefined} */ items) => items?.[rows[row].indexOf(cards[at])] ?? items?.at(-1);
    const next = {
      ArrowLeft: cards[at - 1], ArrowRight: cards[at + 1], ArrowUp: inRow(rows[row - 1]), ArrowDown: inRow(rows[row + 1]), Home: cards[0], End: cards.at(-1),
    }[event.key];
    if (!next) return;
    event.preventDefault();
    this.#focused = next.key;
    this.#draw();
    const element = this.#drawn.get(next.key)?.element;
    element?.querySelector("a")?.focus({ preventScroll: true });
    element?.scrollIntoView({ block: "nearest" });
  }
}

/**
 * Puts each item in the place of the old one with its key. It gives undefined if there were none, or if that
 * would leave an item under the wrong heading.
 * @param {Item[]} items @param {Item[]} old
 */
function inOldOrder(items, old) {
  const byKey = new Map(items.map((item) => [item.key, item]));
  const kept = old.map((item) => byKey.get(item.key) ?? gone(item));
  return old.length > 0 && kept.every((item, i) => item.heading === old[i].heading) ? kept : undefined;
}

/** Keeps the place of an item that has left while the order is held, with none of its figures. @param {Item} item @returns {Item} */
const gone = ({ key, class: was, heading }) => ({
  key,
  heading,
  class: was.replace(/ (good|idle|overruled|warning|down)$/, " gone"),
  head: () => h("header", "", h("h3", "", key), h("span", "aside", "Gone")),
  body: () => [],
});
