// What belongs to no one tile: refused files, lost targets, and the overrides in force.

/** @import { Controls } from "./controls.js" */
/** @import { Child } from "./dom.js" */
/** @import { Report } from "./report.js" */
import { isTrouble, targetLevel } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { overrideNotice } from "./overrides.js";
import { icon, name } from "./parts.js";

/** How many overrides get a line of their own. */
const OVERRIDES = 3;

/** @param {Child[]} text */
const warning = (...text) => h("p", "notice warning", icon("warning"), h("span", "", text));

/** @param {Report} report @param {Controls} controls */
export function notices({ time, overview: { reloads, targets_error, targets = [], overrides = [] } }, controls) {
  const unwell = targets.filter((t) => isTrouble(targetLevel(t)));
  const [first] = unwell;
  return [
    reloads?.error && warning(h("strong", "", "The config was refused, so the last good settings hold. "), name(reloads.error)),
    targets_error && warning(h("strong", "", "The list of targets was refused, so the last good one holds. "), name(targets_error)),
    first && warning(
      h("strong", "", `${unwell.length} of ${format.plural(targets.length, "target")} ${unwell.length === 1 ? "needs" : "need"} attention. `),
      name(first.name), first.state === "up" ? " refused its config. " : ` is ${first.state === "duplicate" ? "a " : ""}${first.state}. `,
      h("button", { type: "button", "data-section": "targets" }, "Show targets")),
    overrides.length > 0 && h("div", "",
      overrides.slice(0, OVERRIDES).map((o) => overrideNotice(o, time, controls.canLift(o), true)),
      overrides.length > OVERRIDES && h("p", "notice overruled", icon("overruled"), h("span", "",
        `${format.plural(overrides.length - OVERRIDES, "more override")}. `,
        h("button", { type: "button", "data-overrides": "" }, "Show all")))),
  ];
}
