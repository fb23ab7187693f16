// Joins the feed, the controls and the views.

/** @import { Report } from "./feed.js" */
/** @import { View } from "./view.js" */
import { detail } from "./detail.js";
import { find, patch } from "./dom.js";
import { follow } from "./feed.js";
import { Overview } from "./overview.js";
import { setUpTheme } from "./theme.js";
import { commandOf, currentView, urlOf } from "./view.js";

const overview = new Overview();
const dialog = find("#detail", HTMLDialogElement);
const controls = {
  search: find("#search", HTMLInputElement),
  sort: find("#sort", HTMLSelectElement),
  group: find("#group", HTMLSelectElement),
};
const controlNames = /** @type {(keyof typeof controls)[]} */ (Object.keys(controls));
const cluster = new URLSearchParams(location.search).get("cluster");

let view = currentView();
/** The last that was heard, which stays on show while the feed is lost. @type {Report | undefined} */
let report;
let live = false;
/** How far along the detail's charts the pointer is. @type {number | undefined} */
let pointer;

function draw() {
  overview.draw(report, live, view, cluster);
  drawDetail();
}

function drawDetail() {
  if (!report || !view.command) return dialog.close();
  patch(dialog, detail(view.command, report, live, pointer));
  if (!dialog.open) dialog.showModal();
}

/** Only opening a detail is a step in the browser's history. @param {Partial<View>} change */
function choose(change) {
  view = { ...view, ...change };
  history[change.command ? "pushState" : "replaceState"](null, "", urlOf(view));
  if (change.command !== undefined) return drawDetail();
  overview.release();
  draw();
}

function showChoices() {
  for (const name of controlNames) controls[name].value = view[name];
}

for (const name of controlNames) controls[name].addEventListener("input", () => choose({ [name]: controls[name].value }));

const clusters = find("#cluster", HTMLSelectElement);
clusters.addEventListener("change", () => {
  location.search = clusters.value && String(new URLSearchParams({ cluster: clusters.value }));
});

addEventListener("popstate", () => {
  view = currentView();
  showChoices();
  draw();
});

addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  const link = event.target.closest("a");
  const command = link && commandOf(link);
  if (command && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault(); // following the link would drop the search and the order
    choose({ command });
  }
  if (event.target === dialog || event.target.closest("[data-close]")) dialog.close();
  const section = document.getElementById(event.target.closest("[data-section]")?.getAttribute("data-section") ?? "");
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== controls.search && !dialog.open) {
    event.preventDefault();
    controls.search.focus();
  } else if (event.target === controls.search && (event.key === "Enter" || event.key === "ArrowDown")) {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector(".tile a"))?.focus();
  }
});

dialog.addEventListener("close", () => {
  pointer = undefined;
  if (view.command && !dialog.open) choose({ command: "" });
});

dialog.addEventListener("pointermove", (event) => {
  const box = event.target instanceof Element ? event.target.closest(".plot")?.getBoundingClientRect() : undefined;
  if (!box && pointer === undefined) return;
  pointer = box && Math.max((event.clientX - box.left) / box.width, 0);
  drawDetail();
});

setUpTheme(find("#theme", HTMLButtonElement));
showChoices();
follow(
  cluster ? `seawall.stream?${new URLSearchParams({ cluster })}` : "seawall.stream",
  (latest) => {
    report = latest;
    live = true;
    draw();
  },
  () => {
    live = false;
    draw();
  },
);
