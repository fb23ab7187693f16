// The charts of the detail view. All three read out the step that the cursor is on, or else the last.

/** @import { Step } from "./charts.js" */
/** @import { Child } from "./dom.js" */
/** @import { Point, Whole } from "./records.js" */
/** @import { Report } from "./report.js" */
import { bars, busiest, highlight, line, plot, roundUp, rule, stepsOf } from "./charts.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { MEAN, P50, P99, countOf, lostPercentOf, outcomes } from "./records.js";

/** @param {Whole} whole @param {Report} report @param {number | undefined} cursor How far along a plot it is, from 0 to 1. */
export function timeline({ command: c, points: history }, report, cursor) {
  const step = report.overview.history.step / 1000;
  const steps = stepsOf(report, history, report.overview.history.length);
  const at = Math.min(Math.floor((cursor ?? 1) * steps.length), steps.length - 1);
  const { time, point } = steps[at];
  const points = steps.flatMap(({ point }) => (point ? [point] : []));

  /** @param {string} series @param {string} label @param {(point: Point) => string} value */
  const key = (series, label, value) => h("li", series, label, h("b", "", point ? value(point) : format.NONE));

  /** @param {string} title @param {Child[]} keys @param {number} top @param {(n: number) => string} scale @param {Child[]} marks */
  const chart = (title, keys, top, scale, marks) => h("figure", "chart",
    h("figcaption", "", h("h3", "", title), h("ul", "legend", keys)),
    h("div", { class: "scale", "aria-hidden": "true" }, [top, top / 2, 0].map((n) => h("span", "", scale(n)))),
    plot(steps, `${title} in the last ${format.span(1000 * step * steps.length)}`,
      rule(steps, "axis", 0), rule(steps, "grid", 0.5), rule(steps, "grid", 1), cursor !== undefined && highlight(at), ...marks));

  const seen = outcomes.filter((outcome) => outcome === "success" || points.some((point) => countOf(point, outcome)));
  const topRate = roundUp(busiest(steps) / step);
  const latencies = Object.entries({ mean: MEAN, p50: P50, p99: P99 }).map(([series, i]) => ({
    series, value: (/** @type {Point} */ point) => point[i] || NaN,
  }));
  const topLatency = roundUp(Math.max(0, ...points.flatMap((point) => [point[MEAN], point[P99]])));
  const reading = point ? `${format.percent(lostPercentOf(point))} lost, p99 ${format.latency(point[P99])}` : "no calls";
  const slider = {
    class: "timeline", tabindex: 0, role: "slider", "aria-label": "Time on the charts",
    "aria-valuemin": 0, "aria-valuemax": steps.length - 1, "aria-valuenow": at, "aria-valuetext": `${format.clock(time, report.time)}: ${reading}`,
  };

  return h("section", slider,
    chart("Calls per second",
      seen.map((outcome) => key(outcome, format.words(outcome), (point) => format.amount(countOf(point, outcome) / step))),
      topRate, format.amount, bars(steps, topRate * step)),
    chart("Calls lost",
      [key("failure", "Share", (point) => format.percent(lostPercentOf(point)))],
      100, format.percent, [line(steps, 100, "failure", lostPercentOf)]),
    chart(c.latency?.approximate ? "Latency (approximate)" : "Latency",
      latencies.map(({ series, value }) => key(series, series, (point) => format.latency(value(point)))),
      topLatency, format.latency, latencies.map(({ series, value }) => line(steps, topLatency, series, value))),
    times(steps, cursor === undefined ? undefined : steps[at], report.time));
}

/** @param {Step[]} steps @param {Step | undefined} pointedAt @param {number} now */
function times(steps, pointedAt, now) {
  return h("p", "times",
    h("span", "", format.clock(steps[0].time, now)),
    h("b", "", pointedAt && `Values at ${format.clock(pointedAt.time, now)}`),
    h("span", "", format.clock(now, now)));
}
