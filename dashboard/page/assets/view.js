// What the user has chosen to see. It lives in the URL's fragment, so that a view can be shared.

const defaults = { search: "", sort: "worst", group: "none", command: "" };
/** @typedef {typeof defaults} View */

/** @returns {View} */
export const currentView = () => ({ ...defaults, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

/** @param {View} view */
export function urlOf(view) {
  const keys = /** @type {(keyof View)[]} */ (Object.keys(defaults));
  const fragment = new URLSearchParams(keys.filter((key) => view[key] !== defaults[key]).map((key) => [key, view[key]]));
  return fragment.size > 0 ? `#${fragment}` : location.pathname + location.search;
}

/** The link to a command's detail. @param {string} command */
export const linkTo = (command) => urlOf({ ...defaults, command });

/** The command that a link leads to, if it is one of linkTo's. @param {HTMLAnchorElement} link */
export const commandOf = (link) => new URLSearchParams(link.hash.slice(1)).get("command");
