// Joins the data, the user's choices and the views.

/** @import { View } from "./view.js" */
import { Controls } from "./controls.js";
import { find } from "./dom.js";
import { Overview } from "./overview.js";
import { Poller } from "./poll.js";
import { Report, emptyReport } from "./report.js";
import { Sheet } from "./sheet.js";
import { setUpTheme } from "./theme.js";
import { currentView, detailKey, detailOf, urlOf } from "./view.js";

let view = currentView();
/** The last that was heard, which stays on show while the server cannot be reached. */
let report = emptyReport();
/** The status of the last request: 200 while the page is live, 0 for no answer, and undefined before the first. @type {number | undefined} */
let status;

const poller = new Poller(
  () => ({
    cluster: view.cluster, open: view.command, show: overview.wanted().join("."),
    incident: view.incident, incidents: view.incidents || (view.search && "all"),
  }),
  (data, query) => {
    if (query.cluster !== view.cluster) return;
    controls.configure(data.overview);
    report = new Report(data, query, report);
    status = 200;
    draw();
  },
  (failure, query) => {
    if (query.cluster !== view.cluster) return;
    status = failure;
    draw();
  },
);
const hurry = () => status === 200 && poller.hurry();
const overview = new Overview(hurry);
const controls = new Controls(draw, hurry);
const sheet = new Sheet(controls, closeDetail);
const fields = {
  cluster: find("#cluster", HTMLSelectElement),
  search: find("#search", HTMLInputElement),
  sort: find("#sort", HTMLSelectElement),
  group: find("#group", HTMLSelectElement),
};
const fieldNames = /** @type {(keyof typeof fields)[]} */ (Object.keys(fields));

function draw() {
  overview.draw(report, status, view, controls);
  sheet.draw(view, report, status === 200);
  controls.draw(report);
}

/** @param {View} next */
function show(next) {
  const before = view;
  view = next;
  if (view.cluster !== before.cluster) [report, status] = [emptyReport(), undefined];
  if (view.cluster !== before.cluster || view.incidents !== before.incidents || (detailKey(view) && detailKey(view) !== detailKey(before))) poller.hurry();
  if (fieldNames.some((name) => view[name] !== before[name])) overview.release();
  draw();
  for (const name of fieldNames) if (fields[name].value !== view[name]) fields[name].value = view[name];
}

/** Opening a detail and choosing a cluster are steps in the browser's history. @param {Partial<View>} change */
function choose(change) {
  const next = { ...view, ...change };
  const opens = !!detailKey(next) && !detailKey(view);
  if (opens || next.cluster !== view.cluster) history.pushState({ opens }, "", urlOf(next));
  else history.replaceState(history.state, "", urlOf(next));
  show(next);
}

/** Takes back the step that opened the detail, if there was one, so that it leaves nothing in the history. */
function closeDetail() {
  if (!history.state?.opens) return choose({ command: "", incident: "" });
  show({ ...view, command: "", incident: "" });
  history.back();
}

for (const name of fieldNames) fields[name].addEventListener("input", () => choose({ [name]: fields[name].value }));
addEventListener("popstate", () => show(currentView()));
document.addEventListener("visibilitychange", () => document.hidden || poller.hurry());

addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  const link = event.target.closest("a");
  const detail = link && detailOf(link);
  if (detail && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault(); // following the link would drop the search and the order
    choose(detail);
  }
  if (event.target.closest("[data-all-incidents]")) choose({ incidents: view.incidents ? "" : "all" });
  const section = document.getElementById(event.target.closest("[data-section]")?.getAttribute("data-section") ?? "");
  if (section && !event.target.closest("nav")) choose({ search: "" }); // a search may be hiding what a notice points to
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== fields.search && !document.querySelector("dialog[open]")) {
    event.preventDefault();
    fields.search.focus();
    fields.search.select();
  } else if (event.target === fields.search && (event.key === "Enter" || event.key === "ArrowDown")) {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector(".tile a"))?.focus();
  }
});

setUpTheme(find("#theme", HTMLButtonElement));
show(view);
poller.hurry();
