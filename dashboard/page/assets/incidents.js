// The record of incidents: a timeline of several, and the story of one.

/** @import { Child } from "./dom.js" */
/** @import { Incident, Level } from "./records.js" */
/** @import { Report } from "./report.js" */
import { h } from "./dom.js";
import * as format from "./format.js";
import { badge, breakable, clipped, closeButton, dotted, icon, link, name, section, staleNotice, stat, unit } from "./parts.js";
import { linkToIncident } from "./view.js";

/** How bad it was. @param {Incident} i @returns {Level} */
function levelOf(i) {
  if (i.minor) return "idle";
  return !i.replica_of && i.lost >= 3 && 2 * i.lost >= i.offered ? "down" : "warning";
}

/** @param {Incident} i @param {number} now */
const lengthOf = (i, now) => format.span(Math.max((i.end || now) - i.start, 1000)) + (i.end ? "" : " so far");

/** What an incident cost. A replica's calls may have been saved by another. @param {Incident} i */
export const costOf = (i) => (i.lost ? `${format.plural(i.lost, i.replica_of ? "attempt" : "call")} lost` : "no call lost");

/** @param {Incident} i */
export const causeOf = (i) => (i.drill ? `drill: ${i.cause}` : i.cause);

/** What a search looks at. @param {Incident} i */
export const textsOfIncident = (i) => [i.command, causeOf(i), ...(i.operations ?? []), ...(i.replicas ?? []), ...(i.hosts ?? [])];

/**
 * A row for each incident, with bars on one axis of time, so that it shows which began first.
 * @param {Incident[]} incidents @param {number} now @param {Incident} [chosen] Times are then given from its start.
 */
export function incidentList(incidents, now, chosen) {
  const from = Math.min(...incidents.map((i) => i.start));
  const to = Math.max(from + 1000, ...incidents.map((i) => i.end || now));
  /** @param {number} time */
  const along = (time) => (99 * (time - from)) / (to - from);
  return h("div", "incidents",
    h("ol", "", incidents.map((i) => h("li", `${levelOf(i)}${i.id === chosen?.id ? " chosen" : ""}`,
      h("a", { href: linkToIncident(i.id) }, icon(levelOf(i)), clipped(i.command)),
      h("time", "", chosen && i.id !== chosen.id ? offset(i.start - chosen.start) : format.clock(i.start, now)),
      h("svg", { class: "extent", "aria-hidden": "true" },
        h("rect", { class: "track", y: 4, width: "100%", height: 2 }),
        h("rect", { x: `${along(i.start).toFixed(2)}%`, width: `${(along(i.end || now) - along(i.start) + 1).toFixed(2)}%`, height: 10, rx: 2 })),
      h("span", "length", lengthOf(i, now)),
      h("span", "cost", format.capital(costOf(i))),
      h("span", { class: "cause", title: causeOf(i) }, name(dotted(causeOf(i), i.operations?.join(", "))))))),
    h("p", { class: "axis", "aria-hidden": "true" }, h("span", "", h("span", "", format.clock(from, now)), h("span", "", to === now ? "now" : format.clock(to, now)))));
}

/** @param {number} ms */
function offset(ms) {
  const size = Math.abs(ms) < 10_000 ? format.latency(Math.abs(ms) / 1000) : format.span(Math.abs(ms));
  return `${size} ${ms < 0 ? "earlier" : "later"}`;
}

/** The sheet of the chosen incident. @param {string} id @param {Report} report @param {boolean} live */
export function incidentDetail(id, report, live) {
  const { chosen, related = [] } = report.incidents;
  const i = report.asked.incident === id ? chosen : undefined;
  const absent = report.asked.incident === id ? "There is no such incident. They are kept for a day, and not past a restart." : "Loading…";
  return h("div", `sheet ${i ? levelOf(i) : "idle"}`,
    h("header", "",
      h("h2", { id: "detail-name" }, i ? ["Incident of ", ...breakable(i.command)] : "Incident"),
      i && live && (i.end ? badge("good", "idle", "Over") : badge(levelOf(i), levelOf(i), "Ongoing")),
      closeButton(),
      !live && staleNotice(report.time)),
    i ? h("div", "body", body(i, related, report)) : h("p", "story", absent));
}

/** @param {Incident} i @param {Incident[]} related @param {Report} report @returns {Child[]} */
function body(i, related, report) {
  const now = report.time;
  const when = i.end ? `From ${format.clock(i.start, now)} to ${format.clock(i.end, now)}` : `Since ${format.clock(i.start, now)}`;
  const unnamed = (i.host_count ?? 0) - (i.hosts?.length ?? 0);
  return [
    h("p", "story",
      i.drill && h("strong", "", "This was a drill. "),
      `${when}, `, link(i.command),
      i.lost ? ` lost ${format.count(i.lost)} of ${format.plural(i.offered, i.replica_of ? "attempt" : "call")} (` : " was in trouble, but lost no call (",
      name(i.cause), ").",
      i.replica_of && h("span", "", " It is a replica of ", link(i.replica_of), ", whose own incidents say what callers lost.")),
    h("dl", "totals",
      stat("Lost", format.count(i.lost), unit(` of ${format.count(i.offered)}`)),
      stat("Answered by fallbacks", format.count(i.fallbacks)),
      stat("Lasted", lengthOf(i, now)),
      stat("Circuit trips", format.count(i.trips))),
    names("Operations that failed", i.operations?.map(name)),
    names("Replicas in trouble", i.replicas?.map(link)),
    names("Hosts", i.hosts && [...i.hosts.map((host) => name(report.briefly(host))), ...(unnamed > 0 ? [`and ${format.count(unnamed)} more`] : [])]),
    events(i, report),
    related.length > 1 && section("At about the same time", incidentList(related, now, i)),
  ];
}

/** @param {string} title @param {Child[] | undefined} list */
const names = (title, list) => list && section(title, h("ul", "names", list.map((item) => h("li", "", item))));

/** The first error of each cause, and what the circuit and the operators did, in order. @param {Incident} i @param {Report} report */
function events({ causes = [], actions = [] }, report) {
  const now = report.time;
  const all = [
    ...causes.map((c) => ({ time: c.first, text: c.text, more: `${format.plural(c.count, "time")}, until ${format.clock(c.last, now)}` })),
    ...actions.map((a) => ({ time: a.time, text: a.text, more: a.host && `on ${report.briefly(a.host)}` })),
  ].sort((a, b) => a.time - b.time);
  return all.length > 0 && section("What happened", h("ol", "events", all.map(({ time, text, more }) =>
    h("li", "", h("time", "", format.clock(time, now)), h("span", "", name(format.capital(text)), more && h("span", "aside", ` ${more}`))))));
}
