// The small pieces that several views share.

/** @import { Child } from "./dom.js" */
/** @import { Command, Distribution, Level, State } from "./records.js" */
import { isPartlyOpen, isTrouble, stateLevels } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { linkTo } from "./view.js";

const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const tick = `${ring}M5.4 8.2l1.8 1.8l3.4-3.8`;
const stop = "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM5.9 5.9l4.2 4.2m0-4.2l-4.2 4.2";
const lock = "M3.5 7.25h9v6.5h-9zM5.5 7.25V4.8a2.5 2.5 0 0 1 5 0v2.45";

/** Each state and level has a shape of its own, so that none is told by colour alone. */
const shapes = {
  closed: tick, good: tick, idle: `${ring}M5.5 8h5`,
  open: stop, down: stop, half_open: `${ring}M8 1.75v12.5M8 5l4-1.5M8 8.5l5.7-2.2M8 12l6-2.4`,
  forced_open: lock, forced_closed: lock, overruled: lock, disabled: `${ring}M3.6 12.4l8.8-8.8`,
  warning: "M8 2l6.5 11.5h-13zM8 6.6v3M8 11.5v.1",
  theme: "M13.5 9.6A6 6 0 0 1 6.4 2.5a6 6 0 1 0 7.1 7.1z",
  dismiss: "M4 4l8 8m0-8l-8 8",
};

/** @param {keyof typeof shapes} name */
export const icon = (name) => h("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: shapes[name] }));

/** @param {keyof typeof shapes} shape @param {Level} level @param {string} text */
export const badge = (shape, level, text) => h("span", `badge ${level}`, icon(shape), text);

/** @param {State} state */
export const stateBadge = (state, text = format.words(state)) => badge(state, stateLevels[state], text);

/**
 * A command's state, and in a fleet how many hosts are refusing calls. A closed circuit is no good news while
 * calls are being lost, so it is then grey.
 * @param {State} state @param {Level} level @param {Command} [c]
 */
export function commandBadge(state, level, c) {
  const hosts = c?.hosts;
  if (c?.no_circuit) return badge("idle", "idle", "No circuit");
  if (c && isPartlyOpen(c)) return badge(state, level, "Partly open");
  if (state === "closed" && isTrouble(level)) return badge("idle", "idle", "Closed");
  return stateBadge(state, hosts?.open && hosts.reporting > 1 ? `${hosts.open} of ${hosts.reporting} open` : undefined);
}

export const closeButton = () => h("button", { type: "button", class: "icon-button", "aria-label": "Close", "data-close": "" }, icon("dismiss"));

/** @param {number} time Of the last that was heard. */
export const staleNotice = (time) => h("p", "notice warning", icon("warning"), `Disconnected. This is from ${format.clock(time, Date.now())}.`);

/** Text from outside, kept from reordering the words around it. @param {string} text */
export const name = (text) => h("bdi", "", text);

/** Splits off at most so many characters from the end, at a slash or a dot if it can. @param {string} text @param {number} most */
function headAndTail(text, most) {
  const letters = [...text];
  const start = letters.length - most;
  const cut = letters.findIndex((letter, i) => i >= start && i < start + most / 2 && "/.:@-".includes(letter));
  return [letters.slice(0, Math.max(cut, start)), letters.slice(Math.max(cut, start))].map((part) => h("span", "", part.join("")));
}

/** A name that loses its middle where it does not fit, since names often differ only at the end. @param {string} text */
export const clipped = (text) => ([...text].length <= 24 ? name(text) : h("bdi", { class: "clipped", title: text }, headAndTail(text, 14)));

/** Lets a line break before the slashes and dots of a path or a host's name. @param {string} text */
export const breakable = (text) => text.split(/(?=[/.#@])/).flatMap((piece, i) => (i > 0 ? [h("wbr"), piece] : piece));

/** A card's title. A long one gets smaller type and two lines, and a longer one loses its middle. @param {string} text @param {string} [href] */
export function title(text, href) {
  const { length } = [...text];
  return h("h3", length > 36 ? "long cut" : length > 20 ? "long" : "",
    h(href ? "a" : "span", { href, title: text }, length > 36 ? headAndTail(text, 21) : breakable(text)));
}

/** A link to a command's detail. @param {string} command */
export const link = (command) => h("a", { href: linkTo(command) }, clipped(command));

/** @param {string} title @param {(Child | Child[])[]} content */
export const section = (title, ...content) => h("section", "", h("h3", "", title), ...content);

/** The first cell of each row is its heading. @param {string[]} headings @param {Child[][]} rows */
export const table = (headings, rows) => h("table", "",
  h("thead", "", h("tr", "", headings.map((heading) => h("th", { scope: "col" }, heading)))),
  h("tbody", "", rows.map(([first, ...rest]) => h("tr", "", h("th", { scope: "row" }, first), rest.map((cell) => h("td", "", cell))))));

/** A term and its value, for a dl. @param {string} term @param {Child[]} value */
export const stat = (term, ...value) => h("div", "stat", h("dt", "", term), h("dd", "", value));

/** @param {string} text */
export const unit = (text) => h("small", "", text);

/** A bar, and a mark on it, both as shares from 0 to 1. @param {number} share @param {number} [mark] */
export function meter(share, mark) {
  /** @param {number} n */
  const along = (n) => `${(100 * Math.min(Math.max(n || 0, 0), 1)).toFixed(1)}%`;
  return h("svg", { class: "meter", "aria-hidden": "true" },
    h("rect", { class: "track", y: 3, width: "100%", height: 4, rx: 2 }),
    h("rect", { class: "fill", y: 3, width: along(share), height: 4, rx: 2 }),
    mark !== undefined && h("rect", { class: "mark", x: along(mark), width: 1.5, height: 10 }));
}

/** @param {Command} c */
export const lostShare = (c) => (c.offered ? format.percent(c.lost_percent ?? 0) : format.NONE);

/** Whether the adaptive limit is the one that binds. @param {Command} c */
export const isLimited = (c) => !!c.limit && (c.max_concurrent < 0 || c.limit < c.max_concurrent);

/** @param {Command} c */
export const concurrency = (c) => [format.amount(c.in_flight), unit(`/${format.limit(isLimited(c) ? c.limit ?? 0 : c.max_concurrent)}`)];

/** @param {Command} c */
export const streams = (c) => [format.amount(c.streams), !!c.max_streams && unit(`/${format.amount(c.max_streams)}`)];

export const APPROXIMATE = "Approximate: Hystrix hosts send no histograms, so their percentiles are weighted by traffic.";

/** @param {Distribution | undefined} latency @param {Exclude<keyof Distribution, "approximate">} key */
export function percentile(latency, key) {
  const text = format.latency(latency?.[key]);
  return latency?.approximate ? h("span", { title: APPROXIMATE }, `≈${text}`) : text;
}

/** Joins the phrases that there are with dots. @param {(string | false | undefined)[]} phrases */
export const dotted = (...phrases) => phrases.filter(Boolean).join(" · ");
