// Accept-all: give one label to a screen of similar rows, except those that are deselected.

import { fetchJson } from "./api.js";
import { createClassPicker } from "./class_picker.js";
import { createButton, createElement, createNote, createPanel, createProgressBar, isolateText, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { isLetterKey } from "./keyboard.js";
import { showView } from "./navigation.js";
import { ReactionGuard } from "./reaction_guard.js";
import { createRowText } from "./row_text.js";
import { state, submitLabels } from "./store.js";

/** Return the view of the rows that resemble `card`, with `labels` chosen at first. */
export function createSimilarView({ card, labels, newLabels }) {
  let [rows, checkboxes] = [[], []];
  const tiles = createElement("div", { class: "tiles" }, createProgressBar("Finding similar rows"));
  const acceptText = createElement("span");
  const acceptButton = createButton(acceptText, acceptRows, { key: "Enter", class: "main" });
  const focusHeading = () => element.querySelector("h1").focus();
  const picker = createClassPicker({
    name: state.is_multi_label ? "Add or remove a class" : "Type another class",
    preferredLabels: card.suggestions.map(([label]) => label), onPick: chooseLabel, onCancel: focusHeading, cancelsWhenCleared: true,
  });
  const element = createPanel(
    "Similar rows",
    createNote("Deselect the rows that do not belong. They stay unlabelled."),
    createElement("div", { class: "row sticky" }, acceptButton, picker.element, createButton("Back", () => showView("label"), { key: "Escape", class: "quiet" })),
    tiles,
  );
  const guard = new ReactionGuard(element);
  const listSelectedRows = () => rows.filter((row, index) => checkboxes[index].checked);

  function renderSelection() {
    const count = listSelectedRows().length;
    acceptButton.disabled = !count || !labels.length;
    setChildren(acceptText, labels.length ? [`Label ${formatCount(count, "row")} as `, isolateText(labels.join(", "))] : "Choose a class");
  }

  function chooseLabel({ label, isNew }) {
    if (isNew) newLabels = [...newLabels, label];
    if (!state.is_multi_label) labels = [label];
    else labels = labels.includes(label) ? labels.filter((other) => other !== label) : [...labels, label];
    renderSelection();
    focusHeading();
  }

  function acceptRows(event) {
    if (acceptButton.disabled) return;
    guard.runAction(event, async () => {
      const result = await submitLabels(listSelectedRows(), labels, newLabels, card);
      if (result.card !== undefined) showView("label");
    });
  }

  function renderRows(newRows) {
    rows = newRows;
    checkboxes = rows.map(() => createElement("input", { type: "checkbox", checked: true, onchange: renderSelection }));
    setChildren(tiles, rows.map((row, index) => createElement(
      "label",
      { class: "tile" },
      createElement("span", { class: "row corner" }, checkboxes[index], createElement("kbd", { "aria-hidden": "true" }, String(index + 1))),
      createRowText(row),
    )));
    renderSelection();
    guard.restartDelay();
  }

  function handleShortcut(key, event) {
    if (key === "Enter") acceptRows(event);
    else if (checkboxes[key - 1]) guard.isAccepted(event) && checkboxes[key - 1].click();
    else {
      if (isLetterKey(key)) picker.input.focus();
      return false;
    }
    return true;
  }

  renderSelection();
  fetchJson(`rows/${card.key}/similar`).then(renderRows, (error) => setChildren(tiles, createElement("p", { class: "alert" }, error.message)));
  return { element, handleShortcut };
}
