// The top of the page: what is in trouble, since when and why.

/** @import { Level, Story } from "./condition.js" */
/** @import { Child } from "./dom.js" */
/** @import { Report } from "./feed.js" */
/** @import { Judged } from "./order.js" */
/** @import { Command } from "./records.js" */
import { targetLevel } from "./cards.js";
import { impactOf, isTrouble, storyOf } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { sorted } from "./order.js";
import { dotted, icon, name, stat, unit } from "./parts.js";
import { sum } from "./records.js";
import { linkTo } from "./view.js";

/** How many more commands in trouble are named after the worst. */
const OTHERS = 3;

/** @typedef {{ level: Level, title: string, headline?: Child[], lines: Child[][] }} Verdict */

/** @param {Report} report @param {Judged[]} judged @returns {Verdict} */
export function verdictOn(report, judged) {
  const now = report.tick.time;
  const [worst, ...others] = sorted(judged.filter(({ level }) => isTrouble(level)), "worst");
  const story = worst && storyOf(worst.command, report);
  if (story) {
    return {
      level: worst.level,
      title: `${worst.command.name} ${worst.level === "down" ? "is open" : "needs attention"}`,
      headline: [worst.level === "down" && "Circuit ", link(worst.command), ` ${story.what}`],
      lines: [[tell(worst.command, story, now)], alsoInTrouble(others, report)],
    };
  }
  if (judged.length === 0) {
    const hint = report.hello.fleet ? "No host has reported a command." : "Connected. Commands appear here as soon as they are defined.";
    return { level: "idle", title: "No commands yet", lines: [[hint]] };
  }
  const overruled = judged.filter(({ level }) => level === "overruled").length;
  const last = judged.map(({ command }) => command).reduce((a, b) => (changed(b) > changed(a) ? b : a));
  return {
    level: "good",
    title: overruled ? "No circuit is open" : "All circuits are closed",
    lines: [
      [dotted(`${format.plural(judged.length, "command")}, none in trouble`, overruled > 0 && `${overruled} forced closed or disabled`)],
      changed(last) ? ["Last change: ", link(last), `, ${format.words(last.state).toLowerCase()} ${format.span(now - changed(last))} ago`] : [],
    ],
  };
}

/** @param {Report | undefined} report The last that was heard. @param {string | null} cluster @returns {Verdict} */
export function disconnected(report, cluster) {
  const advice = "The server may be down or restarting, or have too many clients. Trying again every second.";
  return {
    level: "idle",
    title: "Disconnected",
    lines: [
      [report ? `What you see is from ${format.clock(report.tick.time, Date.now())}, and is no longer live.` : "The feed cannot be reached."],
      cluster ? ["The cluster ", name(cluster), " may have gone. ", h("a", { href: "./" }, "Show all hosts")] : [advice],
    ],
  };
}

/** A story as one line. @param {Command} c @param {Story} story @param {number} now */
export function tell(c, { since, orEarlier, why, next }, now) {
  const when = since === undefined ? "" : `since ${format.clock(since, now)} ${orEarlier ? "or earlier" : `(${format.span(now - since)})`}: `;
  return [when + why, impactOf(c), next].flatMap((phrase) => (phrase ? `${format.capital(phrase)}.` : [])).join(" ");
}

/** @param {Command} c */
const changed = (c) => (c.reason && c.since) || 0;

/** @param {Command} c */
const link = (c) => h("a", { href: linkTo(c.name) }, name(c.name));

/** @param {Judged[]} others @param {Report} report @returns {Child[]} */
function alsoInTrouble(others, report) {
  if (others.length === 0) return ["No other command is in trouble."];
  return [
    others.length > 1 && h("span", "more", `${format.count(others.length)} more:`),
    ...others.slice(0, OTHERS).map(({ command, level }) =>
      h("span", `also ${level}`, icon(level), link(command), ` ${storyOf(command, report)?.what}`)),
    others.length > OTHERS && "…",
  ];
}

/** @param {Verdict} verdict @param {Report | undefined} report @param {Judged[]} judged */
export function summary({ level, title, headline, lines }, report, judged) {
  const commands = judged.map(({ command }) => command);
  const open = judged.filter((j) => j.level === "down").length;
  return h("div", `summary ${level}`,
    h("div", "emblem", icon(level)),
    h("div", "verdict", h("h2", "", headline ?? title), lines.map((line) => h("p", "", line))),
    commands.length > 0 && h("dl", "totals",
      stat("Rate", format.amount(sum(commands, (c) => c.rate)), unit("/s")),
      stat("Errors", format.percent((100 * sum(commands, (c) => c.errors)) / sum(commands, (c) => c.calls))),
      stat("Open", format.count(open), unit(`/${format.count(commands.length)}`)),
      report?.hello.fleet && stat("Hosts", format.count(report.tick.hosts))));
}

/** Trouble that belongs to no one command. @param {Report} report */
export function notices({ tick, target }) {
  /** @param {Child[]} text */
  const notice = (...text) => h("p", "notice warning", icon("warning"), h("span", "", text));
  const unwell = [...target.values()].filter((t) => isTrouble(targetLevel(t)));
  const [first] = unwell;
  return [
    tick.reloads?.error && notice(h("strong", "", "The config was refused, so the last good settings hold. "), name(tick.reloads.error)),
    first && notice(
      h("strong", "", `${unwell.length} of ${format.plural(target.size, "target")} ${unwell.length === 1 ? "needs" : "need"} attention. `),
      name(first.name), first.state === "up" ? " refused its config. " : ` is ${first.state === "duplicate" ? "a " : ""}${first.state}. `,
      h("button", { type: "button", "data-section": "targets" }, "Show targets")),
  ];
}
