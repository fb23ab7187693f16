// A command at a glance.

/** @import { Level } from "./condition.js" */
/** @import { Report } from "./feed.js" */
/** @import { Item } from "./grid.js" */
/** @import { Command, Hosts } from "./records.js" */
import { bars, busiest, plot, rule, stepsOf } from "./charts.js";
import { oddity, storyOf } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { commandBadge, concurrency, dotted, errorShare, icon, meter, name, percentile, stat, unit } from "./parts.js";
import { linkTo } from "./view.js";

const HISTORY_SECONDS = 60;
/** A longer name gets smaller type and two lines. */
const SHORT_NAME = 20;

/** @param {Command} c @param {Level} level @param {Report} report @returns {Item} */
export function tile(c, level, report) {
  return {
    key: c.name,
    class: `card tile ${level}`,
    stamp: `${c.state} ${c.hosts?.open}`,
    head: () => h("header", "",
      h("h3", c.name.length > SHORT_NAME ? "long" : "", h("a", { href: linkTo(c.name), title: c.name }, breakable(c.name))),
      commandBadge(c)),
    body: () => {
      const steps = stepsOf(report, c.name, HISTORY_SECONDS);
      const trips = c.error_threshold > 0;
      return [
        caption(c, level, report),
        h("dl", "figures",
          stat("Rate", format.amount(c.rate), unit("/s")),
          stat(trips ? `Errors · trips at ${c.error_threshold}%` : "Errors",
            h("span", "", errorShare(c)), meter((c.error_percent ?? 0) / 100, trips ? c.error_threshold / 100 : undefined))),
        plot(steps, "Recent outcomes", rule(steps, "axis", 0), ...bars(steps, busiest(steps))),
        h("dl", "latencies",
          stat("p50", percentile(c.latency, "p50")),
          stat("p90", percentile(c.latency, "p90")),
          stat("p99", percentile(c.latency, "p99")),
          stat("In flight", ...concurrency(c))),
        c.hosts && (report.tick.hosts ?? 0) > 1 && hosts(c.hosts),
      ];
    },
  };
}

/** Lets a line break before the slashes and dots of a path or a host's name. @param {string} text */
const breakable = (text) => text.split(/(?=[/.#])/).flatMap((piece, i) => (i > 0 ? [h("wbr"), piece] : piece));

/** What is wrong or, if nothing is, what the command is. @param {Command} c @param {Level} level @param {Report} report */
function caption(c, level, report) {
  const now = report.tick.time;
  const story = storyOf(c, report);
  if (story) {
    const when = story.since !== undefined && `for ${story.orEarlier ? "at least " : ""}${format.span(now - story.since)}`;
    return h("p", "caption",
      h("strong", { title: story.why }, level === "warning" && icon("warning"), format.capital(story.why)),
      h("span", "", format.capital(dotted(when, story.next))));
  }
  const settings = report.detail.get(c.name)?.settings;
  const traits = dotted(
    c.group,
    settings?.policy === "adaptive" && "adaptive",
    Number(settings?.attempts) > 1 && "retries",
    c.bulkhead && `bulkhead ${c.bulkhead}`,
  );
  const since = !!c.since && `${format.words(c.state)} for ${format.span(now - c.since)}`;
  return h("p", "caption", traits && h("span", "", traits), h("span", "", format.capital(dotted(since, level === "idle" && "no recent calls"))));
}

/** @param {Hosts} hosts */
function hosts({ reporting, open, odd }) {
  return h("p", "hosts", odd?.length
    ? [h("span", "", "Odd one:"), name(odd[0].host), h("span", "", oddity(odd[0]))]
    : `${format.plural(reporting, "host")}, ${open ? format.count(open) : "none"} open`);
}
