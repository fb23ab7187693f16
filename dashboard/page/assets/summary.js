// The top of the page: what is in trouble, since when and why.

/** @import { Child } from "./dom.js" */
/** @import { Command, Level, Target } from "./records.js" */
/** @import { Report } from "./report.js" */
import { culpritOf, isLost, isRefusing, isTrouble, tell } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { causeOf, costOf } from "./incidents.js";
import { natsDown } from "./notices.js";
import { clipped, dotted, icon, link, name, stat, unit } from "./parts.js";
import { linkToIncident } from "./view.js";

/** @typedef {{ level: Level, title: string, headline?: Child[], lines: Child[][] }} Verdict */

/** A host that has stopped reporting may be the one in trouble, so it is never good news. @param {Report} report @returns {Verdict} */
export function verdictOn(report) {
  const { rows, worst = [], targets = [] } = report.overview;
  const troubled = worst.flatMap((name) => report.whole.get(name)?.command ?? []);
  const lost = targets.filter(isLost);
  const failing = lost.find((t) => t.failing);
  if (failing && troubled[0]?.condition.level !== "down") return lostTarget(failing, "down", report, troubled);
  if (troubled.length > 0) return commandInTrouble(troubled, report);
  const nats = natsDown(targets);
  if (nats) {
    const advice = "The instances that report through it cannot be seen. They go on guarding their calls.";
    return { level: "warning", title: "NATS is down", lines: [[sinceOf(nats, report), ": ", name(nats.error ?? ""), "."], [advice]] };
  }
  if (lost.length > 0 && rows.length === 0 && !targets.some((t) => t.state === "up" && t.cluster)) {
    const [t] = lost;
    const advice = "Check that it is running, that this is its admin address or its feed, and that it listens on more than loopback if it is on another machine.";
    return { level: "down", title: "No target can be reached", lines: [[name(t.name), t.error && `: ${format.lastClause(t.error)}`, ". ", advice]] };
  }
  if (lost.length > 0) return lostTarget(lost[0], "warning", report, []);
  if (rows.length > 0) return allWell(report);
  return { level: "idle", title: "No commands yet", lines: [whyEmpty(report)] };
}

/** @param {Report} report @returns {Child[]} */
function whyEmpty({ overview: { fleet, hosts, targets = [] } }) {
  const address = targets.find((t) => t.address)?.address;
  if (!fleet) return ["Connected. Commands appear here as soon as they are defined."];
  if (hosts || !address) return ["No host has reported a command."];
  return ["No instance has reported through ", name(address), ". Start each with --nats and that address, or call natsfleet.Join, and check that it may publish there."];
}

/** @param {Target} t @param {Report} report */
const sinceOf = (t, report) => `Since ${format.clock(t.since, report.time)} (${format.span(report.time - t.since)})`;

/** @param {Command[]} troubled @param {Report} report @returns {Verdict} */
function commandInTrouble([worst, ...others], report) {
  const { level, what, problem } = worst.condition;
  const host = report.overview.hosts !== 1 && culpritOf(worst);
  const prefix = worst.replica_of ? "Replica " : problem?.endsWith("open") && "Circuit ";
  const rest = report.overview.rows.filter((row) => isTrouble(row.level)).length - 1;
  return {
    level,
    title: `${worst.name} ${what}`,
    headline: [prefix, link(worst.name), ` ${what}`],
    lines: [
      [tell(worst, report)],
      [host && h("span", "", worst.hosts?.reporting === 1 ? "On " : "Worst on ", clipped(report.briefly(host)), ". "), ...alsoInTrouble(others, rest, report)],
    ],
  };
}

/** @param {Target} t @param {Level} level @param {Report} report @param {Command[]} troubled @returns {Verdict} */
function lostTarget(t, level, report, troubled) {
  const what = t.failing ? "was lost while it was failing" : t.state === "down" ? "cannot be read" : "has stopped reporting";
  return {
    level,
    title: `${report.briefly(t.name)} ${what}`,
    headline: [clipped(report.briefly(t.name)), ` ${what}`],
    lines: [
      [sinceOf(t, report), t.error && `: ${format.lastClause(t.error)}`, ". ", t.failing ? `When last heard, it was losing calls to ${t.failing.join(", ")}.` : "These figures lack its calls since then."],
      report.rows.length > 0 ? alsoInTrouble(troubled, report.overview.rows.filter((row) => isTrouble(row.level)).length, report) : [],
    ],
  };
}

/** @param {Report} report @returns {Verdict} */
function allWell(report) {
  const overruled = report.rows.filter(({ level }) => level === "overruled").length;
  return {
    level: "good",
    title: overruled ? "No circuit is open" : "All circuits are closed",
    lines: [
      [dotted(`${format.plural(report.rows.length, "command")}, none in trouble`, overruled > 0 && `${overruled} forced closed or disabled`)],
      lastIncident(report),
    ],
  };
}

/** Most people open the page after the trouble has passed. @param {Report} report @returns {Child[]} */
function lastIncident({ incidents: { latest = [] }, time }) {
  const last = latest.find((i) => !i.minor && !i.replica_of) ?? latest.at(0);
  if (!last) return [];
  const when = `${format.span(time - last.start)} ago`;
  return ["Last incident: ", h("a", { href: linkToIncident(last.id) }, clipped(last.command), `, began ${when}`), `: ${costOf(last)} (`, name(causeOf(last)), ")"];
}

/** @param {Report} report The last that was heard. @param {number | undefined} status @param {string} cluster @returns {Verdict} */
export function disconnected(report, status, cluster) {
  if (status === undefined) return { level: "idle", title: "Connecting", lines: [] };
  const age = report.time ? `What you see is from ${format.clock(report.time, Date.now())}, and is no longer live.` : "";
  if (status === 404 && cluster) {
    return {
      level: "idle",
      title: "No such cluster",
      lines: [["The cluster ", name(cluster), " may have gone. ", age], [h("a", { href: "./" }, "Show all hosts")]],
    };
  }
  const why = status && status !== 200 ? `The server answers with status ${status}.` : "The server may be down or restarting.";
  return { level: "idle", title: "Disconnected", lines: [[age || "The server cannot be reached."], [`${why} Trying again every second.`]] };
}

/** @param {Command[]} named @param {number} count Of all that are in trouble. @param {Report} report @returns {Child[]} */
function alsoInTrouble(named, count, report) {
  if (count === 0) return [report.overview.targets?.some(isLost) ? "Nothing else is in trouble on the hosts that report." : "No other command is in trouble."];
  return [
    count > 1 && h("span", "more", `${format.count(count)} more:`),
    ...named.map((c) => h("span", `also ${c.condition.level}`, icon(c.condition.level), link(c.name), ` ${c.condition.what}`)),
    count > named.length && "…",
  ];
}

/** @param {Verdict} verdict @param {Report} report */
export function summary({ level, title, headline, lines }, { rows, overview }) {
  const open = rows.filter((row) => isRefusing(row.state)).length;
  return h("div", `summary ${level}`,
    h("div", "emblem", icon(level)),
    h("div", "verdict", h("h2", "", headline ?? title), lines.map((line) => h("p", "", line))),
    rows.length > 0 && h("dl", "totals",
      stat(rows.length > 1 ? "Lost overall" : "Calls lost", format.percent((100 * overview.lost) / overview.offered)),
      stat("Rate", format.amount(overview.rate), unit("/s")),
      stat("Open", format.count(open), unit(`/${format.count(rows.length)}`)),
      overview.fleet && stat("Hosts", format.count(overview.hosts))));
}
