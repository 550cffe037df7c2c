// A row in a list, whose label can be changed there. The row stays listed afterwards.

import { fetchJson } from "./api.js";
import { createClassPicker } from "./class_picker.js";
import { createButton, createElement, isolateText, setChildren } from "./dom.js";
import { formatPercent } from "./format.js";
import { showToast } from "./notices.js";
import { ReactionGuard } from "./reaction_guard.js";
import { createRowText, formatRowLocation } from "./row_text.js";
import { state, submitLabels } from "./store.js";

/** Return a list item for `row`. If that has `suggestions`, the first is offered as a correction. */
export function createRowItem(row) {
  const controls = createElement("div", { class: "row", tabindex: "-1" });
  const guard = new ReactionGuard(controls);
  let suggestion = row.suggestions?.[0];

  function saveLabels(event, labels, newLabels) {
    guard.runAction(event, async () => {
      const { isSaved } = await submitLabels([row], labels, newLabels);
      if (isSaved) suggestion = null;
      row = await fetchJson(`rows/${row.key}`).catch((error) => showToast(error.message) ?? row);
      renderControls();
      controls.focus({ preventScroll: true });
    });
  }

  function toggleLabel({ label, isNew }, event) {
    const labels = state.is_multi_label ? (row.labels ?? []) : [];
    const newLabels = labels.includes(label) ? labels.filter((other) => other !== label) : [...labels, label];
    saveLabels(event, newLabels, isNew ? [label] : []);
  }

  function createLabelButton(content, label, className = "small") {
    return createButton(content, (event) => toggleLabel({ label }, event), { class: className });
  }

  function createCorrectionButtons([label, probability]) {
    const verb = !state.is_multi_label ? "Change to " : row.labels.includes(label) ? "Remove " : "Add ";
    return [
      createLabelButton([verb, isolateText(label), ` (${formatPercent(probability)})`], label, "small main"),
      createButton("Keep", (event) => saveLabels(event, row.labels), { class: "small" }),
    ];
  }

  function createEditors() {
    if (state.find) return [createLabelButton("Include", state.find), createLabelButton("Exclude", state.exclude_label)];
    const name = state.is_multi_label ? "Add or remove a class" : "Type a class";
    const picker = createClassPicker({ name, onPick: toggleLabel, onCancel: () => controls.focus() });
    picker.input.classList.add("small");
    return picker.element;
  }

  function renderControls() {
    const createBadge = (text, status) => createElement("bdi", { class: `badge chip ${status}` }, text);
    setChildren(
      controls,
      createElement("small", {}, formatRowLocation(row)),
      row.labels?.map((label) => createBadge(label, "ok")),
      row.labels?.length === 0 && createBadge("No class", "ok"),
      row.is_skipped && createBadge("Skipped", "unsure"),
      suggestion && row.labels && createCorrectionButtons(suggestion),
      createEditors(),
      row.labels && createButton("Clear", (event) => saveLabels(event, null, []), { class: "small quiet" }),
    );
  }

  renderControls();
  guard.restartDelay();
  return createElement("li", {}, createRowText(row), controls);
}
