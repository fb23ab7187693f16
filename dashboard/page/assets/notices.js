// What belongs to no one tile: refused files, lost targets, and the overrides in force.

/** @import { Controls } from "./controls.js" */
/** @import { Child } from "./dom.js" */
/** @import { Report } from "./report.js" */
import { isTrouble, targetLevel } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { describe } from "./overrides.js";
import { icon, name } from "./parts.js";

/** How many overrides get a line of their own. */
const OVERRIDES = 3;

/** @param {Child[]} text */
const warning = (...text) => h("p", "notice warning", icon("warning"), h("span", "", text));

/** The fleet's own connection to NATS, if it has one that does not work. @param {import("./records.js").Target[]} targets */
export const natsDown = (targets) => targets.find((t) => t.kind === "nats" && !t.cluster && t.state === "down");

/** @param {Report} report @param {Controls} controls */
export function notices({ time, overview: { reloads, targets_error, targets = [], overrides = [] } }, controls) {
  const nats = natsDown(targets);
  const unwell = targets.filter((t) => t !== nats && isTrouble(targetLevel(t)));
  const [first] = unwell;
  return [
    nats && warning(h("strong", "", "NATS is down, so its instances cannot be seen or overridden. "), "They keep the overrides that they have. ", name(nats.error ?? "")),
    controls.lost.length > 0 && warning(h("strong", "", "The process restarted, which ended its overrides. "),
      name(controls.lost.map((o) => `${o.command}: ${describe(o)}`).join("; ")), " ", h("button", { type: "button", "data-dismiss-lost": "" }, "Dismiss")),
    reloads?.error && warning(h("strong", "", "The config was refused, so the last good settings hold. "), name(reloads.error)),
    targets_error && warning(h("strong", "", "The list of targets was refused, so the last good one holds. "), name(targets_error)),
    first && warning(
      h("strong", "", `${unwell.length} of ${format.plural(targets.length, "target")} ${unwell.length === 1 ? "needs" : "need"} attention. `),
      name(first.name), first.state === "up" ? " refused its config. " : ` is ${first.state === "duplicate" ? "a " : ""}${first.state}. `,
      h("button", { type: "button", "data-section": "targets" }, "Show targets")),
    overrides.length > 0 && h("div", "",
      overrides.slice(0, OVERRIDES).map((o) => controls.notice(o, time, true)),
      overrides.length > OVERRIDES && h("p", "notice overruled", icon("overruled"), h("span", "",
        `${format.plural(overrides.length - OVERRIDES, "more override")}. `,
        h("button", { type: "button", "data-overrides": "" }, "Show all")))),
  ];
}
