// Draws a command's history. A plot is stretched to fit its box, so it holds no text.

/** @import { Point } from "./records.js" */
/** @import { Report } from "./report.js" */
import { h } from "./dom.js";
import { TIME, countOf, outcomes, sum } from "./records.js";

const HEIGHT = 100;
/** The plots of a source that has just started cover this long, and grow by as much whenever they fill. */
const GROWTH_MS = 30_000;

/** @typedef {{ time: number, point?: Point }} Step A step in which there were no calls has no point. */

/**
 * A command's recent past, as one step after another.
 * @param {Report} report @param {Point[]} history @param {number} ms
 * @returns {Step[]}
 */
export function stepsOf(report, history, ms) {
  const { step, began, newest } = report.overview.history;
  const points = new Map(history.map((point) => [point[TIME], point]));
  const end = newest || Math.floor(report.time / step) * step;
  const known = GROWTH_MS * Math.max(Math.ceil((end - began) / GROWTH_MS), 1);
  const length = Math.round(Math.min(ms, known) / step);
  return Array.from({ length }, (_, i) => {
    const time = end - (length - 1 - i) * step;
    return { time, point: points.get(time) };
  });
}

/** The most calls in any step. @param {Step[]} steps */
export const busiest = (steps) => Math.max(...steps.map(({ point }) => (point ? sum(outcomes, (o) => countOf(point, o)) : 0)));

/** The next round number at or above n, whose half is round too. @param {number} n */
export function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n || 1));
  return power * ([1, 2, 3, 4, 6, 8].find((digit) => digit * power >= n) ?? 10);
}

/** @param {Step[]} steps @param {string} label @param {import("./dom.js").Child[]} marks */
export const plot = (steps, label, ...marks) =>
  h("svg", { class: "plot", viewBox: `0 0 ${steps.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label }, marks);

/** A bar for each step, stacked by outcome. @param {Step[]} steps @param {number} top */
export function bars(steps, top) {
  const floors = steps.map(() => HEIGHT);
  return outcomes.map((outcome) => {
    let d = "";
    steps.forEach(({ point }, x) => {
      const count = point ? countOf(point, outcome) : 0;
      if (!count) return;
      const height = Math.max((HEIGHT * count) / top, 1.5); // one error among thousands of calls still shows
      floors[x] -= height;
      d += `M${x + 0.11} ${floors[x].toFixed(1)}h.78v${height.toFixed(1)}h-.78z`;
    });
    return d && h("path", { class: `bars ${outcome}`, d });
  });
}

/**
 * A line, with gaps where there is no value.
 * @param {Step[]} steps @param {number} top @param {string} series @param {(point: Point) => number} value
 */
export function line(steps, top, series, value) {
  let d = "";
  let drawing = false;
  steps.forEach(({ point }, x) => {
    const y = point ? HEIGHT * (1 - value(point) / top) : NaN;
    if (!Number.isNaN(y)) d += `${drawing ? "L" : "M"}${x + 0.5} ${y.toFixed(1)}h0`; // h0 makes a lone value a dot
    drawing = !Number.isNaN(y);
  });
  return h("path", { class: `line ${series}`, d });
}

/** A line across the plot, at a share of its height. @param {Step[]} steps @param {string} kind @param {number} share */
export const rule = (steps, kind, share) => h("path", { class: `rule ${kind}`, d: `M0 ${HEIGHT * (1 - share)}h${steps.length}` });

/** Shades one step. @param {number} x */
export const highlight = (x) => h("rect", { class: "highlight", x, width: 1, height: HEIGHT });
