// The sections of a detail that list a command's hosts and its replicas, worst first.

/** @import { Child } from "./dom.js" */
/** @import { Host, Hosts, Level, Row, State } from "./records.js" */
/** @import { Report } from "./report.js" */
import { isTrouble, oddity } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { sorted } from "./order.js";
import { breakable, icon, section, stateBadge, table } from "./parts.js";
import { linkTo } from "./view.js";

/** How many are listed before the rest are folded away. */
const FEW = 8;

/** @param {Hosts} hosts @param {Host[]} all @param {Report} report */
export function hostsSection({ reporting, states, odd = [] }, all, report) {
  const present = /** @type {[State, number][]} */ (Object.entries(states));
  const shared = all.some((host) => host.rate_share);
  const rows = (all.length > 0 ? all : odd).map((host) => {
    const level = host.why && !isTrouble(host.condition?.level ?? "good") ? "warning" : host.condition?.level ?? "good";
    const remark = oddity(host) + (host.condition?.cause ? `: ${host.condition.cause}` : "");
    const label = h("bdi", { title: host.host }, breakable(report.briefly(host.host)));
    return [member(level, label, remark), ...figures(host), ...(shared ? [`${format.amount(host.rate_share)}/s`] : [])];
  });
  return section(format.plural(reporting, "host"),
    h("p", "badges", present.map(([state, n]) => stateBadge(state, `${format.count(n)} ${format.words(state).toLowerCase()}`))),
    list("Host", rows, shared ? ["Rate limit"] : []));
}

/** @param {Row[]} replicas */
export const replicasSection = (replicas) => section(format.plural(replicas.length, "replica"),
  list("Replica", sorted(replicas, "worst").map((r) => {
    const remark = [r.state !== "closed" && `is ${format.words(r.state).toLowerCase()}`, r.cause].filter(Boolean).join(": ");
    return [member(r.level, h("a", { href: linkTo(r.name) }, h("bdi", "", breakable(r.name))), remark), ...figures(r)];
  })));

/** @param {Level} level @param {Child} label @param {string} remark */
const member = (level, label, remark) => h("span", `member ${level}`, icon(level), h("span", "", h("b", "", label), remark && ` ${remark}`));

/** @param {Host | Row} m */
const figures = (m) => [
  m.rate ? format.percent(m.lost_percent ?? 0) : format.NONE, `${format.amount(m.rate)}/s`,
  ("approximate" in m ? "≈" : "") + format.latency(m.p99 || undefined),
];

/** @param {string} kind @param {Child[][]} rows @param {string[]} more Further headings. */
function list(kind, rows, more = []) {
  const headings = [kind, "Lost", "Rate", "p99", ...more];
  return h("div", "members",
    table(headings, rows.slice(0, FEW)),
    rows.length > FEW && h("details", "", h("summary", "", `${format.count(rows.length - FEW)} more`), table(headings, rows.slice(FEW))));
}
