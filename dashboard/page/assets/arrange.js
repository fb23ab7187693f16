// Reorders an element's children with the fewest moves, since each move costs a fresh layout of what moved.

/**
 * Makes the parent's children these, which must include all that it has. The one that holds the focus
 * is never moved, as that would blur it.
 * @param {Element} parent @param {Element[]} wanted
 */
export function arrange(parent, wanted) {
  const places = new Map(Array.from(parent.children, (child, i) => [child, i]));
  const placeOf = (/** @type {Element} */ element) => places.get(element) ?? -1;
  const focus = wanted.findIndex((element) => element.contains(document.activeElement));
  const mayStay = wanted.filter((element, i) =>
    places.has(element) && (focus < 0 || i < focus === placeOf(element) < placeOf(wanted[focus])));
  const staying = longestRise(mayStay, placeOf);

  /** @type {Element | null} */
  let next = null;
  for (const element of wanted.toReversed()) {
    if (!staying.has(element)) parent.insertBefore(element, next);
    next = element;
  }
}

/** The most items that are in order of value already. @template T @param {T[]} items @param {(item: T) => number} valueOf */
function longestRise(items, valueOf) {
  /** @typedef {{ item: T, previous?: Run }} Run */
  /** For each length, the run that ends lowest. @type {Run[]} */
  const runs = [];
  for (const item of items) {
    let low = 0;
    for (let high = runs.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (valueOf(runs[middle].item) < valueOf(item)) low = middle + 1;
      else high = middle;
    }
    runs[low] = { item, previous: runs[low - 1] };
  }
  /** @type {Set<T>} */
  const longest = new Set();
  for (let run = runs.at(-1); run; run = run.previous) longest.add(run.item);
  return longest;
}
