// Show one view at a time. A view is `{element, focus?, handleShortcut?, handleState?}`.

const factories = new Map();
let historyEntry = null;

export let activeView = null;

/** Register `createView` as the factory of the view `name`. */
export const registerView = (name, createView) => factories.set(name, createView);

addEventListener("popstate", ({ state: entry }) => {
  if (!entry) history.replaceState(historyEntry, ""); // the skip link adds an entry with no state
  else if (activeView) renderView(entry.name === "similar" ? { name: "label" } : entry);
});

/** Replace the active view with a new view `name`, whose factory gets `options`. Back returns to the previous one. */
export function showView(name, options = {}) {
  // Similar rows belong to one card, so that view is never restored.
  const isReplaced = !historyEntry || [name, "similar"].includes(historyEntry.name);
  history[isReplaced ? "replaceState" : "pushState"]({ name, options }, "");
  renderView({ name, options });
}

function renderView({ name, options = {} }) {
  historyEntry = { name, options };
  activeView = factories.get(name)(options);
  document.getElementById("view").replaceChildren(activeView.element);
  document.getElementById("main").dataset.view = name;
  for (const button of document.querySelectorAll("nav [data-view]")) {
    if (button.dataset.view === name) button.setAttribute("aria-current", "page");
    else button.removeAttribute("aria-current");
  }
  if (activeView.focus) activeView.focus();
  else activeView.element.querySelector("h1")?.focus();
}
