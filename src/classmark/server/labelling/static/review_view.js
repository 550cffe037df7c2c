// List the labels that are likely wrong, to correct or keep them.

import { fetchJson } from "./api.js";
import { createElement, createNote, createPanel, setChildren } from "./dom.js";
import { createRowItem } from "./row_item.js";
import { state } from "./store.js";

/** Return the view. Once it lists rows they stay in place, whatever the model learns. */
export function createReviewView() {
  const list = createElement("ul", { class: "list" });
  const note = createNote();
  let isLoading = false;

  async function loadSuspects() {
    if (isLoading || list.children.length) return;
    isLoading = true;
    try {
      const rows = await fetchJson("suspects");
      setChildren(list, rows.map(createRowItem));
      note.textContent = rows.length
        ? "Judging by your other labels, the model disagrees with these."
        : state.is_quality_current ? "The model doubts none of your labels." : "The model has not checked the latest labels yet.";
    } catch (error) {
      note.textContent = error.message;
    }
    isLoading = false;
  }

  loadSuspects();
  return { element: createPanel("Likely wrong labels", note, list), handleState: loadSuspects };
}
