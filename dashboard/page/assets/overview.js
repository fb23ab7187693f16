// Draws everything but the detail view.

/** @import { Report } from "./feed.js" */
/** @import { Item } from "./grid.js" */
/** @import { Judged } from "./order.js" */
/** @import { View } from "./view.js" */
import { bulkheadCard, collapserCard, targetCard, targetLevel } from "./cards.js";
import { isTrouble } from "./condition.js";
import { find, h, patch } from "./dom.js";
import * as format from "./format.js";
import { Grid, MAX_ITEMS } from "./grid.js";
import { grouped, judge, matcher, sorted } from "./order.js";
import { name } from "./parts.js";
import { outcomes } from "./records.js";
import { disconnected, notices, summary, verdictOn } from "./summary.js";
import { tile } from "./tile.js";

/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);

export class Overview {
  #grids = new Map(["commands", "bulkheads", "collapsers", "targets"].map((id) => [id, new Grid(find(`#${id} .grid`, HTMLElement))]));

  constructor() {
    patch(part("legend"), ...outcomes.map((outcome) => h("li", outcome, format.words(outcome))));
  }

  /** Lets the next draw change the order, as it must when the user has asked for another. */
  release() {
    for (const grid of this.#grids.values()) grid.release();
  }

  /** @param {Report | undefined} report @param {boolean} live @param {View} view @param {string | null} cluster */
  draw(report, live, view, cluster) {
    const judged = judge(report?.command.values() ?? []);
    const verdict = report && live ? verdictOn(report, judged) : disconnected(report, cluster);
    patch(part("summary"), summary(verdict, report, judged));
    patch(part("announcement"), verdict.title);
    patch(part("connection"), live ? "Live" : "Reconnecting");
    document.title = verdict.level === "good" ? "Seawall" : `${verdict.title} · Seawall`;
    document.body.classList.toggle("live", live);
    document.body.classList.toggle("many-hosts", (report?.tick.hosts ?? 0) > 1);
    if (!report) return;
    patch(part("notices"), ...notices(report));
    const { dropped } = report.tick;
    patch(part("footnote"), !!dropped && `Slow subscribers have missed ${format.plural(dropped, "event")}. The counts here miss none.`);
    drawClusters(report, cluster);
    this.#drawSections(report, judged, view);
  }

  /** @param {Report} report @param {Judged[]} judged @param {View} view */
  #drawSections(report, judged, view) {
    const matches = matcher(view.search);
    const found = judged.filter(({ command: c }) => matches(c.name, c.group, c.bulkhead, c.state, ...(c.hosts?.odd ?? []).map((o) => o.host)));
    const tiles = [...grouped(sorted(found, view.sort), view.group)].flatMap(([title, members]) => [
      ...(title ? [heading(title, members)] : []),
      ...members.map(({ command, level }) => tile(command, level, report)),
    ]);
    const bulkheads = [...report.bulkhead.values()].filter((b) => matches(b.name));
    const collapsers = [...report.collapser.values()].filter((c) => matches(c.name, c.command));
    const targets = [...report.target.values()].filter((t) => matches(t.name, t.cluster, t.state)).sort(
      (a, b) => Number(isTrouble(targetLevel(b))) - Number(isTrouble(targetLevel(a))));

    const sections = Object.entries({
      commands: tiles,
      bulkheads: bulkheads.map(bulkheadCard),
      collapsers: collapsers.map(collapserCard),
      targets: targets.map((t) => targetCard(t, report.tick.time)),
    });
    let held = false;
    for (const [id, items] of sections) {
      part(id).hidden = items.length === 0;
      if (this.#grids.get(id)?.show(items)) held = true;
    }
    part("held").hidden = !held;
    part("toolbar").hidden = judged.length + report.target.size === 0;
    patch(part("sections"), ...sections.map(([id, items]) => items.length > 0 &&
      h("button", { type: "button", "data-section": id }, format.capital(id), h("b", "", format.count(id === "commands" ? found.length : items.length)))));
    patch(part("remark"), remark(report, view, sections.map(([, items]) => items.length)));
  }
}

/** @param {string} title @param {Judged[]} members @returns {Item} */
function heading(title, members) {
  const troubled = members.filter(({ level }) => isTrouble(level)).length;
  const stamp = format.plural(members.length, "command") + (troubled ? `, ${format.count(troubled)} in trouble` : "");
  return {
    key: `\n${title}`, // no command's name has a line break
    class: "heading",
    stamp,
    head: () => h("h2", "", name(title), h("span", "aside", stamp)),
    body: () => [],
  };
}

/** Explains why there is less to see than might be expected. @param {Report} report @param {View} view @param {number[]} sizes */
function remark(report, view, sizes) {
  const most = Math.max(...sizes);
  if (most > MAX_ITEMS) return h("p", "remark", `Only the first ${format.count(MAX_ITEMS)} are shown. Search to find the rest.`);
  if (most > 0) return undefined;
  if (report.command.size + report.target.size > 0) {
    return h("div", "remark", h("h2", "", "Nothing matches “", name(view.search), "”"), h("p", "", "Search looks at names, groups, bulkheads and states."));
  }
  return !report.hello.fleet && h("div", "remark",
    h("h2", "", "Guard a call to see it here"),
    h("pre", "", 'users := eng.MustDefine("users", seawall.Config{})\nuser, err := seawall.Do(ctx, users, fetchUser)'),
    h("p", "", "The HTTP and gRPC adapters define each command at its first request."));
}

/** @param {Report} report @param {string | null} chosen */
function drawClusters({ tick: { clusters = [] } }, chosen) {
  const select = find("#cluster", HTMLSelectElement);
  part("clusters").hidden = clusters.length < 2 && !chosen;
  if (select === document.activeElement) return; // its list may be open
  patch(select, h("option", { value: "" }, "All hosts"),
    ...clusters.map((c) => h("option", { value: c.name }, `${c.name} (${format.count(c.hosts)})`)));
  select.value = chosen ?? "";
}
