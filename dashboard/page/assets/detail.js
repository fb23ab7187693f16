// All that is known of one command.

/** @import { Child } from "./dom.js" */
/** @import { Report } from "./feed.js" */
/** @import { Command, Detail, Hosts, State } from "./records.js" */
import { levelOf, oddity, storyOf } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { APPROXIMATE, commandBadge, concurrency, errorShare, icon, isLimited, name, percentile, stat, stateBadge, unit } from "./parts.js";
import { outcomes } from "./records.js";
import { tell } from "./summary.js";
import { timeline } from "./timeline.js";

/** @param {string} commandName @param {Report} report @param {boolean} live @param {number | undefined} pointer */
export function detail(commandName, report, live, pointer) {
  const c = report.command.get(commandName);
  const more = report.detail.get(commandName);
  return h("div", `sheet ${c ? levelOf(c) : "idle"}`,
    h("header", "",
      h("h2", { id: "detail-name" }, commandName),
      c && commandBadge(c),
      h("button", { type: "button", class: "icon-button", "aria-label": "Close", "data-close": "" }, icon("dismiss"))),
    !live && h("p", "notice warning", icon("warning"), `Disconnected. This is from ${format.clock(report.tick.time, Date.now())}.`),
    c ? [
      story(c, report),
      figures(c),
      c.hosts && (report.tick.hosts ?? 0) > 1 && hosts(c.hosts),
      timeline(c, report, pointer),
      latencies(c),
      h("div", "columns", transitions(c, more, report.tick.time), counts(c)),
      more && settings(c, more),
    ] : h("p", "story", "There is no such command now. It may have been removed, or evicted for being idle."));
}

/** @param {string} title @param {Child[]} content */
const section = (title, ...content) => h("section", "", h("h3", "", title), content);

/** @param {string[]} headings @param {Child[][]} rows */
const table = (headings, rows) => h("table", "",
  h("thead", "", h("tr", "", headings.map((heading) => h("th", { scope: "col" }, heading)))),
  h("tbody", "", rows.map(([first, ...rest]) => h("tr", "", h("th", { scope: "row" }, first), rest.map((cell) => h("td", "", cell))))));

/** @param {Command} c @param {Report} report */
function story(c, report) {
  const now = report.tick.time;
  const trouble = storyOf(c, report);
  if (trouble) return h("p", "story", tell(c, trouble, now));
  const since = c.since ? ` since ${format.clock(c.since, now)} (${format.span(now - c.since)})` : "";
  return h("p", "story", `${format.words(c.state)}${since}${c.reason ? `: ${c.reason.text}` : ""}.`);
}

/** @param {Command} c */
function figures(c) {
  return h("dl", "totals",
    stat("Rate", format.amount(c.rate), unit("/s")),
    stat("Errors", errorShare(c), !!c.calls && unit(` of ${format.amount(c.calls)}`)),
    stat(isLimited(c) ? "In flight, adaptive" : "In flight", ...concurrency(c)),
    stat("Peak in flight", format.amount(c.max_in_flight), !!c.queued && unit(` ${format.amount(c.queued)} queued`)));
}

/** @param {Hosts} hosts */
function hosts({ reporting, states, odd }) {
  const present = /** @type {[State, number][]} */ (Object.entries(states));
  return section(format.plural(reporting, "host"),
    h("p", "badges", present.map(([state, n]) => stateBadge(state, `${format.count(n)} ${format.words(state).toLowerCase()}`))),
    odd?.length
      ? table(["Odd host out", "Calls", "Errors", "p50", "p99"], odd.map((o) => [
        h("span", "", h("b", "", name(o.host)), ` ${oddity(o)}`),
        format.count(o.calls), format.percent(o.error_percent), format.latency(o.p50), format.latency(o.p99),
      ]))
      : h("p", "aside", "No host stands out from the rest."));
}

/** @param {Command} c */
function latencies({ latency }) {
  const keys = /** @type {const} */ (["min", "mean", "p50", "p75", "p90", "p95", "p99", "max"]);
  return section("Latency percentiles",
    h("dl", "percentiles", keys.map((key) => stat(key, percentile(latency, key)))),
    latency?.approximate && h("p", "aside", `≈ ${APPROXIMATE}`));
}

/** @param {Command} c @param {Detail | undefined} more @param {number} now */
function transitions(c, more, now) {
  const probes = Object.entries(c.probes ?? {}).map(([result, n]) => `${format.count(n)} ${result}`);
  return section("Recent transitions",
    more?.transitions
      ? h("ol", "transitions", more.transitions.toReversed().map((t) => h("li", "",
        h("time", "", format.clock(t.time, now)), stateBadge(t.to), h("span", "", t.reason?.text, t.host && h("div", "aside", t.host)))))
      : h("p", "aside", "None yet."),
    probes.length > 0 && h("p", "aside", `Probes so far: ${probes.join(", ")}.`));
}

/** Every outcome, and whatever else has happened. @param {Command} c */
function counts({ rolling = {}, total = {}, window }) {
  const kinds = new Set([...outcomes, ...Object.keys(total), ...Object.keys(rolling)]);
  return section("Counts", table(["Event", `Last ${format.latency(window)}`, "Ever"], [...kinds].map((kind) => [
    h("span", outcomes.includes(kind) ? `swatch ${kind}` : "", format.words(kind)), format.count(rolling[kind]), format.count(total[kind]),
  ])));
}

/** The settings that a Hystrix host reports. It has none of the others, which the feed gives at their defaults. */
const hystrixSettings = [
  "group", "mode", "timeout", "isolation", "max_concurrent", "bulkhead", "max_fallbacks", "window", "min_calls", "error_percent", "sleep", "cache",
];

/** @param {Command} c @param {Detail} more */
function settings(c, more) {
  const shown = Object.entries(more.settings).filter(([key]) => !c.latency?.approximate || hystrixSettings.includes(key));
  return section("Settings in force",
    h("dl", "settings", shown.map(([key, value]) => stat(key, h("span", value === "off" ? "aside" : "", String(value))))));
}
