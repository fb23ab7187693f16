// Views are functions that describe elements, and patch makes the document match. Strings only ever
// become text or attribute values, so a name cannot become markup. Nodes are changed in place, so
// focus, selection and scroll position survive an update.

/**
 * @typedef {Record<string, string | number | undefined>} Attributes
 * @typedef {{ tag: string, attributes: Attributes, children: (View | string)[] }} View
 * @typedef {View | string | false | undefined} Child
 */

const svgTags = new Set(["svg", "path", "rect"]);

/** What each element was last patched to be. @type {WeakMap<Node, View>} */
const views = new WeakMap();

/**
 * Describes an element. A string in place of the attributes is its class.
 * @param {string} tag
 * @param {Attributes | string} [attributes]
 * @param {(Child | Child[])[]} children
 * @returns {View}
 */
export function h(tag, attributes = {}, ...children) {
  return {
    tag,
    attributes: typeof attributes === "string" ? { class: attributes || undefined } : attributes,
    children: children.flat().map((child) => child || ""), // an absent child keeps its place, and so its siblings theirs
  };
}

/** @param {Element} parent @param {Child[]} children */
export function patch(parent, ...children) {
  let node = parent.firstChild;
  for (const child of children) {
    const next = node?.nextSibling ?? null;
    const patched = child && typeof child === "object" ? patchElement(node, child) : patchText(node, child || "");
    if (!node) parent.append(patched);
    else if (patched !== node) node.replaceWith(patched);
    node = next;
  }
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {Node | null} node @param {string} text */
function patchText(node, text) {
  if (!(node instanceof Text)) return new Text(text);
  if (node.data !== text) node.data = text;
  return node;
}

/** @param {Node | null} node @param {View} view */
function patchElement(node, view) {
  const element = node instanceof Element && node.localName === view.tag ? node : create(view.tag);
  const before = views.get(element)?.attributes ?? {};
  for (const name in before) {
    if (view.attributes[name] === undefined) element.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(view.attributes)) {
    if (value !== undefined && value !== before[name]) element.setAttribute(name, String(value));
  }
  views.set(element, view);
  patch(element, ...view.children);
  return element;
}

/** @param {string} tag */
function create(tag) {
  return svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/**
 * Finds one of index.html's elements.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}
