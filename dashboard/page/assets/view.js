// What the user has chosen to see. It lives in the URL, so that a view can be shared.

import { groupings, orders } from "./order.js";

const defaults = { cluster: "", search: "", sort: "worst", group: "none", command: "", incident: "", incidents: "" };
/** @typedef {typeof defaults} View */

/** The cluster is in the query, as on the feeds. The rest is in the fragment. */
const fragmentKeys = /** @type {const} */ (["search", "sort", "group", "command", "incident", "incidents"]);

/** An order or grouping that does not exist gives the default. @returns {View} */
export function currentView() {
  const view = { ...defaults, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  view.cluster = new URLSearchParams(location.search).get("cluster") ?? "";
  if (!Object.hasOwn(orders, view.sort)) view.sort = defaults.sort;
  if (!Object.hasOwn(groupings, view.group)) view.group = defaults.group;
  return view;
}

/** @param {View} view */
export function urlOf(view) {
  const url = new URL(location.href);
  if (view.cluster) url.searchParams.set("cluster", view.cluster);
  else url.searchParams.delete("cluster");
  url.hash = String(new URLSearchParams(fragmentKeys.filter((key) => view[key] !== defaults[key]).map((key) => [key, view[key]])));
  return url;
}

/** The link to a command's detail. @param {string} command */
export const linkTo = (command) => `#${new URLSearchParams({ command })}`;

/** @param {string} incident Its id. */
export const linkToIncident = (incident) => `#${new URLSearchParams({ incident })}`;

/** The detail that a link leads to, if it is one of those. @param {HTMLAnchorElement} link */
export function detailOf(link) {
  const target = new URLSearchParams(link.hash.slice(1));
  const [command, incident] = [target.get("command") ?? "", target.get("incident") ?? ""];
  return command || incident ? { command, incident } : undefined;
}

/** Tells the detail that a view has open from any other. It is empty if there is none. @param {View} view */
export const detailKey = (view) => (view.incident ? linkToIncident(view.incident) : view.command);
