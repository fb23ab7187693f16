// Draws everything but the dialogs.

/** @import { Controls } from "./controls.js" */
/** @import { Item } from "./grid.js" */
/** @import { Row } from "./records.js" */
/** @import { Report } from "./report.js" */
/** @import { View } from "./view.js" */
import { bulkheadCard, collapserCard, targetCard } from "./cards.js";
import { isTrouble, targetLevel } from "./condition.js";
import { find, h, patch } from "./dom.js";
import * as format from "./format.js";
import { Grid, MAX_ITEMS } from "./grid.js";
import { incidentList, textsOfIncident } from "./incidents.js";
import { notices } from "./notices.js";
import { grouped, matching, sorted } from "./order.js";
import { name } from "./parts.js";
import { outcomes } from "./records.js";
import { disconnected, summary, verdictOn } from "./summary.js";
import { tile } from "./tile.js";

/** @param {string} id */
const part = (id) => find(`#${id}`, HTMLElement);

export class Overview {
  #grids;

  /** @param {() => void} onMissing Called when a tile in sight needs a record that has not been sent. */
  constructor(onMissing) {
    const ids = ["commands", "bulkheads", "collapsers", "targets"];
    this.#grids = new Map(ids.map((id) => [id, new Grid(find(`#${id} .grid`, HTMLElement), onMissing)]));
    patch(part("legend"), ...outcomes.map((outcome) => h("li", outcome, format.words(outcome))));
  }

  /** Lets the next draw change the order, as it must when the user has asked for another. */
  release() {
    for (const grid of this.#grids.values()) grid.release();
  }

  /** The ids of the commands whose tiles are drawn. */
  wanted() {
    return this.#grids.get("commands")?.wanted() ?? [];
  }

  /** @param {Report} report @param {number | undefined} status Of the last request. @param {View} view @param {Controls} controls */
  draw(report, status, view, controls) {
    const live = status === 200;
    const verdict = live ? verdictOn(report) : disconnected(report, status, view.cluster);
    patch(part("summary"), summary(verdict, report));
    patch(part("announcement"), verdict.title);
    const noCluster = status === 404 && view.cluster;
    patch(part("connection"), live ? "Live" : noCluster ? "Connected" : status === undefined ? "Connecting" : "Reconnecting");
    document.title = verdict.level === "good" ? "Seawall" : `${verdict.title} · Seawall`;
    document.body.classList.toggle("live", live);
    document.body.classList.toggle("many-hosts", report.manyHosts);
    patch(part("notices"), ...notices(report, controls));
    const { dropped } = report.overview;
    patch(part("footnote"), !!dropped && `Slow subscribers have missed ${format.plural(dropped, "event")}. The counts here miss none.`);
    drawClusters(report, view.cluster);
    this.#drawSections(report, view);
  }

  /** @param {Report} report @param {View} view */
  #drawSections(report, view) {
    const { overview } = report;
    /** @param {Row} row */
    const textsOf = (row) => [row.name, row.group, row.bulkhead, row.state, row.trouble, row.hosts?.join("\n")];
    const found = matching(report.rows, view.search, (row) => textsOf(row).concat(report.replicas.get(row.name)?.flatMap(textsOf)));
    const tiles = [...grouped(sorted(found, view.sort), view.group)].flatMap(([title, members]) => [
      ...(title ? [heading(title, members)] : []),
      ...members.map((row) => tile(row, title, report)),
    ]);
    const targets = matching(overview.targets, view.search, (t) => [t.name, t.cluster, t.state]).toSorted(
      (a, b) => Number(isTrouble(targetLevel(b))) - Number(isTrouble(targetLevel(a))));

    const sections = Object.entries({
      commands: tiles,
      bulkheads: matching(overview.bulkheads, view.search, (b) => [b.name]).map(bulkheadCard),
      collapsers: matching(overview.collapsers, view.search, (c) => [c.name, c.command]).map(collapserCard),
      targets: targets.map((t) => targetCard(t, report.time)),
    });
    const incidents = drawIncidents(report, view);
    find(".extras", HTMLElement).classList.toggle("many", Math.max(overview.bulkheads?.length ?? 0, overview.collapsers?.length ?? 0) > 2);
    for (const [id, items] of sections) part(id).hidden = items.length === 0;
    const held = sections.filter(([id, items]) => this.#grids.get(id)?.show(items)).length > 0;
    const empty = overview.rows.length === 0 && !overview.targets;
    part("held").hidden = !held;
    part("toolbar").hidden = empty;
    const counts = { commands: 0, incidents, ...Object.fromEntries(sections.map(([id, items]) => [id, id === "commands" ? found.length : items.length])) };
    patch(part("sections"), ...Object.entries(counts).map(([id, count]) => count > 0 &&
      h("button", { type: "button", "data-section": id }, format.capital(id), h("b", "", format.count(count)))));
    patch(part("remark"), empty ? !!report.time && !overview.fleet && invitation() : remark(view, Object.values(counts)));
  }
}

/** Returns how many there are, of those that match the search. @param {Report} report @param {View} view */
function drawIncidents({ incidents: { count, latest }, time }, view) {
  const found = matching(latest, view.search, textsOfIncident);
  const more = !view.search && (!!view.incidents || count > found.length);
  part("incidents").hidden = found.length === 0;
  patch(find("#incidents > div", HTMLElement), found.length > 0 && incidentList(found, time),
    more && h("button", { type: "button", class: "button", "data-all-incidents": "" }, view.incidents ? "Show only the latest" : `Show all ${format.count(count)}`));
  return view.search ? found.length : count;
}

/** @param {string} title @param {Row[]} members @returns {Item} */
function heading(title, members) {
  const troubled = members.filter(({ level }) => isTrouble(level)).length;
  const size = format.plural(members.length, "command") + (troubled ? `, ${format.count(troubled)} in trouble` : "");
  return {
    key: `\n${title}`, // no command's name has a line break
    class: "heading",
    head: () => h("h2", "", name(title), h("span", "aside", size)),
    body: () => [],
  };
}

/** Explains why there is less to see than might be expected. @param {View} view @param {number[]} sizes */
function remark(view, sizes) {
  const most = Math.max(...sizes);
  if (most > MAX_ITEMS) return h("p", "remark", `Only the first ${format.count(MAX_ITEMS)} are shown. Search to find the rest.`);
  return most === 0 && h("div", "remark",
    h("h2", "", "Nothing matches “", name(view.search), "”"),
    h("p", "", "Search looks at names, groups, bulkheads, states and causes."));
}

const invitation = () => h("div", "remark",
  h("h2", "", "Guard a call to see it here"),
  h("pre", "", 'users := eng.MustDefine("users", seawall.Config{})\nuser, err := seawall.Do(ctx, users, fetchUser)'),
  h("p", "", "The HTTP and gRPC adapters define each command at its first request."));

/** @param {Report} report @param {string} chosen */
function drawClusters({ time, overview: { fleet, clusters = [] } }, chosen) {
  const select = find("#cluster", HTMLSelectElement);
  const known = [...select.options].some((option) => option.value === chosen);
  if (time) part("clusters").hidden = !fleet || (clusters.length < 2 && !chosen);
  if (known && (!time || select === document.activeElement)) return; // its list may be open
  patch(select, h("option", { value: "" }, "All hosts"),
    ...clusters.map((c) => h("option", { value: c.name }, `${c.name} (${format.count(c.hosts)})`)),
    !!chosen && !clusters.some((c) => c.name === chosen) && h("option", { value: chosen }, chosen));
  select.value = chosen;
}
