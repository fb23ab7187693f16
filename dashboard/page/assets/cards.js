// Bulkheads, collapsers and a fleet's targets.

/** @import { Child } from "./dom.js" */
/** @import { Item } from "./grid.js" */
/** @import { Bulkhead, Collapser, Level, Target } from "./records.js" */
import { targetLevel } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { badge, dotted, meter, stat, title, unit } from "./parts.js";

/** @param {string} name @param {Level} level @param {Child} label @param {() => Child[]} body @returns {Item} */
function card(name, level, label, body) {
  return { key: name, class: `card ${level}`, head: () => h("header", "", title(name), label), body };
}

/** @param {Bulkhead} b */
export function bulkheadCard(b) {
  const share = (n = 0) => n / b.max_concurrent;
  return card(b.name, b.rejected ? "warning" : "good", !!b.rejected && badge("warning", "warning", "Rejecting"), () => [
    meter(share(b.in_flight), share(b.max_in_flight)),
    h("dl", "latencies",
      stat("In flight", format.amount(b.in_flight), unit(`/${format.limit(b.max_concurrent)}`)),
      stat("Peak", format.amount(b.max_in_flight)),
      stat("Queued", b.queue > 0 ? format.amount(b.queued) : format.NONE, b.queue > 0 && unit(`/${format.limit(b.queue)}`)),
      stat("Rejected", format.amount(b.rejected))),
  ]);
}

/** @param {Collapser} c */
export function collapserCard(c) {
  const rule = dotted(`waits ${format.latency(c.batch_delay)}`, c.batch_size > 0 && `at most ${format.amount(c.batch_size)}`);
  return card(c.name, "good", h("span", "aside", rule), () => [
    meter((c.sizes?.mean ?? 0) / (c.batch_size > 0 ? c.batch_size : c.sizes?.max ?? 1)),
    h("dl", "latencies",
      stat("Calls", format.amount(c.calls)),
      stat("Batches", format.amount(c.batches)),
      stat("Per batch", c.sizes ? format.amount(c.sizes.mean) : format.NONE),
      stat("Cache hits", format.amount(c.cache_hits))),
  ]);
}

/** @param {Target} t @param {number} now */
export function targetCard(t, now) {
  const level = targetLevel(t);
  return card(t.name, level, badge(level, level, format.words(t.state)), () => {
    const skipped = Object.entries(t.skipped ?? {}).map(([why, n]) => `${format.count(n)} ${format.words(why).toLowerCase()}`);
    const facts = dotted(t.cluster, t.kind, `for ${format.span(now - t.since)}`, t.via && `via ${t.via}`, skipped.length > 0 && `skipped ${skipped.join(", ")}`);
    const problem = t.error ? format.capital(format.lastClause(t.error)) : t.reload_error && "Its config was refused";
    const more = dotted(t.failing && `Was losing calls to ${t.failing.join(", ")}`, t.error?.includes(": ") ? t.error : t.reload_error);
    return [h("p", "caption",
      problem && h("strong", { title: problem }, problem),
      more && h("span", { class: "wraps", title: more }, more),
      h("span", { title: facts }, facts))];
  });
}
