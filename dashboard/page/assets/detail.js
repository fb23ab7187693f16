// All that is known of one command.

/** @import { Controls } from "./controls.js" */
/** @import { Child } from "./dom.js" */
/** @import { Command, Detail, Whole } from "./records.js" */
/** @import { Report } from "./report.js" */
import { tell } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { incidentList } from "./incidents.js";
import { hostsSection, replicasSection } from "./members.js";
import { natsDown } from "./notices.js";
import {
  APPROXIMATE, breakable, closeButton, commandBadge, concurrency, icon, isLimited, link, lostShare, name, percentile, section,
  staleNotice, stat, stateBadge, streams, table, unit,
} from "./parts.js";
import { outcomes } from "./records.js";
import { timeline } from "./timeline.js";

/** @param {string} command @param {Report} report @param {boolean} live @param {number | undefined} cursor @param {Controls} controls */
export function detail(command, report, live, cursor, controls) {
  const whole = report.whole.get(command);
  const c = whole?.command;
  const gone = natsDown(report.overview.targets ?? [])
    ? "It cannot be seen while NATS is down."
    : "There is no such command now. It may have been removed, or evicted for being idle.";
  return h("div", `sheet ${c?.condition.level ?? "idle"}`,
    h("header", "",
      h("h2", { id: "detail-name" }, breakable(command)),
      c && live && commandBadge(c.state, c.condition.level, c),
      closeButton(),
      !live && staleNotice(report.time)),
    whole ? h("div", "body", body(whole, report, cursor, controls)) : h("p", "story", report.asked.open === command ? gone : "Loading…"));
}

/** @param {Whole} whole @param {Report} report @param {number | undefined} cursor @param {Controls} controls @returns {Child[]} */
function body(whole, report, cursor, controls) {
  const { command: c, detail: more } = whole;
  const now = report.time;
  const replicas = report.replicas.get(c.name);
  const asked = report.asked.open === c.name && !report.asked.incident;
  return [
    story(c, report),
    c.timeout_advice && h("p", `notice advice ${c.timeout_advice.problem === "near" ? "warning" : "idle"}`, `${format.capital(c.timeout_advice.text)}.`),
    c.overrides && h("div", "", c.overrides.map((o) => controls.notice(o, now, false))),
    controls.form(whole),
    figures(c),
    c.cut_off && section("What the circuit refuses", h("ul", "names", c.cut_off.map((part) => h("li", "", name(part))))),
    causes(c, now),
    shed(c),
    wouldRefuse(c),
    replicas && replicasSection(replicas),
    c.hosts && hostsSection(c.hosts, asked ? report.hosts : [], report),
    timeline(whole, report, cursor),
    latencies(c),
    asked && report.incidents.related && section("Latest incidents", incidentList(report.incidents.related, now)),
    h("div", "columns", transitions(c, more, now), counts(c)),
    more && settings(c, more),
  ];
}

/** @param {Command} c @param {Report} report */
function story(c, report) {
  const now = report.time;
  const since = c.since ? ` since ${format.clock(c.since, now)} (${format.span(now - c.since)})` : "";
  return h("p", "story",
    c.replica_of && h("span", "", "A replica of ", link(c.replica_of), ". "),
    c.drill && !c.condition.what && h("strong", "", "A drill is running. "),
    c.condition.what
      ? h("span", "", h("strong", "", `It ${c.condition.what}. `), tell(c, report))
      : c.no_circuit ? "It is a server's route, which has no circuit unless a setting asks for one."
      : `${format.words(c.state)}${since}${c.reason ? `: ${c.reason.text}` : ""}.`);
}

/** @param {Command} c */
function figures(c) {
  const rule = c.error_threshold > 0 && `opens at ${c.error_threshold}%${c.min_calls ? ` of ${format.amount(c.min_calls)} or more` : ""}`;
  /** @param {string | false} text */
  const under = (text) => text && h("div", "aside", text);
  return h("dl", "totals",
    stat("Calls lost", lostShare(c), !!c.offered && unit(` of ${format.amount(c.offered)}`), under(`in the last ${format.period(c.window)}`)),
    !c.no_circuit && stat("Errors the circuit sees", c.calls ? format.percent(c.error_percent ?? 0) : format.NONE, !!c.calls && unit(` of ${format.amount(c.calls)}`), under(rule)),
    stat("Rate", format.amount(c.rate), unit("/s"), under(!!c.rate_limit && `limited to ${format.amount(c.rate_limit)}/s`),
      under(!!c.fleet_rate && `has ${format.amount(c.rate_share)}/s of the fleet's ${format.amount(c.fleet_rate)}/s`)),
    stat(isLimited(c) ? "In flight, adaptive" : "In flight", ...concurrency(c),
      under(`peak ${format.amount(c.max_in_flight)}${c.queued ? `, ${format.amount(c.queued)} queued` : ""}`)),
    !!(c.streams || c.max_streams || c.rolling?.broken) && stat("Open streams", ...streams(c), under(`${format.count(c.rolling?.broken)} broke in the last ${format.period(c.window)}`)));
}

