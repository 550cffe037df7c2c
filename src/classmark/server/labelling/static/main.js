// Start the page: connect the views, the navigation, the keyboard and the state.

import { createClassesView } from "./classes_view.js";
import { createExportView } from "./export_view.js";
import { listenForShortcuts } from "./keyboard.js";
import { createLabelView } from "./label_view.js";
import { activeView, registerView, showView } from "./navigation.js";
import { renderProgress } from "./progress_panel.js";
import { createProposalsView } from "./proposals_view.js";
import { createReviewView } from "./review_view.js";
import { createSearchView } from "./search_view.js";
import { createSimilarView } from "./similar_view.js";
import { pollState, state, subscribeToState } from "./store.js";

registerView("label", createLabelView);
registerView("similar", createSimilarView);
registerView("search", createSearchView);
registerView("review", createReviewView);
registerView("classes", createClassesView);
registerView("proposals", createProposalsView);
registerView("export", createExportView);

function startPage() {
  document.querySelector("header strong").textContent = state.name;
  document.title = `${state.name} · classmark`;
  document.querySelector("nav [data-view=classes]").hidden = Boolean(state.find);
  for (const button of document.querySelectorAll("nav [data-view]")) {
    button.addEventListener("click", () => showView(button.dataset.view));
  }
  listenForShortcuts(handleShortcut);
  showView("label");
}

function handleShortcut(key, event) {
  if (key !== "/" && key !== "Escape") return activeView.handleShortcut?.(key, event);
  showView(key === "/" ? "search" : "label");
  return true;
}

subscribeToState(() => {
  renderProgress();
  if (!state) return;
  if (!activeView) startPage();
  Object.assign(document.getElementById("suspect-count"), {
    textContent: state.suspect_count,
    hidden: !state.suspect_count,
  });
  activeView.handleState?.();
});
pollState();
