// A command at a glance.

/** @import { Child } from "./dom.js" */
/** @import { Item } from "./grid.js" */
/** @import { Command, Hosts, Row, Whole } from "./records.js" */
/** @import { Report } from "./report.js" */
import { bars, busiest, plot, rule, stepsOf } from "./charts.js";
import { isPartlyOpen, isTrouble, nextStep, oddity } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { remaining } from "./overrides.js";
import { clipped, commandBadge, concurrency, dotted, icon, lostShare, meter, percentile, stat, streams, title, unit } from "./parts.js";
import { OFFERED } from "./records.js";
import { linkTo } from "./view.js";

const HISTORY_MS = 60_000;
/** The most replicas that get a mark each. */
const MARKS = 12;

/** @param {Row} row @param {string} heading @param {Report} report @returns {Item} */
export function tile({ name, id, level, state }, heading, report) {
  const whole = report.whole.get(name);
  return {
    key: name,
    id,
    heading,
    class: `card tile ${level}`,
    head: () => h("header", "", title(name, linkTo(name)), commandBadge(state, level, whole?.command)),
    body: () => whole && body(whole, report),
  };
}

/** @param {Whole} whole @param {Report} report @returns {Child[]} */
function body(whole, report) {
  const c = whole.command;
  const steps = stepsOf(report, whole.points, HISTORY_MS);
  // A bar with no scale is read as a share, so a few broken streams must not fill the plot while many stay open.
  const top = Math.max(busiest(steps), ...steps.map(({ point }) => point?.[OFFERED] ?? 0));
  return [
    caption(whole, report),
    h("dl", "figures",
      stat("Calls lost", h("span", "", lostShare(c)), meter((c.lost_percent ?? 0) / 100)),
      stat("Rate", format.amount(c.rate), unit("/s"))),
    plot(steps, "Recent outcomes", rule(steps, "axis", 0), ...bars(steps, top)),
    h("dl", { class: "latencies", title: c.latency_window && `Percentiles are of the last ${format.period(c.latency_window)}` },
      stat(c.latency_window ? `p50 (${format.period(c.latency_window)})` : "p50", percentile(c.latency, "p50")),
      stat("p90", percentile(c.latency, "p90")),
      stat("p99", percentile(c.latency, "p99")),
      c.streams || c.max_streams ? stat("Streams", ...streams(c)) : stat("In flight", ...concurrency(c))),
    c.hosts && report.manyHosts && hosts(c.hosts, report),
  ];
}

/** Three lines on what is wrong or, if nothing is, on what the command is and does. @param {Whole} whole @param {Report} report */
function caption({ command: c, detail }, report) {
  const now = report.time;
  const { level, why, cause, since } = c.condition;
  const replicas = report.replicas.get(c.name);
  const override = c.overrides?.find((o) => o.settings.mode) ?? c.overrides?.at(-1);
  const overridden = override && `${c.drill ? "drill" : "override"}: ${remaining(override, now)}`;
  if (why) {
    const evidence = isPartlyOpen(c) ? `refusing ${c.cut_off?.join(", ")}` : why;
    const lead = (c.drill ? "Drill: " : "") + (cause ?? format.capital(evidence));
    return h("p", "caption",
      h("strong", { class: cause ? "" : "wraps", title: lead }, level === "warning" && icon("warning"), lead),
      cause && h("span", { title: evidence }, format.capital(evidence)),
      h("span", "", format.capital(dotted(!!since && `for ${format.span(now - since)}`, wouldRefuse(c) ?? overridden ?? nextStep(c, now)))));
  }
  const traits = dotted(
    c.drill && "drill",
    c.group,
    detail?.settings.policy === "adaptive" && "adaptive",
    !!c.rate_limit && `at most ${format.amount(c.rate_limit)}/s`,
    !!c.fleet_rate && `fleet's rate ${format.amount(c.fleet_rate)}/s`,
    c.bulkhead && `bulkhead ${c.bulkhead}`,
  );
  const state = overridden ?? dotted(!!c.since && !c.no_circuit && `${format.words(c.state)} for ${format.span(now - c.since)}`, level === "idle" && "no recent calls");
  return h("p", "caption",
    traits && h("span", "", traits),
    replicas ? replicaMarks(replicas) : h("span", "", format.capital(wouldRefuse(c) ?? activity(c))),
    h("span", "", format.capital(state)));
}

/** What a circuit that is forced closed would have done in the window. @param {Command} c */
function wouldRefuse({ state, rolling = {} }) {
  if (state !== "forced_closed" || !rolling.would_refuse) return undefined;
  return `would refuse ${format.amount(rolling.would_refuse)}, ${format.amount(rolling.would_refuse_error)} failed`;
}

/** What has happened in the window beside the outcomes. @param {Command} c */
function activity({ rolling = {} }) {
  const { retry = 0, hedge = 0, limited = 0, local = 0, broken = 0, stale = 0 } = rolling;
  return dotted(
    retry > 0 && format.plural(retry, "retry", "retries"),
    hedge > 0 && format.plural(hedge, "hedge"),
    limited > 0 && `${format.count(limited)} over the rate limit`,
    local > 0 && format.plural(local, "local failure"),
    broken > 0 && format.plural(broken, "broken stream"),
    stale > 0 && format.plural(stale, "stale answer"),
  );
}

/** @param {Row[]} replicas */
function replicaMarks(replicas) {
  const troubled = replicas.filter((r) => isTrouble(r.level)).length;
  return h("span", `replicas ${troubled ? "warning" : ""}`,
    replicas.length <= MARKS && h("span", { class: "marks", "aria-hidden": "true" }, replicas.map((r) => h("i", r.level))),
    troubled ? `${troubled} of ${format.plural(replicas.length, "replica")} in trouble` : format.plural(replicas.length, "replica"));
}

/** @param {Hosts} hosts @param {Report} report */
function hosts({ reporting, open, odd, worst }, report) {
  const host = worst ?? odd?.[0];
  return h("p", "hosts", host
    ? [clipped(report.briefly(host.host)), h("span", "", oddity(host))]
    : `${format.plural(reporting, "host")}, ${open ? format.count(open) : "none"} open`);
}
