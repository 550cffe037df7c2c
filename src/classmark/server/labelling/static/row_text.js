// Show a row's text, in its own direction and with a way to load the rest of a long one.

import { fetchJson } from "./api.js";
import { createButton, createElement, setChildren } from "./dom.js";
import { formatNumber } from "./format.js";
import { showToast } from "./notices.js";
import { state } from "./store.js";

const MAX_TITLE_LENGTH = 300;

/** Return an element with the text of `row`, and with `attributes`. */
export function createRowText(row, attributes = {}) {
  const element = createElement("div", { dir: "auto", ...attributes });
  element.classList.add("row-text");

  function renderText({ text, is_truncated }) {
    const titleEnd = state.has_titles ? text.indexOf("\n") : -1;
    const hasTitle = titleEnd > 0 && titleEnd <= MAX_TITLE_LENGTH;
    setChildren(
      element,
      hasTitle && createElement("strong", {}, text.slice(0, titleEnd)),
      hasTitle ? text.slice(titleEnd + 1) : text,
      is_truncated && ["… ", createButton("Show all", loadFullText, { class: "small" })],
    );
  }

  function loadFullText() {
    fetchJson(`rows/${row.key}`).then(renderText, (error) => showToast(error.message));
  }

  renderText(row);
  return element;
}

/** Return where `row` is in the input. */
export const formatRowLocation = (row) => (row.number ? `Row ${formatNumber(row.number)}` : "No longer in the input");
