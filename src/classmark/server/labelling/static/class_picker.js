// A type-ahead field for choosing a class, as an ARIA combobox.

import { createElement, isolateText, setChildren } from "./dom.js";
import { showToast } from "./notices.js";
import { state } from "./store.js";

const MAX_OPTION_COUNT = 8;
const [MAX_TYPO_COUNT, CHARACTERS_PER_TYPO] = [2, 4];
let pickerCount = 0;

const foldText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Return the label of the class `entry`, with its name if it has one. */
export const getClassTitle = ({ label, name }) => (name && name !== label ? `${name} (${label})` : label);

/** Return the classes that contain every word of `query`: the exact match, then prefixes, then others. */
function findClasses(query, preferredLabels) {
  const text = foldText(query);
  const words = text.split(" ");
  const getRank = (entry) => {
    const names = [entry.label, entry.name].map(foldText);
    const matchRank = names.includes(text) ? 0 : names.some((name) => name.startsWith(text)) ? 1 : 2;
    const preferredIndex = preferredLabels.indexOf(entry.label);
    return matchRank + (preferredIndex < 0 ? 0.99 : preferredIndex / 100);
  };
  return state.classes
    .filter((entry) => words.every((word) => foldText(getClassTitle(entry)).includes(word)))
    .map((entry) => ({ entry, rank: getRank(entry) }))
    .sort((first, second) => first.rank - second.rank)
    .map(({ entry }) => entry);
}

/** Return the fewest insertions, deletions, substitutions and transpositions from `query` to a prefix of `name`. */
function computeEditDistance(query, name) {
  const rows = [Array.from({ length: name.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= query.length; i++) {
    const row = (rows[i] = [i]);
    for (let j = 1; j <= name.length; j++) {
      row[j] = Math.min(rows[i - 1][j] + 1, row[j - 1] + 1, rows[i - 1][j - 1] + (query[i - 1] !== name[j - 1]));
      if (query[i - 1] === name[j - 2] && query[i - 2] === name[j - 1]) row[j] = Math.min(row[j], rows[i - 2][j - 2] + 1);
    }
  }
  return Math.min(...rows.at(-1));
}

/** Return the classes that `query` may misspell, the closest first. */
function findNearClasses(query) {
  const text = foldText(query);
  const getDistance = ({ label, name }) => Math.min(...[label, name].map((x) => computeEditDistance(text, foldText(x))));
  return state.classes
    .map((entry) => ({ entry, distance: getDistance(entry) }))
    .filter(({ distance }) => distance <= Math.min(MAX_TYPO_COUNT, text.length / CHARACTERS_PER_TYPO))
    .sort((first, second) => first.distance - second.distance)
    .map(({ entry }) => entry);
}

/**
 * Return `{element, input}` for a picker with the accessible `name`.
 * It calls `onPick({label, isNew}, event)`, and `onCancel()` on Escape or on Enter in the empty field.
 * With `cancelsWhenCleared`, deleting the text also cancels, so that the next key is a shortcut again.
 */
export function createClassPicker({ name, onPick, onCancel, preferredLabels = [], canCreate = true, cancelsWhenCleared = false }) {
  const listId = `picker-${++pickerCount}`;
  let [options, activeIndex] = [[], 0];
  const list = createElement("ul", { id: listId, role: "listbox", "aria-label": "Classes", hidden: true });
  const input = createElement("input", {
    role: "combobox", dir: "auto", placeholder: name, maxlength: 200, autocomplete: "off", spellcheck: "false",
    "aria-label": name, "aria-controls": listId, "aria-autocomplete": "list", "aria-expanded": "false",
    oninput: () => (cancelsWhenCleared && !input.value ? pickOption(null) : updateOptions()),
    onclick: updateOptions, onkeydown: handleKey, onblur: () => renderOptions([]),
  });

  function updateOptions() {
    const query = input.value.trim().replace(/\s+/g, " ");
    const matches = [...new Set([...findClasses(query, preferredLabels), ...findNearClasses(query)])].slice(0, MAX_OPTION_COUNT);
    const newOptions = matches.map((entry) => ({ label: entry.label, title: getClassTitle(entry) }));
    if (canCreate && query && !matches.some((entry) => entry.label.toLowerCase() === query.toLowerCase())) {
      newOptions.push({ label: query, title: query, isNew: true });
    }
    renderOptions(newOptions, query && matches.length ? 0 : -1); // a new class is never the default
  }

  function renderOptions(newOptions, newActiveIndex = -1) {
    [options, activeIndex] = [newOptions, newActiveIndex];
    setChildren(list, options.map((option, index) => createElement("li", {
      id: `${listId}-${index}`, role: "option", "aria-selected": String(index === activeIndex),
      onmousedown: (event) => event.preventDefault(), // keeps the focus in the field
      onclick: (event) => pickOption(option, event),
    }, option.isNew && "New class: ", isolateText(option.title), option.isNew && createElement("kbd", {}, "Shift+Enter"))));
    list.hidden = !options.length;
    input.setAttribute("aria-expanded", String(!list.hidden));
    input.setAttribute("aria-activedescendant", options[activeIndex] ? `${listId}-${activeIndex}` : "");
    list.scrollIntoView({ block: "nearest" });
  }

  function pickOption(option, event) {
    input.value = "";
    renderOptions([]);
    if (option) onPick(option, event);
    else onCancel?.();
  }

  function confirmOption(event) {
    const option = (event.shiftKey && options.find(({ isNew }) => isNew)) || options[activeIndex];
    if (option || !input.value.trim()) pickOption(option, event);
    else showToast(`No class is selected.${canCreate ? " To create one, press Shift+Enter or choose New class." : ""}`, 3000);
  }

  function handleKey(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && !options.length) updateOptions();
    else if (step) renderOptions(options, (activeIndex + step + options.length) % options.length);
    else if (event.key === "Enter") confirmOption(event);
    else if (event.key === "Escape") pickOption(null);
    else return;
    event.preventDefault();
  }

  return { element: createElement("div", { class: "picker" }, input, list), input };
}