/** @param {Command} c @param {number} now */
const causes = ({ causes }, now) => causes && h("section", "causes",
  h("h3", "", "Causes in the last minute"),
  table(["Cause", "Count", "First", "Last"], causes.map(({ text, count, first, last }) => [
    name(text), format.count(count), format.clock(first, now), now - last < 1000 ? "now" : `${format.span(now - last)} ago`,
  ])));

/** @param {Command} c */
const shed = ({ shed = {}, total_shed: total, window }) => total && section("Rejected or shed, by priority",
  table(["Priority", `Last ${format.period(window)}`, "Ever"], ["low", "normal", "high", "critical"].filter((priority) => total[priority])
    .map((priority) => [format.capital(priority), format.count(shed[priority]), format.count(total[priority])])));

/** What a circuit that is forced closed would have done, so that its policy can be judged at no risk. @param {Command} c */
function wouldRefuse({ state, rolling = {}, total = {}, window }) {
  if (state !== "forced_closed" && !total.would_refuse) return undefined;
  /** @param {string} label @param {(refused: number, failed: number) => number} value */
  const row = (label, value) => [label, ...[rolling, total].map((n) => format.count(value(n.would_refuse ?? 0, n.would_refuse_error ?? 0)))];
  return section("What the circuit would have done while forced closed", table(["Calls", `Last ${format.period(window)}`, "Ever"], [
    row("It would have refused", (refused) => refused),
    row("Of those, failed anyway", (_, failed) => failed),
    row("Of those, did not fail", (refused, failed) => Math.max(refused - failed, 0)),
  ]));
}

/** @param {Command} c */
function latencies({ latency, latency_window: window }) {
  const keys = /** @type {const} */ (["min", "mean", "p50", "p75", "p90", "p95", "p99", "max"]);
  return section(window ? `Latency over the last ${format.period(window)}` : "Latency over each host's own window",
    h("dl", "percentiles", keys.map((key) => stat(key, percentile(latency, key)))),
    latency?.approximate && h("p", "aside", `≈ ${APPROXIMATE}`));
}

/** @param {Command} c @param {Detail | undefined} more @param {number} now */
function transitions({ probes = {} }, more, now) {
  const recent = more?.transitions?.toReversed() ?? [];
  const results = Object.entries(probes).map(([result, n]) => `${format.count(n)} ${result}`);
  const rows = recent.map((t) => h("li", "",
    h("time", "", format.clock(t.time, now)),
    stateBadge(t.to),
    h("span", "", t.reason?.text, t.causes && ` (${t.causes[0].text})`, t.cut_off && h("div", "aside", `for ${t.cut_off.join(", ")}`), t.host && h("div", "aside", t.host))));
  return section("Recent transitions",
    rows.length > 0 ? h("ol", "transitions", rows) : h("p", "aside", "None yet."),
    results.length > 0 && h("p", "aside", `Probes so far: ${results.join(", ")}.`));
}

/** The kinds whose names do not explain themselves. @type {Partial<Record<string, string>>} */
const kindLabels = {
  limited: "Over the rate limit",
  local: "Our own process's fault",
  overrun: "Ran past its timeout",
  began: "Stream began",
  broken: "Stream broke",
  late: "Answered after it was counted as a timeout",
  stale: "Stale answer",
  resent: "Sent again on a new connection",
  injected: "Injected by a drill",
  would_refuse: "Would be refused",
  would_refuse_error: "Would be refused, and failed",
};

/** Every outcome, and whatever else has happened. @param {Command} c */
function counts({ rolling = {}, total = {}, window, estimated }) {
  const kinds = new Set([...outcomes, ...Object.keys(total), ...Object.keys(rolling)]);
  return section("Counts",
    table(["Event", `Last ${format.period(window)}`, "Ever"], [...kinds].map((kind) => [
      h("span", outcomes.includes(kind) ? `swatch ${kind}` : "", kindLabels[kind] ?? format.words(kind)),
      format.count(rolling[kind]),
      (estimated && total[kind] ? "≈" : "") + format.count(total[kind]),
    ])),
    estimated && h("p", "aside", "≈ Estimated: Hystrix hosts send only rolling counts."));
}

/** The settings that a Hystrix host reports. It has none of the others, which the feed gives at their defaults. */
const hystrixSettings = [
  "group", "mode", "timeout", "isolation", "max_concurrent", "bulkhead", "max_fallbacks", "window", "min_calls", "error_percent", "sleep", "cache",
];

/** @param {Command} c @param {Detail} more */
function settings(c, more) {
  const shown = Object.entries(more.settings).filter(([key]) => !(c.estimated || c.latency?.approximate) || hystrixSettings.includes(key));
  const overridden = new Set(c.overrides?.flatMap((o) => Object.keys(o.settings)));
  return section("Settings in force", h("dl", "settings", shown.map(([key, value]) =>
    stat(key, overridden.has(key) ? h("b", { class: "overruled", title: "Overridden" }, icon("overruled"), String(value)) : h("span", value === "off" ? "aside" : "", String(value))))));
}
