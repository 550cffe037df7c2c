// Add, rename, describe, merge and remove classes.

import { createClassPicker, getClassTitle } from "./class_picker.js";
import { createButton, createElement, createNote, createPanel, createUndoButton, isolateText, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { showView } from "./navigation.js";
import { state, submitAction, submitUndo } from "./store.js";

/** Return the fields for the `label` and `description` of a class. */
export function createClassFields({ label, description }) {
  const createField = (name, value, maxlength, required) =>
    createElement("input", { class: "grow", dir: "auto", "aria-label": name, placeholder: name, value, maxlength, required });
  return [createField("Name", label, 200, true), createField("Description (optional)", description, 2000, false)];
}

/** Submit the action `kind` with `body`, and show the resulting classes. */
async function changeClasses(kind, body) {
  const result = await (kind === "undo" ? submitUndo(body) : submitAction(kind, body));
  if (result.card !== undefined) showView("classes");
}

function createClassForm(entry, buttonText, submit) {
  const fields = createClassFields(entry);
  const onsubmit = (event) => {
    event.preventDefault();
    submit(...fields.map((field) => field.value));
  };
  return createElement("form", { class: "row toolbar", onsubmit }, fields, createElement("button", { class: "main" }, buttonText));
}

function createClassItem(entry) {
  const { label, description, count } = entry;
  const editor = createElement("div");

  function openEditor(element) {
    setChildren(editor, element);
    editor.querySelector("input").focus();
  }

  const editClass = () => openEditor(createClassForm(entry, "Save", (new_label, newDescription) =>
    changeClasses("edit_class", { label, new_label, description: newDescription, expected_description: description })));
  const mergeClass = () => openEditor(createClassPicker({
    name: `Merge ${label} into…`, canCreate: false, onCancel: () => setChildren(editor),
    onPick: (option) => option.label !== label && changeClasses("edit_class", { label, new_label: option.label, is_merge: true }),
  }).element);
  const createAction = (text, onclick, attributes) => createButton(text, onclick, { class: "small", "aria-label": `${text} ${label}`, ...attributes });
  return createElement(
    "li",
    {},
    createElement(
      "div",
      { class: "row" },
      createElement("strong", { class: "grow" }, isolateText(getClassTitle(entry))),
      createButton(formatCount(count, "row"), () => showView("search", { label }), { class: "small quiet" }),
      createAction("Edit", editClass),
      createAction("Merge", mergeClass, { disabled: state.classes.length < 2 }),
      createAction("Remove", () => changeClasses("remove_class", { label }), { disabled: count > 0 }),
    ),
    description && createNote(isolateText(description)),
    editor,
  );
}

/** Return the view of the current classes. */
export function createClassesView() {
  const { undo } = state;
  const element = createPanel(
    "Classes",
    createNote("The model reads names and descriptions, so plain words help it most."),
    createClassForm({}, "Add", (...fields) => changeClasses("add_classes", { classes: [fields] })),
    createElement("ul", { class: "list" }, state.classes.map(createClassItem)),
    createElement(
      "div",
      { class: "row toolbar space-between" },
      createUndoButton(undo, () => changeClasses("undo", undo)),
      createButton("Propose classes", () => showView("proposals")),
    ),
  );
  return { element };
}
