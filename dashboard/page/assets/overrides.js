// How overrides look: one in force, the list of all, and the form that sets one.

/** @import { Child } from "./dom.js" */
/** @import { Override, Whole } from "./records.js" */
import { h } from "./dom.js";
import * as format from "./format.js";
import { closeButton, dotted, icon, link, name } from "./parts.js";

/** What the form can do: the label of each action's button, and what it means for callers. */
const actions = {
  forced_open: ["Force open", "Every call is refused at once, and gets its fallback if it has one."],
  forced_closed: ["Force closed", "Every call is let through. The page shows what the circuit would have refused."],
  setting: ["Change a setting", "Write the value as in a config file, such as 2s, 50 or off."],
};
/** @typedef {keyof typeof actions} Action */

/** An override's settings in words: "forced open, timeout 2s". @param {Override} o */
export const describe = (o) =>
  Object.entries(o.settings).map(([key, value]) => (key === "mode" && value !== "auto" ? format.words(value).toLowerCase() : `${key} ${value}`)).join(", ");

/** @param {Override} o @param {number} now */
export function remaining(o, now) {
  if (!o.expires) return "no expiry";
  const ms = o.expires - now;
  return `${format.span(ms < 120_000 ? ms : ms + 30_000)} left`; // the nearest minute, so that a new 10m does not read as 9
}

/** Tells an override from the others of its kind. @param {Override} o */
export const idOf = (o) => JSON.stringify([o.command, o.settings, !!o.fleet, o.host]);

/**
 * @param {Override & { unseen?: boolean }} o It is unseen if only the fleet's store has it.
 * @param {number} now @param {string | false} lift The label of its button, if it has one. @param {boolean} named
 */
export function overrideNotice(o, now, lift, named) {
  const where = o.host ? `on ${o.host}` : o.fleet && "for the whole fleet";
  const doubt = o.unmatched ? "no command has this name" : o.unseen && "no host in this view obeys it";
  return h("p", "notice override overruled", icon("overruled"),
    h("span", "",
      h("strong", "", named ? [o.unmatched || o.unseen ? name(o.command) : link(o.command), ": "] : "Overridden: ", name(describe(o))),
      o.note && h("span", "", " ", h("q", "", name(o.note))), " ",
      h("span", "aside", dotted(remaining(o, now), where, doubt))),
    lift && h("button", { type: "button", class: "button", "data-lift": o.command, "data-override": idOf(o), "aria-busy": String(lift === "Lifting…") }, lift));
}

/** @param {Child[]} rows @param {boolean} whole Whether the server has listed all that it has. @param {string} error */
export const overrideList = (rows, whole, error) => h("div", "panel",
  h("header", "", h("h2", { id: "overrides-title" }, "Overrides"), closeButton()),
  error && h("p", { class: "problem down", role: "alert" }, error),
  rows,
  rows.length === 0 && !error && h("p", "aside", whole ? "There are none. To set one, choose a command's tile." : "None is in this view. Listing the rest needs the token."));

/** @param {string} label @param {Child[]} inputs */
const field = (label, ...inputs) => h("label", `field ${label.toLowerCase()}`, h("span", "", label), inputs);

/**
 * The buttons of a command's detail, and the form of the action that has been chosen.
 * @param {Whole} whole
 * @param {{ action?: Action, busy: boolean, error: string, fleet: boolean }} state
 */
export function overrideForm({ command: c, detail }, { action, busy, error, fleet }) {
  const keys = Object.entries(detail?.settings ?? {}).flatMap(([key, value]) => (value === "custom" ? [] : key));
  const unready = detail ? "" : "setting"; // a fleet that has just started may not have heard the settings yet
  return h("div", "controls",
    h("div", "actions", Object.entries(actions).map(([key, [label]]) =>
      h("button", { type: "button", class: "button", "data-action": key, "aria-pressed": String(key === action), disabled: key === unready ? "" : undefined }, label))),
    action && h("form", { "data-command": c.name, autocomplete: "off" },
      h("p", "aside", actions[action][1], fleet ? " It applies to every instance on NATS, in all clusters." : " It also ends if the process restarts."),
      action === "setting" && h("div", "pair",
        field("Setting", h("select", { name: "key" }, keys.map((key) => h("option", { value: key, selected: key === "timeout" ? "" : undefined }, key)))),
        field("Value", h("input", { name: "value", required: "", spellcheck: "false" }))),
      field("For", h("input", { name: "for", value: "10m", placeholder: "no limit", spellcheck: "false", title: "Such as 90s, 10 min or 1d. Empty means until it is lifted." })),
      field("Note", h("input", { name: "note", maxlength: 200, placeholder: "optional" })),
      h("button", { type: "submit", class: "button primary", "aria-busy": String(busy) }, action === "setting" ? "Apply" : actions[action][0])),
    error && h("p", { class: "problem down", role: "alert" }, error));
}
