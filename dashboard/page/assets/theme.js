// Light or dark: the system's choice, until the user makes the other.

import { patch } from "./dom.js";
import { icon } from "./parts.js";

const KEY = "seawall.theme";

/** @param {HTMLButtonElement} button */
export function setUpTheme(button) {
  const { style } = document.documentElement;
  style.colorScheme = withStorage((storage) => storage.getItem(KEY)) ?? "";
  patch(button, icon("theme"));
  button.addEventListener("click", () => {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    style.colorScheme = style.colorScheme === other ? "" : other;
    withStorage((storage) => storage.setItem(KEY, style.colorScheme));
  });
}

/** A browser that blocks site data throws at the mere mention of it. @template T @param {(storage: Storage) => T} use */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
