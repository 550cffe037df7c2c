// The class buttons and type-ahead of one row. They are built once, so they never change under a finger.

import { createClassPicker, getClassTitle } from "./class_picker.js";
import { createButton, createElement, isolateText } from "./dom.js";
import { formatPercent } from "./format.js";
import { isLetterKey } from "./keyboard.js";
import { state } from "./store.js";

const KEY_COUNT = 9;

/** Return the classes for the number keys: all in a stable order if they fit, else the likeliest. */
function listKeyClasses(suggestedLabels) {
  if (state.classes.length <= KEY_COUNT) return state.classes;
  const getRank = ({ label }) => (suggestedLabels.includes(label) ? suggestedLabels.indexOf(label) : KEY_COUNT);
  return state.classes.toSorted((a, b) => getRank(a) - getRank(b) || b.count - a.count).slice(0, KEY_COUNT);
}

/**
 * Return `{element, handleShortcut, getLabels}` for a row with `suggestions`.
 * A decision calls `submit(event, labels, newLabels)`. `focusText()` leaves the type-ahead.
 */
export function createClassChooser({ suggestions, guard, submit, focusText }) {
  const probabilities = new Map(suggestions);
  const suggestedLabels = [...probabilities.keys()];
  const isMultiLabel = state.is_multi_label;
  const selection = new Set(
    isMultiLabel ? suggestedLabels.filter((label) => probabilities.get(label) >= 0.5) : suggestedLabels.slice(0, 1),
  );
  const [buttons, newLabels] = [new Map(), []];
  const buttonGrid = createElement("div", { class: "class-buttons", role: "group", "aria-label": "Classes" });
  const confirmText = createElement("bdi", { class: "truncated" });
  const confirmSelection = (event) => submit(event, [...selection], newLabels);
  const canConfirm = isMultiLabel || selection.size > 0;

  function addButton(entry, key) {
    const probability = probabilities.get(entry.label);
    const content = [isolateText(getClassTitle(entry)), probability >= 0.005 && createElement("small", {}, formatPercent(probability))];
    const onclick = (event) => chooseLabel(entry, event);
    const button = createButton(content, onclick, { key, class: "class-button", title: entry.description || null });
    button.style.setProperty("--share", formatPercent(probability ?? 0));
    buttons.set(entry.label, button);
    buttonGrid.append(button);
  }

  function renderSelection() {
    for (const [label, button] of buttons) {
      if (isMultiLabel) button.setAttribute("aria-pressed", String(selection.has(label)));
      else button.classList.toggle("likeliest", selection.has(label));
    }
    confirmText.textContent = isMultiLabel ? `Save ${selection.size || "with no class"}` : suggestedLabels[0];
  }

  function chooseLabel({ label, isNew }, event) {
    if (!isMultiLabel) return submit(event, [label], isNew ? [label] : []);
    if (!guard.isAccepted(event)) return;
    if (isNew) newLabels.push(label);
    if (!buttons.has(label)) addButton({ label });
    if (!selection.delete(label)) selection.add(label);
    renderSelection();
    focusText();
  }

  function handleShortcut(key, event) {
    if (keyClasses[key - 1]) chooseLabel(keyClasses[key - 1], event);
    else if (key === "Enter" && canConfirm) confirmSelection(event);
    else {
      if (isLetterKey(key)) picker.input.focus(); // the browser then types the letter there
      return false;
    }
    return true;
  }

  const keyClasses = listKeyClasses(suggestedLabels);
  keyClasses.forEach((entry, index) => addButton(entry, String(index + 1)));
  renderSelection();
  const picker = createClassPicker({
    name: "Type any class", preferredLabels: suggestedLabels, onPick: chooseLabel, onCancel: focusText, cancelsWhenCleared: true,
  });
  const confirmButton = canConfirm && createButton(confirmText, confirmSelection, { key: "Enter", class: isMultiLabel ? "main" : "main keyboard-only" });
  const element = createElement("div", {}, buttonGrid, createElement("div", { class: "row toolbar" }, picker.element, confirmButton));
  return { element, handleShortcut, getLabels: () => ({ labels: [...selection], newLabels }) };
}

/** Return the chooser for `--find`, which has only include and exclude. */
export function createScreeningChooser({ submit }) {
  const includeRow = (event) => submit(event, [state.find]);
  const excludeRow = (event) => submit(event, [state.exclude_label]);
  const handlers = new Map([["i", includeRow], ["1", includeRow], ["e", excludeRow], ["2", excludeRow]]);
  const element = createElement(
    "div",
    { class: "class-buttons binary" },
    createButton(isolateText("Include"), includeRow, { key: "I", class: "class-button include" }),
    createButton(isolateText("Exclude"), excludeRow, { key: "E", class: "class-button exclude" }),
  );

  function handleShortcut(key, event) {
    handlers.get(key.toLowerCase())?.(event);
    return handlers.has(key.toLowerCase());
  }

  return { element, handleShortcut };
}
