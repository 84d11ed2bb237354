// Show the screen that the URL names, apply the server's updates, and send the user's actions to it.

import { morphChildren } from "./dom.js";
import "./downloads.js";
import "./file-drop.js";
import "./sample-view.js";

const queryAll = (selector) => [...document.querySelectorAll(selector)];
// The analysis id replaces the token in the URL, so that a reload returns to this analysis.
history.replaceState(null, "", `?analysis=${document.querySelector("#top").dataset.analysis}${location.hash}`);

function getRoute() {
  const [screen, tab] = location.hash.slice(1).split("/");
  const resolveName = (kind, name) => {
    const names = queryAll(`[data-${kind}]`).map((element) => element.dataset[kind]);
    return names.includes(name) ? name : names[0];
  };
  return { screen: resolveName("screen", screen), tab: resolveName("tab", tab) };
}

function applyRoute() {
  const { screen, tab } = getRoute();
  for (const section of queryAll("[data-screen]")) section.hidden = section.dataset.screen !== screen;
  for (const panel of queryAll("[data-tab]")) panel.hidden = panel.dataset.tab !== tab;
  for (const link of queryAll("nav a")) {
    link.ariaCurrent = [`#${screen}`, `#${screen}/${tab}`].includes(link.hash) ? "page" : null;
  }
}

/** If the focused control is gone, focus the first control in its former `parent`, or else the screen. */
function restoreFocus(parent) {
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  const successor = parent?.isConnected && parent.querySelector("button:enabled, a[href]");
  (successor || document.querySelector("[data-screen]:not([hidden])")).focus({ preventScroll: true });
}

let currentScreen = getRoute().screen;
addEventListener("hashchange", () => {
  applyRoute();
  if (currentScreen !== getRoute().screen) {
    currentScreen = getRoute().screen;
    document.activeElement.blur();
    scrollTo(0, 0);
  }
  restoreFocus();
});
applyRoute();

let previousResultId;
/** Go to a result that has just finished, unless the user is reading another screen. */
function showNewResult() {
  const resultId = document.querySelector("[data-new-result]")?.dataset.newResult;
  const isNew = previousResultId !== undefined && resultId !== previousResultId;
  if (isNew && ["load", "run", "apply"].includes(getRoute().screen)) location.hash = "explore";
  previousResultId = resultId;
}

class RegionBinding extends Shiny.OutputBinding {
  find(scope) {
    return $(scope).find(".region");
  }

  renderValue(region, { html }) {
    const focusParent = region.contains(document.activeElement) && document.activeElement.parentElement;
    morphChildren(region, Object.assign(document.createElement("template"), { innerHTML: html }).content);
    applyRoute();
    if (focusParent) restoreFocus(focusParent);
    showNewResult();
  }
}
Shiny.outputBindings.register(new RegionBinding(), "omitype.region");
$(document).on("shiny:disconnected", () => (document.querySelector("#offline").hidden = false));

function sendAction(control, value) {
  Shiny.setInputValue("action", { ...control.dataset, value }, { priority: "event" });
  if (control.dataset.nextScreen) {
    location.hash = control.dataset.nextScreen;
    scrollTo(0, 0);
  }
}

async function copyCommand(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // The clipboard exists only in secure contexts. In others, the user copies the selection.
  await navigator.clipboard?.writeText(button.dataset.copy);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
}

document.addEventListener("click", ({ target, detail: clickCount }) => {
  const control = target.closest("button, a");
  const { action, confirm: question, copy, colorBy } = control?.dataset ?? {};
  // The second click of a double click must not reach the button that replaces this one, such as Cancel.
  if (action && clickCount < 2 && (!question || confirm(question))) sendAction(control);
  if (colorBy) document.querySelector("[data-tab] sample-view").setColorColumn(colorBy);
  if (copy) copyCommand(control);
});
document.addEventListener("change", ({ target }) => {
  if (target.dataset.action) sendAction(target, target.type === "checkbox" && !target.checked ? "" : target.value);
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  sendAction(event.target, Object.fromEntries(new FormData(event.target)));
});
