// Search the rows by words, state and class.

import { fetchJson } from "./api.js";
import { createButton, createElement, createPanel, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { showView } from "./navigation.js";
import { createRowItem } from "./row_item.js";
import { state } from "./store.js";

const DEBOUNCE_MS = 150;
const STATUS_NAMES = { all: "All rows", unlabelled: "Unlabelled", labelled: "Labelled", skipped: "Skipped" };

/** Return the view, which at first lists the rows with `status`, or those of the class `label`. */
export function createSearchView({ status = "all", label }) {
  const filters = [
    ...Object.entries(STATUS_NAMES).map(([status, name]) => ({ name, parameters: { status } })),
    ...state.classes.map(({ label }) => ({ name: `Class: ${label}`, parameters: { label } })),
  ];
  let [requestCount, debounceTimer] = [0, null];
  const input = createElement("input", {
    type: "search", class: "grow", dir: "auto", maxlength: 500, placeholder: "Words in the text", "aria-label": "Words in the text",
    oninput: () => {
      clearTimeout(debounceTimer);
      debounceTimer = setTimeout(() => loadRows(0), DEBOUNCE_MS);
    },
    onkeydown: (event) => event.key === "Escape" && showView("label"),
  });
  const select = createElement("select", { "aria-label": "Filter", onchange: () => loadRows(0) }, filters.map(({ name }) => new Option(name)));
  select.selectedIndex = filters.findIndex(({ parameters }) => (label ? parameters.label === label : parameters.status === status));
  const summary = createElement("p", { class: "muted", role: "status" });
  const list = createElement("ul", { class: "list" });
  const moreButton = createButton("Show more", () => loadRows(list.children.length), { hidden: true });

  async function loadRows(offset) {
    const requestNumber = ++requestCount;
    const parameters = new URLSearchParams({ query: input.value, offset, ...filters[select.selectedIndex].parameters });
    try {
      const { total, rows } = await fetchJson(`rows?${parameters}`);
      if (requestNumber !== requestCount) return;
      if (offset) list.append(...rows.map(createRowItem));
      else setChildren(list, rows.map(createRowItem));
      summary.textContent = formatCount(total, "row");
      moreButton.hidden = list.children.length >= total;
    } catch (error) {
      summary.textContent = error.message;
    }
  }

  loadRows(0);
  const element = createPanel("Search", createElement("div", { class: "row" }, input, select), summary, list, moreButton);
  return { element, focus: () => input.focus() };
}
